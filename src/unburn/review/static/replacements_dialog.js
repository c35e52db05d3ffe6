// The editor for the replacement list. A draft is kept until it is saved or discarded.

import { getElement, showError } from "./dom.js";
import { fetchJson } from "./http.js";

export class ReplacementsDialog extends EventTarget {
  hasDraft = false;
  #savedText = "";
  #dialog = getElement("replacements");
  #textField = getElement("replacements-text");

  constructor(store) {
    super();
    this.store = store;
    this.#textField.oninput = () => this.#setHasDraft(this.#textField.value !== this.#savedText);
    getElement("open-replacements").onclick = () => this.#openDialog().catch(showError);
    getElement("discard-replacements").onclick = () => this.#setHasDraft(false);
    getElement("save-replacements").onclick = () =>
      this.#saveDraft().catch((error) => (getElement("replacements-error").textContent = error.message));
  }

  async #openDialog() {
    if (!this.hasDraft) {
      const response = await fetchJson("replacements");
      this.#textField.value = this.#savedText = response.text;
      getElement("replacements-file").textContent = response.file_name;
      getElement("replacements-error").textContent = "";
    }
    this.#dialog.showModal();
  }

  async #saveDraft() {
    await fetchJson("replacements", { expected_text: this.#savedText, new_text: this.#textField.value });
    this.#setHasDraft(false);
    this.#dialog.close();
    await this.store.loadEntries();
  }

  #setHasDraft(hasDraft) {
    this.hasDraft = hasDraft;
    this.dispatchEvent(new Event("change"));
  }
}
