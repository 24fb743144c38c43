// What this browser remembers. Where storage is blocked or full, the page works and forgets.

const PREFIX = "tcchat.";

class Saved {
  #area;

  constructor(area) {
    this.#area = area;
  }

  load(name, fallback) {
    return this.#try((area) => JSON.parse(area.getItem(PREFIX + name))) ?? fallback;
  }

  /** A value of null removes the name. */
  save(name, value) {
    this.#try((area) => {
      if (value === null) area.removeItem(PREFIX + name);
      else area.setItem(PREFIX + name, JSON.stringify(value));
    });
  }

  /** Return what follows `start` in each name that has it. */
  under(start) {
    const keys = (this.#try(Object.keys) ?? []).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => key.slice((PREFIX + start).length));
  }

  /** Remove each name that `isGone` picks. */
  remove(isGone) {
    for (const name of this.under("").filter(isGone)) this.save(name, null);
  }

  #try(act) {
    try {
      return act(window[this.#area]);
    } catch {
      return null;
    }
  }
}

export const browser = new Saved("localStorage");
export const tab = new Saved("sessionStorage");

/** Safari otherwise drops a site's storage after a week without a visit. */
export function askToPersist() {
  navigator.storage?.persist?.().catch(() => {});
}

/** `handle` gets the rest of each name that begins with `start`. */
export function whenSavedElsewhere(start, handle) {
  addEventListener("storage", ({ key }) => {
    if (key?.startsWith(PREFIX + start)) handle(key.slice((PREFIX + start).length));
  });
}
