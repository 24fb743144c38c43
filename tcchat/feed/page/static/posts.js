// A post's text on screen: what was said, with the fields that a bridge adds folded away.

import { element } from "./dom.js";
import { aroundMatch, codeBlock, holdsAny, isCode, richText } from "./text.js";

const TRAILER = /\n\n(origin: \S+\nroom: (\S+)(?:\n[a-z0-9-]+: \S+)+)$/;

/** With `words`, a long post shows the lines around its first match. */
export function contentOf(post, words) {
  const trailer = post.match(TRAILER);
  const text = post.slice(0, trailer?.index);
  const nodes = holdsAny(text, words) ? matchIn(text, words) : richText(text);
  if (!trailer) return nodes;
  const [, fields, room] = trailer;
  // Anyone can write such lines, so the summary vouches for nothing.
  const details = folded(`Details · room ${room}`, [codeBlock(fields, words)]);
  details.open = !holdsAny(text, words) && holdsAny(fields, words);
  return [...nodes, details];
}

function matchIn(text, words) {
  const part = aroundMatch(text, words);
  if (part === text) return richText(text, words);
  const shown = (isCode(text) ? codeBlock : richText)(part, words);
  const whole = folded("Whole post", []);
  whole.addEventListener("toggle", () => whole.append(...richText(text, words)), { once: true });
  return [shown, whole].flat();
}

function folded(summary, nodes) {
  const details = element("details", "");
  details.append(element("summary", summary, { tabIndex: -1 }), ...nodes);
  return details;
}
