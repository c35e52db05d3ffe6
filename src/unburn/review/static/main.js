// The entry point: creates the page's components for one video.

import { BoxLayer } from "./box_layer.js";
import { CueList } from "./cue_list.js";
import { getElement, showError, showNotice } from "./dom.js";
import { replaceText } from "./edits.js";
import { fetchJson } from "./http.js";
import { OverlayStore } from "./overlay_store.js";
import { Player } from "./player.js";
import { ReplacementsDialog } from "./replacements_dialog.js";
import { bindSaveStatus, receivePendingEdits } from "./save_status.js";
import { bindShortcuts } from "./shortcuts.js";
import { TaskMonitor } from "./task_monitor.js";
import { formatTimecode } from "./timecode.js";
import { Timeline } from "./timeline.js";

/** Fill the video selector, and return the URL of the video that the query string selects. */
async function selectVideo() {
  const [videos, selector] = [await fetchJson("videos"), getElement("video-selector")];
  const selectedIndex = Math.min(Number(new URLSearchParams(location.search).get("video")) || 0, videos.length - 1);
  const createOption = ({ name, is_scanned: isScanned }, index) =>
    new Option(isScanned || index === selectedIndex ? name : `${name} (not scanned)`, index, false, index === selectedIndex);
  selector.replaceChildren(...videos.map(createOption));
  selector.disabled = videos.length === 1;
  selector.onchange = () => (location.search = `?video=${selector.value}`);
  document.title = `${videos[selectedIndex].name} · unburn`;
  return `videos/${selectedIndex}`;
}

async function initializePage() {
  getElement("dismiss-notice").onclick = () => showNotice("");
  const videoUrl = await selectVideo();
  const videoInfo = await fetchJson(`${videoUrl}/open`, {});
  const [store, player] = [new OverlayStore(videoUrl), new Player(videoUrl, videoInfo)];
  const list = new CueList(store, player);

  async function addDrawnBox(box) {
    showNotice("Recognizing the box…");
    const entries = await fetchJson(`${videoUrl}/recognize?${new URLSearchParams({ time: player.sampleTime, ...box })}`, {});
    const createChanges = (...ids) => ids.map((id, index) => [id, { ...entries[index], id }]);
    const [newId] = await store.applyEditWithNewIds(entries.length, createChanges);
    if (!list.selectedRow?.isBeingEdited) list.selectCue(newId, { seek: false });
    showNotice(entries[0].kind === "mark" ? "Added a mark that is erased until the end of the video." : "");
  }

  function replaceAll() {
    const entries = list.filteredEntries.filter((entry) => store.entries.has(entry.id));
    const changes = replaceText(entries, getElement("find").value, getElement("replace").value);
    store.applyEdit(changes);
    showNotice(`Changed ${changes.length} ${changes.length === 1 ? "cue" : "cues"}.`);
  }

  const boxLayer = new BoxLayer(videoInfo, store, player, (box) => addDrawnBox(box).catch(showError));
  new Timeline(store, player, list);
  bindSaveStatus(store, videoInfo, new ReplacementsDialog(store));
  bindShortcuts({ store, player, boxLayer, list });

  const buttonActions = {
    play: () => player.togglePlayback(),
    "previous-frame": () => player.stepFrames(-1),
    "next-frame": () => player.stepFrames(1),
    draw: () => boxLayer.toggleDrawing(),
    compare: () => boxLayer.toggleComparison(),
    undo: store.undoEdit,
    redo: store.redoEdit,
    "next-to-review": () => list.selectNextToReview(),
    "open-shortcuts": () => getElement("shortcuts").showModal(),
    "replace-all": replaceAll,
  };
  for (const [id, action] of Object.entries(buttonActions)) getElement(id).onclick = action;

  player.addEventListener("timeupdate", () => {
    getElement("play").textContent = player.isPlaying ? "Pause" : "Play";
    getElement("timecode").textContent = formatTimecode(player.time);
  });
  store.addEventListener("change", () => {
    getElement("undo").disabled = !store.undoStack.length;
    getElement("redo").disabled = !store.redoStack.length;
    getElement("draw").disabled = !store.isEditable;
  });
  player.seekTo(0);
  await store.loadEntries().catch(() => {}); // the task monitor retries, and shows the error
  new TaskMonitor(store);
  receivePendingEdits(store, videoInfo);
}

initializePage().catch(showError);
