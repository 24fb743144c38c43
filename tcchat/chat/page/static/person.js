// Who is at the page: a token's name, or else a nickname, and this browser's key. Fires "change".

import { Key } from "./key.js";
import { isInScope, learnRights, rights } from "./rights.js";
import { classesOf, EVENTS, isName, NAME_RULE } from "./rules.js";
import { browser, whenSavedElsewhere } from "./saved.js";

export class Person extends EventTarget {
  rights = rights;
  key = null;
  nick = browser.load("nick", "human");

  constructor() {
    super();
    Key.whenChangedElsewhere(() => this.#findKey());
    whenSavedElsewhere("nick", () => this.#set({ nick: browser.load("nick", "human") }));
  }

  /** That of their posts and their inbox, or null while the nickname is no good. */
  get name() {
    const name = this.rights.name ?? this.nick.trim().toLowerCase();
    return isName(name) ? name : null;
  }

  mayOpen(room) {
    return isInScope(room) && !(room === EVENTS && rights.scopes.length);
  }

  wrote({ from }) {
    return from === this.name || from === this.key?.did;
  }

  /** Return the name that a post goes under, and the key that signs it if it is to be signed. */
  async authorIn(room, signs) {
    const key = signs || classesOf(room).has("mailbox") ? await this.needKey() : null;
    if (!key && !this.name) throw new Error(`Choose a nickname of ${NAME_RULE}.`);
    return { from: key?.did ?? this.name, key };
  }

  /** From the reply to /whoami. */
  async identify(given) {
    const canDo = given.read_only
      ? "You can read, and clear your own inbox."
      : "Your posts are marked verified.";
    await learnRights(given, canDo);
    await Key.belongTo(given.name);
    await this.#findKey();
  }

  rename(nick) {
    browser.save("nick", nick);
    this.#set({ nick });
  }

  async needKey() {
    this.#set({ key: await Key.storedOrNew() });
    return this.key;
  }

  async deleteKey(did) {
    await Key.delete(did);
    await this.#findKey();
  }

  async loadKey(text) {
    await Key.load(text);
    await this.#findKey();
  }

  async #findKey() {
    this.#set({ key: await Key.stored() });
  }

  #set(changes) {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }
}
