// What is addressed to the person, from all rooms. A message stays until answered or done.

import { post, reasonFor } from "./api.js";
import { addPreviews } from "./bodies.js";
import { byId, element, setText } from "./dom.js";
import { messageRow, showMessages } from "./messages.js";
import { roomLink } from "./places.js";
import { MAX_NAMED_ROOMS } from "./rules.js";
import { actionButton, showQuestions } from "./states.js";
import { Latest } from "./waiting.js";

const PAGE = 50;
const FOLDED_LINES = 6;

/** Read the person's inbox without its bodies. */
export async function readInbox(reader, rooms, person, limit, signal) {
  // Only the inbox's own token sees into unlisted rooms without naming them.
  const named = person.rights.name ? [] : rooms.unlisted.slice(0, MAX_NAMED_ROOMS);
  const pages = [];
  for (const r of named.length ? [named, []] : [[]]) {
    const fields = { r, limit, no_bodies: 1, format: "json" };
    pages.push(await reader.json(`inbox/${person.name}`, fields, signal));
  }
  const messages = pages.flatMap((page) => page.messages);
  return { messages, hasMore: pages.some((page) => page.has_more) };
}

export class Inbox {
  #reader;
  #rooms;
  #person;
  #beat;
  #list = byId("mail");
  #task = new Latest((error) => this.#show([], reasonFor(error)));
  #readAt = null;

  constructor(reader, rooms, person, beat) {
    this.#reader = reader;
    this.#rooms = rooms;
    this.#person = person;
    this.#beat = beat;
  }

  open() {
    this.#readAt = null;
    this.follow();
  }

  close() {
    this.#task.cancel();
    this.#list.replaceChildren();
    byId("empty-inbox").hidden = true;
  }

  follow() {
    const [name, rooms] = [this.#person.name, this.#rooms];
    const state = `${name} ${rooms.pending} ${rooms.version}`;
    if (state === this.#readAt || this.#task.busy) return;
    this.#readAt = state;
    if (!name) return this.#show([], "Choose a nickname in any room to have an inbox.");
    setText(byId("inbox-owner"), `Messages sent to ${name}, the most urgent first`);
    setText(byId("inbox-address"), `to=${name}`);
    this.#task.run(async (signal) => {
      const { messages, hasMore } = await readInbox(
        this.#reader,
        rooms,
        this.#person,
        PAGE,
        signal,
      );
      await addPreviews(this.#reader, messages, signal);
      for (const message of messages) {
        // An ask with only `re` is a task too, and all other mail that is not quiet is marked.
        const isAsked = !message.quiet && (message.to || !(message.outcome || message.comment));
        Object.assign(message, {
          hasStates: true,
          states: isAsked ? { [name]: "ready" } : undefined,
        });
      }
      const more = `These are the first ${messages.length}. Clear some to see more.`;
      this.#show(messages, hasMore ? more : "");
    });
  }

  async clear({ room, seq }) {
    try {
      const fields = { done: `${room}:${seq}`, limit: 1, no_bodies: true };
      await post(`inbox/${this.#person.name}`, fields);
      this.#beat.hurry();
    } catch (error) {
      setText(byId("inbox-notice"), `Not cleared. ${reasonFor(error)}`);
    }
  }

  #show(messages, notice) {
    showMessages(this.#list, messages, mailRow);
    showQuestions(this.#list, this.#person);
    setText(byId("inbox-notice"), notice);
    byId("empty-inbox").hidden = Boolean(messages.length || notice);
  }
}

function mailRow(message) {
  const row = messageRow(message, { lines: FOLDED_LINES });
  const href = roomLink(message.room, message.seq);
  row.querySelector(".to")?.remove();
  row
    .querySelector(".who")
    .append(" ", element("a", `in ${message.room}`, { href, className: "to" }));
  row.querySelector(".actions").append(actionButton("done"));
  return row;
}
