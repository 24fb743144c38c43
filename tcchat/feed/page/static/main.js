// Wires the page together, and shows the place that the URL names.

import { offerSignIn } from "./account.js";
import { Reader } from "./api.js";
import { Beat, PATIENCE_SECONDS } from "./beat.js";
import { Composer } from "./composer.js";
import { byId, go, onSubmit } from "./dom.js";
import { isTouch, putSidebarAway, setUpFrame } from "./frame.js";
import { currentPlace, messageLink, searchLink, topicLink } from "./places.js";
import { Record } from "./record.js";
import { learnRights, rights } from "./rights.js";
import { makeNavigable } from "./rows.js";
import { Status } from "./status.js";
import { Topics } from "./topics.js";

const status = new Status();
const reader = new Reader(status);
const beat = new Beat();
const topics = new Topics(reader, beat);
const record = new Record(reader, enter, () => composer.enter(null));
const composer = new Composer(({ id, topic }) => {
  go(currentPlace().id ? messageLink(id) : topicLink(topic));
  beat.hurry();
});
let shown = null;
let openTopic = "";

function navigate() {
  // A token with a scope cannot list all topics at once, so it starts in one.
  const first = topics.recent[0]?.topic;
  if (rights.scopes.length && first && !location.hash) {
    history.replaceState(null, "", topicLink(first));
  }
  shown = currentPlace();
  putSidebarAway();
  byId("query").value = shown.query ?? "";
  // A thread's topic is not known until it has been read.
  enter(shown.id ? null : shown.topic);
  record.open(shown);
}

function enter(topic) {
  openTopic = topic ?? "";
  topics.enter(topic);
  composer.enter(shown.query ? null : topic, shown.id);
  byId("query").placeholder = topic ? "Search this topic" : "Search all topics";
}

addEventListener("hashchange", () => {
  if (!shown) return;
  navigate();
  if (shown.query) return;
  (byId("composer").hidden || isTouch() ? byId("title") : byId("text")).focus();
});
onSubmit(byId("search"), () => go(searchLink(openTopic, byId("query").value)));
byId("search").addEventListener(
  "keydown",
  ({ key }) => key === "Escape" && go(topicLink(openTopic)),
);
makeNavigable(byId("messages"), {
  answer: (message) =>
    byId("composer").hidden ? go(messageLink(message.id)) : composer.answer(message),
});

setUpFrame();
offerSignIn("whoami");
beat.run(status, async (signal) => {
  if (!shown) {
    const given = await reader.json("whoami", {}, signal, PATIENCE_SECONDS);
    await learnRights(given, given.read_only ? "You can read." : "You can read and post.");
    byId("latest-link").hidden = rights.scopes.length > 0;
  }
  await topics.refresh(signal);
  if (!shown) navigate();
  else if (!document.hidden) record.follow();
});
