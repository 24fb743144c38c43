// How a task stands, and what each message did to one, as marks and buttons on their rows.
//
// A task's `states` are by inbox. With `hasStates` they are the server's.

import { element, rowButton, sync } from "./dom.js";
import { asks, isTask } from "./questions.js";
import { messageIn } from "./rows.js";

const BUTTONS = {
  answer: ["Answer", "answer"],
  approve: ["Approve", "check"],
  decline: ["Decline", "close"],
  comment: ["Comment", "comment"],
  done: ["Done", "check"],
};

export const pill = (state, text = state) => element("span", text, { className: `pill ${state}` });

/** What a message did, in words that only the server can put there. */
export function markOf({ outcome, for: inboxes, act, comment }) {
  if (outcome) return [outcome, `outcome: ${outcome} for ${inboxes?.join(", ")}`];
  if (act === "retry") return ["plain", "retry"];
  return comment || act === "fyi" ? ["plain", comment ? "comment" : "fyi"] : null;
}

/** Show how each task in a list stands, and offer the person the ways to answer their own. */
export function showQuestions(list, person) {
  for (const row of list.children) {
    const message = messageIn(row);
    if (!message.states) continue;
    const isAsked = asks(person, message) && !message.redacted;
    const ways = !isAsked
      ? ["answer"]
      : [message.confirm ? "approve" : "answer", "decline", "comment"];
    // An approval that was cleared would still be open, and out of sight.
    if (row.closest("#mail") && !(message.confirm && isAsked && !person.rights.read_only))
      ways.push("done");
    row.classList.toggle("asks", isAsked);
    sync(row.querySelector(".actions"), ways, String, actionButton);
  }
}

export const actionButton = (way) => rowButton(way, ...BUTTONS[way]);

/** A room's page has no states, so they follow from the outcomes and retries that it holds. */
export function inferStates(messages, shown) {
  for (const message of messages) {
    const { room, re, to, act, outcome, needs = [] } = message;
    // A task that another needs has `confirm` from then on.
    for (const seq of needs) Object.assign(shown.get(`${room} ${seq}`) ?? {}, { confirm: true });
    const task = shown.get(`${room} ${re}`);
    if (isTask(message) && !message.hasStates) message.states = each(to, "ready");
    if (!task?.states || task.hasStates) continue;
    if (outcome) Object.assign(task.states, each(message.for, outcome));
    const ended = Object.keys(task.states).filter((inbox) => task.states[inbox] !== "done");
    if (act === "retry") Object.assign(task.states, each(to ?? ended, "ready"));
  }
}

const each = (inboxes, state) => Object.fromEntries(inboxes.map((inbox) => [inbox, state]));

export function showStates(row, { states = {}, hasStates }) {
  const all = Object.entries(states);
  const known = all.filter(([, state]) => hasStates || state !== "ready");
  const build = ([inbox, state]) => pill(state, all.length > 1 ? `${state} for ${inbox}` : state);
  sync(row.querySelector(".states"), known, String, build);
}
