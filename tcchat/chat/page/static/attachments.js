// A draft's file: picked, dropped or pasted, and kept as long as the draft is.

import { base64, fromBase64 } from "./bytes.js";
import { byId } from "./dom.js";
import { tab } from "./saved.js";
import { checkSize } from "./sending.js";

export class Attachments {
  #writing;
  /** By place. The tab's storage has them too, unless it is too small. */
  #bytes = new Map();

  constructor(writing) {
    this.#writing = writing;
    const onFiles = (event, files) => {
      if (!files.length || byId("composer").hidden) return;
      event.preventDefault();
      this.#attach(
        files[0],
        files.length > 1 ? "A message takes one file, so only the first is attached." : "",
      );
    };
    byId("attach").addEventListener("click", () => byId("file").click());
    byId("attached").lastChild.addEventListener("click", () => {
      this.drop(writing.place);
      writing.edit({ file: null });
      writing.complain("");
      byId("text").focus();
    });
    byId("file").addEventListener("change", (event) => {
      onFiles(event, event.target.files);
      event.target.value = "";
    });
    byId("text").addEventListener("paste", (event) => {
      // Some programs copy text together with a picture of it.
      if (!event.clipboardData.getData("text/plain")) onFiles(event, event.clipboardData.files);
    });
    byId("room").addEventListener("dragover", (event) => {
      if (event.dataTransfer.types.includes("Files")) event.preventDefault();
    });
    byId("room").addEventListener("drop", (event) => onFiles(event, event.dataTransfer.files));
  }

  async bytesAt(place) {
    const saved = tab.load(`file.${place}`, null);
    const bytes = await (this.#bytes.get(place) ?? (saved && fromBase64(saved)));
    if (!bytes) throw new Error("The file could not be kept through the reload. Attach it again.");
    return bytes;
  }

  drop(place) {
    this.#bytes.delete(place);
    tab.save(`file.${place}`, null);
  }

  async #attach(file, notice) {
    const { place } = this.#writing;
    byId("text").focus();
    try {
      checkSize(file.size);
      this.drop(place);
      const reading = file.arrayBuffer().then((buffer) => new Uint8Array(buffer));
      this.#bytes.set(place, reading);
      this.#writing.edit({ file: { name: file.name, size: file.size } }, place);
      this.#writing.complain(notice, place);
      const bytes = await reading;
      if (this.#bytes.get(place) === reading) tab.save(`file.${place}`, base64(bytes));
    } catch (error) {
      this.#writing.complain(error.message, place);
    }
  }
}
