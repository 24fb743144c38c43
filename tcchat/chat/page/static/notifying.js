// Browser notifications of new mail, while the person is looking at something else.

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
    const state = `${rooms.pending} ${rooms.pending && isAway() && rooms.version}`;
    if (!this.#isOn || !name || state === this.#readAt || this.#task.busy) return;
    this.#readAt = state;
    this.#task.run(async (signal) => {
      const [old, { pending }] = [this.#known, rooms];
      const inbox = await readInbox(this.#reader, rooms, this.#person, PAGE, signal);
      this.#known = { name, pending, keys: new Set(inbox.messages.map(keyOf)) };
      if (!old || !isAway()) return;
      const news = inbox.messages.filter((each) => !each.quiet && !old.keys.has(keyOf(each)));
      if (news.length) tellOf(news);
      // New mail goes to the end, so in a long inbox only the count shows it.
      else if (inbox.hasMore && pending > old.pending) {
        const title = `${counted(pending, "message")} in your inbox`;
        show(title, { tag: `tcchat ${pending}` }, "#inbox");
      }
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

const isAway = () => document.hidden || !document.hasFocus();

const keyOf = ({ room, seq, ts }) => `${room} ${seq} ${ts}`;

/** A burst is one notice. Its tag lets the browser fold those of several tabs into one. */
function tellOf(messages) {
  const [first] = messages;
  const isOne = messages.length === 1;
  // A notification shows on a locked screen, where an unlisted room must not.
  const [place, body] = isUnlisted(first.room)
    ? ["an unlisted room", ""]
    : [first.room, first.text];
  const title = `${shortName(first)} in ${place}`;
  const more = `, and ${counted(messages.length - 1, "more message")}`;
  const options = { body: body.slice(0, 200), tag: `tcchat ${first.seq} ${first.ts}` };
  if (isOne) show(title, options, threadLink(first.room, first.seq));
  else show(title + more, options, "#inbox");
}

function show(title, options, link) {
  const notice = new Notification(title, options);
  notice.addEventListener("click", () => {
    focus();
    go(link);
    notice.close();
  });
}
