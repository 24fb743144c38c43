// A message and the answers under it. Like search results, they cover the timeline.

import { reasonFor } from "./api.js";
import { addPreviews } from "./bodies.js";
import { byId, counted, setText } from "./dom.js";
import { inRoom, showMessages } from "./messages.js";
import { isAtBottom, keepingPlace } from "./rows.js";
import { Latest } from "./waiting.js";

const PAGE = 200;
const CHANGING = ["waiting", "ready", "held"];

export class Thread {
  #reader;
  #rooms;
  #onShown;
  #list = byId("thread-messages");
  #task = new Latest((error) => this.#fail(error));
  #seq = null;
  /** The room's head when the thread was last read. */
  #readAt = null;
  #answers = [];
  #after = null;
  #isBehind = false;
  /** An open task can be taken or given back with no message to tell of it. */
  #isOpen = false;

  /** `onShown` gets the messages, oldest first. */
  constructor(reader, rooms, onShown) {
    this.#reader = reader;
    this.#rooms = rooms;
    this.#onShown = onShown;
    byId("more-answers").addEventListener("click", () => this.#read());
  }

  open(seq) {
    this.close();
    this.#seq = seq;
    byId("thread").hidden = false;
    summarise("Thread");
    this.#read();
  }

  close() {
    this.#task.cancel();
    this.#seq = this.#readAt = null;
    this.#list.replaceChildren();
    byId("thread").hidden = byId("more-answers").hidden = true;
  }

  /** From the stream, or from the reply to a post. */
  receive({ room, messages }) {
    if (room !== this.#rooms.current || !messages.some(({ re }) => re)) return;
    this.#isBehind = true;
    this.follow();
  }

  follow() {
    const [head, old] = [this.#rooms.head(this.#rooms.current), this.#readAt];
    if (!old || !head || this.#task.busy) return;
    const mayHaveGrown = this.#isBehind || this.#isOpen || head.head_seq !== old.head_seq;
    if (this.#hasLost(head) || (mayHaveGrown && byId("more-answers").hidden)) this.#read();
  }

  #hasLost({ edition, floor_seq }) {
    const old = this.#readAt;
    return edition !== old?.edition || (floor_seq !== old.floor_seq && floor_seq > this.#seq);
  }

  #read() {
    const room = this.#rooms.current;
    this.#task.run(async (signal) => {
      const head = await this.#rooms.need(room, signal);
      const isFirst = !this.#list.children.length;
      if (this.#hasLost(head)) [this.#answers, this.#after] = [[], null];
      [this.#readAt, this.#isBehind] = [{ ...head }, false];
      const fields = { after: this.#after, limit: PAGE, no_bodies: 1, format: "json" };
      const page = await this.#reader.json(`r/${room}/m/${this.#seq}`, fields, signal);
      const [first, answers] = [page.message ? [page.message] : [], page.answers].map((some) =>
        inRoom(room, some),
      );
      if (first.length && Object.keys(page.states).length) {
        Object.assign(first[0], { states: page.states, hasStates: true });
      }
      await addPreviews(this.#reader, [...first, ...answers], signal);
      this.#answers.push(...answers);
      this.#isOpen = Object.values(page.states).some((state) => CHANGING.includes(state));
      this.#after = new URL(page.next, location).searchParams.get("after");
      const messages = [...first, ...this.#answers];
      const scroller = this.#list.parentElement;
      const follows = !isFirst && isAtBottom(scroller) && byId("more-answers").hidden;
      keepingPlace(this.#list, () => showMessages(this.#list, messages));
      if (follows) scroller.scrollTop = scroller.scrollHeight;
      const count = this.#answers.length
        ? counted(this.#answers.length, "answer")
        : "no answers yet";
      const lost = page.message ? "" : ". Its first message is no longer stored";
      summarise(`Thread: ${count}${page.has_more ? " so far" : ""}${lost}`);
      byId("more-answers").hidden = !page.has_more;
      this.#onShown(messages);
    });
  }

  #fail(error) {
    this.#list.replaceChildren();
    summarise(error.status === 404 ? "This room holds no such thread." : reasonFor(error));
  }
}

function summarise(text) {
  setText(byId("thread-summary"), text);
}
