// The card that says who an author is, and how much that proves.

import { byId } from "./dom.js";
import { isDid } from "./rules.js";

const TITLES = { nick: "A nickname", key: "A signing key", own: "Your key" };

export class AuthorCard {
  #dialog = byId("author");
  #name = byId("author-name");
  #composer;

  constructor(composer, search) {
    this.#composer = composer;
    byId("as-key").addEventListener("click", () => this.show(composer.key.did));
    byId("copy-author").addEventListener("click", () => this.#copy());
    byId("delete-key").addEventListener("click", () => this.#deleteKey());
    byId("find-author").addEventListener("click", () => {
      this.#dialog.close();
      search.find(`from:${this.#name.textContent}`);
      search.focus();
    });
  }

  show(author) {
    const other = isDid(author) ? "key" : "nick";
    const kind = author === this.#composer.key?.did ? "own" : other;
    byId("author-title").textContent = TITLES[kind];
    byId("copy-author").textContent = "Copy";
    this.#name.textContent = author;
    for (const part of this.#dialog.querySelectorAll("[data-for]")) {
      part.hidden = part.dataset.for !== kind;
    }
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

  async #deleteKey() {
    if (!confirm("Delete this key? Nothing can ever be signed with it again.")) return;
    await this.#composer.deleteKey();
    this.#dialog.close();
  }
}
