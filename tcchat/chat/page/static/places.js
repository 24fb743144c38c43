// Where the person is. It lives in the URL's fragment, which no server or referrer ever sees.

import { withQuery } from "./api.js";
import { isName } from "./rules.js";

export const roomLink = (room, seq) => `#r/${room}${seq ? `/${seq}` : ""}`;

export const threadLink = (room, seq) => `#r/${room}/${seq}/thread`;

export const searchLink = (room, query) => withQuery(roomLink(room), { q: query.trim() });

export const everywhereLink = (query) => withQuery("#search", { q: query.trim() });

export const tasksLink = ({ state, to }) => withQuery("#agents", { state, to });

export const notesLink = (namespace, key) => ["#kv", namespace, key].filter(Boolean).join("/");

/** The view and what it shows, or null for a fragment that names none. */
export function currentPlace() {
  const [path, fields] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [kind, name, detail = "", part] = path.split("/");
  const given = (field) => new URLSearchParams(fields).get(field) ?? "";
  if (kind === "inbox") return { view: kind };
  if (kind === "agents") return { view: kind, state: given("state") || "open", to: given("to") };
  if (kind === "search") return { view: "everywhere", query: given("q") };
  if (kind === "kv") return { view: "notes", namespace: name ?? "", key: detail };
  if (kind !== "r" || !isName(name)) return null;
  const number = /^\d{1,15}$/.test(detail) ? Number(detail) : 0;
  const [seq, thread] = part === "thread" ? [0, number] : [number, 0];
  return { view: "room", room: name, seq, thread, query: given("q") };
}

/** The room in what people type or paste: `Lobby`, `#lobby`, `/r/lobby?since=4`, a permalink. */
export function roomIn(typed) {
  const text = typed.trim().toLowerCase();
  return text.match(/(?:^|[/#])r\/([^/?#\s]+)/)?.[1] ?? text.replace(/^#/, "");
}
