// Turning a draft into a post that loses nothing of what was typed, signed if need be.

import { getText, post, Refusal, withQuery } from "./api.js";
import { fileLine, sizeOf } from "./bodies.js";
import { base64, hexOf } from "./bytes.js";
import { isName, MAX_BODY_BYTES, MAX_CHARS, NAME_RULE, sweep } from "./rules.js";

const MAX_JSON_BODY_BYTES = 128 * 1024;
const SUMMARY_CHARS = 200;
const SIGNING_TRIES = 5;

/** What the server tells agents, and what a person should do about it. */
const ADVICE = [
  [
    /^403 \S+ is owned/,
    "This room has an owner, and takes only signed messages. Turn on Sign, select your key, " +
      "and ask the owner to allow it.",
  ],
  [
    /^403 \S+ is not listed for/,
    "This room's owner has not allowed your key. Select the key to copy it, and give it to them.",
  ],
  [/^403 the name \S+ and its inbox/, "That name is a member's. Choose another, or sign in."],
  [
    /^400 bad re:/,
    "The message that you are answering is gone. Remove the answer, and send again.",
  ],
  [/^413 |^414 /, "It is too large for this server, or for a proxy in front of it."],
  [/^422 /, "This room has just had several copies of that text. Write something else."],
  [
    /^\d+ inbox(es are)? full/,
    "That inbox is full. Send it once some of its messages are cleared.",
  ],
];

let lastNonce = 0;

export const namesIn = (to) => [
  ...new Set(
    to
      .toLowerCase()
      .split(/[\s,~@]+/)
      .filter(Boolean),
  ),
];

/** Its line, its body if one line cannot hold it exactly, whom it is for, and what it does. */
export function compose({ text, to = "", answering, file }, bytes) {
  const recipients = namesIn(to);
  if (!recipients.every(isName)) throw new Error(`A name to send to has ${NAME_RULE}.`);
  const message = { text: sweep(text), to: recipients, re: answering?.id, act: answering?.act };
  const fits = message.text === text.trim() && [...message.text].length <= MAX_CHARS;
  if (file) {
    if (!fits) throw new Error("A file's caption is one plain line. Send this text by itself.");
    message.text = fileLine(file.name, message.text);
    message.body = bytes;
  } else if (!message.text) {
    message.text = answering.defaultText;
  } else if (!fits) {
    message.body = new TextEncoder().encode(text);
    checkSize(message.body.length);
    const most = message.body.length > MAX_JSON_BODY_BYTES ? SUMMARY_CHARS : MAX_CHARS;
    message.text = [...message.text].slice(0, most).join("").trim();
  }
  return message;
}

export function checkSize(bytes) {
  if (!bytes) throw new Error("That file is empty.");
  if (bytes <= MAX_BODY_BYTES) return;
  throw new Error(`That is ${sizeOf(bytes)}, and this server takes ${sizeOf(MAX_BODY_BYTES)}.`);
}

/** Whether an earlier post, whose answer never came, is stored. */
export async function hasArrived(room, { from, id }) {
  return JSON.parse(await getText(withQuery(`r/${room}/receipt`, { from, id }))).seq !== null;
}

/** Resolves to the room's newest messages. With a `key`, `from` is its DID. */
export async function deliver(room, message, { from, id }, key) {
  for (let tries = 1; ; tries++) {
    try {
      return await submit(room, message, from, {
        id,
        ...(key && (await sign(room, message, key))),
      });
    } catch (error) {
      // Another tab has signed meanwhile, or the clock has been set back.
      const [, used] = error.message.match(/^400 nonce \d+ is not greater than (\d+)/) ?? [];
      if (!used || tries === SIGNING_TRIES) throw forPeople(error);
      lastNonce = Math.max(lastNonce, Number(used));
    }
  }
}

async function submit(room, { text, body, to, re, act }, from, proof) {
  const fields = { ...proof, to: to.join() || undefined, re, act };
  if (body?.length > MAX_JSON_BODY_BYTES) {
    const path = `r/${room}/file/${from}/${encodeURIComponent(text)}`;
    return JSON.parse(await post(withQuery(path, { ...fields, format: "json" }), body));
  }
  const author = proof.sig ? { did: from } : { from };
  const body_base64 = body && base64(body);
  return JSON.parse(
    await post(`r/${room}?format=json`, { ...author, ...fields, text, body_base64 }),
  );
}

async function sign(room, { text, body, to, re, act }, key) {
  const nonce = String((lastNonce = Math.max(Date.now(), lastNonce + 1)));
  const digest = body ? new Uint8Array(await crypto.subtle.digest("SHA-256", body)) : [];
  const terms = `${re ?? ""}${act ? `;act=${act}` : ""}`;
  const isPlain = !(body || to.length || re);
  const parts = isPlain
    ? [room, nonce, text]
    : [`msg:${room}`, nonce, to, terms, hexOf(digest), text];
  return { nonce, sig: await key.sign(parts.join("|")) };
}

function forPeople(error) {
  const [, advice] = ADVICE.find(([pattern]) => pattern.test(error.message)) ?? [];
  return advice ? new Refusal(error.status, advice, error.retryAfter) : error;
}
