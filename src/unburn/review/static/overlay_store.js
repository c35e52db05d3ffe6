// The overlay entries under edit, their undo history, and the queue of unsaved transactions.
//
// Entries are immutable. A transaction is a list of [id, entry or null] changes. The server applies it only if each
// entry still equals the version that this tab last received, and otherwise rejects all of it.

import { HTTP_CONFLICT, fetchJson } from "./http.js";

/** Return the `transactions` that change none of `ids`, adding the IDs of each removed transaction to `ids`. */
function removeDependents(transactions, ids) {
  return transactions.filter(({ changes }) => {
    const isDependent = changes.some(([id]) => ids.has(id));
    if (isDependent) changes.forEach(([id]) => ids.add(id));
    return !isDependent;
  });
}

/** Dispatches "change", and "reject" with the `reason` and the `texts` that were not saved. */
export class OverlayStore extends EventTarget {
  entries = new Map();
  sortedEntries = [];
  replacedTexts = {};
  replacementsError = "";
  revision = "";
  undoStack = [];
  redoStack = [];
  saveError = null; // the last failure that a retry may resolve
  #savedEntries = new Map();
  #pendingTransactions = [];
  #savePromise = null;
  #reservationCount = 0;
  #editCount = 0;

  constructor(videoUrl) {
    super();
    this.videoUrl = videoUrl;
  }

  get isEditable() {
    return Boolean(this.revision);
  }

  get hasUnsavedChanges() {
    return this.#pendingTransactions.length > 0 || this.#reservationCount > 0;
  }

  async loadEntries() {
    const editCount = this.#editCount;
    const response = await fetchJson(`${this.videoUrl}/overlays`);
    if (this.hasUnsavedChanges || editCount !== this.#editCount) return; // the response predates an edit
    const entries = new Map(response.overlays.map((entry) => [entry.id, entry]));
    const isChanged = (id) => JSON.stringify(entries.get(id)) !== JSON.stringify(this.#savedEntries.get(id));
    const historyIds = [...this.undoStack, ...this.redoStack].flatMap(({ changes }) => changes.map(([id]) => id));
    this.#pruneHistory(historyIds.filter(isChanged)); // undoing these would overwrite another tab's edit
    [this.entries, this.#savedEntries] = [entries, new Map(entries)];
    [this.replacedTexts, this.replacementsError] = [response.replaced_texts, response.replacements_error ?? ""];
    this.revision = response.revision;
    this.#emitChange();
  }

  /** Apply `changes` as one undo step. Consecutive edits with the same `groupKey` share a step. */
  applyEdit(changes, groupKey = null) {
    if (!this.isEditable || !changes.length) return;
    const inverseChanges = this.#enqueueChanges(changes);
    if (!groupKey || this.undoStack.at(-1)?.groupKey !== groupKey) this.undoStack.push({ changes: inverseChanges, groupKey });
    this.redoStack = [];
    this.#emitChange();
  }

  /** Reserve `idCount` IDs that no other tab has, apply `createChanges(...ids)`, and return the IDs. */
  async applyEditWithNewIds(idCount, createChanges) {
    this.#reservationCount++;
    this.#emitChange();
    try {
      const reserveId = async () => (await fetchJson(`${this.videoUrl}/overlay-ids`, {})).id;
      const ids = await Promise.all(Array.from({ length: idCount }, reserveId));
      this.applyEdit(createChanges(...ids));
      return ids;
    } finally {
      this.#reservationCount--;
      this.#emitChange();
    }
  }

  undoEdit = () => this.#moveHistoryStep(this.undoStack, this.redoStack);
  redoEdit = () => this.#moveHistoryStep(this.redoStack, this.undoStack);

  /** Send the pending transactions. Resolves when none is left or `saveError` is set. */
  saveChanges() {
    if (this.#pendingTransactions.length) this.#savePromise ??= this.#sendTransactions();
    return this.#savePromise;
  }

  /** Return the unsaved state, for `importPendingEdits` in another tab. */
  exportPendingEdits() {
    const transactions = this.#pendingTransactions.map(({ changes }) => changes);
    return { transactions, baseEntries: transactions.flat().map(([id]) => [id, this.#savedEntries.get(id)]) };
  }

  importPendingEdits({ transactions, baseEntries }) {
    for (const [id, entry] of baseEntries) this.#savedEntries.set(id, entry);
    for (const changes of transactions) this.applyEdit(changes);
  }

  discardPendingEdits() {
    [this.#pendingTransactions, this.saveError] = [[], null];
  }

  reportRejection(reason, texts) {
    this.dispatchEvent(new CustomEvent("reject", { detail: { reason, texts } }));
  }

  #moveHistoryStep(sourceStack, targetStack) {
    if (!sourceStack.length) return;
    targetStack.push({ changes: this.#enqueueChanges(sourceStack.pop().changes) });
    this.#emitChange();
  }

  #pruneHistory(ids) {
    const pruneStack = (stack) => removeDependents(stack.toReversed(), new Set(ids)).reverse();
    [this.undoStack, this.redoStack] = [pruneStack(this.undoStack), pruneStack(this.redoStack)];
  }

  /** Apply `changes` locally, queue them for saving, and return their inverse. */
  #enqueueChanges(changes) {
    const inverseChanges = changes.map(([id]) => [id, this.entries.get(id) ?? null]);
    changes.forEach(([id, entry]) => this.#setEntry(id, entry));
    const last = this.#pendingTransactions.at(-1);
    const supersedesLast = last && !last.isSent && last.changes.every(([id], index) => id === changes[index]?.[0]);
    if (supersedesLast) last.changes = changes;
    else this.#pendingTransactions.push({ changes, isSent: false });
    this.#editCount++;
    this.saveChanges();
    return inverseChanges;
  }

  #setEntry(id, entry) {
    if (entry) this.entries.set(id, entry);
    else this.entries.delete(id);
  }

  async #sendTransactions() {
    try {
      while (this.#pendingTransactions.length) {
        await this.#sendFirstTransaction();
        this.saveError = null;
        this.#editCount++;
      }
    } catch (error) {
      this.saveError = error;
    }
    this.#savePromise = null;
    this.#emitChange();
  }

  async #sendFirstTransaction() {
    const url = `${this.videoUrl}/overlays`;
    const transaction = Object.assign(this.#pendingTransactions[0], { isSent: true });
    const changes = transaction.changes.map(([id, entry]) => [id, this.#savedEntries.get(id) ?? null, entry]);
    try {
      this.#commitTransaction(await fetchJson(url, { changes }));
    } catch (error) {
      if (error.status !== HTTP_CONFLICT) throw error;
      this.#rollBackTransaction(error.message, (await fetchJson(url)).overlays);
    }
  }

  #getPendingIds() {
    return new Set(this.#pendingTransactions.flatMap(({ changes }) => changes.map(([id]) => id)));
  }

  #commitTransaction(response) {
    for (const [id] of this.#pendingTransactions.shift().changes) {
      this.#savedEntries.delete(id);
      delete this.replacedTexts[id];
    }
    const pendingIds = this.#getPendingIds();
    for (const entry of response.overlays) {
      this.#savedEntries.set(entry.id, entry);
      if (!pendingIds.has(entry.id)) this.entries.set(entry.id, entry);
    }
    Object.assign(this.replacedTexts, response.replaced_texts);
    this.replacementsError = response.replacements_error ?? "";
    if (response.previous_revision === this.revision) this.revision = response.revision;
  }

  /** Revert the first pending transaction and its dependents to `serverEntries`. Unrelated ones stay queued. */
  #rollBackTransaction(reason, serverEntries) {
    const ids = new Set(this.#pendingTransactions[0].changes.map(([id]) => id));
    this.#pendingTransactions = removeDependents(this.#pendingTransactions, ids);
    const editedIds = [...ids].filter((id) => this.entries.get(id)?.text !== this.#savedEntries.get(id)?.text);
    this.reportRejection(reason, editedIds.map((id) => this.entries.get(id)?.text).filter(Boolean));
    const pendingIds = this.#getPendingIds();
    const serverEntryById = new Map(serverEntries.map((entry) => [entry.id, entry]));
    for (const id of ids.difference(pendingIds)) {
      this.#savedEntries.set(id, serverEntryById.get(id));
      this.#setEntry(id, serverEntryById.get(id));
    }
    // A transaction that stays queued precedes the rejected ones for every ID that they share.
    for (const { changes } of this.#pendingTransactions) changes.forEach(([id, entry]) => this.#setEntry(id, entry));
    this.#pruneHistory(ids);
  }

  #emitChange() {
    this.sortedEntries = [...this.entries.values()].sort((a, b) => a.start - b.start || a.id - b.id);
    this.dispatchEvent(new Event("change"));
  }
}
