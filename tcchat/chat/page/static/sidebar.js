// The list of rooms, and the box that finds one or opens one by name.

import { arrange, byId, element, fromTemplate, markCurrent, onSubmit } from "./dom.js";
import { go, roomIn, roomLink } from "./places.js";
import { EVENTS, isName, isUnlisted, NAME_RULE } from "./rules.js";

export class Sidebar {
  #rooms;
  #rows = new Map();
  #find = byId("find");

  constructor(rooms) {
    this.#rooms = rooms;
    this.#find.addEventListener("input", () => {
      rooms.lookUp(roomIn(this.#find.value));
      this.render();
    });
    onSubmit(byId("finder"), () => this.#openBestMatch());
    byId("sidebar").addEventListener("keydown", (event) => this.#onKey(event));
    byId("more-rooms").addEventListener("click", () => rooms.loadMore());
    byId("hide-rooms").addEventListener("click", () => this.#dismiss());
    for (const button of document.querySelectorAll(".show-rooms")) {
      button.addEventListener("click", () => this.#show(byId("hide-rooms")));
    }
  }

  focus() {
    this.#show(this.#find);
  }

  /** On a phone, where the list covers the conversation, this also puts it away. */
  reset() {
    document.body.classList.remove("choosing");
    this.#find.value = "";
    this.render();
  }

  /** Open the room `offset` rows from the current one. */
  step(offset) {
    const links = this.#links();
    const link = links.at((links.findIndex((each) => each.ariaCurrent) + offset) % links.length);
    if (link) go(link.hash);
  }

  render() {
    const rooms = this.#rooms;
    const wanted = roomIn(this.#find.value);
    const shown = rooms.names
      .filter((name) => `${name} ${rooms.topic(name) ?? ""}`.toLowerCase().includes(wanted))
      .sort((a, b) => (a === EVENTS) - (b === EVENTS));
    this.#rows = new Map(shown.map((name) => [name, this.#row(name)]));
    this.#fill("unlisted", shown.filter(isUnlisted));
    this.#fill(
      "listed",
      shown.filter((name) => !isUnlisted(name)),
    );

    const opener = byId("open-by-name");
    opener.hidden = !isName(wanted) || shown.includes(wanted);
    if (!opener.hidden) Object.assign(opener, { href: roomLink(wanted), text: `Open ${wanted}` });
    const isDeadEnd = wanted && opener.hidden && !shown.length;
    byId("find-hint").textContent = isDeadEnd ? `No room matches. A name has ${NAME_RULE}.` : "";
    byId("more-rooms").hidden = !rooms.more || Boolean(wanted);
    markCurrent(byId("notes-link"), !byId("notes").hidden);
    document.body.classList.toggle("has-unread", rooms.totalUnread > 0);
  }

  #fill(id, names) {
    byId(id).hidden = !names.length;
    arrange(
      byId(id).querySelector("ul"),
      names.map((name) => this.#rows.get(name)),
    );
  }

  #row(name) {
    const row = this.#rows.get(name) ?? newRow(name);
    const unread = name === EVENTS ? 0 : this.#rooms.unread(name);
    const topic = name === EVENTS ? "New rooms, as they appear" : this.#rooms.topic(name);
    const badge = row.querySelector(".unread");
    badge.hidden = !unread;
    badge.firstChild.data = unread > 99 ? "99+" : unread;
    row.querySelector(".topic").textContent = topic ?? "";
    markCurrent(row.firstElementChild, name === this.#rooms.current);
    return row;
  }

  #links() {
    return [...byId("room-lists").querySelectorAll("a:not([hidden])")];
  }

  #openBestMatch() {
    const wanted = roomIn(this.#find.value);
    const isExact = this.#rows.has(wanted) || (isName(wanted) && isUnlisted(wanted));
    const link = isExact ? roomLink(wanted) : this.#links()[0]?.hash;
    if (link) go(link);
  }

  #onKey(event) {
    if (event.key === "Escape") this.#dismiss();
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [this.#find, ...this.#links()];
    if (!offset || event.altKey || !stops.includes(event.target)) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + offset]?.focus();
  }

  #show(focused) {
    document.body.classList.add("choosing");
    focused.focus();
  }

  #dismiss() {
    this.reset();
    document.querySelector(".view:not([hidden]) h1")?.focus();
  }
}

function newRow(name) {
  const row = fromTemplate("room-row");
  row.firstElementChild.href = roomLink(name);
  row.querySelector(".name").textContent = name;
  row
    .querySelector(".unread")
    .append("", element("span", " unread", { className: "visually-hidden" }));
  if (isUnlisted(name)) row.querySelector("use").setAttribute("href", "#icon-unlisted");
  return row;
}
