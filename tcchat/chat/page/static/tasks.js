// One page of tasks from /tasks, each with the way to cancel or retry it.

import { fieldsOf, newRetryId, reasonFor } from "./api.js";
import { byId, element, fromTemplate, setText, sync } from "./dom.js";
import { threadLink } from "./places.js";
import { asks } from "./questions.js";
import { classesOf, isDid, isName, shortName } from "./rules.js";
import { deliver } from "./sending.js";
import { duration } from "./times.js";

const PAGE = 50;
const ACTS = {
  cancel: { label: "Cancel", text: "Cancelled" },
  retry: { label: "Retry", text: "Try again" },
};

export class TaskList {
  #section;
  #rooms;
  #person;
  #readNow;
  /** The cursor of each page from the second to this one. */
  #trail = [];
  #next = null;

  constructor(section, rooms, person, readNow) {
    this.#section = section;
    this.#rooms = rooms;
    this.#person = person;
    this.#readNow = readNow;
    const turn = (selector, move) =>
      section.querySelector(selector).addEventListener("click", () => {
        move();
        this.#next = null;
        readNow();
        section.scrollIntoView({ block: "nearest" });
      });
    turn(".earlier", () => this.#trail.pop());
    turn(".later", () => this.#next && this.#trail.push(this.#next));
  }

  clear() {
    this.#trail = [];
    this.#show({ tasks: [] });
  }

  async read(reader, filter, signal) {
    const fields = {
      ...filter,
      after: this.#trail.at(-1),
      limit: PAGE,
      no_bodies: 1,
      format: "json",
    };
    const page = await reader.json("tasks", fields, signal);
    if (!page.tasks.length && this.#trail.pop()) return this.read(reader, filter, signal);
    this.#show(page);
    return page;
  }

  #show({ tasks, next }) {
    const part = (selector) => this.#section.querySelector(selector);
    const keyOf = ({ room, seq, to }) => `${room} ${seq} ${to}`;
    const rows = sync(part("ul"), tasks, keyOf, () => fromTemplate("task-row"));
    tasks.forEach((task, index) => this.#update(rows[index], task));
    this.#next = next && fieldsOf(next).after;
    this.#section.hidden = !tasks.length;
    part(".earlier").hidden = !this.#trail.length;
    part(".later").hidden = !next;
  }

  #update(row, task) {
    const { room, seq, to, state, answer, needs, reason, worker } = task;
    const part = (selector) => row.querySelector(selector);
    const isMine = asks(this.#person, { ...task, states: { [to]: state } });
    const facts = [
      `${room} · ${seq}`,
      `from ${shortName(task)} to ${to}`,
      worker && state === "held" && `held by ${worker}`,
      task.try && `try ${task.try}`,
      needs && `needs ${needs.join(", ")}`,
      isMine && "yours to answer",
    ];
    const texts = {
      pill: state,
      title: task.text,
      time: duration((Date.parse(this.#rooms.now) - Date.parse(task.ts)) / 1000),
      about: facts.filter(Boolean).join(" · "),
      result: answer
        ? `${shortName(answer)}: ${answer.text}`
        : reason
          ? `Last failure: ${reason}`
          : "",
    };
    for (const [name, text] of Object.entries(texts)) setText(part(`.${name}`), text);
    part(".pill").className = `pill ${state}`;
    part(".title").href = threadLink(room, seq);
    sync(part(".acts"), this.#actsOn(task), String, (act) => {
      const button = element("button", ACTS[act].label, { type: "button" });
      button.addEventListener("click", () => this.#act(task, act));
      return button;
    });
  }

  #actsOn({ state, confirm, from, verified }) {
    const { rights } = this.#person;
    if (rights.read_only || state === "done") return [];
    // Workers trust a proven sender, so only that sender, or a token, may step in.
    const isProven = verified || isDid(from);
    const isSender =
      !isProven || this.#person.wrote({ from }) || from.startsWith(`${rights.name}--`);
    const isOpen = ["waiting", "ready", "held"].includes(state) || (state === "read" && confirm);
    const mayRetry = isSender && ["read", "failed", "cancelled"].includes(state);
    return [isOpen && (isSender || rights.name) && "cancel", mayRetry && "retry"].filter(Boolean);
  }

  /** It asks first, since the list may have moved under the pointer. */
  async #act({ room, seq, to, from, text }, act) {
    const { label } = ACTS[act];
    if (!confirm(`${label} this task for ${to}?\n\n${text.slice(0, 200)}`)) return;
    try {
      const { key: own } = this.#person;
      const signs = from === own?.did || (classesOf(room).has("ownable") && Boolean(own));
      const author = await this.#person.authorIn(room, signs);
      const message = { text: ACTS[act].text, to: isName(to) ? [to] : [], re: seq, act };
      await deliver(room, message, { from: author.from, id: newRetryId() }, author.key);
      setText(byId("agents-notice"), "");
    } catch (error) {
      setText(byId("agents-notice"), reasonFor(error));
    }
    this.#readNow();
  }
}
