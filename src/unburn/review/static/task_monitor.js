// Starts exports, and polls the server for task progress and for edits from other tabs.

import { getElement, showError, showNotice } from "./dom.js";
import { HTTP_CONFLICT, fetchJson } from "./http.js";
import { formatTimecode } from "./timecode.js";

const [ACTIVE_POLL_INTERVAL_MS, IDLE_POLL_INTERVAL_MS] = [300, 1500];

export class TaskMonitor {
  #isAwaitingResult = false; // a task has started, and its outcome has not been shown
  #pollTimer;

  constructor(store) {
    Object.assign(this, { store, videoUrl: store.videoUrl });
    const dialog = getElement("export");
    getElement("cancel").onclick = () => fetchJson(`${this.videoUrl}/cancel`, {}).catch(showError);
    getElement("open-export").onclick = () => {
      dialog.returnValue = "";
      dialog.showModal();
    };
    dialog.onclose = () => dialog.returnValue && this.#startExport(dialog.returnValue).catch(showError);
    this.#pollState();
  }

  async #startExport(format, overwrite = false) {
    await this.store.saveChanges();
    if (this.store.saveError) throw new Error("The export was not started, because there are unsaved edits.");
    try {
      await fetchJson(`${this.videoUrl}/export`, { format, overwrite });
    } catch (error) {
      if (error.status !== HTTP_CONFLICT) throw error;
      return confirm(`${error.message} Replace it?`) && this.#startExport(format, true);
    }
    showNotice("");
    this.#isAwaitingResult = true;
    this.#pollState();
  }

  async #pollState() {
    let errorMessage = "";
    try {
      await this.store.saveChanges();
      const wasAwaitingResult = this.#isAwaitingResult;
      const { task, revision, outdated_exports: outdatedNames } = await fetchJson(`${this.videoUrl}/state`);
      if (!this.store.hasUnsavedChanges && (!revision || revision !== this.store.revision)) await this.store.loadEntries();
      if (wasAwaitingResult === this.#isAwaitingResult) this.#showTask(task); // otherwise the response predates an export
      getElement("outdated-exports").hidden = !outdatedNames.length;
      getElement("outdated-exports").textContent = `Out of date: ${outdatedNames.join(", ")}. Export again to include later edits.`;
    } catch (error) {
      errorMessage = this.store.saveError ? "" : error.message;
    }
    Object.assign(getElement("connection-error"), { hidden: !errorMessage, textContent: errorMessage });
    clearTimeout(this.#pollTimer);
    this.#pollTimer = setTimeout(() => this.#pollState(), this.#isAwaitingResult ? ACTIVE_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
  }

  #showTask(task) {
    const isRunning = task.status === "running";
    getElement("task").hidden = !isRunning;
    getElement("open-export").disabled = isRunning || !this.store.isEditable;
    if (isRunning) {
      getElement("task-label").textContent = `${task.name === "scan" ? "Scanning" : "Exporting"} ${Math.floor(task.progress * 100)}%`;
      getElement("task-progress").value = task.progress;
    } else if (this.#isAwaitingResult || (task.error && !this.store.isEditable)) {
      const [name] = task.name === "export" ? (task.outputs ?? []) : [];
      const downloadUrl = name && `${this.videoUrl}/export?${new URLSearchParams({ name })}`;
      const cancelMessage = task.name === "scan" ? "The scan was cancelled; reload the page to resume it." : "The export was cancelled.";
      const residualTimes = (task.residual_times ?? []).map(formatTimecode).join(", ");
      const warning = residualTimes && `. Text may remain at ${residualTimes}.`;
      const message = task.error ?? (name ? `Wrote ${name}${warning}` : task.status === "cancelled" ? cancelMessage : "");
      showNotice(message, { isError: Boolean(task.error), downloadUrl });
    }
    this.#isAwaitingResult = isRunning;
  }
}
