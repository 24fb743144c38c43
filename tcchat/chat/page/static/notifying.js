// Browser notifications of new mail, while the tab is in the background.

import { byId, counted, go, setText } from "./dom.js";
import { readInbox } from "./inbox.js";
import { threadLink } from "./places.js";
import { isUnlisted, shortName } from "./rules.js";
import { browser } from "./saved.js";
import { Latest } from "./waiting.js";

const PAGE = 200;

export class Notifier {
  #reader;
  #rooms;
  #person;
  #button = byId("notify");
  #task = new Latest(() => (this.#readAt = null));
  #readAt = null;
  /** What the inbox held when it was last read. Nothing from before the first reading is news. */
  #known = null;

  constructor(reader, rooms, person) {
    this.#reader = reader;
    this.#rooms = rooms;
    this.#person = person;
    this.#button.hidden = !(window.Notification && isSecureContext);
    this.#button.addEventListener("click", () => this.#toggle());
  }

  get #isOn() {
    return window.Notification?.permission === "granted" && browser.load("notify", true);
  }

  /** Call it at each beat, in the background too. */
  follow() {
    const [rooms, { name }] = [this.#rooms, this.#person];
    this.#button.ariaPressed = String(this.#isOn);
    setText(this.#button.lastChild, this.#isOn ? "Notifying" : "Notify me");
    if (!this.#isOn || this.#known?.name !== name) this.#known = this.#readAt = null;
    // One message can replace another between two beats, which leaves the count as it was.
    const state = `${rooms.pending} ${rooms.pending && document.hidden && rooms.version}`;
    if (!this.#isOn || !name || state === this.#readAt || this.#task.busy) return;
    this.#readAt = state;
    this.#task.run(async (signal) => {
      const { messages } = await readInbox(this.#reader, rooms, this.#person, PAGE, signal);
      const isNews = (each) => !each.quiet && this.#known?.keys.has(keyOf(each)) === false;
      if (document.hidden) notify(messages.filter(isNews));
      this.#known = { name, keys: new Set(messages.map(keyOf)) };
    });
  }

  async #toggle() {
    const wanted = !this.#isOn;
    browser.save("notify", wanted);
    if (wanted && (await Notification.requestPermission()) === "denied") {
      setText(
        byId("inbox-notice"),
        "The browser blocks notifications. Allow them in this site's settings.",
      );
    }
    this.follow();
  }
}

const keyOf = ({ room, seq, ts }) => `${room} ${seq} ${ts}`;

/** A burst is one notice. Its tag lets the browser fold those of several tabs into one. */
function notify(messages) {
  const [first] = messages;
  if (!first) return;
  const isOne = messages.length === 1;
  // A notification shows on a locked screen, where an unlisted room must not.
  const [place, body] = isUnlisted(first.room)
    ? ["an unlisted room", ""]
    : [first.room, first.text];
  const title = `${shortName(first)} in ${place}`;
  const more = `, and ${counted(messages.length - 1, "more message")}`;
  const notice = new Notification(isOne ? title : title + more, {
    body: body.slice(0, 200),
    tag: `tcchat ${first.seq} ${first.ts}`,
  });
  notice.addEventListener("click", () => {
    focus();
    go(isOne ? threadLink(first.room, first.seq) : "#inbox");
    notice.close();
  });
}
