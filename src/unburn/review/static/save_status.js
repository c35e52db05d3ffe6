// Shows whether edits are saved, lists rejected edits, and transfers unsaved edits to a restarted server.

import { getElement, showError } from "./dom.js";

/** Return true if `text` can be produced from `subsequence` by insertions alone. */
function isSubsequence(subsequence, text) {
  let matchCount = 0;
  for (let index = 0; index < text.length; index++) matchCount += text[index] === subsequence[matchCount];
  return matchCount === subsequence.length;
}

export function bindSaveStatus(store, videoInfo, replacementsDialog) {
  let rejectedTexts = [];

  function getStatusText() {
    if (!store.isEditable) return "";
    if (store.saveError) return "Not saved";
    if (store.hasUnsavedChanges) return "Saving…";
    return replacementsDialog.hasDraft ? "Replacements not saved" : `Saved in ${videoInfo.overlay_file_name}`;
  }

  function updateStatus() {
    getElement("save-status").textContent = getStatusText();
    getElement("save-error").hidden = !store.saveError;
    getElement("save-error-text").textContent = `Your edits are not saved. ${store.saveError?.message ?? ""}`;
    getElement("replacements-warning").hidden = !store.replacementsError;
    getElement("replacements-warning").textContent = store.replacementsError;
  }

  store.addEventListener("change", updateStatus);
  replacementsDialog.addEventListener("change", updateStatus);
  store.addEventListener("reject", ({ detail: { reason, texts } }) => {
    const isSuperseded = (oldText) => texts.some((text) => isSubsequence(oldText, text));
    rejectedTexts = [...rejectedTexts.filter((oldText) => !isSuperseded(oldText)), ...texts];
    getElement("rejection-reason").textContent = `Your edit was not saved. ${reason}`;
    getElement("rejected-texts").textContent = rejectedTexts.join("\n\n");
    getElement("rejection").hidden = false;
  });
  getElement("dismiss-rejection").onclick = () => {
    rejectedTexts = [];
    getElement("rejection").hidden = true;
  };
  getElement("retry-save").onclick = () => store.saveChanges();
  getElement("transfer-form").onsubmit = (event) => {
    event.preventDefault();
    sendPendingEdits(store, videoInfo, new URL(getElement("new-url").value.trim()));
  };
  addEventListener("beforeunload", (event) => (store.hasUnsavedChanges || replacementsDialog.hasDraft) && event.preventDefault());
}

// A restarted server has a new token and usually a new port, so this tab cannot reach it. The tab opens the new URL
// and posts its edits there. It keeps them until the new tab confirms that it has them.

function sendPendingEdits(store, videoInfo, url) {
  if (url.hostname !== location.hostname) return showError(new Error(`The URL must start with http://${location.hostname}.`));
  url.search = location.search;
  const newTab = open(url);
  window.onmessage = ({ source, origin, data }) => {
    if (source !== newTab || origin !== url.origin) return;
    if (data === "ready") {
      newTab.postMessage({ path: url.pathname, fingerprint: videoInfo.fingerprint, edits: store.exportPendingEdits() }, url.origin);
    } else if (data === "imported") {
      store.discardPendingEdits();
      location.replace(url);
    }
  };
}

/** Call after the entries have loaded. */
export function receivePendingEdits(store, videoInfo) {
  if (!opener || !store.isEditable) return;
  addEventListener("message", ({ source, origin, data }) => {
    if (source !== opener || data.path !== location.pathname) return; // the path proves that the sender has the token
    if (data.fingerprint !== videoInfo.fingerprint) {
      return showError(new Error("The unsaved edits are for another video; restart unburn with its previous arguments."));
    }
    store.importPendingEdits(data.edits);
    opener.postMessage("imported", origin);
  });
  opener.postMessage("ready", "*");
}
