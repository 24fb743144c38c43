// Wires the page together, and shows the place that the URL names.

import { Reader } from "./api.js";
import { AuthorCard } from "./author.js";
import { Composer } from "./composer.js";
import { byId } from "./dom.js";
import { showHeading, updateHeading } from "./heading.js";
import { Live } from "./live.js";
import { makeNavigable } from "./messages.js";
import { Notes } from "./notes.js";
import { currentPlace, go, roomLink } from "./places.js";
import { Rooms } from "./rooms.js";
import { EVENTS, isUnlisted, NAME_RULE } from "./rules.js";
import { Search } from "./search.js";
import { Sidebar } from "./sidebar.js";
import { Status } from "./status.js";
import { Timeline } from "./timeline.js";
import { Latest } from "./waiting.js";
import { offerTools } from "./webmcp.js";

const RENDER_MILLISECONDS = 30;

const status = new Status();
const reader = new Reader(status);
const rooms = new Rooms(reader);
const sidebar = new Sidebar(rooms);
const timeline = new Timeline(reader, rooms);
const search = new Search(reader, rooms, () => timeline.uncover());
const notes = new Notes(reader);
const composer = new Composer((page) => {
  receive(page);
  if (page.room !== rooms.current) return;
  search.close();
  timeline.showLatest();
});
const authorCard = new AuthorCard(composer, search);
const live = new Live(reader, status, {
  onPage: receive,
  onHeads(heads) {
    for (const [room, head] of heads) {
      rooms.setHead(room, head);
      timeline.setHead(room, head);
    }
  },
});
const topicLookup = new Latest();
let pendingRender = null;

function receive(page) {
  rooms.setHead(page.room, page.head_seq);
  timeline.receive(page);
}

function render() {
  pendingRender = null;
  sidebar.render();
  updateHeading(rooms);
  const { current, names } = rooms;
  live.watch([current ?? EVENTS, EVENTS, ...names.filter(isUnlisted), ...names]);
}

function defaultLink() {
  const listed = rooms.names.filter((name) => name !== EVENTS && !isUnlisted(name));
  return roomLink(listed.includes("lobby") ? "lobby" : (listed[0] ?? "lobby"));
}

function navigate() {
  const isBroken = !currentPlace() && location.hash.length > 1;
  if (!currentPlace()) history.replaceState(null, "", defaultLink());
  const place = currentPlace();
  byId("room").hidden = !place.room;
  byId("notes").hidden = !place.notes;
  rooms.enter(place.room ?? null);
  sidebar.reset();
  search.close();
  if (place.room) {
    notes.close();
    showRoom(place);
  } else {
    timeline.close();
    notes.open(place.namespace, place.key);
  }
  if (isBroken)
    byId("room-notice").textContent = `That link names no room. A name has ${NAME_RULE}.`;
}

async function showRoom({ room, seq }) {
  showHeading(room);
  composer.enter(room);
  const hasMessages = await timeline.open(room, seq);
  if (hasMessages && rooms.topic(room) === undefined) {
    topicLookup.run((signal) => rooms.fetchTopic(room, signal));
  }
}

function focusView() {
  if (!byId("notes").hidden) byId("namespace").focus();
  // On a phone, focusing the box would raise a keyboard over the conversation.
  else if (byId("composer").hidden || matchMedia("(pointer: coarse)").matches)
    byId("room-name").focus();
  else byId("text").focus();
}

function onShortcut(event) {
  const { key, target, altKey, ctrlKey, metaKey } = event;
  if (target.closest("dialog")) return;
  if (key === "k" && (ctrlKey || metaKey)) sidebar.focus();
  else if (altKey && key === "ArrowDown") sidebar.step(1);
  else if (altKey && key === "ArrowUp") sidebar.step(-1);
  else if (key === "/" && !target.matches("input, textarea")) search.focus();
  else return;
  event.preventDefault();
}

// A busy server changes the rooms many times between two paints.
rooms.addEventListener("change", () => (pendingRender ??= setTimeout(render, RENDER_MILLISECONDS)));
addEventListener("keydown", onShortcut);
addEventListener("hashchange", () => {
  navigate();
  if (!currentPlace().seq && !document.activeElement.closest("#notes-form")) focusView();
});
addEventListener("click", ({ target }) => {
  // A browser ignores a link to where it is, but the link may be behind a search or the room list.
  if (target.closest("a")?.href === location.href) go(location.hash);
});
for (const id of ["messages", "matches"]) makeNavigable(byId(id), (from) => authorCard.show(from));
byId("skip").addEventListener("click", () => {
  document.querySelector(".view:not([hidden]) .scroller")?.focus();
});
byId("show-help").addEventListener("click", () => byId("help").showModal());
byId("forget-room").addEventListener("click", () => {
  const room = rooms.current;
  history.replaceState(null, "", defaultLink());
  navigate();
  rooms.forget(room);
  focusView();
});

if (currentPlace()) navigate();
// With no place in the URL, the directory decides which room to show.
else rooms.addEventListener("change", () => currentPlace() || navigate(), { once: true });
new Latest((refusal) => status.hold(rooms, refusal, 0)).run((signal) => rooms.keepFresh(signal));
offerTools();
