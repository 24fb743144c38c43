// A window onto one room: a run of messages with no gap, which grows at either end.

import { reasonFor } from "./api.js";
import { byId, counted, setText } from "./dom.js";
import { showMirror } from "./feeds.js";
import { connect, dropBelow, inRoom, messageRow, readRoom, showMessages } from "./messages.js";
import { isAtBottom, keepingPlace, messageIn, pointAt, rowsInView } from "./rows.js";
import { shortName } from "./rules.js";
import { showQuestions } from "./states.js";
import { Latest, pause } from "./waiting.js";

const PAGE = 60;
const BEFORE_UNREAD = 10;
const MAX_ROWS = 600;
const LOAD_WITHIN_PIXELS = 400;
/** Between the reads that keep up with a busy room, since each costs the budget. */
const CATCH_UP_MILLISECONDS = 1000;

export class Timeline {
  #reader;
  #rooms;
  #person;
  #scroller = byId("timeline");
  #list = byId("messages");
  #task = new Latest((error) => notify(reasonFor(error)));

  #room = null;
  /** That of the room when the window was read. Null until then. */
  #edition = null;
  /** The window holds every retained message from #first to #last. */
  #first = 1;
  #last = 0;
  #floor = 1;
  #head = 0;
  #following = false;
  /** The person began at the first unread message, so what they scroll past is read. */
  #isReadingOn = false;
  #caughtUpAt = 0;
  /** The New line is at this seq, or will be once that message is in the window. */
  #firstNew = 0;
  /** The room was out of sight when this was last settled. */
  #wasAway = false;
  /** A tab in the background seldom asks, so what it missed is not known until the next beat. */
  #isOutOfTouch = false;

  constructor(reader, rooms, person) {
    this.#reader = reader;
    this.#person = person;
    this.#rooms = rooms;
    this.#scroller.addEventListener("scroll", () => this.#onScroll());
    new ResizeObserver(() => this.settle()).observe(this.#scroller);
    document.addEventListener("visibilitychange", () => {
      this.#isOutOfTouch = this.#wasAway = true;
    });
    byId("older").addEventListener("click", () => this.#loadOlder());
    byId("newer").addEventListener("click", () => this.#loadNewer());
    byId("latest").addEventListener("click", () => {
      this.#scroller.focus();
      this.showLatest();
    });
  }

  /** Show the messages around `seq`, or else from the first unread one. */
  open(room, seq = 0) {
    notify("");
    if (room === this.#room && (!seq || this.#rowOf(seq))) {
      if (seq) this.#point(this.#rowOf(seq), "nearest");
      if (this.#edition !== null || this.#task.busy) return this.settle();
    }
    if (room !== this.#room) this.close();
    this.#room = room;
    let seen;
    const fields = () => {
      seen = this.#rooms.seen(room);
      if (seq) return { before: seq + PAGE / 2 };
      return this.#rooms.unread(room) ? { after: Math.max(0, seen - BEFORE_UNREAD) } : {};
    };
    this.#reload(fields, (page) => {
      this.#isReadingOn = !seq;
      if (seq) this.#seek(seq, page);
      else this.#readFrom(seen + 1);
    });
  }

  close() {
    this.#task.cancel();
    this.#room = this.#edition = null;
    [this.#firstNew, this.#wasAway] = [0, false];
    this.#list.replaceChildren();
    byId("announcer").textContent = "";
    for (const id of ["older", "newer", "latest", "empty-room", "mirrored", "beginning"]) {
      byId(id).hidden = true;
    }
  }

  showLatest() {
    notify("");
    this.#following = true;
    if (this.#last < this.#head) this.#reload(() => ({}));
    else this.settle();
  }

  /** Going to the end would pass over whatever others have written below the fold. */
  showOwnPost() {
    const unread = this.#head - this.#rooms.seen(this.#room);
    if (this.#following || unread <= 1) this.showLatest();
  }

  /** Bring the window in line with the room's head, as the last beat found it. */
  follow() {
    this.#isOutOfTouch = false;
    const head = this.#rooms.head(this.#room);
    if (!head || this.#edition === null) return;
    if (head.edition === this.#edition) {
      this.#head = Math.max(this.#head, head.head_seq);
      this.#floor = Math.max(this.#floor, head.floor_seq);
      if (this.#first < this.#floor) {
        this.#change(() => dropBelow(this.#list, this.#floor));
        this.#first = this.#floor;
        this.#last = Math.max(this.#last, this.#floor - 1);
        byId("announcer").textContent = "";
      }
    }
    this.settle(false);
  }

  /** New messages, from the stream or from the reply to a post. */
  receive(page) {
    if (page.room !== this.#room || this.#edition === null) return;
    const fresh = page.messages.filter(({ seq }) => seq > this.#last);
    this.#head = Math.max(this.#head, page.head_seq);
    announce(fresh);
    const joinsUp = page.first_seq <= this.#last + 1 && !fresh.some(({ body }) => body);
    // A full window would have to drop the rows that someone who scrolled back is reading.
    if (joinsUp && (this.#following || this.#list.children.length < MAX_ROWS)) {
      this.#append(inRoom(page.room, fresh));
    }
    this.settle();
  }

  async #load(fields, use, delay = 0) {
    const isDone = await this.#task.run(async (signal) => {
      if (delay > 0) await pause(delay / 1000, signal);
      const { edition } = await this.#rooms.need(this.#room, signal);
      const page = await readRoom(this.#reader, this.#room, { limit: PAGE, ...fields() }, signal);
      this.#head = Math.max(this.#head, page.head_seq);
      this.#floor = page.first_retained_seq ?? page.head_seq + 1;
      showMirror(page);
      use(page, edition);
    });
    if (isDone) this.settle();
  }

  /** Replace the window, keeping the rows that are still true. */
  #reload(fields, then = () => {}) {
    this.#load(fields, (page, edition) => {
      keepingPlace(this.#list, () => {
        showMessages(this.#list, page.messages);
        this.#decorate();
      });
      this.#edition = edition;
      this.#head = page.head_seq;
      this.#first = page.first_seq ?? this.#floor;
      this.#last = page.messages.at(-1)?.seq ?? this.#floor - 1;
      this.#following = this.#last === page.head_seq;
      then(page);
    });
  }

  #readAgain() {
    const middle = this.#following ? null : rowsInView(this.#list).at(-1);
    byId("announcer").textContent = "";
    this.#reload(
      () => (middle ? { before: messageIn(middle).seq + PAGE / 3 } : {}),
      () => middle?.isConnected && this.#onScroll(),
    );
  }

  #loadOlder() {
    const before = this.#first;
    const prepend = (page) => {
      if (before !== this.#first) return; // live messages have pushed the window on meanwhile
      this.#first = page.first_seq ?? this.#floor;
      this.#change(() => {
        this.#list.prepend(...page.messages.map((message) => messageRow(message)));
        while (this.#list.children.length > MAX_ROWS) {
          this.#list.lastElementChild.remove();
          this.#last = messageIn(this.#list.lastElementChild).seq;
        }
      });
    };
    this.#load(() => ({ before }), prepend);
  }

  #loadNewer() {
    const append = (page) => {
      if (this.#following) this.#caughtUpAt = Date.now();
      if (page.dropped) {
        notify(`${counted(page.dropped, "message")} left the room before they could be shown.`);
        this.#list.replaceChildren();
      }
      const fresh = page.messages.filter(({ seq }) => seq > this.#last);
      if (this.#following) announce(fresh);
      this.#append(fresh);
      // Believing a head that the server does not have would ask for it for ever.
      if (!page.count) this.#head = this.#last = Math.max(this.#last, page.head_seq);
    };
    const delay = this.#caughtUpAt + CATCH_UP_MILLISECONDS - Date.now();
    this.#load(() => ({ after: this.#last }), append, delay);
  }

  #append(messages) {
    // While the reader is elsewhere in the room, the line goes where the next unread run starts.
    const startsRun = messages[0]?.seq === this.#rooms.seen(this.#room) + 1;
    if (startsRun && !this.#following && !this.#person.wrote(messages[0]))
      this.#firstNew = messages[0].seq;
    this.#last = messages.at(-1)?.seq ?? this.#last;
    this.#change(() => {
      this.#list.append(...messages.map((message) => messageRow(message)));
      while (this.#list.children.length > MAX_ROWS) this.#list.firstElementChild.remove();
      this.#first = messageIn(this.#list.firstElementChild)?.seq ?? this.#first;
    });
    const first = this.#following && messages.length > 1 && this.#rowOf(messages[0].seq);
    const hasScrolledPast = first && !rowsInView(this.#list).includes(first);
    if (hasScrolledPast) this.#change(() => (this.#firstNew = messages[0].seq));
  }

  #change(change) {
    keepingPlace(this.#list, () => {
      change();
      this.#decorate();
      this.#renderEdges();
    });
    if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  #rowOf(seq) {
    return this.#list.querySelector(`[data-seq="${seq}"]`);
  }

  #seek(seq, page) {
    const row = this.#rowOf(seq);
    if (row) this.#point(row, "center");
    else if (seq > page.head_seq) notify(`Message ${seq} has not been written yet.`);
    else notify(`Message ${seq} is no longer stored: a room keeps only its newer messages.`);
  }

  #point(row, block) {
    this.#renderEdges();
    pointAt(row, block);
    this.#onScroll();
  }

  #decorate() {
    for (const row of this.#list.children) {
      row.querySelector(".new").hidden = messageIn(row).seq !== this.#firstNew;
    }
    connect(this.#list);
    showQuestions(this.#list, this.#person);
  }

  /** Put the New line at a message, and that at the top of the screen. */
  #readFrom(seq) {
    const row = this.#rowOf(Math.max(seq, this.#floor));
    if (!row) return;
    [this.#firstNew, this.#isReadingOn] = [messageIn(row).seq, true];
    this.#decorate();
    this.#renderEdges();
    row.scrollIntoView({ block: "start" });
    this.#onScroll();
  }

  /** What came while the room was out of sight is unread, so the view must not jump past it. */
  #resume() {
    const seen = this.#rooms.seen(this.#room);
    if (this.#last >= this.#head && this.#rowOf(seen + 1)) return this.#readFrom(seen + 1);
    this.#following = this.#isReadingOn = false;
    this.#reload(
      () => ({ after: Math.max(0, seen - BEFORE_UNREAD) }),
      () => this.#readFrom(seen + 1),
    );
  }

  #onScroll() {
    this.#following = isAtBottom(this.#scroller) && (this.#following || this.#last >= this.#head);
    this.settle(false);
  }

  /** Bring everything in line with the window, and fetch what the reader is about to need. */
  settle(mayScroll = true) {
    if (this.#edition === null) return;
    const scroller = this.#scroller;
    const isStale = this.#edition !== this.#rooms.head(this.#room)?.edition;
    this.#renderEdges();
    if (this.#following && mayScroll) scroller.scrollTop = scroller.scrollHeight;
    const isSeen = !document.hidden && !this.#isOutOfTouch && scroller.clientHeight > 0;
    const wasAway = this.#wasAway;
    this.#wasAway = !isSeen || scroller.inert || isStale;
    if (!this.#wasAway) {
      const hasMissed = wasAway && this.#following && this.#head > this.#rooms.seen(this.#room);
      if (hasMissed) return this.#resume();
      this.#markRead();
    }
    if (this.#task.busy) return;
    const behind = this.#head - this.#last;
    if (isStale) this.#readAgain();
    else if (!isSeen) return;
    else if (this.#following && behind > PAGE && !scroller.inert) {
      this.#firstNew = this.#last + 1;
      this.showLatest();
    } else if (behind > 0 && isAtBottom(scroller, LOAD_WITHIN_PIXELS)) this.#loadNewer();
    else if (this.#first > this.#floor && scroller.scrollTop < LOAD_WITHIN_PIXELS) {
      this.#loadOlder();
    }
  }

  #markRead() {
    if (!(this.#following || this.#isReadingOn)) return;
    const row = this.#following ? this.#list.lastElementChild : rowsInView(this.#list).at(-1);
    if (row) this.#rooms.markRead(this.#room, messageIn(row));
    this.#renderEdges();
  }

  #renderEdges() {
    const isEmpty = !this.#list.children.length;
    const unread = this.#rooms.unreadUpTo(this.#room, this.#head);
    const isStart = this.#first <= this.#floor;
    byId("empty-room").hidden = !isEmpty || this.#last < this.#head;
    byId("older").hidden = isStart;
    byId("newer").hidden = this.#following || this.#last >= this.#head;
    byId("beginning").hidden = isEmpty || !isStart;
    setText(
      byId("beginning"),
      this.#first > 1 ? "Earlier messages are no longer stored." : "This is the start of the room.",
    );
    byId("latest").hidden = this.#following;
    setText(
      byId("latest").lastChild,
      unread > 0 ? counted(unread, "new message") : "Jump to latest",
    );
  }
}

function notify(text) {
  byId("room-notice").textContent = text;
}

/** The log itself is silent, or a screen reader would recite each page of history. */
function announce(messages) {
  const newest = messages.at(-1);
  if (!newest) return;
  const count = messages.length > 1 ? `${messages.length} messages, the last from ` : "";
  setText(byId("announcer"), `${count}${shortName(newest)}: ${newest.text}`);
}
