// What a person can do about a task that is addressed to them.

import { shortName } from "./rules.js";

const ANSWERABLE = ["waiting", "ready", "read"];

export const isTask = ({ to, act }) => Boolean(to) && !["fyi", "cancel", "retry"].includes(act);

/** Return whether the person can end this task now. Its `states` are by inbox. */
export function asks(person, { states = {}, trust }) {
  const open = Object.keys(states).filter((inbox) => ANSWERABLE.includes(states[inbox]));
  if (!trust) return open.includes(person.name);
  const proofs = [person.rights.name, person.key?.did].filter((each) => trust.includes(each));
  // Where several trusted names were each asked, each answers for itself.
  return proofs.length > 0 && open.some((each) => proofs.includes(each) || !trust.includes(each));
}

/**
 * What a draft holds while it answers a message. `how` is answer, approve, decline or comment.
 * A plain answer never approves: the server takes it as a comment on a task that has `confirm`.
 */
export function answerTo(message, how = "answer") {
  const way = message.confirm && message.states && how === "answer" ? "comment" : how;
  const { verb, ...rest } = {
    answer: { verb: "Answering" },
    approve: { verb: "Approving", act: "done", defaultText: "Approved" },
    decline: { verb: "Declining", act: "fail", defaultText: "Declined" },
    // Without `confirm`, any plain answer of the addressee's would end the task.
    comment: { verb: "Commenting on", act: message.confirm ? undefined : "fyi" },
  }[way];
  const label = `${verb} ${shortName(message)}: ${message.text.slice(0, 80)}`;
  return { id: message.seq, label, way, ...rest };
}
