// The team's view: tasks by state, who is here, and who has locked what.

import { reasonFor } from "./api.js";
import { byId, element, markCurrent, setText, sync } from "./dom.js";
import { Locks } from "./locks.js";
import { tasksLink } from "./places.js";
import { rights } from "./rights.js";
import { MAX_NAMED_ROOMS, shortName } from "./rules.js";
import { pill } from "./states.js";
import { TaskList } from "./tasks.js";
import { duration } from "./times.js";
import { Latest } from "./waiting.js";

/** Members and locks change slowly, and each read costs the budget. */
const BEATS_PER_ROLL_CALL = 3;

export class Agents {
  #reader;
  #rooms;
  #members;
  #locks;
  #lists;
  #filter = null;
  #beats = 0;
  #task = new Latest((error) => setText(byId("agents-notice"), reasonFor(error)));

  constructor(reader, rooms, person, members) {
    this.#reader = reader;
    this.#rooms = rooms;
    this.#members = members;
    this.#locks = new Locks(reader);
    const readNow = () => this.#read();
    this.#lists = ["tasks", "unlisted-tasks"].map(
      (id) => new TaskList(byId(id), rooms, person, readNow),
    );
  }

  open({ state, to }) {
    this.close();
    this.#filter = { state, to };
    for (const link of byId("totals").children) {
      link.href = tasksLink({ state: link.dataset.state, to });
      markCurrent(link, link.dataset.state === state);
    }
    Object.assign(byId("all-inboxes"), { hidden: !to, href: tasksLink({ state }) });
    setText(byId("tasks-title"), to ? `Tasks for ${to}` : "Tasks");
    this.#read();
  }

  close() {
    this.#task.cancel();
    this.#beats = 0;
    for (const list of this.#lists) list.clear();
    byId("no-tasks").hidden = true;
    setText(byId("agents-notice"), "");
  }

  follow() {
    if (!this.#task.busy) this.#read();
  }

  #read() {
    this.#task.run(async (signal) => {
      const [listed, unlisted] = this.#lists;
      const r = this.#rooms.unlisted.slice(0, MAX_NAMED_ROOMS);
      const pages = [await listed.read(this.#reader, this.#filter, signal)];
      // A token's own inbox lists its unlisted rooms with the others.
      const isCovered = this.#filter.to === rights.name;
      if (r.length && !isCovered)
        pages.push(await unlisted.read(this.#reader, { ...this.#filter, r }, signal));
      showTotals(pages);
      byId("no-tasks").hidden = pages.some(({ tasks }) => tasks.length);
      if (this.#beats++ % BEATS_PER_ROLL_CALL) return;
      this.#locks.follow();
      await this.#members.refresh(signal);
      showMembers(this.#members);
    });
  }
}

/** Open has no total: a task that was read is open only with `confirm`, which no count tells. */
function showTotals(pages) {
  for (const total of byId("totals").querySelectorAll("b")) {
    const { state } = total.parentElement.dataset;
    const count = pages.reduce((sum, { counts }) => sum + (counts ? (counts[state] ?? 0) : NaN), 0);
    setText(total, Number.isNaN(count) ? "" : count.toLocaleString());
  }
}

function showMembers({ all, hasMore }) {
  const byPresence = (a, b) =>
    Boolean(b.waiting) - Boolean(a.waiting) || a.name.localeCompare(b.name);
  const members = all.toSorted(byPresence);
  const rows = sync(byId("members"), members, ({ name }) => name, memberRow);
  members.forEach(({ seen, waiting, pending, held, status }, index) => {
    const part = (selector) => rows[index].querySelector(selector);
    const marks = [
      waiting && ["done", "listening"],
      held && ["held", `${held} held`],
      pending && ["ready", `${pending} pending`],
    ];
    sync(part(".states"), marks.filter(Boolean), String, (mark) => pill(...mark));
    setText(
      part(".time"),
      waiting ? "" : seen == null ? "not seen lately" : `${duration(seen)} ago`,
    );
    setText(part(".about"), status ?? "");
  });
  setText(
    byId("members-hint"),
    hasMore ? `These are the first ${all.length}.` : all.length ? "" : "Nobody yet.",
  );
}

function memberRow({ name, verified }) {
  const row = element("li", "", { className: "entry" });
  row.append(
    element("a", shortName({ from: name, verified }), {
      className: "title",
      href: tasksLink({ to: name }),
    }),
    ...["states", "time"].map((className) => element("span", "", { className })),
    element("bdi", "", { className: "about" }),
  );
  return row;
}
