// The notes browser: one namespace, a page at a time.

import { reasonFor } from "./api.js";
import { byId, counted, fromTemplate, onSubmit } from "./dom.js";
import { go, notesLink } from "./places.js";
import { isName, isUnlisted, NAME_RULE } from "./rules.js";
import { fullTime } from "./times.js";
import { Latest } from "./waiting.js";

export class Notes {
  #reader;
  #list = byId("note-list");
  #task = new Latest((error) => summarise(reasonFor(error)));
  #namespace;
  #key;
  #after;

  constructor(reader) {
    this.#reader = reader;
    byId("more-notes").addEventListener("click", () => this.#loadPage());
    onSubmit(byId("notes-form"), () => {
      const typed = (id) => encodeURIComponent(byId(id).value.trim().toLowerCase());
      go(notesLink(typed("namespace") || byId("namespace").placeholder, typed("key")));
    });
  }

  open(namespace, key) {
    this.close();
    this.#namespace = namespace;
    this.#key = key;
    this.#after = null;
    byId("notes-intro").hidden = Boolean(namespace);
    if (namespace && !(isName(namespace) && (!key || isName(key)))) {
      summarise(`A namespace or a key has ${NAME_RULE}.`);
      return;
    }
    byId("namespace").value = namespace;
    byId("key").value = key;
    if (namespace) this.#loadPage();
  }

  close() {
    this.#task.cancel();
    this.#list.replaceChildren();
    byId("more-notes").hidden = true;
    summarise("");
  }

  #loadPage() {
    this.#task.run(async (signal) => {
      const { notes, next } = await this.#fetch(signal);
      this.#after = next && new URL(next, location).searchParams.get("after");
      this.#list.append(...notes.map(noteRow));
      const count = this.#list.children.length;
      const found = count ? counted(count, "note") : "No notes";
      summarise(`${found} in ${this.#namespace}${next ? " so far" : ""}`);
      byId("more-notes").hidden = !next;
    });
  }

  async #fetch(signal) {
    // No listing shows an unlisted key: it has to be read by its whole name.
    if (isUnlisted(this.#key)) {
      const note = await this.#reader.note(this.#namespace, this.#key, signal);
      return { notes: note ? [note] : [] };
    }
    const fields = { values: 1, prefix: this.#key, after: this.#after };
    return this.#reader.json(`kv/${this.#namespace}`, fields, signal);
  }
}

function noteRow({ ns, key, value, version, ts, expires_at }) {
  const row = fromTemplate("note-row");
  const lease = expires_at ? ` · expires ${fullTime(expires_at)}` : "";
  Object.assign(row.querySelector(".key"), { href: notesLink(ns, key), text: key });
  row.querySelector(".about").textContent = `version ${version} · ${fullTime(ts)}${lease}`;
  row.querySelector(".text").textContent = value;
  return row;
}

function summarise(text) {
  byId("notes-summary").textContent = text;
}
