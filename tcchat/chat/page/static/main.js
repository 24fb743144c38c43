// Wires the page together, and shows the place that the URL names.

import { offerSignIn } from "./account.js";
import { Agents } from "./agents.js";
import { Reader } from "./api.js";
import { AuthorCard } from "./author.js";
import { Beat, PATIENCE_SECONDS } from "./beat.js";
import { byId } from "./dom.js";
import { Everywhere } from "./everywhere.js";
import { pointToFeed } from "./feeds.js";
import { isTouch, putSidebarAway, setUpFrame } from "./frame.js";
import { updateHeading } from "./heading.js";
import { Inbox } from "./inbox.js";
import { Members } from "./members.js";
import { Notes } from "./notes.js";
import { Notifier } from "./notifying.js";
import { Person } from "./person.js";
import { currentPlace, roomLink, threadLink } from "./places.js";
import { Room } from "./room.js";
import { Rooms } from "./rooms.js";
import { makeNavigable } from "./rows.js";
import { EVENTS, isUnlisted, NAME_RULE } from "./rules.js";
import { browser } from "./saved.js";
import { Sidebar } from "./sidebar.js";
import { Status } from "./status.js";
import { offerTools } from "./webmcp.js";

const RENDER_MILLISECONDS = 30;

const status = new Status();
const reader = new Reader(status);
const beat = new Beat();
const person = new Person();
const rooms = new Rooms(reader, person);
const members = new Members(reader);
const notifier = new Notifier(reader, rooms, person);
const sidebar = new Sidebar(rooms, person);
const authorCard = new AuthorCard(person, rooms);
/** Each has open(place), close(), and follow(), which brings it in line with the server. */
const views = {
  room: new Room(reader, rooms, person, members, beat),
  inbox: new Inbox(reader, rooms, person, beat),
  agents: new Agents(reader, rooms, person, members),
  everywhere: new Everywhere(reader, rooms),
  notes: new Notes(reader),
};
let shown = null;
let pendingRender = null;

function render() {
  pendingRender = null;
  sidebar.render();
  updateHeading(rooms);
}

function defaultLink() {
  const listed = rooms.listed.filter((name) => name !== EVENTS);
  const room = listed.includes("lobby") ? "lobby" : (listed[0] ?? "lobby");
  return person.mayOpen(room) ? roomLink(room) : "#inbox";
}

function navigate() {
  const isBroken = !currentPlace() && location.hash.length > 1;
  // The browser's history outlasts Forget and signing out, and Back must not undo them.
  const isKept = () => Boolean(browser.load(`read.${currentPlace()?.room}`, null));
  const isForgotten = history.state?.isUnlisted && !isKept();
  if (!currentPlace() || isForgotten) history.replaceState(null, "", defaultLink());
  shown = currentPlace();
  rooms.enter(shown.room ?? null);
  if (isKept() && isUnlisted(shown.room)) history.replaceState({ isUnlisted: true }, "");
  putSidebarAway();
  for (const [name, view] of Object.entries(views)) {
    byId(name).hidden = name !== shown.view;
    if (name !== shown.view) view.close();
  }
  views[shown.view].open(shown);
  if (isBroken)
    byId("room-notice").textContent = `That link names no room. A name has ${NAME_RULE}.`;
}

function focusView() {
  const { view, seq, query } = shown;
  if (seq || query || document.activeElement.closest("#timeline, #notes-form, #search, #totals"))
    return;
  // On a phone, focusing the box would raise a keyboard over the conversation.
  const box = { room: "text", notes: "namespace", everywhere: "query-all" }[view];
  if (box && !isTouch() && byId(box).offsetParent) byId(box).focus();
  else byId(view).querySelector("h1").focus();
}

/** Leave a forgotten room, and wipe its name from the parts of the page that are out of sight. */
function onForgotten({ detail: room }) {
  if (room === rooms.current) {
    history.replaceState(null, "", defaultLink());
    navigate();
  }
  if (shown?.view === "room") return;
  for (const id of ["room-name", "say-url"]) byId(id).textContent = "";
  byId("text").placeholder = "";
}

async function onBeat(signal) {
  if (!shown) {
    await person.identify(await reader.json("whoami", {}, signal, PATIENCE_SECONDS));
    for (const link of byId("notes-intro").querySelectorAll("a")) {
      if (!person.mayOpen(link.text)) link.parentElement.hidden = true;
    }
    pointToFeed(await reader.json("config", {}, signal));
  }
  await rooms.refresh(signal);
  if (!shown) {
    navigate();
    offerTools(person);
  } else if (!document.hidden) views[shown.view].follow();
  notifier.follow();
}

// A busy server changes the rooms many times between two paints.
rooms.addEventListener("change", () => (pendingRender ??= setTimeout(render, RENDER_MILLISECONDS)));
rooms.addEventListener("forgotten", onForgotten);
addEventListener("hashchange", () => {
  if (!shown) return;
  navigate();
  focusView();
});
byId("forget-room").addEventListener("click", () => {
  rooms.forget(rooms.current);
  focusView();
});
const author = (message) => authorCard.show(message);
const answering = (answer) =>
  Object.fromEntries(
    ["answer", "approve", "decline", "comment"].map((how) => [
      how,
      (message) => answer(message, how),
    ]),
  );
const here = answering((message, how) => views.room.composer.answer(message, how));
const inThread = answering((message, how) => {
  history.pushState(null, "", threadLink(message.room, message.seq));
  navigate();
  views.room.composer.answer(message, how);
});
for (const id of ["messages", "thread-messages"]) makeNavigable(byId(id), { author, ...here });
makeNavigable(byId("matches"), { author, ...inThread });
makeNavigable(byId("mail"), { author, ...inThread, done: (message) => views.inbox.clear(message) });

setUpFrame();
offerSignIn("whoami");
beat.run(status, onBeat);
