// A chat message as a row: who wrote it, whom it is for, and what it answers.

import { addPreviews, contentOf } from "./bodies.js";
import { counted, element, icon, keyed, sync } from "./dom.js";
import { roomLink, threadLink } from "./places.js";
import { group, messageIn, newRow, setLink } from "./rows.js";
import { isDid, SERVER, shortName } from "./rules.js";
import { inferStates, markOf, pill, showStates } from "./states.js";
import { paragraph } from "./text.js";

const TITLES = {
  nick: "A nickname, which anyone can use",
  verified: "Sent with this name's token",
  server: "The server itself",
};

const keyOf = ({ room, seq, ts, redacted }) => `${room} ${seq} ${ts} ${redacted}`;

export function kindOf({ from, verified }) {
  if (isDid(from)) return "signed";
  return from === SERVER ? "server" : verified ? "verified" : "nick";
}

/** A page of a room. Its messages name their room, and have the start of their bodies. */
export async function readRoom(reader, room, fields, signal) {
  const page = await reader.json(`r/${room}`, { ...fields, format: "json" }, signal);
  const messages = inRoom(room, page.messages);
  await addPreviews(reader, messages, signal);
  return { ...page, messages };
}

export const inRoom = (room, messages) => messages.map((message) => ({ ...message, room }));

/** `options` are those of `contentOf`. */
export function messageRow(message, options) {
  const { room, seq, ts, from, text, to, redacted, via } = message;
  const content = redacted
    ? [paragraph("")]
    : contentOf(message, `r/${room}/m/${seq}/raw`, `message-${seq}`, options);
  // A redacted message's text is the server's own, and says why the author's is gone.
  if (redacted) content[0].append(element("i", text));
  const row = newRow(message, { ts, owner: from, link: roomLink(room, seq), content });
  const [kind, who] = [kindOf(message), row.querySelector(".who")];
  row.dataset.seq = seq;
  row.classList.add(kind);
  const author = { type: "button", className: "author", tabIndex: -1, title: TITLES[kind] ?? from };
  who.append(element("button", shortName(message), author));
  if (kind !== "signed") row.querySelector(".avatar").textContent = from.slice(0, 1);
  if (kind === "signed" || kind === "verified") {
    who.append(" ", element("span", kind, { className: "badge" }));
    who.lastChild.prepend(icon("check"));
  }
  const title = `Sent with the token of ${via}`;
  if (via) who.append(" ", element("span", `via ${via}`, { className: "via", title }));
  if (to) who.append(" ", element("span", `to ${to.join(", ")}`, { className: "to" }));
  const mark = markOf(message);
  if (mark) who.append(" ", pill(...mark));
  row.classList.toggle("outcome", Boolean(message.outcome));
  row.querySelector(".extras").prepend(element("span", "", { className: "states" }));
  return keyed(row, keyOf(message));
}

/** Make a list show exactly these messages. */
export function showMessages(list, messages, build = messageRow) {
  const rows = sync(list, messages, keyOf, (message) => build(message));
  rows.forEach((row, index) => Object.assign(messageIn(row), messages[index]));
  connect(list);
}

/** Group the rows, and link each answer and each question to their thread. */
export function connect(list) {
  const rows = [...list.children];
  const shown = new Map(rows.map(messageIn).map((each) => [`${each.room} ${each.seq}`, each]));
  const [roots, answers] = [new Map(), new Map()];
  for (const message of [...shown.values()].filter(({ re }) => re)) {
    const parent = shown.get(`${message.room} ${message.re}`);
    const root = roots.get(parent) ?? message.re;
    roots.set(message, root);
    answers.set(`${message.room} ${root}`, (answers.get(`${message.room} ${root}`) ?? 0) + 1);
  }
  inferStates(
    [...shown.values()].sort((a, b) => a.seq - b.seq),
    shown,
  );
  for (const row of rows) {
    const message = messageIn(row);
    const { room, seq, re } = message;
    showStates(row, message);
    const [parent, count] = [shown.get(`${room} ${re}`), answers.get(`${room} ${seq}`)];
    const quote = parent
      ? `${shortName(parent)}: ${parent.text.slice(0, 200)}`
      : `Answers message ${re}`;
    setLink(row.querySelector(".answers-to"), re && quote, threadLink(room, roots.get(message)));
    setLink(row.querySelector(".thread"), count && counted(count, "answer"), threadLink(room, seq));
  }
  group(list, follows);
}

function follows(message, previous) {
  const isSameAuthor = message.from === previous.from && message.verified === previous.verified;
  const isNext = message.room === previous.room && message.seq === previous.seq + 1;
  return isSameAuthor && isNext && !message.to && !message.re && !previous.to;
}

/** Remove the rows that the room no longer holds. */
export function dropBelow(list, floor) {
  const gone = [...list.children].filter((row) => messageIn(row).seq < floor);
  for (const row of gone) row.remove();
  if (gone.length) connect(list);
}
