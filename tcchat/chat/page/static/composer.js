// Writing in a room or a thread: as whom, to whom, and to what end.

import { newRetryId } from "./api.js";
import { Attachments } from "./attachments.js";
import { sizeOf } from "./bodies.js";
import { byId, setText } from "./dom.js";
import { Mentions } from "./mentions.js";
import { answerTo, asks } from "./questions.js";
import { classesOf, EPHEMERAL_SECONDS, EVENTS, shortName, sweep } from "./rules.js";
import { compose, deliver, hasArrived } from "./sending.js";
import { duration } from "./times.js";
import { Arrived, showChip, Writing } from "./writing.js";

const PLACEHOLDERS = {
  answer: "Write an answer",
  approve: "Send to approve, with a note if you like",
  decline: "Send to decline, with a reason if you like",
  comment: "Write a comment, which ends nothing",
};

const roomOf = (place) => place.split("/")[0];

export class Composer {
  #person;
  #rooms;
  #writing;
  #attachments;

  /** `onPosted` gets the room, its newest messages (null for an earlier try), and the draft. */
  constructor(person, rooms, members, onPosted) {
    this.#person = person;
    this.#rooms = rooms;
    this.#writing = new Writing({
      isReady: ({ text, file, answering }) =>
        Boolean(sweep(text) || file || answering?.defaultText),
      send: (place, draft) => this.#send(place, draft),
      sent: (place, page, draft) => {
        this.#afterSending(place, page, draft);
        onPosted(roomOf(place), page, draft);
      },
      render: (draft) => this.#render(draft),
    });
    this.#attachments = new Attachments(this.#writing);
    new Mentions(this.#writing, members, person);
    let did = null;
    person.addEventListener("change", () => {
      if (did && !person.key) this.#writing.edit({ signs: false });
      did = person.key?.did;
      this.#writing.render();
    });
    rooms.addEventListener("forgotten", ({ detail }) => {
      this.#writing.forget((place) => roomOf(place) === detail);
    });
    byId("nick").addEventListener("input", ({ target }) => person.rename(target.value));
    byId("to").addEventListener("input", ({ target }) => this.#writing.edit({ to: target.value }));
    byId("sign").addEventListener("change", ({ target }) => this.#chooseSigning(target.checked));
  }

  enter(room, thread) {
    this.#writing.enter(thread ? `${room}/${thread}` : room);
  }

  /** `how` is answer, approve, decline or comment. */
  answer(message, how) {
    this.#writing.answer(answerTo(message, how));
    // A task that trusts only the person's key takes no other answer.
    const [trust, { key, rights }] = [message.trust ?? [], this.#person];
    if (trust.includes(key?.did) && !trust.includes(rights.name))
      this.#writing.edit({ signs: true });
  }

  /** In a thread, a new draft answers a question to the person, or else whoever spoke last. */
  suggest(messages) {
    const person = this.#person;
    const message =
      messages.find((each) => asks(person, each)) ??
      messages.findLast((each) => !person.wrote(each)) ??
      messages.at(-1);
    if (message) this.#writing.suggest(answerTo(message));
  }

  async #chooseSigning(signs) {
    const [{ place }, isFirst] = [this.#writing, !this.#person.key];
    this.#writing.edit({ signs });
    this.#writing.complain("");
    if (!signs) return;
    try {
      await this.#person.needKey();
      const save = "Only this browser has your new key. Select the key to save a copy.";
      if (isFirst) this.#writing.remark(save, place);
    } catch (error) {
      this.#writing.edit({ signs: false }, place);
      this.#writing.complain(error.message, place);
    }
  }

  async #send(place, draft) {
    const [room, earlier] = [roomOf(place), draft.unconfirmed];
    if (place !== room && !draft.answering && !draft.isAlone) {
      throw new Error("This thread has not been read, so it cannot be answered yet.");
    }
    const { from, key } = await this.#person.authorIn(room, draft.signs);
    const message = compose(draft, draft.file && (await this.#attachments.bytesAt(place)));
    if (!earlier) this.#askBeforeCreating(room);
    const content = JSON.stringify([draft.text, message.to, message.re, message.act, draft.file]);
    const attempt = { from, id: earlier?.id ?? newRetryId(), content };
    // The server knows an id only together with its author, who may have changed since.
    let isStored = Boolean(earlier) && (await hasArrived(room, earlier));
    let page = null;
    if (!isStored) {
      this.#writing.edit({ unconfirmed: attempt }, place);
      page = await deliver(room, message, attempt, key).catch((error) => {
        isStored = Boolean(earlier) && error.message.startsWith("409 id was already used");
        if (!isStored) throw error;
      });
    }
    if (isStored && earlier.content !== content) throw new Arrived();
    return page;
  }

  /** A name such as e-commerce makes a room ephemeral, which few people would expect. */
  #askBeforeCreating(room) {
    if (!classesOf(room).has("ephemeral") || this.#rooms.head(room)?.exists) return;
    const life = duration(EPHEMERAL_SECONDS);
    const question = `Create ${room}? Its name has e-, so it deletes each message after ${life}.`;
    if (!confirm(question)) throw new Error("To keep messages, use a name without e-.");
  }

  #afterSending(place, page, { signs, answering }) {
    if (!this.#writing.draftAt(place).file) this.#attachments.drop(place);
    // An answer to a key reaches no inbox, so Sign stays on only where a room may require it.
    if (signs && classesOf(roomOf(place)).has("ownable")) this.#writing.edit({ signs }, place);
    const remarks = [
      !page && "It had arrived the first time, so it was not posted again.",
      page?.posted.comment && answering?.way === "answer" && "It is a comment, and ends no task.",
      page?.unknown?.length &&
        `Sent, but nobody has used the name ${page.unknown.join(" or ")} here.`,
    ];
    this.#writing.remark(remarks.filter(Boolean).join(" "), place);
  }

  #render({ to = "", file, signs, answering }) {
    const { place } = this.#writing;
    if (!place) return;
    const { rights, key, nick } = this.#person;
    const room = roomOf(place);
    const isMailbox = classesOf(room).has("mailbox");
    const isSigned = Boolean(signs) || isMailbox;
    const closed = whyClosed(room, this.#person);
    byId("composer").hidden = Boolean(closed);
    byId("read-only").hidden = !closed;
    setText(byId("read-only"), closed);
    for (const [id, value] of Object.entries({ to, nick })) {
      if (byId(id).value !== value) byId(id).value = value;
    }
    byId("text").placeholder = answering
      ? PLACEHOLDERS[answering.way ?? "answer"]
      : `Message #${room}`;
    byId("answering").dataset.way = answering?.way ?? "";
    Object.assign(byId("sign"), { checked: isSigned, disabled: isMailbox });
    byId("sign").parentElement.title = isMailbox
      ? "A mailbox takes only signed messages"
      : "Sign this message. Answers to it will reach no inbox";
    byId("as-nick").hidden = isSigned || Boolean(rights.name);
    byId("as-member").hidden = isSigned || !rights.name;
    byId("as-key").hidden = !(isSigned && key);
    setText(byId("as-member").lastChild, rights.name ?? "");
    setText(byId("as-key").lastChild, key ? shortName({ from: key.did }) : "");
    showChip(byId("attached"), file && `${file.name}, ${sizeOf(file.size)}`);
  }
}

function whyClosed(room, person) {
  if (!person.mayOpen(room)) return "This room is outside your token's scope.";
  if (room === EVENTS)
    return "The server announces each new listed room here. Nobody else can post.";
  return person.rights.read_only ? "Your token can read, but not post." : "";
}
