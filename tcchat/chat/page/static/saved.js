// What this browser remembers. Where storage is blocked or full, the page works and forgets.

const PREFIX = "tcchat.";

export function load(name, fallback) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name)) ?? fallback;
  } catch {
    return fallback;
  }
}

export function save(name, value) {
  try {
    localStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    // Nothing saved here is needed to read or to post.
  }
}

export function whenSavedElsewhere(name, handle) {
  addEventListener("storage", (event) => event.key === PREFIX + name && handle());
}
