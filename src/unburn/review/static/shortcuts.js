// Keyboard shortcuts.

import { getElement } from "./dom.js";
import { setFields } from "./edits.js";
import { KINDS } from "./entries.js";

const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const IME_KEY_CODE = 229; // Safari sends the key that ends a composition with isComposing false

const cycleKind = (entry) => setFields(entry, { kind: KINDS[(KINDS.indexOf(entry.kind) + 1) % KINDS.length] });

export function bindShortcuts({ store, player, boxLayer, list }) {
  const getUnmodifiedActions = (shiftKey) => ({
    ArrowUp: () => list.moveSelection(-1),
    ArrowDown: () => list.moveSelection(1),
    ArrowLeft: () => (shiftKey ? player.seekTo(player.time - 1) : player.stepFrames(-1)),
    ArrowRight: () => (shiftKey ? player.seekTo(player.time + 1) : player.stepFrames(1)),
    " ": () => player.togglePlayback(),
    Enter: () => (list.selectedRow ? list.selectCue(list.selectedId, { focusText: true }) : list.moveSelection(1, true)),
    Delete: () => list.selectedRow?.deleteCue(),
    "[": () => list.selectedRow?.setTimeToPlayhead("start"),
    "]": () => list.selectedRow?.setTimeToPlayhead("end"),
    "/": () => getElement("find").focus(),
    "?": () => getElement("shortcuts").showModal(),
    n: () => list.selectNextToReview(),
    m: () => list.selectedRow?.mergeWithNext(),
    s: () => list.selectedRow?.splitAtPlayhead(),
    e: () => list.selectedRow?.toggleErase(),
    k: () => list.selectedRow?.editEntry(cycleKind),
    b: () => boxLayer.toggleDrawing(),
    c: () => boxLayer.toggleComparison(),
  });

  function approveAndAdvance() {
    list.selectedRow?.approveCue();
    list.moveSelection(1, true);
  }

  function stopEditing() {
    boxLayer.toggleDrawing(false);
    getElement("list").focus({ preventScroll: true });
  }

  function findAction({ key, target, shiftKey, altKey, ctrlKey, metaKey }) {
    const [keyName, direction] = [key.length === 1 ? key.toLowerCase() : key, ARROW_DIRECTIONS[key]];
    if (key === "Escape") return stopEditing;
    if (key === "F2") return () => list.selectNextToReview();
    if (boxLayer.isDrawing && direction) return () => boxLayer.adjustDraftBox(...direction, shiftKey);
    if (boxLayer.isDrawing && key === "Enter") return () => boxLayer.finishDrawing();
    if (altKey && direction?.[1]) return () => list.moveSelection(direction[1], true);
    if ((ctrlKey || metaKey) && !altKey) {
      if (target.matches("#find, #replace, #new-url")) return null;
      const enterAction = shiftKey ? () => list.selectedRow?.splitAtPlayhead() : approveAndAdvance;
      return { z: shiftKey ? store.redoEdit : store.undoEdit, y: store.redoEdit, Enter: enterAction }[keyName];
    }
    if (target.matches("textarea, select, input:not([type=checkbox], [type=range])")) return null;
    if (target.matches("button, a, input") && (key === " " || key === "Enter")) return null;
    return target.matches("[type=range]") && direction ? null : getUnmodifiedActions(shiftKey)[keyName];
  }

  document.addEventListener("keydown", (event) => {
    if (event.isComposing || event.keyCode === IME_KEY_CODE || document.querySelector("dialog[open]")) return;
    const action = findAction(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
