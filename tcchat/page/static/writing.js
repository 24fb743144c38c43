// The box that a message is written in. A draft leaves it only once the server has stored it.

import { reasonFor } from "./api.js";
import { byId, isComposing, setText } from "./dom.js";
import { isTouch } from "./frame.js";
import { tab } from "./saved.js";
import { timeLeft } from "./waiting.js";

const ARRIVED =
  "Your message had arrived after all, so this version was not posted. Send it again to add it.";

/** `send` throws this when the try before, whose answer was lost, turns out to be stored. */
export class Arrived extends Error {}

/**
 * Each place has its own draft, trouble and send under way. A draft has `text`, `answering`
 * ({ id, label }), `isAlone` if it is not to answer the thread that it is written in, whatever else
 * its page adds, and `unconfirmed` while a send's fate is unknown.
 */
export class Writing {
  place = null;

  #page;
  #text = byId("text");
  #drafts = new Map();
  #troubles = new Map();
  #sending = new Set();
  #ticker;

  /** `page` has isReady(draft), send(place, draft), sent(place, result, draft) and render(draft). */
  constructor(page) {
    this.#page = page;
    this.#text.addEventListener("beforeinput", () => {
      const { value, selectionStart, selectionEnd } = this.#text;
      const isWhole = value && selectionEnd - selectionStart === value.length;
      if (isWhole && this.draft.unconfirmed) this.draft.replaced ??= value;
    });
    this.#text.addEventListener("input", () => {
      this.edit({ text: this.#text.value });
      if (!this.#text.value) this.#startAnew();
    });
    this.#text.addEventListener("keydown", (event) => {
      // A phone's keyboard has no Shift+Enter, so there Enter breaks the line.
      if (event.key !== "Enter" || event.shiftKey || isComposing(event) || isTouch()) return;
      event.preventDefault();
      this.#send();
    });
    byId("send").addEventListener("click", () => this.#send());
    byId("answering").lastChild.addEventListener("click", () => this.answer(null));
    addEventListener("resize", () => this.render());
  }

  get draft() {
    return this.draftAt(this.place);
  }

  enter(place) {
    this.place = place;
    this.render();
  }

  answer(answering) {
    const old = this.draft.answering;
    if (old?.id !== answering?.id || old?.act !== answering?.act) this.#startAnew();
    this.edit({ answering, isAlone: !answering });
    this.#text.focus();
  }

  /** Offer what to answer, unless the person has chosen, or has begun to write. */
  suggest(answering) {
    const { text, file, isAlone, answering: old } = this.draft;
    if (isAlone || (old && (text || file || !old.isSuggested))) return;
    this.edit({ answering: { ...answering, isSuggested: true } });
  }

  /** Drop all that is kept for the places that `isGone` picks. */
  forget(isGone) {
    for (const kept of [this.#drafts, this.#troubles]) {
      for (const place of kept.keys()) if (place && isGone(place)) kept.delete(place);
    }
  }

  /** What is written from now on is another message, so it must not pass for a resend. */
  #startAnew() {
    if (!this.draft.unconfirmed || this.#sending.has(this.place)) return;
    this.edit({ unconfirmed: null, replaced: null });
    this.complain("");
  }

  edit(changes, place = this.place) {
    const draft = Object.assign(this.draftAt(place), changes);
    tab.save(`draft.${place}`, Object.values(draft).some(Boolean) ? draft : null);
    this.render();
  }

  complain(text, place = this.place, retryAfter = 0) {
    this.#troubles.set(place, { text, until: retryAfter && Date.now() + retryAfter * 1000 });
    this.render();
  }

  /** Say something about a post that did not fail. */
  remark(text, place = this.place) {
    this.#troubles.set(place, { text, isRemark: true });
    this.render();
  }

  draftAt(place) {
    if (!this.#drafts.has(place)) this.#drafts.set(place, tab.load(`draft.${place}`, { text: "" }));
    return this.#drafts.get(place);
  }

  get #mustWait() {
    return this.#sending.has(this.place) || this.#troubles.get(this.place)?.until > Date.now();
  }

  async #send() {
    // Other words may be a correction, but the same ones, typed afresh, are a new message.
    if (this.draft.replaced === this.draft.text) this.#startAnew();
    const [place, draft] = [this.place, { ...this.draft }];
    if (this.#mustWait || !this.#page.isReady(draft)) return;
    this.#sending.add(place);
    this.complain("");
    try {
      const result = await this.#page.send(place, draft);
      this.#clear(place, draft);
      this.#page.sent(place, result, draft);
    } catch (error) {
      this.#explain(place, draft, error);
    } finally {
      this.#sending.delete(place);
      this.render();
    }
  }

  /** Remove what was sent, and keep whatever has been typed since. */
  #clear(place, sent) {
    const { text, file } = this.draftAt(place);
    const rest = text.startsWith(sent.text) ? text.slice(sent.text.length) : text;
    this.#drafts.set(place, {});
    this.edit({ text: rest, file: file === sent.file ? null : file }, place);
  }

  #explain(place, draft, error) {
    // A try that was refused leaves the one before it as doubtful as it was.
    const isInDoubt = error.status === 0 || error.status >= 500;
    const unconfirmed = error instanceof Arrived ? null : draft.unconfirmed;
    this.edit({ replaced: null, ...(!isInDoubt && { unconfirmed }) }, place);
    const again = "Send it again: it will not be posted twice.";
    if (error instanceof Arrived) this.complain(ARRIVED, place);
    else if (error.status === 0) this.complain(`No answer to your message. ${again}`, place);
    else if (!isInDoubt) this.complain(`Not sent. ${reasonFor(error)}`, place, error.retryAfter);
    else this.complain(`No confirmation. ${reasonFor(error)} ${again}`, place, error.retryAfter);
  }

  render() {
    const { draft } = this;
    const { text = "", until, isRemark } = this.#troubles.get(this.place) ?? {};
    if (this.#text.value !== draft.text) this.#text.value = draft.text;
    if (!CSS.supports("field-sizing", "content")) {
      this.#text.style.height = "auto";
      this.#text.style.height = this.#text.scrollHeight ? `${this.#text.scrollHeight}px` : "auto";
    }
    showChip(byId("answering"), draft.answering?.label);
    byId("send-error").className = isRemark ? "hint" : "error";
    byId("send-error").hidden = !text;
    setText(byId("send-error-text"), text);
    const isLimited = until > Date.now();
    const wait = isLimited ? `You can send again in ${timeLeft(until)}.` : "You can send it now.";
    setText(byId("send-wait"), until ? wait : "");
    setText(byId("send-state"), this.#sending.has(this.place) ? "Sending…" : "");
    byId("send").ariaDisabled = String(this.#mustWait || !this.#page.isReady(draft));
    this.#page.render(draft);
    clearTimeout(this.#ticker);
    if (isLimited) this.#ticker = setTimeout(() => this.render(), 250);
  }
}

export function showChip(chip, text) {
  chip.hidden = !text;
  setText(chip.querySelector("bdi"), text || "");
}
