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

/** `handle` gets the rest of each name that begins with `start`. */
export function whenSavedElsewhere(start, handle) {
  addEventListener("storage", ({ key }) => {
    if (key?.startsWith(PREFIX + start)) handle(key.slice((PREFIX + start).length));
  });
}
