// A list of messages: its rows, their grouping, and moving among them by keyboard.

import { fromTemplate, setText } from "./dom.js";
import { calendarDay, clockTime, fullTime } from "./times.js";

const GROUP_MILLISECONDS = 5 * 60_000;

const messages = new WeakMap();

/** Return what the row was made from. */
export const messageIn = (row) => messages.get(row);

/** `owner` is the author or topic that colours it. `content` is a list of nodes. */
export function newRow(message, { ts, owner, link, content }) {
  const row = fromTemplate("message-row");
  const part = (selector) => row.querySelector(selector);
  messages.set(row, message);
  row.dataset.ts = ts;
  row.style.setProperty("--hue", hueOf(owner));
  part(".day").textContent = calendarDay(ts);
  Object.assign(part(".permalink"), { href: link, title: `Link to this message, ${fullTime(ts)}` });
  Object.assign(part("time"), { dateTime: ts, textContent: clockTime(ts) });
  part(".content").append(...content);
  return row;
}

/** Show or, without a text, hide a row's link to what it answers, or to its answers. */
export function setLink(link, text, href) {
  link.hidden = !text;
  if (!text) return;
  setText(link.querySelector("bdi") ?? link, text);
  link.href = href;
}

/** Head each day, and let a run of messages share one name where `follows(message, previous)`. */
export function group(list, follows = () => false) {
  for (const row of list.children) {
    const previous = row.previousElementSibling;
    const day = row.querySelector(".day");
    day.hidden = previous?.querySelector(".day").textContent === day.textContent;
    const gap = Date.parse(row.dataset.ts) - Date.parse(previous?.dataset.ts);
    const continues =
      day.hidden &&
      row.querySelector(".new").hidden &&
      gap < GROUP_MILLISECONDS &&
      follows(messageIn(row), messageIn(previous));
    row.classList.toggle("continues", continues);
  }
}

/** `actions` maps the class of a row's button to what it does with the row's message. */
export function makeNavigable(list, actions) {
  const setTabbable = (row, tabIndex) => {
    for (const control of row?.querySelectorAll("a, button, pre, summary") ?? [])
      control.tabIndex = tabIndex;
  };
  // Arrows move among the rows, and Tab visits only the focused one, however many there are.
  list.addEventListener("focusin", (event) => setTabbable(event.target.closest("li"), 0));
  list.addEventListener("focusout", (event) => setTabbable(event.target.closest("li"), -1));
  list.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    actions[button?.classList[0]]?.(messageIn(button.closest("li")));
  });
  list.closest(".scroller").addEventListener("keydown", (event) => {
    const isUp = event.key === "ArrowUp";
    if (event.altKey || !(isUp || event.key === "ArrowDown")) return;
    event.preventDefault();
    const row = event.target.closest("li");
    const neighbour = isUp ? row?.previousElementSibling : row?.nextElementSibling;
    (row ? neighbour : rowsInView(list).at(isUp ? -1 : 0))?.focus();
  });
}

export function rowsInView(list) {
  const view = list.closest(".scroller").getBoundingClientRect();
  return [...list.children].filter((row) => {
    const { top, bottom } = row.getBoundingClientRect();
    return bottom > view.top && top < view.bottom;
  });
}

export function pointAt(row, block) {
  row.parentElement.querySelector(".target")?.classList.remove("target");
  row.classList.add("target");
  row.scrollIntoView({ block });
  row.focus({ preventScroll: true });
}

export function isAtBottom({ scrollHeight, scrollTop, clientHeight }, within = 40) {
  return scrollHeight - scrollTop - clientHeight < within;
}

/** Change a list without moving the rows in view. */
export function keepingPlace(list, change) {
  const anchors = rowsInView(list).map((row) => [row, row.getBoundingClientRect().bottom]);
  change();
  const [row, bottom] = anchors.find(([each]) => each.isConnected) ?? [];
  if (row) list.closest(".scroller").scrollTop += row.getBoundingClientRect().bottom - bottom;
}

function hueOf(name) {
  return [...name].reduce((hue, each) => (hue * 31 + each.codePointAt(0)) % 359, 7);
}
