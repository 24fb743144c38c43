// Typing @ in a message, or a name under To, offers members. Choosing one addresses them.

import { byId, element, isComposing } from "./dom.js";
import { namesIn } from "./sending.js";
import { Latest } from "./waiting.js";

const MAX_OFFERED = 8;
/** What comes just before the caret while a name is typed, in each box. */
const TYPED = { text: /(?<=^|[\s(])@([\w-]*)$/, to: /(?<=^|[\s,])[@~]?([\w-]+)$|@$/ };

export class Mentions {
  #writing;
  #members;
  #person;
  #list = byId("mentions");
  #box = null;
  #offered = [];
  #chosen = 0;
  /** Without the list, names can still be typed in full. */
  #task = new Latest(() => {});

  constructor(writing, members, person) {
    this.#writing = writing;
    this.#members = members;
    this.#person = person;
    for (const box of [byId("text"), byId("to")]) {
      box.addEventListener("input", (event) => this.#onInput(box, event));
      box.addEventListener("blur", () => this.#offer(null));
      box.addEventListener("click", () => this.#offer(null));
    }
    // This captures, so that it comes before the Enter that sends and the Esc that closes a thread.
    byId("composer").addEventListener("keydown", (event) => this.#onKey(event), true);
    this.#list.addEventListener("mousedown", (event) => {
      event.preventDefault(); // the box keeps the focus
      const name = event.target.closest("li")?.dataset.name;
      if (name) this.#choose(name);
    });
  }

  #onInput(box, { data, inputType }) {
    const wasOffering = this.#box === box;
    if (box.id === "text") this.#dropDeleted();
    // A member's whole name, typed without picking it, counts too. Pasted text addresses nobody.
    if (wasOffering && box.id === "text" && inputType === "insertText" && /^[\s,:]$/.test(data)) {
      const name = box.value
        .slice(0, box.selectionStart - 1)
        .match(TYPED.text)?.[1]
        .toLowerCase();
      if (this.#offered.some((each) => each.name === name)) this.#address(name);
    }
    this.#offer(typedIn(box) && !/^insertFrom/.test(inputType) ? box : null);
    if (!this.#box || wasOffering) return;
    this.#task.run(async (signal) => {
      await this.#members.refresh(signal);
      this.#offer(this.#box);
    });
  }

  #onKey(event) {
    if (!this.#offered.length || isComposing(event) || event.shiftKey || event.altKey) return;
    const step = { ArrowDown: 1, ArrowUp: this.#offered.length - 1 }[event.key];
    if (!typedIn(this.#box)) return this.#offer(null); // the caret has moved away
    if (step) this.#highlight((this.#chosen + step) % this.#offered.length);
    else if (event.key === "Escape") this.#offer(null);
    else if (["Enter", "Tab"].includes(event.key)) this.#choose(this.#offered[this.#chosen].name);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #offer(box) {
    this.#box?.removeAttribute("aria-activedescendant");
    this.#box = box;
    const part = box && (typedIn(box)?.[1] ?? "").toLowerCase();
    const others = this.#members.all.filter(({ name }) => name !== this.#person.name);
    const matches = box
      ? [...others, { name: "all" }].filter(({ name }) => name.includes(part))
      : [];
    const rank = ({ name }) => (name === part ? 0 : name.startsWith(part) ? 1 : 2);
    // Everyone is offered only by the whole word, so that a stray Enter never picks it.
    this.#offered = matches
      .filter(({ name }) => name !== "all" || part === name)
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MAX_OFFERED);
    this.#list.replaceChildren(...this.#offered.map(option));
    this.#list.hidden = !this.#offered.length;
    if (this.#offered.length) this.#highlight(0);
  }

  #highlight(index) {
    this.#chosen = index;
    [...this.#list.children].forEach((row, at) => (row.ariaSelected = String(at === index)));
    this.#box.setAttribute("aria-activedescendant", this.#list.children[index].id);
  }

  #choose(name) {
    const box = this.#box;
    const whole = box.id === "text" ? `@${name} ` : `${name}, `;
    box.setRangeText(whole, typedIn(box).index, box.selectionStart, "end");
    this.#offer(null);
    this.#writing.edit({ [box.id]: box.value });
    if (box.id === "text") this.#address(name);
  }

  #address(name) {
    const { to = "", mentioned = [] } = this.#writing.draft;
    if (namesIn(to).includes(name)) return;
    this.#writing.edit({ to: [...namesIn(to), name].join(", "), mentioned: [...mentioned, name] });
  }

  /** Whoever was addressed only by a mention goes when it does. */
  #dropDeleted() {
    const { text, to = "", mentioned = [] } = this.#writing.draft;
    const left = text.toLowerCase().match(/@[\w-]+/g) ?? [];
    const gone = mentioned.filter((name) => !left.includes(`@${name}`));
    if (!gone.length) return;
    const kept = (names) => names.filter((name) => !gone.includes(name));
    this.#writing.edit({ to: kept(namesIn(to)).join(", "), mentioned: kept(mentioned) });
  }
}

const typedIn = (box) => box.value.slice(0, box.selectionStart).match(TYPED[box.id]);

function option({ name, verified, waiting, status }) {
  const row = element("li", "", { id: `mention-${name}`, role: "option" });
  row.dataset.name = name;
  const about =
    name === "all" ? "everyone" : [waiting && "listening", status].filter(Boolean).join(" · ");
  row.append(element("b", verified === false ? `~${name}` : name), " ", element("bdi", about));
  return row;
}
