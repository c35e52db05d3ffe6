// The virtualized cue list. It has rows for the cues in the viewport, the selected cue and the focused cue.

import { findFloorIndex } from "./binary_search.js";
import { CueRow } from "./cue_row.js";
import { getElement } from "./dom.js";
import { createSearchRegExp } from "./edits.js";
import { needsReview, selectThumbnail } from "./entries.js";

const ESTIMATED_ROW_HEIGHT = 114;
const OVERSCAN_ROW_COUNT = 2;
const THUMBNAIL_DEBOUNCE_MS = 90; // each thumbnail costs the server a seek
const FILTERS = { composited: (entry) => entry.kind !== "scene", "needs-review": needsReview, all: () => true };

export class CueList extends EventTarget {
  selectedId = null;
  filteredEntries = [];
  #rows = new Map();
  #rowHeights = new Map();
  #viewport = getElement("list");
  #thumbnailTimer;

  constructor(store, player) {
    super();
    Object.assign(this, { store, player });
    store.addEventListener("change", () => this.#applyFilters());
    getElement("find").oninput = getElement("filter").onchange = () => {
      this.selectedId = null;
      this.#viewport.scrollTop = 0;
      this.#applyFilters();
    };
    this.#viewport.onscroll = () => this.renderRows();
    new ResizeObserver(() => requestAnimationFrame(() => this.renderRows())).observe(this.#viewport);
  }

  get selectedRow() {
    return this.#rows.get(this.selectedId);
  }

  /** With `seek`, a playhead outside the cue moves into it. */
  selectCue(id, { seek = true, scroll = true, focusText = false } = {}) {
    const entry = this.store.entries.get(id);
    if (!entry) return;
    const isNewSelection = id !== this.selectedId;
    this.selectedId = id;
    this.#applyFilters();
    if (scroll) this.selectedRow.element.scrollIntoView({ block: "nearest" });
    if (focusText) this.selectedRow.getField("text").focus();
    this.renderRows();
    const isPlayheadInside = entry.start < this.player.time && this.player.time < entry.end;
    if (seek && isNewSelection && !isPlayheadInside) this.player.seekTo(selectThumbnail(entry).time);
    this.dispatchEvent(new Event("select"));
  }

  moveSelection(step, focusText = false) {
    this.selectCue(this.filteredEntries[this.#findSelectedIndex() + step]?.id, { focusText });
  }

  selectNextToReview() {
    const [entries, nextIndex] = [this.filteredEntries, this.#findSelectedIndex() + 1];
    this.selectCue([...entries.slice(nextIndex), ...entries.slice(0, nextIndex)].find(needsReview)?.id, { focusText: true });
  }

  renderRows() {
    const [entries, { scrollTop, clientHeight }] = [this.filteredEntries, this.#viewport];
    const estimatedOffsets = this.#computeOffsets();
    const topIndex = findFloorIndex(estimatedOffsets, scrollTop);
    const lastIndex = findFloorIndex(estimatedOffsets, scrollTop + clientHeight) + OVERSCAN_ROW_COUNT;
    const isRendered = (id, index) =>
      (index >= topIndex - OVERSCAN_ROW_COUNT && index <= lastIndex) || id === this.selectedId || this.#rows.get(id)?.hasFocus;
    const indexById = new Map();
    entries.forEach(({ id }, index) => isRendered(id, index) && indexById.set(id, index));
    this.#reconcileRows([...indexById.keys()]);

    for (const row of this.#rows.values()) row.updateFields();
    for (const [id, row] of this.#rows) this.#rowHeights.set(id, row.element.offsetHeight);
    const offsets = this.#computeOffsets();
    for (const [id, index] of indexById) this.#rows.get(id).element.style.top = `${offsets[index]}px`;
    getElement("rows").style.height = `${offsets.at(-1)}px`;
    const scrollCorrection = offsets[topIndex] - estimatedOffsets[topIndex];
    if (scrollCorrection) this.#viewport.scrollTop = scrollTop + scrollCorrection;

    clearTimeout(this.#thumbnailTimer);
    this.#thumbnailTimer = setTimeout(() => this.#rows.forEach((row) => row.loadThumbnail()), THUMBNAIL_DEBOUNCE_MS);
  }

  #findSelectedIndex() {
    return this.filteredEntries.findIndex((entry) => entry.id === this.selectedId);
  }

  /** Return the top of each row in pixels, followed by the total height. */
  #computeOffsets() {
    const offsets = [0];
    for (const { id } of this.filteredEntries) offsets.push(offsets.at(-1) + (this.#rowHeights.get(id) ?? ESTIMATED_ROW_HEIGHT));
    return offsets;
  }

  /** Make the DOM hold the rows of `ids` in tab order. The focused row is never moved, which would blur it. */
  #reconcileRows(ids) {
    for (const [id, row] of this.#rows) {
      if (ids.includes(id)) continue;
      this.#rows.delete(id);
      row.element.remove();
    }
    let nextElement = null;
    for (const id of ids.toReversed()) {
      if (!this.#rows.has(id)) this.#rows.set(id, new CueRow(id, this));
      const { element, hasFocus } = this.#rows.get(id);
      const isPositioned = element.isConnected && element.nextSibling === nextElement;
      if (!isPositioned && !hasFocus) getElement("rows").insertBefore(element, nextElement);
      nextElement = element;
    }
  }

  #applyFilters() {
    const { entries, sortedEntries, isEditable } = this.store;
    const [matchesFilter, query] = [FILTERS[getElement("filter").value], getElement("find").value];
    const pattern = query && createSearchRegExp(query);
    const isMatch = (entry) => matchesFilter(entry) && (!pattern || (entry.text ?? "").search(pattern) >= 0);
    const [previousEntries, previousIndex] = [this.filteredEntries, this.#findSelectedIndex()];
    this.filteredEntries = sortedEntries.filter((entry) => entry.id === this.selectedId || isMatch(entry));
    const matchCount = this.filteredEntries.length;
    // A deleted cue keeps its row while it is being edited, so that keystrokes do not become shortcuts.
    if (!entries.has(this.selectedId) && this.selectedRow?.isBeingEdited) {
      this.filteredEntries.splice(previousIndex, 0, previousEntries[previousIndex]);
    }
    const reviewCount = sortedEntries.filter(needsReview).length;
    getElement("count").textContent = `${matchCount} shown` + (reviewCount ? ` · ${reviewCount} to check` : "");
    getElement("next-to-review").disabled = !reviewCount;
    getElement("replace-all").disabled = !pattern || !isEditable;
    getElement("empty").hidden = this.filteredEntries.length > 0;
    getElement("empty").textContent = !isEditable ? "Cues appear here as they are found."
      : sortedEntries.length ? "No cue matches." : "No text was found. Draw a box around any that was missed.";
    this.renderRows();
  }
}
