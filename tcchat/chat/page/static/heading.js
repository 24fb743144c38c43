// What names the open room: its header, and the tab's title.

import { byId, element } from "./dom.js";
import { currentPlace } from "./places.js";
import { classesOf, isUnlisted } from "./rules.js";

const MEANINGS = {
  unlisted: "In no directory: only those who know its name can find it",
  mailbox: "Takes signed messages only",
  ownable: "Once claimed, takes only the keys that its owner allows",
  ephemeral: "Its messages soon expire",
};
const TITLES = { inbox: "Inbox", agents: "Agents", notes: "Notes", everywhere: "Search" };

export function showHeading(room) {
  const classes = classesOf(room);
  const lane = classes.has("mailbox") ? "say-signed/<did>/<sig>/<nonce>" : "say/<nick>";
  byId("room-name").textContent = room;
  byId("room-kinds").replaceChildren(
    ...[...classes].map((kind) => element("span", kind, { title: MEANINGS[kind] })),
  );
  byId("forget-room").hidden = !classes.has("unlisted");
  byId("say-url").textContent = `${new URL(`r/${room}`, location)}/${lane}/<text>`;
}

export function updateHeading(rooms) {
  const { current, totalUnread } = rooms;
  const topic = rooms.head(current)?.topic ?? "";
  if (byId("room-topic").title !== topic) {
    Object.assign(byId("room-topic"), { textContent: topic, title: topic });
  }
  // A title shows in task bars and shared screens, where an unlisted name must not.
  const room = current && isUnlisted(current) ? "Unlisted room" : current;
  const parts = [TITLES[currentPlace()?.view] ?? room, "tcchat"].filter(Boolean);
  document.title = (totalUnread ? `(${totalUnread}) ` : "") + parts.join(" · ");
}
