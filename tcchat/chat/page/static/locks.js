// Who has locked which paths of a project.

import { reasonFor } from "./api.js";
import { byId, element, onSubmit, setText, sync } from "./dom.js";
import { isName, NAME_RULE } from "./rules.js";
import { browser } from "./saved.js";
import { duration } from "./times.js";
import { Latest } from "./waiting.js";

const MAX_PAGES = 5;

export class Locks {
  #reader;
  #project = browser.load("project", "");
  #task = new Latest((error) => show([], reasonFor(error)));

  constructor(reader) {
    this.#reader = reader;
    byId("project").value = this.#project;
    onSubmit(byId("locks-form"), () => {
      this.#project = byId("project").value.trim().toLowerCase();
      browser.save("project", this.#project || null);
      this.#task.cancel();
      this.follow();
    });
  }

  follow() {
    const project = this.#project;
    if (!project) return show([], "Name a project: tcchat locks prints a repository's.");
    if (!isName(project)) return show([], `A project's name has ${NAME_RULE}.`);
    if (this.#task.busy) return;
    this.#task.run(async (signal) => {
      const pages = await this.#reader.pages(`locks/${project}`, {}, MAX_PAGES, signal);
      const locks = pages.flatMap((page) => page.locks);
      const more = pages.at(-1).next ? `These are the first ${locks.length}.` : "";
      show(locks, locks.length ? more : `Nothing is locked in ${project}.`);
    });
  }
}

function show(locks, hint) {
  const rows = sync(
    byId("locks"),
    locks,
    ({ path, nick, why }) => `${nick} ${path} ${why}`,
    lockRow,
  );
  locks.forEach(({ expires_in }, index) => {
    setText(rows[index].querySelector(".time"), `${duration(expires_in)} left`);
  });
  setText(byId("locks-hint"), hint);
}

function lockRow({ path, nick, via, why }) {
  const holder = via ? `${nick}, via ${via}` : nick;
  const row = element("li", "", { className: "entry" });
  row.append(
    element("code", path, { className: "title", title: path }),
    element("span", "", { className: "time" }),
    element("bdi", why ? `${holder}: ${why}` : holder, { className: "about" }),
  );
  return row;
}
