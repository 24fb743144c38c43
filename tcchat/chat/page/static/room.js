// The view of a room: its timeline, a search or a thread over that, and the composer.

import { Composer } from "./composer.js";
import { byId, go } from "./dom.js";
import { showHeading } from "./heading.js";
import { Live } from "./live.js";
import { currentPlace, roomLink } from "./places.js";
import { Search } from "./search.js";
import { showQuestions } from "./states.js";
import { Thread } from "./thread.js";
import { Timeline } from "./timeline.js";

export class Room {
  #live = new Live((page) => this.#receive(page));
  #timeline;
  #search;
  #thread;

  constructor(reader, rooms, person, members, beat) {
    this.composer = new Composer(person, rooms, members, (room, page, { isAlone }) => {
      beat.hurry();
      if (page) this.#receive(page);
      const { thread, query } = currentPlace();
      if (room !== rooms.current || (thread && !isAlone)) return;
      if (thread || query) go(roomLink(room));
      this.#timeline.showOwnPost();
    });
    this.#timeline = new Timeline(reader, rooms, person);
    this.#search = new Search(reader, rooms);
    this.#thread = new Thread(reader, rooms, (messages) => {
      showQuestions(byId("thread-messages"), person);
      this.composer.suggest(messages);
    });
    person.addEventListener("change", () => {
      for (const id of ["messages", "thread-messages"]) showQuestions(byId(id), person);
    });
    const uncover = () => {
      byId("timeline").inert = false;
      byId("timeline").focus();
      go(roomLink(rooms.current));
    };
    for (const id of ["close-results", "close-thread"]) byId(id).addEventListener("click", uncover);
    byId("room").addEventListener("keydown", ({ key }) => {
      if (key === "Escape" && byId("timeline").inert) uncover();
    });
  }

  open({ room, seq, thread, query }) {
    showHeading(room);
    this.composer.enter(room, thread);
    byId("timeline").inert = Boolean(thread || query);
    if (thread) this.#thread.open(thread);
    else this.#thread.close();
    if (query && !thread) this.#search.open(query);
    else this.#search.close();
    this.#timeline.open(room, seq);
    this.#live.watch(room);
  }

  close() {
    for (const part of [this.#timeline, this.#search, this.#thread]) part.close();
    this.#live.watch(null);
  }

  follow() {
    for (const part of [this.#timeline, this.#search, this.#thread]) part.follow();
  }

  #receive(page) {
    this.#timeline.receive(page);
    this.#thread.receive(page);
  }
}
