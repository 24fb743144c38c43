// The list of topics, and the box that finds one or starts one.

import { reasonFor } from "./api.js";
import { PATIENCE_SECONDS } from "./beat.js";
import { byId, counted, markCurrent, onSubmit, setText } from "./dom.js";
import { choose } from "./frame.js";
import { SteadyList } from "./list.js";
import { topicLink } from "./places.js";
import { isInScope, rights } from "./rights.js";
import { Latest, pause } from "./waiting.js";

const PAGE = 100;
const MAX_LISTED = 1000;
const TYPING_SECONDS = 0.25;
const MAX_TOPIC_CHARS = Number(document.documentElement.dataset.maxTopicChars);

export class Topics {
  /** The most recently active topic comes first. */
  recent = [];

  #reader;
  #list = new SteadyList(byId("topics"));
  #find = byId("find");
  #lookup = new Latest((error) => setText(byId("find-hint"), reasonFor(error)));
  #limit = PAGE;
  #hasMore = false;
  /** The server's matches for what is typed, or null until they come. */
  #found = null;
  #current = null;

  constructor(reader, beat) {
    this.#reader = reader;
    this.#find.addEventListener("input", () => this.#lookUp(TYPING_SECONDS));
    onSubmit(byId("finder"), async () => {
      if (!this.#wanted || !(await this.#lookUp(0))) return;
      choose(this.#found.some(({ topic }) => topic === this.#wanted) && topicLink(this.#wanted));
    });
    byId("more-topics").addEventListener("click", () => {
      this.#limit += PAGE;
      beat.hurry();
    });
  }

  get #wanted() {
    return this.#find.value.trim();
  }

  /** The empty name stands for all topics. */
  enter(topic) {
    this.#current = topic;
    this.#render();
  }

  async refresh(signal) {
    const page = await this.#reader.json(
      "topics",
      { limit: this.#limit },
      signal,
      PATIENCE_SECONDS,
    );
    this.recent = page.topics;
    this.#hasMore = page.has_more && this.#limit < MAX_LISTED;
    this.#render();
  }

  #lookUp(delay) {
    this.#found = null;
    setText(byId("find-hint"), "");
    this.#render();
    return this.#lookup.run(async (signal) => {
      await pause(delay, signal);
      if (!this.#wanted) return;
      this.#found = (await this.#reader.json("topics", { q: this.#wanted }, signal)).topics;
      this.#render();
    });
  }

  #render() {
    const wanted = this.#wanted;
    const found = new Set(this.#found?.map(({ topic }) => topic));
    const known = new Map(
      [...this.recent, ...(this.#found ?? [])].map((each) => [each.topic, each]),
    );
    const entries = [...known.values()].map(({ topic, message_count, updated_at }) => ({
      name: topic,
      time: updated_at,
      href: topicLink(topic),
      about: counted(message_count, "message"),
      isCurrent: topic === this.#current,
    }));
    const matches = ({ name }) =>
      found.has(name) || name.toLowerCase().includes(wanted.toLowerCase());
    this.#list.render(entries, entries.filter(matches));
    const offer = byId("open-by-name");
    const mayStart =
      !rights.read_only && isInScope(wanted) && [...wanted].length <= MAX_TOPIC_CHARS;
    offer.hidden = !this.#found || known.has(wanted) || !mayStart;
    if (!offer.hidden) offer.href = topicLink(wanted.toWellFormed());
    setText(offer, `Start the topic ${wanted}`);
    byId("more-topics").hidden = !this.#hasMore || Boolean(wanted);
    markCurrent(byId("latest-link"), this.#current === "");
  }
}
