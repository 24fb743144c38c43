// A page of the feed: a topic or all of them, a thread, or the matches of a search.

import { reasonFor } from "./api.js";
import { byId, counted, element, setText, sync } from "./dom.js";
import { messageLink, pageLink, searchLink, topicLink } from "./places.js";
import { contentOf } from "./posts.js";
import { rights } from "./rights.js";
import { group, isAtBottom, keepingPlace, messageIn, newRow, pointAt, setLink } from "./rows.js";
import { paragraph, termsIn } from "./text.js";
import { Latest } from "./waiting.js";

const PAGE = 100;
const STEPS = {
  listing: ["Earlier messages", "Later messages"],
  thread: ["Earlier in this thread", "Later in this thread"],
  search: ["Better matches", "More matches"],
};

export const excerpt = ({ message, redacted }) => (redacted ? "[redacted]" : message.slice(0, 200));

export class Record {
  #reader;
  #onShown;
  #onRefused;
  #list = byId("messages");
  #scroller = byId("record");
  #task = new Latest((error) => this.#fail(error));
  #place = null;
  /** This is null while the newest messages are shown. */
  #offset = null;
  #isNew = false;

  /** `onShown` gets the place's topic, once it is known. */
  constructor(reader, onShown, onRefused) {
    this.#reader = reader;
    this.#onShown = onShown;
    this.#onRefused = onRefused;
  }

  open(place) {
    this.#task.cancel();
    [this.#place, this.#offset, this.#isNew] = [place, place.from, true];
    this.#scroller.dataset.view = place.view;
    this.#list.replaceChildren();
    for (const id of ["previous", "next", "up", "nothing"]) byId(id).hidden = true;
    for (const id of ["notice", "summary"]) setText(byId(id), "");
    setTitle(place.id ? "Thread" : place.topic || "Latest");
    this.follow();
  }

  /** Read it again, for new messages and for redactions. */
  follow() {
    if (!this.#place || this.#task.busy) return;
    this.#task.run(async (signal) => this.#show(await this.#read(signal)));
  }

  async #read(signal) {
    const { view, id, topic, query } = this.#place;
    const get = (path, fields) =>
      this.#reader.json(path, { limit: PAGE, offset: this.#offset, ...fields }, signal);
    if (view === "search") return get("search", { q: query, topic });
    if (view === "thread") {
      if (this.#offset === null) return this.#findInThread(id, get);
      return get(`messages/${id}/thread`);
    }
    if (this.#offset !== null) return get("messages", { topic });
    const page = await get("messages", { topic, order: "desc" });
    const offset = page.total - page.messages.length;
    return { ...page, messages: page.messages.reverse(), offset, has_more: false };
  }

  /** Find the page that holds a message. A thread is in order of time, so this bisects it. */
  async #findInThread(id, get) {
    const read = (number) => get(`messages/${id}/thread`, { offset: number * PAGE });
    const holds = ({ messages }) => messages.some((each) => each.id === id);
    let page = await read(0);
    if (!holds(page)) {
      const { created_at } = await get(`messages/${id}`);
      let [low, high] = [1, Math.ceil(page.total / PAGE) - 1];
      while (low < high) {
        const middle = (low + high) >> 1;
        if ((await read(middle)).messages.at(-1).created_at < created_at) low = middle + 1;
        else high = middle;
      }
      // Messages of one millisecond may lie on several pages.
      do page = await read(low++);
      while (!holds(page) && page.has_more);
    }
    this.#offset = page.offset;
    return page;
  }

  #show(page) {
    const { view, id, query } = this.#place;
    const { messages, total, offset, has_more } = page;
    const topic = id ? messages[0]?.topic : this.#place.topic;
    const words = termsIn(query ?? "").flatMap(({ text }) => text.split(/\s+/));
    const follows = this.#offset === null && !query && (this.#isNew || isAtBottom(this.#scroller));
    keepingPlace(this.#list, () => {
      const keyOf = (message) => `${message.id} ${message.redacted}`;
      connect(
        sync(this.#list, messages, keyOf, (each) => messageRow(each, words)),
        messages,
      );
      group(this.#list);
    });
    const [before, after] = STEPS[view];
    setLink(byId("previous"), offset && before, pageLink(this.#place, Math.max(0, offset - PAGE)));
    setLink(byId("next"), has_more && after, pageLink(this.#place, offset + PAGE));
    if (id) setLink(byId("up"), topic && "Whole topic", topicLink(topic ?? ""));
    else if (query && !rights.scopes.length) {
      setLink(byId("up"), topic && "All topics", searchLink("", query));
    }
    setTitle(topic || (query ? "Search" : "Latest"));
    setText(byId("summary"), summary(view, total, topic));
    byId("nothing").hidden = Boolean(total || query);
    const target = [...this.#list.children].find((row) => messageIn(row).id === id);
    if (follows) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    else if (this.#isNew && target) pointAt(target, "center");
    else if (this.#isNew) this.#scroller.scrollTop = 0;
    if (this.#isNew) this.#onShown(topic);
    this.#isNew = false;
  }

  #fail(error) {
    const place = this.#place;
    this.#place = null;
    this.#list.replaceChildren();
    setText(byId("notice"), forPeople(error, place));
    this.#onRefused();
  }
}

function forPeople(error, { id, topic }) {
  if (error.status === 404) return "The feed has no such message.";
  const isTooWide = error.status === 403 && !id && !topic && /scope/.test(error.message);
  return isTooWide ? "Your token covers only some topics, so choose one." : reasonFor(error);
}

function summary(view, total, topic) {
  if (view === "search")
    return total ? `${counted(total, "match", "matches")}, the best first` : "No matches";
  const count = counted(total, "message");
  return view === "thread" ? `A thread of ${count}` : topic ? count : `${count} in all topics`;
}

function setTitle(title) {
  setText(byId("title").firstChild, title);
  document.title = `${title} · tcchat feed`;
}

function messageRow(message, words) {
  const { id, topic, created_at, redacted } = message;
  const content = redacted ? [paragraph("")] : contentOf(message.message, words);
  if (redacted) content[0].append(element("i", excerpt(message)));
  const row = newRow(message, { ts: created_at, owner: topic, link: messageLink(id), content });
  const name = { className: "topic-name", href: topicLink(topic), dir: "auto", tabIndex: -1 };
  row.querySelector(".who").append(element("a", topic, name));
  row.querySelector(".avatar").textContent = [...topic][0];
  return row;
}

/** Link each answer and each question to their thread. */
function connect(rows, messages) {
  const shown = new Map(messages.map((message) => [message.id, message]));
  messages.forEach(({ id, reply_to, signals }, index) => {
    const quote = shown.has(reply_to) ? excerpt(shown.get(reply_to)) : "Answers an earlier message";
    const answers = signals.reply_count && counted(signals.reply_count, "answer");
    setLink(rows[index].querySelector(".answers-to"), reply_to && quote, messageLink(reply_to));
    setLink(rows[index].querySelector(".thread"), answers, messageLink(id));
  });
}
