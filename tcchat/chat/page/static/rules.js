// The protocol's rules for names and text, as far as a client must share them.

const { namePattern, maxChars, maxBodyBytes, ephemeralSeconds } = document.documentElement.dataset;
const NAME = new RegExp(namePattern);
const CLASSES = new Map([
  ["p", "unlisted"],
  ["mb", "mailbox"],
  ["d", "ownable"],
  ["e", "ephemeral"],
]);

export const EVENTS = "events";
export const SERVER = "server";
export const MAX_CHARS = Number(maxChars);
export const MAX_BODY_BYTES = Number(maxBodyBytes);
export const EPHEMERAL_SECONDS = Number(ephemeralSeconds);
export const MAX_NAMED_ROOMS = 64;
export const NAME_RULE = "lower-case letters, digits, - and _, at most 48";

export const isName = (name) => typeof name === "string" && NAME.test(name);

export const isDid = (author) => author.startsWith("did:");

/** Eight characters where the text view has four: a key that ends in a given four is easy to find. */
export function shortName({ from, verified }) {
  if (isDid(from)) return `z6Mk…${from.slice(-8)}`;
  return verified || from === SERVER ? from : `~${from}`;
}

/** `mb-p-x` has two classes; `x-p-y` has none. */
export function classesOf(name) {
  const classes = new Set();
  for (const piece of name.split("-").slice(0, -1)) {
    if (!CLASSES.has(piece)) break;
    classes.add(CLASSES.get(piece));
  }
  return classes;
}

export const isUnlisted = (name) => classesOf(name).has("unlisted");

/** The text as the server will store it, which is what a signature must cover. */
export const sweep = (text) => text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}]/gu, " ").trim();
