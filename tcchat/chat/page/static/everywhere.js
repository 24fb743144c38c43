// Search in all rooms and their bodies, and in the notes that the server searches with them.

import { fieldsOf, reasonFor } from "./api.js";
import { byId, counted, fromTemplate, go, onSubmit, setText, sync } from "./dom.js";
import { everywhereLink, notesLink, roomLink } from "./places.js";
import { MAX_NAMED_ROOMS, shortName } from "./rules.js";
import { parseQuery } from "./search.js";
import { paragraph } from "./text.js";
import { fullTime } from "./times.js";
import { Latest } from "./waiting.js";

const PAGE = 50;
// The server scans a bounded stretch for each request, and each costs a read.
const MAX_REQUESTS = 10;

export class Everywhere {
  #reader;
  #rooms;
  #input = byId("query-all");
  #list = byId("hits");
  #task = new Latest((error) => summarise(reasonFor(error)));
  #query = "";
  /** The listed rooms and the person's unlisted ones are each searched: { fields, hits, next }. */
  #searches = [];
  /** The rooms' version and count of rewrites when the newest hits were read. */
  #readAt = null;

  constructor(reader, rooms) {
    this.#reader = reader;
    this.#rooms = rooms;
    onSubmit(byId("search-all"), () => go(everywhereLink(this.#input.value)));
    byId("more-hits").addEventListener("click", () =>
      this.#run((each, signal) => this.#readOn(each, signal)),
    );
  }

  open({ query }) {
    this.close();
    this.#input.value = this.#query = query;
    byId("search-intro").hidden = Boolean(query);
    const { q, from, ...others } = parseQuery(query).fields;
    if (!query) return;
    if (!q || Object.keys(others).length) {
      return summarise("Give some words to find. to: and is:signed work only in a room's search.");
    }
    const unlisted = this.#rooms.unlisted.slice(0, MAX_NAMED_ROOMS);
    this.#searches = (unlisted.length ? [unlisted, []] : [[]]).map((r) => {
      const fields = { q, from, r, limit: PAGE, format: "json" };
      return { fields, hits: [], next: fields };
    });
    summarise("Searching…");
    this.#readAt = { version: this.#rooms.version, losses: this.#rooms.losses };
    this.#run((each, signal) => this.#readOn(each, signal));
  }

  close() {
    this.#task.cancel();
    [this.#searches, this.#readAt, this.#input.value] = [[], null, ""];
    this.#list.replaceChildren();
    byId("more-hits").hidden = true;
    summarise("");
  }

  /** Add what has been written since, and drop what has been redacted or has expired. */
  follow() {
    const [{ version, losses }, old] = [this.#rooms, this.#readAt];
    if (!old || this.#task.busy || version === old.version) return;
    this.#readAt = { version, losses };
    this.#run(async (search, signal) => {
      if (losses !== old.losses) {
        Object.assign(search, { hits: [], next: search.fields });
        return this.#readOn(search, signal);
      }
      const { hits } = await this.#reader.json("search", search.fields, signal);
      search.hits = [...hits, ...search.hits];
    });
  }

  async #readOn(search, signal) {
    const had = search.hits.length;
    for (
      let count = 0;
      count < MAX_REQUESTS && search.next && search.hits.length === had;
      count++
    ) {
      const { hits, next } = await this.#reader.json("search", search.next, signal);
      search.hits.push(...hits);
      search.next = next && fieldsOf(next);
    }
  }

  #run(read) {
    this.#task.run(async (signal) => {
      for (const search of this.#searches) {
        await read(search, signal);
        search.hits = [...new Map(search.hits.map((hit) => [placeOf(hit), hit])).values()];
      }
      const isKept = ({ room, seq }) => !(seq < this.#rooms.head(room)?.floor_seq);
      const all = new Map(
        this.#searches.flatMap(({ hits }) => hits).map((hit) => [placeOf(hit), hit]),
      );
      const hits = [...all.values()].filter(isKept).sort((a, b) => b.ts.localeCompare(a.ts));
      const { words } = parseQuery(this.#query);
      sync(
        this.#list,
        hits,
        (hit) => placeOf(hit) + hit.snippet,
        (hit) => hitRow(hit, words),
      );
      const hasMore = this.#searches.some(({ next }) => next);
      const found = hits.length ? counted(hits.length, "match", "matches") : "No matches";
      summarise(hasMore ? `${found} so far` : found);
      byId("more-hits").hidden = !hasMore;
    });
  }
}

const placeOf = ({ room, seq, ns, key }) => (room ? roomLink(room, seq) : notesLink(ns, key));

function hitRow(hit, words) {
  const row = fromTemplate("note-row");
  const text = hit.room ? `${hit.room} · ${hit.seq}` : `note ${hit.ns}/${hit.key}`;
  Object.assign(row.querySelector(".key"), { href: placeOf(hit), text });
  const about = [hit.from && shortName(hit), fullTime(hit.ts)];
  row.querySelector(".about").textContent = about.filter(Boolean).join(" · ");
  row.append(paragraph(hit.snippet, words));
  return row;
}

function summarise(text) {
  setText(byId("hits-summary"), text);
}
