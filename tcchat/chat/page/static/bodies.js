// The exact body of a message or a note: what was typed, or a file to read and download.

import { exchange, reasonFor } from "./api.js";
import { download } from "./bytes.js";
import { byId, counted, fromTemplate } from "./dom.js";
import { sweep } from "./rules.js";
import { aroundMatch, codeBlock, holdsAny, isCode, isDiff, paragraph, richText } from "./text.js";

const FOLDED_LINES = 40;
const FOLDED_CHARS = 8192;
const MAX_PREVIEWS = 64;
const MAX_REMEMBERED = 1000;
/** A file's line is its name, then any caption. A name with no extension is marked by `./`. */
const FILE_NAME = /^(?:\.\/([^/\\]{1,255}?)|([^:/\\]{1,255}\.[a-z][a-z0-9]{0,9}))(?:: (.*))?$/i;
const MENTIONED_NAME = /[\p{L}\p{N}_.-]{2,}\.[a-z][a-z0-9]{1,4}(?![\p{L}\p{N}])/u;

/** By the body's digest, so that reading a list again fetches none of them twice. */
const previews = new Map();

export function fileLine(name, caption) {
  const isPlain = name.match(FILE_NAME)?.[2] === name;
  const shown = isPlain ? name : `./${name.replaceAll(": ", " ")}`;
  return sweep(caption ? `${shown}: ${caption}` : shown);
}

/** Give each message that has a body the start of it as `content`: null if it is binary. */
export async function addPreviews(reader, messages, signal) {
  if (previews.size > MAX_REMEMBERED) previews.clear();
  const withBodies = messages.filter(({ body }) => body);
  const fill = (message) => Object.assign(message, previews.get(message.body.sha256));
  const wanted = withBodies.filter((message) => fill(message).content === undefined);
  for (const [room, all] of Map.groupBy(wanted, (message) => message.room)) {
    for (let start = 0; start < all.length; start += MAX_PREVIEWS) {
      const some = all.slice(start, start + MAX_PREVIEWS);
      const seq = some.map((message) => message.seq).join();
      const page = await reader.json(`r/${room}/previews`, { seq }, signal);
      for (const { sha256, content, whole } of page.previews) {
        previews.set(sha256, { content, isCut: !whole });
      }
      some.forEach(fill);
    }
  }
}

/**
 * The nodes that show a line of text and its body, if it has one. `path` gives the body's bytes.
 * `words` are marked, and a body of more than `lines` is folded.
 */
export function contentOf(message, path, defaultName, { words = [], lines = FOLDED_LINES } = {}) {
  const { text, body, content, isCut } = message;
  if (!body) return [paragraph(text, words)];
  const start = content?.slice(0, FOLDED_CHARS).split("\n").slice(0, lines).join("\n");
  const isFolded = Boolean(content) && (isCut || start.length < content.trimEnd().length);
  const isTyped = Boolean(content) && sweep(content.slice(0, FOLDED_CHARS)).startsWith(text);
  if (isTyped && !isFolded && !isCode(content)) return richText(content, words);
  const [, marked, plain, caption] = (!isTyped && text.match(FILE_NAME)) || [];
  const fileName = marked ?? plain;
  const line = isTyped ? "" : fileName ? caption : text;
  const render = (exact) => (isTyped ? richText(exact, words) : [codeBlock(exact, words)]);
  const extension = content === null ? "bin" : isDiff(content ?? "") ? "diff" : "txt";
  const name = fileName ?? line.match(MENTIONED_NAME)?.[0] ?? `${defaultName}.${extension}`;
  const card = newCard(path, name, body.bytes, content !== null);
  card.querySelector(".name").textContent = fileName ?? (content === null ? "File" : "Text");
  if (content) card.querySelector(".lines").append(...render(start));
  if (isFolded || content === undefined) offerAll(card, path, render);
  if (isFolded && words.length && !holdsAny(`${line} ${start}`, words)) {
    showWhenSeen(card, async () =>
      render(aroundMatch(isCut ? await textAt(path) : content, words)),
    );
  }
  return line ? [paragraph(line, words), card] : [card];
}

/** A page of matches may hold many large bodies, so each is fetched only as it comes into view. */
function showWhenSeen(card, build) {
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    try {
      const nodes = await build();
      if (!card.querySelector(".unfold").hidden)
        card.querySelector(".lines").replaceChildren(...nodes);
    } catch (error) {
      card.querySelector(".error").textContent = reasonFor(error);
    }
  });
  observer.observe(card);
}

export function sizeOf(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const [unit, scale] = bytes < 2 ** 20 ? ["KiB", 1024] : ["MiB", 2 ** 20];
  return `${(bytes / scale).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${unit}`;
}

function newCard(path, name, bytes, isText) {
  const card = fromTemplate("body-card");
  card.querySelector(".size").textContent = sizeOf(bytes);
  onPress(card, ".download", async () => {
    download(name, await exchange(path, {}, (response) => response.arrayBuffer()));
  });
  // Plain HTTP has no clipboard.
  card.querySelector(".copy").hidden = !isText || !navigator.clipboard;
  onPress(card, ".copy", async (button) => {
    await navigator.clipboard.writeText(await textAt(path));
    button.lastChild.textContent = byId("announcer").textContent = "Copied";
    setTimeout(() => (button.lastChild.textContent = "Copy"), 2000);
  });
  return card;
}

function offerAll(card, path, render) {
  card.querySelector(".unfold").hidden = false;
  onPress(card, ".unfold", async (button) => {
    const text = await textAt(path);
    card.querySelector(".lines").replaceChildren(...render(text));
    card.closest("li").focus({ preventScroll: true });
    button.hidden = true;
  });
}

async function textAt(path) {
  const body = await exchange(path, {}, (response) => response.blob());
  if (!body.type.startsWith("text/")) throw new Error("This is not text. Download it instead.");
  return body.text();
}

function onPress(card, selector, act) {
  const [button, trouble] = [selector, ".error"].map((each) => card.querySelector(each));
  button.addEventListener("click", () => {
    trouble.textContent = "";
    act(button).catch((error) => (trouble.textContent = reasonFor(error)));
  });
}
