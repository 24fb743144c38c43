// Callers' text on screen: prose, code that keeps its lines, and coloured diffs. Never markup.

import { element } from "./dom.js";

const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const FENCED = /^```(.*)\n([^]*?)\n```[ \t]*$/m;

/** Drop the controls that could hide or reorder text. Scripts and emoji need the joiners. */
function visible(text) {
  const lines = text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
  return lines
    .replace(/(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, " ")
    .replace(/\n$/, "");
}

const isDiff = (text) => /^@@ -\d[\d,]* \+\d[\d,]* @@|^--- .*\n\+\+\+ /m.test(text);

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

function marked(text, words) {
  if (!words.length) return [text];
  const literals = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pieces = text.split(new RegExp(`(${literals.join("|")})`, "iu"));
  return pieces.map((piece, index) => (index % 2 ? element("mark", piece) : piece));
}
