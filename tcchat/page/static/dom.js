// Small helpers over the document. Text reaches it through textContent and append alone.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

export function icon(name) {
  const svg = byId("show-help").firstElementChild.cloneNode(true);
  svg.firstElementChild.setAttribute("href", `#icon-${name}`);
  return svg;
}

/** A button in a row. Its first class names its action: see `makeNavigable`. */
export function rowButton(className, label, iconName) {
  const button = element("button", ` ${label}`, { type: "button", className, tabIndex: -1 });
  button.prepend(icon(iconName));
  return button;
}

/** Safari ends an IME's composition before its Enter, and marks that only by the key code. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

export function markCurrent(link, isCurrent) {
  link.ariaCurrent = isCurrent ? "page" : null;
}

/** Make `rows` the children of `list`, leaving those already in place, and so their focus. */
export function arrange(list, rows) {
  const kept = new Set(rows);
  for (const child of [...list.children]) if (!kept.has(child)) child.remove();
  rows.forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
}

const keys = new WeakMap();

/** Give `list` a row for each item, building only those whose key is new. Returns the rows. */
export function sync(list, items, keyOf, build) {
  const old = new Map([...list.children].map((row) => [keys.get(row), row]));
  const rows = items.map((item) => old.get(keyOf(item)) ?? keyed(build(item), keyOf(item)));
  arrange(list, rows);
  return rows;
}

export function keyed(row, key) {
  keys.set(row, key);
  return row;
}

/** Writing the same text again would end a selection, and make a screen reader repeat it. */
export function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

/** Unlike a link, this also acts when the person is there already. */
export function go(link) {
  if (location.hash === link) dispatchEvent(new Event("hashchange"));
  else location.hash = link;
}

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;
