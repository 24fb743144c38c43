// A list in the sidebar. No row moves, goes or grows while the pointer is on it.

import { arrange, byId, element, fromTemplate, markCurrent, setText } from "./dom.js";
import { isTouch } from "./frame.js";

export class SteadyList {
  #section;
  #rows = new Map();
  /** The latest time that an entry had at the last render. */
  #newest = null;
  /** These belong on top, but came while that would have moved the row under the pointer. */
  #misplaced = new Set();

  constructor(section) {
    this.#section = section;
  }

  /**
   * Each entry has a name and an href, and may have time, about, unread, icon and isCurrent.
   * They come the most recent first. Only those in `shown` are on screen.
   */
  render(entries, shown = entries) {
    const isHeld = byId("lists").matches(":hover") && !isTouch();
    const names = new Set(entries.map(({ name }) => name));
    this.#rows = new Map([...this.#rows].filter(([name]) => isHeld || names.has(name)));
    const fresh = new Set([...names].filter((name) => !this.#rows.has(name)));
    for (const entry of entries.filter(({ name }) => fresh.has(name)).reverse()) {
      // An older page goes below what is there, and anything newer on top.
      if (!entry.time || !this.#newest || entry.time >= this.#newest)
        this.#misplaced.add(entry.name);
    }
    for (const entry of entries) {
      if (fresh.has(entry.name)) this.#rows.set(entry.name, newRow(entry));
      if (entry.time > (this.#newest ?? "")) this.#newest = entry.time;
    }
    if (!isHeld) this.#raise();
    for (const entry of entries) {
      update(this.#rows.get(entry.name), entry, !isHeld || fresh.has(entry.name));
    }
    const wanted = new Set(shown.map(({ name }) => name));
    const rows = [...this.#rows].filter(([name]) => wanted.has(name) || !names.has(name));
    arrange(
      this.#section.querySelector("ul"),
      rows.map(([, row]) => row),
    );
    this.#section.hidden = !rows.length;
  }

  #raise() {
    const raised = [...this.#misplaced].reverse().filter((name) => this.#rows.has(name));
    this.#rows = new Map([...raised.map((name) => [name, null]), ...this.#rows]);
    this.#misplaced.clear();
  }
}

export function showCount(badge, count, what) {
  badge.hidden = !count;
  if (!badge.firstChild)
    badge.append("", element("span", ` ${what}`, { className: "visually-hidden" }));
  setText(badge.firstChild, count > 999 ? "999+" : count);
}

function newRow({ name, href, icon = "hash" }) {
  const row = fromTemplate("place-row");
  row.firstElementChild.href = href;
  row.querySelector(".name").textContent = name;
  row.querySelector("use").setAttribute("href", `#icon-${icon}`);
  return row;
}

function update(row, { about, unread = 0, isCurrent }, mayResize) {
  const line = row.querySelector(".topic");
  if (mayResize || Boolean(about) === Boolean(line.textContent)) setText(line, about ?? "");
  showCount(row.querySelector(".unread"), unread, "unread");
  markCurrent(row.firstElementChild, isCurrent);
}
