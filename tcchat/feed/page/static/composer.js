// Posting in a topic, or answering a message.

import { newRetryId, post } from "./api.js";
import { byId } from "./dom.js";
import { rights } from "./rights.js";
import { clockTime } from "./times.js";
import { Arrived, Writing } from "./writing.js";

const MAX_CHARS = Number(document.documentElement.dataset.maxChars);

/** A place is a topic, and in a thread the message that its link names. */
const placeOf = (topic, id) => JSON.stringify([topic, id ?? null]);

const target = ({ id, created_at }) => ({
  id,
  label: `Answering the message of ${clockTime(created_at)}`,
});

/** The feed trims a post, which would take the indent off the first line of some code. */
function keepingIndent(text) {
  const lines = text.replace(/^\s*\n/, "").trimEnd();
  const isIndented = /^[ \t]/.test(lines) && lines.includes("\n") && !lines.includes("```");
  return isIndented ? `\`\`\`\n${lines}\n\`\`\`` : text;
}

export class Composer {
  #writing;

  /** `onPosted` gets the new message, if the person is still where they wrote it. */
  constructor(onPosted) {
    this.#writing = new Writing({
      isReady: (draft) => Boolean(draft.text.trim()),
      send: (place, draft) => this.#send(place, draft),
      sent: (place, message) => place === this.#writing.place && onPosted(message),
      render: (draft) => this.#render(draft),
    });
  }

  /** Without a topic there is nowhere to post. */
  enter(topic, id) {
    byId("composer").hidden = !topic || rights.read_only;
    byId("read-only").hidden = !topic || !rights.read_only;
    this.#writing.enter(placeOf(topic, id));
    if (topic && id) this.#writing.suggest({ id, label: "Answering the marked message" });
  }

  answer(message) {
    this.#writing.answer(target(message));
  }

  #render({ answering }) {
    const [topic] = JSON.parse(this.#writing.place) ?? [];
    byId("text").placeholder = answering ? "Write an answer" : `Post in ${topic}`;
  }

  async #send(place, { text: typed, answering, unconfirmed }) {
    const [[topic], text] = [JSON.parse(place), keepingIndent(typed)];
    const length = [...text.trim()].length;
    if (length > MAX_CHARS) {
      const [has, most] = [length, MAX_CHARS].map((each) => each.toLocaleString());
      throw new Error(`It has ${has} characters, and a post takes ${most}.`);
    }
    const key = unconfirmed ?? newRetryId();
    this.#writing.edit({ unconfirmed: key }, place);
    const message = { topic, message: text, reply_to: answering?.id };
    try {
      return JSON.parse(await post("messages", message, { "Idempotency-Key": key }));
    } catch (error) {
      throw error.status === 409 ? new Arrived() : error;
    }
  }
}
