// The card that says who an author is, and how much that proves.

import { download } from "./bytes.js";
import { byId, go } from "./dom.js";
import { kindOf } from "./messages.js";
import { searchLink } from "./places.js";

const TITLES = {
  nick: "A nickname",
  verified: "A member",
  server: "The server",
  signed: "A signing key",
  own: "Your key",
};

export class AuthorCard {
  #dialog = byId("author");
  #name = byId("author-name");
  #person;
  #room;
  #kind;

  constructor(person, rooms) {
    this.#person = person;
    byId("as-key").addEventListener("click", () => {
      this.show({ from: person.key.did, room: rooms.current });
    });
    byId("copy-author").addEventListener("click", () => this.#copy());
    byId("save-key").addEventListener("click", async () => {
      download("tcchat.key", await person.key.fileText());
    });
    byId("load-key").addEventListener("click", () => byId("key-file").click());
    byId("key-file").addEventListener("change", ({ target }) => this.#loadKey(target));
    byId("delete-key").addEventListener("click", () => this.#deleteKey());
    byId("find-author").addEventListener("click", () => {
      go(searchLink(this.#room, `from:${this.#name.textContent}`));
    });
    person.addEventListener("change", () => {
      if (this.#kind === "own" && person.key?.did !== this.#name.textContent) this.#dialog.close();
    });
  }

  show(message) {
    this.#room = message.room;
    this.#kind = message.from === this.#person.key?.did ? "own" : kindOf(message);
    byId("author-title").textContent = TITLES[this.#kind];
    byId("copy-author").textContent = "Copy";
    this.#name.textContent = message.from;
    for (const part of this.#dialog.querySelectorAll("[data-for]")) {
      part.hidden = part.dataset.for !== this.#kind;
    }
    if (this.#kind === "own") byId("save-key").hidden = !this.#person.key.canBeSaved;
    byId("key-error").textContent = "";
    this.#dialog.showModal();
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(this.#name.textContent);
      byId("copy-author").textContent = "Copied";
    } catch {
      // Plain HTTP has no clipboard, so leave it ready for the person to copy.
      getSelection().selectAllChildren(this.#name);
    }
  }

  async #loadKey(input) {
    try {
      const text = await input.files[0].text();
      if (
        confirm("Use that key in place of this one? This one is gone unless you have saved it.")
      ) {
        await this.#person.loadKey(text);
      }
    } catch (error) {
      byId("key-error").textContent = error.message;
    }
    input.value = "";
  }

  async #deleteKey() {
    const did = this.#name.textContent;
    if (!confirm("Delete this key? It is gone for good unless you have saved it.")) return;
    await this.#person.deleteKey(did);
  }
}
