// The notes browser: one namespace, kept as the server has it.

import { reasonFor } from "./api.js";
import { contentOf } from "./bodies.js";
import { byId, counted, fromTemplate, go, onSubmit, setText, sync } from "./dom.js";
import { notesLink } from "./places.js";
import { isName, isUnlisted, NAME_RULE } from "./rules.js";
import { fullTime } from "./times.js";
import { Latest } from "./waiting.js";

const PAGE = 50;

export class Notes {
  #reader;
  #list = byId("note-list");
  #task = new Latest((error) => this.#fail(error));
  #place = null;
  #wanted = PAGE;
  /** The listing's version and the reader's outages, when it was last read. */
  #readAt = null;

  constructor(reader) {
    this.#reader = reader;
    byId("more-notes").addEventListener("click", () => {
      [this.#wanted, this.#readAt] = [this.#wanted + PAGE, null];
      this.#read();
    });
    onSubmit(byId("notes-form"), () => {
      const typed = (id) => encodeURIComponent(byId(id).value.trim().toLowerCase());
      go(notesLink(typed("namespace") || byId("namespace").placeholder, typed("key")));
    });
  }

  open({ namespace, key }) {
    this.close();
    byId("notes-intro").hidden = Boolean(namespace);
    if (namespace && !(isName(namespace) && (!key || isName(key)))) {
      summarise(`A namespace or a key has ${NAME_RULE}.`);
      return;
    }
    byId("namespace").value = namespace;
    byId("key").value = key;
    if (namespace) this.#place = { namespace, key };
    this.follow();
  }

  close() {
    this.#task.cancel();
    [this.#place, this.#wanted, this.#readAt] = [null, PAGE, null];
    this.#list.replaceChildren();
    byId("more-notes").hidden = true;
    summarise("");
  }

  follow() {
    if (this.#place && !this.#task.busy) this.#read();
  }

  #read() {
    const { namespace, key } = this.#place;
    const get = (path, fields, signal) =>
      this.#reader.json(`kv/${path}`, { ...fields, format: "json" }, signal);
    const stateOf = ({ version }) => `${version} ${this.#reader.outages}`;
    this.#task.run(async (signal) => {
      // No listing shows an unlisted key: it has to be read by its whole name.
      if (isUnlisted(key)) return this.#show([await get(`${namespace}/${key}`, {}, signal)]);
      if (this.#readAt && this.#readAt === stateOf(await get(namespace, { limit: 1 }, signal)))
        return;
      const pages = [];
      const notes = [];
      do {
        const limit = this.#wanted - notes.length;
        const fields = { values: 1, prefix: key, limit, after: notes.at(-1)?.key };
        pages.push(await get(namespace, fields, signal));
        notes.push(...pages.at(-1).notes);
      } while (pages.at(-1).next && pages.at(-1).notes.length && notes.length < this.#wanted);
      this.#readAt = stateOf(pages[0]);
      this.#show(notes, pages.at(-1).next);
    });
  }

  #show(notes, hasMore) {
    sync(this.#list, notes, ({ key, version, ts }) => `${key} ${version} ${ts}`, noteRow);
    const found = notes.length ? counted(notes.length, "note") : "No notes";
    summarise(`${found} in ${this.#place.namespace}${hasMore ? " so far" : ""}`);
    byId("more-notes").hidden = !hasMore;
  }

  #fail(error) {
    this.#show([]);
    if (error.status === 404) return;
    this.#place = null;
    summarise(reasonFor(error));
  }
}

function noteRow({ ns, key, value, body, version, ts, expires_at, via }) {
  const row = fromTemplate("note-row");
  const about = [
    `version ${version}`,
    fullTime(ts),
    via && `via ${via}`,
    expires_at && `expires ${fullTime(expires_at)}`,
  ];
  Object.assign(row.querySelector(".key"), { href: notesLink(ns, key), text: key });
  row.querySelector(".about").textContent = about.filter(Boolean).join(" · ");
  row.append(...contentOf({ text: value, body }, `kv/${ns}/${key}/raw`, key));
  for (const button of row.querySelectorAll("button")) button.tabIndex = 0;
  return row;
}

function summarise(text) {
  setText(byId("notes-summary"), text);
}
