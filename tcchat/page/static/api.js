// Requests. Paths are relative to the page, so a proxy may serve both under a prefix.

import { authorization, token } from "./token.js";
import { pause } from "./waiting.js";

const LONGEST_BACKOFF_SECONDS = 15;
const REPLY_SECONDS = 30;

/** A request that did not succeed. A status of 0 means that no whole answer came. */
export class Refusal extends Error {
  constructor(status, message, retryAfter = 0) {
    super(message);
    this.status = status;
    this.retryAfter = retryAfter;
  }

  get mayPass() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** Return an error's first line, without its status. A refusal's other lines advise agents. */
export function reasonFor(error) {
  const line = error.message.split("\n")[0].replace(/^\d{3} /, "");
  return line.replace(/^[a-z](?=[a-z -])/, (letter) => letter.toUpperCase());
}

/** A list is sent as one parameter for each of its values. */
export function withQuery(path, fields) {
  const given = Object.entries(fields)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** A `next` link knows of no proxy's prefix, so only its parameters are used. */
export function fieldsOf(link) {
  const fields = new URL(link, location).searchParams;
  return Object.fromEntries([...fields.keys()].map((name) => [name, fields.getAll(name)]));
}

export const newRetryId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** `use` reads the response, so that a connection lost halfway is a Refusal too. */
export async function exchange(path, options, use) {
  try {
    const headers = { ...authorization(token), ...options.headers };
    const response = await fetch(path, { cache: "no-store", ...options, headers });
    if (response.ok) return await use(response);
    if (response.status === 401 && !options.headers?.Authorization) {
      dispatchEvent(new Event("unauthorized"));
    }
    const retryAfter = Number(response.headers.get("Retry-After")) || 0;
    throw new Refusal(response.status, explanation(response, await response.text()), retryAfter);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "The server did not answer.");
  }
}

/** Chat's refusals start with their status, and the feed's are JSON. Any other is a proxy's. */
function explanation({ status, headers }, text) {
  const type = headers.get("Content-Type") ?? "";
  if (type.startsWith("text/plain") && text.startsWith(`${status} `)) return text;
  const { error, message } = type.startsWith("application/json") ? JSON.parse(text) : {};
  if (error && typeof message === "string") return message;
  const advice = status >= 500 ? "The server may be down or restarting." : "Tell its operator.";
  return `A proxy in front of the server answered ${status}. ${advice}`;
}

function within(seconds, signal) {
  return AbortSignal.any([signal, AbortSignal.timeout(seconds * 1000)].filter(Boolean));
}

export function getText(path, signal, seconds = REPLY_SECONDS) {
  return exchange(path, { signal: within(seconds, signal) }, (response) => response.text());
}

/** Bytes go as they are, and anything else as JSON. */
export function post(path, content, headers = {}) {
  const isBytes = content instanceof Uint8Array;
  const options = {
    method: "POST",
    headers: { "Content-Type": `application/${isBytes ? "octet-stream" : "json"}`, ...headers },
    body: isBytes ? content : JSON.stringify(content),
    signal: within(isBytes ? 10 * REPLY_SECONDS : REPLY_SECONDS),
  };
  return exchange(path, options, (response) => response.text());
}

/** Reads that outlast an outage or a rate limit, and tell `status` while they wait. */
export class Reader {
  /** How many reads have found the server gone. It may have come back with other data. */
  outages = 0;

  #status;

  constructor(status) {
    this.#status = status;
  }

  /** Read JSON, following `next` for up to `most` pages. */
  async pages(path, fields, most, signal) {
    const pages = [await this.json(path, { ...fields, format: "json" }, signal)];
    while (pages.length < most && pages.at(-1).next) {
      pages.push(await this.json(path, fieldsOf(pages.at(-1).next), signal));
    }
    return pages;
  }

  /** `patience` is for the first try, so that a hang shows soon and a slow line still works. */
  async json(path, fields, signal, patience = REPLY_SECONDS) {
    const url = withQuery(path, fields);
    try {
      for (let backoff = 1; ; backoff = Math.min(2 * backoff, LONGEST_BACKOFF_SECONDS)) {
        signal.throwIfAborted();
        try {
          const text = await getText(url, signal, backoff === 1 ? patience : REPLY_SECONDS);
          signal.throwIfAborted();
          return JSON.parse(text);
        } catch (error) {
          if (signal.aborted || !error.mayPass) throw error;
          const seconds = error.retryAfter || backoff;
          if (error.status !== 429) this.outages++;
          this.#status.hold(signal, error, seconds);
          await pause(seconds, signal, [window, "online"]);
        }
      }
    } finally {
      this.#status.release(signal);
    }
  }
}
