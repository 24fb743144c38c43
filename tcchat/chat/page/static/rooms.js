// The rooms that this browser knows of, as /heads last gave them.
//
// Fires "change", and "forgotten" with the name of an unlisted room that any tab has forgotten.

import { PATIENCE_SECONDS } from "./beat.js";
import { Marks } from "./marks.js";
import { EVENTS, isName, isUnlisted, MAX_NAMED_ROOMS } from "./rules.js";
import { browser, tab } from "./saved.js";

const PAGE = 200;
const MAX_PAGES = 10;
const MAX_SEARCHED_PAGES = 30;
const MAX_KNOWN = 3000;

export class Rooms extends EventTarget {
  current = null;
  /** The cursor for the next page of older rooms, if there is one. */
  more = null;
  /** What the person's inbox holds. */
  pending = 0;
  /** Rises whenever any room changes. */
  version = 0;
  /** Rises whenever a message that was read may have been redacted or replaced. */
  losses = 0;

  #reader;
  #person;
  /** Name to its head, with an `edition` that rises when a message already read may have changed. */
  #known = new Map();
  #marks;
  /** The server's time at the first visit. Nothing older is unread. */
  #firstVisit = browser.load("first-visit", null);
  #lastBeat = null;
  #inFirstPage = new Set();
  #opened = new Set();
  #turn = 0;
  #outages = 0;
  #hasPaged = false;

  constructor(reader, person) {
    super();
    this.#reader = reader;
    this.#person = person;
    this.#marks = new Marks((room, isKept) => {
      if (!isKept && isUnlisted(room)) this.#drop(room);
      this.#changed();
    });
  }

  /** The last written first. */
  get listed() {
    const heads = [...this.#known.values()].filter(({ room }) => !isUnlisted(room));
    // One that is yet to be created may hold a draft, so it stays once it has been opened.
    const isWanted = ({ room, head_seq }) =>
      room === this.current || (!head_seq && this.#opened.has(room));
    const shown = heads.filter((head) => head.exists || isWanted(head));
    const time = ({ last_ts, exists }) => last_ts ?? (exists ? "" : "9");
    return shown.sort((a, b) => time(b).localeCompare(time(a))).map(({ room }) => room);
  }

  get unlisted() {
    return this.#marks.unlisted.filter((room) => this.#person.mayOpen(room));
  }

  get totalUnread() {
    return [...this.listed, ...this.unlisted].reduce((sum, name) => sum + this.unread(name), 0);
  }

  /** The server's time at the last beat. */
  get now() {
    return this.#lastBeat;
  }

  head(name) {
    return this.#known.get(name);
  }

  /** The seq above which messages are unread. */
  seen(name) {
    const head = this.#known.get(name);
    return head ? Math.max(head.floor_seq - 1, head.seq_as_of, this.#marks.seq(head)) : 0;
  }

  unread(name) {
    if (name === EVENTS) return 0;
    return this.unreadUpTo(name, this.#known.get(name)?.head_seq ?? 0);
  }

  /** A restore leaves a gap in a room's seqs, which holds no messages. */
  unreadUpTo(name, head) {
    const seen = this.seen(name);
    let unread = Math.max(0, head - seen);
    for (const [first, last] of this.#known.get(name)?.gaps ?? []) {
      unread -= Math.max(0, Math.min(last, head) - Math.max(first - 1, seen));
    }
    return unread;
  }

  enter(name) {
    this.current = name;
    this.#opened.add(name);
    if (name && this.#person.mayOpen(name)) this.#marks.remember(name);
    this.#changed();
  }

  forget(name) {
    this.#marks.set(name, null);
    this.#drop(name);
    this.#changed();
  }

  #drop(name) {
    this.dispatchEvent(new CustomEvent("forgotten", { detail: name }));
    this.#known.delete(name);
    this.#opened.delete(name);
    tab.remove((saved) => saved.match(/^(?:draft|file)\.([^/]+)/)?.[1] === name);
  }

  markRead(name, message) {
    if (message.seq <= this.seen(name) || !this.#known.has(name)) return;
    this.#marks.advance(this.#known.get(name), message);
    this.#changed();
  }

  /** A room's head, asking the server if it is not known yet. */
  async need(name, signal) {
    if (!this.#known.has(name)) await this.#read({ r: name, limit: 1 }, signal);
    if (!this.#known.has(name))
      throw new Error("The server cannot read this room. Tell its operator.");
    return this.#known.get(name);
  }

  /** Every room written since the last time, and the others in turn, so that all stay true. */
  async refresh(signal) {
    const since = this.#lastBeat ?? this.#firstVisit;
    const fields = { r: this.#named(), inbox: this.#person.name };
    const first = await this.#read(fields, signal, PATIENCE_SECONDS);
    this.#inFirstPage = new Set(first.rooms.map(({ room }) => room));
    let page = first;
    for (let count = 1; count < MAX_PAGES && page.next && since; count++) {
      if (page.rooms.at(-1)?.last_ts < since) break;
      page = await this.#read({ cursor: cursorOf(page) }, signal);
    }
    if (!this.#hasPaged && (!this.#lastBeat || !this.more || !page.next))
      this.more = cursorOf(page);
    this.pending = first.pending ?? 0;
    this.#lastBeat = first.now;
    for (const name of this.listed.slice(MAX_KNOWN)) {
      if (name !== this.current && !this.unread(name)) this.#known.delete(name);
    }
    this.#changed();
  }

  async loadMore(signal) {
    this.more = cursorOf(await this.#read({ cursor: this.more }, signal));
    this.#hasPaged = true;
    this.#changed();
  }

  /** Look beyond the loaded pages. No part of an unlisted name is ever sent. */
  async lookUp(part, signal) {
    if (!isName(part) || isUnlisted(part)) return;
    const exact = this.#person.mayOpen(part) ? part : null;
    let page = await this.#read({ q: part, r: exact }, signal);
    for (let count = 1; count < MAX_SEARCHED_PAGES && page.next; count++) {
      if (page.rooms.length === PAGE) break;
      page = await this.#read({ q: part, cursor: cursorOf(page) }, signal);
    }
  }

  #named() {
    const inTurn = (names, most) => {
      const start = names.length > most ? (this.#turn * most) % names.length : 0;
      return [...names.slice(start), ...names.slice(0, start)].slice(0, most);
    };
    this.#turn++;
    const current = this.current && this.#person.mayOpen(this.current) ? [this.current] : [];
    const first = [...current, ...inTurn(this.unlisted, MAX_NAMED_ROOMS - 16)];
    const older = this.listed.filter((name) => !this.#inFirstPage.has(name));
    return [...new Set([...first, ...inTurn(older, MAX_NAMED_ROOMS - first.length)])];
  }

  async #read(fields, signal, patience) {
    const asked = { limit: PAGE, as_of: this.#firstVisit, ...fields };
    const page = await this.#reader.json("heads", asked, signal, patience);
    if (!this.#firstVisit) browser.save("first-visit", (this.#firstVisit = page.now));
    if (this.#outages !== this.#reader.outages) {
      this.#outages = this.#reader.outages;
      for (const head of this.#known.values()) head.edition++;
    }
    for (const head of [...page.rooms, ...page.named]) this.#learn(head);
    this.#changed();
    return page;
  }

  #learn(head) {
    const old = this.#known.get(head.room);
    const isRewritten = Boolean(old) && !continues(old, head);
    head.edition = (old?.edition ?? 0) + isRewritten;
    this.losses += isRewritten;
    if (isRewritten || old?.head_seq !== head.head_seq || old?.floor_seq !== head.floor_seq) {
      this.version++;
    }
    this.#known.set(head.room, head);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

/** Whether a room has only grown, and lost its oldest, with nothing redacted or replaced. */
function continues(old, now) {
  if (now.redactions !== old.redactions || now.head_seq < old.head_seq) return false;
  if (!old.first_ts || !now.first_ts) return true;
  const isSameStart = now.floor_seq > old.floor_seq || now.first_ts === old.first_ts;
  return isSameStart && (now.head_seq > old.head_seq || now.last_ts === old.last_ts);
}

const cursorOf = ({ next }) => next && new URL(next, location).searchParams.get("cursor");
