// Search in the open room. The results cover the timeline, which keeps its place beneath them.

import { reasonFor } from "./api.js";
import { byId, counted, go, onSubmit, setText } from "./dom.js";
import { connect, dropBelow, messageRow, readRoom } from "./messages.js";
import { everywhereLink, roomLink, searchLink } from "./places.js";
import { keepingPlace } from "./rows.js";
import { termsIn } from "./text.js";
import { Latest } from "./waiting.js";

// The server scans a bounded stretch for each request, and each costs a read.
const MAX_REQUESTS = 10;

export class Search {
  #reader;
  #rooms;
  #input = byId("query");
  #list = byId("matches");
  #task = new Latest((error) => summarise(reasonFor(error)));
  #query = null;
  #edition = null;
  #page;
  /** The newest seq that has been searched. */
  #head;

  constructor(reader, rooms) {
    this.#reader = reader;
    this.#rooms = rooms;
    onSubmit(byId("search"), () => go(searchLink(rooms.current, this.#input.value)));
    this.#input.addEventListener("input", () => {
      if (!this.#input.value && this.#query) go(roomLink(rooms.current));
    });
    byId("search-older").addEventListener("click", () => this.#scan());
  }

  open(query) {
    this.close();
    this.#input.value = this.#query = query;
    byId("results").hidden = false;
    byId("search-everywhere").href = everywhereLink(query);
    this.#scan();
  }

  close() {
    this.#task.cancel();
    this.#input.value = "";
    this.#query = this.#edition = this.#page = null;
    this.#list.replaceChildren();
    byId("results").hidden = true;
  }

  follow() {
    const head = this.#rooms.head(this.#rooms.current);
    if (!this.#page || !head || this.#task.busy) return;
    if (head.edition !== this.#edition) return this.open(this.#query);
    dropBelow(this.#list, head.floor_seq);
    this.#count();
    if (head.head_seq > this.#head) this.#scanNewer();
  }

  #read(cursor, signal) {
    return readRoom(
      this.#reader,
      this.#rooms.current,
      { ...parseQuery(this.#query).fields, ...cursor },
      signal,
    );
  }

  #rows({ messages }) {
    const { words } = parseQuery(this.#query);
    return messages.toReversed().map((message) => messageRow(message, { words }));
  }

  #scanNewer() {
    this.#task.run(async (signal) => {
      const page = await this.#read({ after: this.#head }, signal);
      this.#head = Math.max(this.#head, page.has_more ? page.last_seq : page.head_seq);
      const add = () => this.#list.prepend(...this.#rows(page));
      if (this.#list.parentElement.scrollTop) keepingPlace(this.#list, add);
      else add();
      connect(this.#list);
      this.#count();
    });
  }

  #scan() {
    const room = this.#rooms.current;
    summarise("Searching…");
    byId("search-older").hidden = true;
    this.#task.run(async (signal) => {
      this.#edition ??= (await this.#rooms.need(room, signal)).edition;
      for (let count = 0; count < MAX_REQUESTS; count++) {
        const page = await this.#read({ before: this.#page?.next_before }, signal);
        if (!this.#page) this.#head = page.head_seq;
        this.#page = page;
        if (page.messages.length || !page.has_more) break;
      }
      this.#list.append(...this.#rows(this.#page));
      connect(this.#list);
      this.#count();
    });
  }

  #count() {
    const count = this.#list.children.length;
    const found = count ? counted(count, "match", "matches") : "No matches";
    summarise(this.#page.has_more ? `${found} so far` : found);
    byId("search-older").hidden = !this.#page.has_more;
  }
}

/** Return the words to mark, and the parameters that ask the server for them. */
export function parseQuery(query) {
  const [words, fields] = [[], {}];
  for (const { text, isQuoted } of termsIn(query)) {
    const [, name, value] = (!isQuoted && text.match(/^(from|to):(.+)/)) || [];
    if (name) fields[name] = value;
    else if (!isQuoted && text === "is:signed") fields.signed = 1;
    else words.push(text);
  }
  const q = words.map((word) => (/\s/.test(word) ? `"${word}"` : word)).join(" ");
  return { words, fields: { ...fields, q } };
}

function summarise(text) {
  setText(byId("results-summary"), text);
}
