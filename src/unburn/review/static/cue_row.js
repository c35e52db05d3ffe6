// The form for one cue. A row belongs to one overlay ID for its whole lifetime.

import { getElement } from "./dom.js";
import * as edits from "./edits.js";
import { needsReview, selectThumbnail } from "./entries.js";
import { formatTimecode, parseTimecode } from "./timecode.js";

const REMOVED_MESSAGE = "The cue was merged or deleted while you were editing it.";

export class CueRow {
  element = getElement("row-template").content.firstElementChild.cloneNode(true);
  #textBeforeComposition = null; // not null while an IME composition is in progress

  constructor(id, list) {
    Object.assign(this, { id, list, store: list.store, player: list.player });
    const textField = this.getField("text");
    for (const type of ["focusin", "click"]) {
      // Buttons act at the playhead, so they must not move it.
      const selectRow = ({ target }) => list.selectedId !== id && list.selectCue(id, { seek: !target.matches("button"), scroll: false });
      this.element.addEventListener(type, selectRow, { capture: true });
    }
    textField.addEventListener("input", (event) => (event.isComposing ? list.renderRows() : this.#commitText()));
    textField.addEventListener("compositionstart", () => (this.#textBeforeComposition = this.entry?.text ?? ""));
    textField.addEventListener("compositionend", () => this.#commitText());
    for (const name of ["start", "end"]) {
      const field = this.getField(name);
      field.onchange = () => this.#setTime(name, () => parseTimecode(field.value), field);
    }
    this.getField("kind").onchange = ({ target: { value } }) => this.editEntry((entry) => edits.setFields(entry, { kind: value }));
    this.getField("erase").onchange = () => this.toggleErase();
    this.getField("approve").onclick = () => this.approveCue();
    this.getField("merge").onclick = () => this.mergeWithNext();
    this.getField("delete").onclick = () => this.deleteCue();
    this.getField("split").onclick = () => this.splitAtPlayhead();
    this.getField("split").onmousedown = (event) => document.activeElement === textField && event.preventDefault(); // keeps the caret
  }

  get entry() {
    return this.store.entries.get(this.id);
  }

  get hasFocus() {
    return this.element.contains(document.activeElement);
  }

  get isBeingEdited() {
    return this.hasFocus && document.activeElement.matches(".text, .start, .end");
  }

  getField(className) {
    return this.element.querySelector(`.${className}`);
  }

  /** Apply `createChanges(entry, newId)`. An error is shown in the row, and `sourceField` is marked invalid. */
  async editEntry(createChanges, { groupKey = null, sourceField = null } = {}) {
    const createCurrentChanges = (newId) => {
      if (!this.entry) throw new Error(REMOVED_MESSAGE);
      return createChanges(this.entry, newId);
    };
    try {
      const changes = createCurrentChanges(null);
      this.#setError("");
      if (changes.some(([id]) => id === null)) await this.store.applyEditWithNewIds(1, createCurrentChanges);
      else this.store.applyEdit(changes, groupKey);
    } catch (error) {
      this.#setError(error.message, sourceField);
      this.list.renderRows();
    }
  }

  approveCue = () => this.editEntry((entry) => edits.setFields(entry, { confidence: 1 }));
  toggleErase = () => this.editEntry((entry) => edits.setFields(entry, { erase: !entry.erase }));

  setTimeToPlayhead(name) {
    const { time } = this.player;
    this.#setTime(name, () => time);
  }

  deleteCue() {
    this.list.moveSelection(this.entry === this.list.filteredEntries.at(-1) ? -1 : 1);
    this.editEntry((entry) => [[entry.id, null]]);
  }

  mergeWithNext() {
    this.editEntry((entry) => {
      const { sortedEntries } = this.store;
      const next = sortedEntries.slice(sortedEntries.indexOf(entry) + 1).find((other) => other.kind === entry.kind);
      if (!next) throw new Error(`There is no later ${entry.kind} to merge with.`);
      return edits.mergeEntries(entry, next);
    });
  }

  splitAtPlayhead() {
    const [textField, { time }] = [this.getField("text"), this.player];
    const caretOffset = document.activeElement === textField ? textField.selectionStart : null;
    this.editEntry((entry, newId) => edits.splitEntry(entry, time, caretOffset, newId));
  }

  updateFields() {
    const { entry, element, store } = this;
    const textField = this.getField("text");
    if (entry) {
      const text = entry.text ?? "";
      if (this.#textBeforeComposition === null && textField.value !== text) textField.value = text;
      for (const name of ["start", "end"]) this.#updateTimeField(this.getField(name), formatTimecode(entry[name]));
      this.getField("kind").value = entry.kind;
      this.getField("erase").checked = entry.erase;
      this.getField("replaced-text").textContent = entry.id in store.replacedTexts ? `→ ${store.replacedTexts[entry.id]}` : "";
      element.classList.toggle("needs-review", needsReview(entry));
      element.style.setProperty("--kind", `var(--${entry.kind})`);
    } else {
      this.#setError(REMOVED_MESSAGE);
    }
    this.getField("text-sizer").dataset.text = textField.value;
    element.classList.toggle("selected", this.id === this.list.selectedId);
    for (const field of element.querySelectorAll("input, select, textarea, button")) field.disabled = !store.isEditable;
  }

  loadThumbnail() {
    const { time, box } = this.entry ? selectThumbnail(this.entry) : {};
    if (!box) return;
    const query = new URLSearchParams({ time, x: box.x - 10, y: box.y - 6, width: box.width + 20, height: box.height + 12 });
    const [image, url] = [this.getField("thumbnail"), `${this.store.videoUrl}/thumbnail?${query}`];
    if (image.getAttribute("src") !== url) image.src = url;
  }

  /** Keep text that is being typed, or that failed validation, until the stored value changes. */
  #updateTimeField(field, timecode) {
    const hasDraft = field === document.activeElement || field.ariaInvalid === "true";
    if (!hasDraft || field.dataset.timecode !== timecode) field.value = field.dataset.timecode = timecode;
  }

  #setTime(name, getSeconds, sourceField = null) {
    const createChanges = (entry, newId) => {
      const { start, end } = { ...entry, [name]: getSeconds() };
      return edits.setTimeRange(entry, start, end, this.player.duration, newId);
    };
    this.editEntry(createChanges, { sourceField });
  }

  #commitText() {
    const [text, storedText] = [this.getField("text").value, this.entry?.text ?? ""];
    const isStale = (this.#textBeforeComposition ?? storedText) !== storedText;
    this.#textBeforeComposition = null;
    if (!this.entry || isStale) {
      this.store.reportRejection(this.entry ? "The cue was changed in another tab or program." : REMOVED_MESSAGE, [text]);
      this.list.renderRows();
    } else if (text !== storedText) {
      this.editEntry((entry) => edits.setText(entry, text), { groupKey: `text ${this.id}` });
    }
  }

  #setError(message, invalidField = null) {
    this.getField("row-error").textContent = message;
    for (const field of [this.getField("start"), this.getField("end")]) field.ariaInvalid = field === invalidField;
  }
}
