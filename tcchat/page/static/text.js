// Callers' text on screen: prose, code that keeps its lines, and coloured diffs. Never markup.

import { element } from "./dom.js";

const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const FENCED = /^```(.*)\n([^]*?)\n```[ \t]*$/m;
const TERMINAL_CODE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([0-B])/g;
const FLAG_OR_CONTROL =
  /(\p{RGI_Emoji_Tag_Sequence})|(?![\n\t\u200c-\u200f\u061c])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gv;
const CHARS_BEFORE_MATCH = 200;

/** Drop a terminal's codes, and controls that could hide or reorder text, but not a script's marks. */
function visible(text) {
  const lines = text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
  return lines
    .replace(TERMINAL_CODE, "")
    .replace(FLAG_OR_CONTROL, (_, flag) => flag ?? " ")
    .replace(/\n$/, "");
}

export const isDiff = (text) => /^@@ -\d[\d,]* \+\d[\d,]* @@|^--- .*\n\+\+\+ /m.test(text);

/** Return whether the whole text is better read in a fixed width. */
export function isCode(text) {
  if (FENCED.test(visible(text))) return false;
  return isDiff(text) || (text.trim().includes("\n") && /^[ \t]+\S|[{};]\r?$/m.test(text));
}

/** Any of `words` in the text are highlighted. */
export function paragraph(text, words = []) {
  const node = element("p", "", { className: "text", dir: "auto" });
  node.append(...marked(text, words));
  return node;
}

/** Build paragraphs, and a block for whatever is between ``` fences. */
export function richText(text, words = []) {
  if (isCode(text)) return [codeBlock(text, words)];
  const pieces = visible(text).split(FENCED);
  return pieces.flatMap((piece, index) => {
    if (index % 3 === 2) return [codeBlock(piece, words, pieces[index - 1].trim() === "diff")];
    const prose = piece.replace(/^\n+/, "").trimEnd();
    return index % 3 || !prose ? [] : [paragraph(prose, words)];
  });
}

export function codeBlock(text, words = [], saysDiff = false) {
  const [block, code] = [element("pre", "", { dir: "ltr" }), element("code", "")];
  const shown = visible(text);
  if (saysDiff || isDiff(shown)) {
    for (const [line, className] of diffLines(shown)) {
      const row = code.appendChild(element("span", "", { className }));
      row.append(...marked(`${line}\n`, words));
    }
  } else {
    for (const piece of marked(shown, words)) code.append(piece);
  }
  block.append(code);
  return block;
}

/** A hunk's lines are counted, since a removed `-- comment` looks like a file's header. */
function* diffLines(text) {
  let [old, fresh] = [0, 0];
  for (const line of text.split("\n")) {
    const hunk = line.match(HUNK);
    if (hunk) {
      [old, fresh] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
      yield [line, "line hunk"];
    } else if (/^(diff|index) /.test(line) || (old + fresh <= 0 && /^(---|\+\+\+) /.test(line))) {
      [old, fresh] = [0, 0];
      yield [line, "line header"];
    } else {
      if (!/^[+\\]/.test(line)) old--;
      if (!/^[-\\]/.test(line)) fresh--;
      yield [line, { "+": "line added", "-": "line removed" }[line[0]] ?? "line"];
    }
  }
}

/** Return a query's words, and its "quoted phrases" without their quotes. */
export function termsIn(query) {
  const found = [...query.matchAll(/["“„«]([^"“”«»]*)["“”»]?|[^\s"“„«]+/g)];
  const term = ([word, phrase]) => ({ text: (phrase ?? word).trim(), isQuoted: phrase != null });
  return found.map(term).filter(({ text }) => text);
}

function anyOf(words) {
  const literals = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  return new RegExp(`(${literals.join("|")})`, "iu");
}

export const holdsAny = (text, words) => words.length > 0 && anyOf(words).test(text);

/** Return a few lines that start shortly before the first of `words`, or else at the start. */
export function aroundMatch(text, words, lines = 6, chars = 800) {
  const at = Math.max(0, text.search(anyOf(words)));
  const before = text
    .slice(Math.max(0, at - CHARS_BEFORE_MATCH), at)
    .split("\n")
    .slice(-3)
    .join("\n");
  const after = text
    .slice(at, at + chars)
    .split("\n")
    .slice(0, lines)
    .join("\n");
  const isLast = at + after.length >= text.trimEnd().length;
  return `${before.length < at ? "…" : ""}${before}${after}${isLast ? "" : "…"}`.toWellFormed();
}

function marked(text, words) {
  if (!words.length) return [text];
  const pieces = text.split(anyOf(words));
  return pieces.map((piece, index) => (index % 2 ? element("mark", piece) : piece));
}
