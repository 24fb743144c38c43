// Where the person is, in the URL's fragment. Messages are never removed, so an offset is lasting.

import { withQuery } from "./api.js";

export const topicLink = (topic) => (topic ? `#topic/${encodeURIComponent(topic)}` : "#latest");

export const messageLink = (id) => `#m/${encodeURIComponent(id)}`;

export const searchLink = (topic, query) => withQuery(topicLink(topic), { q: query.trim() });

/** Name the same place from another message on. Null is a listing's newest messages. */
export function pageLink({ id, topic, query }, from) {
  return withQuery(id ? messageLink(id) : topicLink(topic), { q: query, from });
}

export function currentPlace() {
  const [path, rest] = location.hash.slice(1).split(/\?(.*)/s);
  const [kind, name = ""] = path.split(/\/(.*)/s);
  const fields = new URLSearchParams(rest);
  const from = /^\d{1,15}$/.test(fields.get("from")) ? Number(fields.get("from")) : null;
  if (kind === "m" && /^[\w-]+$/.test(name)) return { view: "thread", id: name, from };
  const [topic, query] = [kind === "topic" ? decoded(name).trim() : "", fields.get("q")];
  return { view: query ? "search" : "listing", topic, query, from };
}

function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}
