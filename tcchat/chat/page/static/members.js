// Who is here, as /members last gave them.

const PAGE = 200;
const MAX_PAGES = 5;

export class Members {
  all = [];
  hasMore = false;

  #reader;

  constructor(reader) {
    this.#reader = reader;
  }

  async refresh(signal) {
    const pages = await this.#reader.pages("members", { limit: PAGE }, MAX_PAGES, signal);
    this.all = pages.flatMap((page) => page.members);
    this.hasMore = Boolean(pages.at(-1).next);
  }
}
