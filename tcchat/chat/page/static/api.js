// The chat API. Paths are relative to the page, so a proxy may serve both under a prefix.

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

/** An error's first line, without its status. A refusal's other lines advise agents. */
export function reasonFor(error) {
  const line = error.message.split("\n")[0].replace(/^\d{3} /, "");
  return line.replace(/^[a-z]/, (letter) => letter.toUpperCase());
}

export function withQuery(path, fields) {
  const given = Object.entries(fields).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** `use` reads the response, so that a connection lost halfway is a Refusal too. */
export async function exchange(path, options, use) {
  try {
    const response = await fetch(path, { cache: "no-store", ...options });
    if (response.ok) return await use(response);
    const retryAfter = Number(response.headers.get("Retry-After")) || 0;
    throw new Refusal(response.status, await response.text(), retryAfter);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "The server did not answer.");
  }
}

export function getText(path, signal, seconds = REPLY_SECONDS) {
  const signals = [signal, AbortSignal.timeout(seconds * 1000)].filter(Boolean);
  return exchange(path, { signal: AbortSignal.any(signals) }, (response) => response.text());
}

export function post(path, body) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(REPLY_SECONDS * 1000),
  };
  return exchange(path, options, (response) => response.text());
}

/** Reads that outlast an outage or a rate limit, and tell `status` while they wait. */
export class Reader {
  #status;

  constructor(status) {
    this.#status = status;
  }

  async json(path, fields, signal) {
    const url = withQuery(path, { ...fields, format: "json" });
    return JSON.parse(await this.persist(() => getText(url, signal), signal));
  }

  /** The note, or null if there is none. */
  async note(namespace, key, signal) {
    try {
      return await this.json(`kv/${namespace}/${key}`, {}, signal);
    } catch (error) {
      if (error.status === 404) return null;
      throw error;
    }
  }

  async persist(attempt, signal) {
    try {
      for (let backoff = 1; ; backoff = Math.min(2 * backoff, LONGEST_BACKOFF_SECONDS)) {
        signal.throwIfAborted();
        try {
          return await attempt();
        } catch (error) {
          if (signal.aborted || !error.mayPass) throw error;
          const seconds = error.retryAfter || backoff;
          this.#status.hold(attempt, error, seconds);
          await pause(seconds, signal, window, "online");
        }
      }
    } finally {
      this.#status.release(attempt);
    }
  }
}
