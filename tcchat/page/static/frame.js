// What surrounds the views: the sidebar's frame, Help, and the keys that work anywhere.

import { byId, go } from "./dom.js";

const links = () => [...byId("lists").querySelectorAll("a:not([hidden])")];

export const isTouch = () => matchMedia("(pointer: coarse)").matches;

/** On a phone, the sidebar covers the view. */
export function putSidebarAway() {
  document.body.classList.remove("choosing");
  if (!byId("find").value) return;
  byId("find").value = "";
  byId("find").dispatchEvent(new Event("input"));
}

/**
 * Enter in the finder. It opens only what the person is sure to mean: the very name, or a new one
 * that matches nothing. Otherwise it moves to the matches, beside the offer to create it.
 */
export function choose(exactLink) {
  const [offer, match] = [byId("open-by-name"), byId("lists").querySelector("li a")];
  if (exactLink) go(exactLink);
  else if (match) match.focus();
  else if (!offer.hidden) go(offer.hash);
}

export function setUpFrame() {
  addEventListener("keydown", onShortcut);
  addEventListener("click", ({ target }) => {
    // A browser ignores a link to where it is, but the link may be behind the sidebar.
    if (target.closest("a")?.href === location.href) go(location.hash);
  });
  byId("sidebar").addEventListener("keydown", onSidebarKey);
  byId("hide-sidebar").addEventListener("click", dismiss);
  for (const button of document.querySelectorAll(".show-sidebar")) {
    button.addEventListener("click", () => showSidebar(byId("hide-sidebar")));
  }
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  byId("skip").addEventListener("click", () => {
    const scrollers = [...document.querySelectorAll("main .scroller:not([inert])")];
    scrollers.find((each) => each.clientHeight)?.focus();
  });
}

function showSidebar(focused) {
  document.body.classList.add("choosing");
  focused.focus();
}

function dismiss() {
  putSidebarAway();
  document.querySelector(".view:not([hidden]) h1")?.focus();
}

function step(offset) {
  const all = links();
  const link = all.at((all.findIndex((each) => each.ariaCurrent) + offset) % all.length);
  if (link) go(link.hash);
}

function onShortcut(event) {
  const { key, target, altKey, ctrlKey, metaKey } = event;
  if (target.closest("dialog")) return;
  if (key === "k" && (ctrlKey || metaKey)) showSidebar(byId("find"));
  else if (altKey && key === "ArrowDown") step(1);
  else if (altKey && key === "ArrowUp") step(-1);
  else if (key !== "/" || !onSlash(target)) return;
  event.preventDefault();
}

/**
 * A view opens with the focus in its empty message box, so `/` must search from there too, or the
 * search would be posted. A second `/` goes back, to start a message with one.
 */
function onSlash(target) {
  const [text, isEmpty] = [byId("text"), !target.value && !isTouch()];
  if (target.id === "query" && isEmpty && text.offsetParent && !text.value) {
    text.focus();
    return false;
  }
  if (target.matches("input, textarea") && !(target === text && isEmpty)) return false;
  const box = document.querySelector(".view:not([hidden]) [type=search]");
  if (box) box.select();
  else go("#search");
  box?.focus();
  return true;
}

function onSidebarKey(event) {
  if (event.key === "Escape") dismiss();
  const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [byId("find"), ...links()];
  if (!offset || event.altKey || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + offset]?.focus();
}
