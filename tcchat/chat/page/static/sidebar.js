// The list of rooms, and the box that finds one or opens one by name.

import { reasonFor } from "./api.js";
import { byId, markCurrent, onSubmit, setText } from "./dom.js";
import { choose } from "./frame.js";
import { showCount, SteadyList } from "./list.js";
import { currentPlace, roomIn, roomLink } from "./places.js";
import { EVENTS, isName, isUnlisted, NAME_RULE } from "./rules.js";
import { Latest, pause } from "./waiting.js";

const TYPING_SECONDS = 0.25;

export class Sidebar {
  #rooms;
  #person;
  #find = byId("find");
  #lists = ["unlisted", "listed", "announcements"].map((id) => new SteadyList(byId(id)));
  #lookup = new Latest((error) => setText(byId("find-hint"), reasonFor(error)));

  constructor(rooms, person) {
    this.#rooms = rooms;
    this.#person = person;
    this.#find.addEventListener("input", () => {
      this.#lookUp(TYPING_SECONDS);
      this.render();
    });
    onSubmit(byId("finder"), () => this.#choose());
    byId("more-rooms").addEventListener("click", () => {
      this.#lookup.run((signal) => rooms.loadMore(signal));
    });
  }

  get #wanted() {
    return roomIn(this.#find.value);
  }

  render() {
    const [rooms, wanted] = [this.#rooms, this.#wanted];
    const { unlisted, listed } = rooms;
    const groups = [
      unlisted,
      listed.filter((name) => name !== EVENTS),
      listed.filter((name) => name === EVENTS),
    ];
    const matches = ({ name, about }) => `${name} ${about ?? ""}`.toLowerCase().includes(wanted);
    groups.forEach((names, index) => {
      const entries = names.map((name) => this.#entry(name));
      this.#lists[index].render(entries, entries.filter(matches));
    });
    this.#renderOffer(wanted, groups.flat().includes(wanted));
    byId("more-rooms").hidden = !rooms.more || Boolean(wanted);
    for (const view of ["inbox", "agents", "everywhere", "notes"]) {
      markCurrent(byId(`${view}-link`), currentPlace()?.view === view);
    }
    showCount(byId("inbox-link").querySelector(".unread"), rooms.pending, "pending");
    document.body.classList.toggle("has-unread", rooms.totalUnread + rooms.pending > 0);
  }

  #renderOffer(wanted, isKnown) {
    const offer = byId("open-by-name");
    const mayOpen = isName(wanted) && this.#person.mayOpen(wanted);
    offer.hidden = !mayOpen || isKnown;
    const isAbsent = this.#rooms.head(wanted)?.exists === false && !this.#person.rights.read_only;
    offer.href = mayOpen ? roomLink(wanted) : "#";
    setText(offer, `${isAbsent ? "Create" : "Open"} ${wanted}`);
    const why = isName(wanted)
      ? "That name is outside your token's scope"
      : `A name has ${NAME_RULE}`;
    const isDeadEnd = wanted && offer.hidden && !byId("lists").querySelector("li");
    setText(byId("find-hint"), isDeadEnd ? `No room matches. ${why}.` : "");
  }

  #entry(name) {
    const rooms = this.#rooms;
    return {
      name,
      href: roomLink(name),
      time: rooms.head(name)?.last_ts,
      icon: isUnlisted(name) ? "unlisted" : "hash",
      about: name === EVENTS ? "New rooms, as they appear" : rooms.head(name)?.topic,
      unread: rooms.unread(name),
      isCurrent: name === rooms.current,
    };
  }

  #lookUp(delay) {
    return this.#lookup.run(async (signal) => {
      await pause(delay, signal);
      await this.#rooms.lookUp(this.#wanted, signal);
    });
  }

  async #choose() {
    const wanted = this.#wanted;
    const isExact = () => this.#rooms.unlisted.includes(wanted) || this.#rooms.head(wanted)?.exists;
    if (!wanted || !(isExact() || (await this.#lookUp(0)))) return;
    this.render();
    choose(isExact() && roomLink(wanted));
  }
}
