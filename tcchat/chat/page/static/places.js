// Where the person is. It lives in the URL's fragment, which no server or referrer ever sees.

import { isName } from "./rules.js";

export const roomLink = (room, seq) => `#r/${room}${seq ? `/${seq}` : ""}`;

export const notesLink = (namespace, key) => ["#kv", namespace, key].filter(Boolean).join("/");

/** A room, notes, or null for a fragment that names neither. */
export function currentPlace() {
  const [kind, name, detail = ""] = location.hash.replace(/^#\/?/, "").split("/");
  if (kind === "kv") return { notes: true, namespace: name ?? "", key: detail };
  if (kind !== "r" || !isName(name)) return null;
  return { room: name, seq: /^\d{1,15}$/.test(detail) ? Number(detail) : 0 };
}

/** Unlike a link, this also acts when the person is there already. */
export function go(link) {
  if (location.hash === link) dispatchEvent(new Event("hashchange"));
  else location.hash = link;
}

/** The room in what people type or paste: `Lobby`, `#lobby`, `/r/lobby?since=4`, a permalink. */
export function roomIn(typed) {
  const text = typed.trim().toLowerCase();
  return text.match(/(?:^|[/#])r\/([^/?#\s]+)/)?.[1] ?? text.replace(/^#/, "");
}
