// The layers over the video frame: overlay boxes, the box being drawn, and the before/after comparison.

import { getElement, showError } from "./dom.js";
import { computeBoundingBox, containsTime, getTimedBoxes } from "./entries.js";

export class BoxLayer {
  #draftBox = null;
  #requestedQuery = "";
  #isRequestPending = false;

  constructor(videoInfo, store, player, onBoxDrawn) {
    Object.assign(this, { videoUrl: store.videoUrl, videoInfo, store, player, onBoxDrawn });
    for (const [source, event] of [[store, "change"], [player, "timeupdate"]]) source.addEventListener(event, () => this.#renderLayers());
    getElement("slider").oninput = () => getElement("comparison").style.setProperty("--split", `${getElement("slider").value}%`);
    getElement("boxes").onpointerdown = (event) => this.#startDrag(event);
  }

  get isDrawing() {
    return Boolean(this.#draftBox);
  }

  toggleDrawing(isEnabled = !this.isDrawing) {
    const { width, height } = this.videoInfo;
    this.#draftBox = isEnabled && this.store.isEditable ? { x: width / 4, y: height * 0.4, width: width / 2, height: height / 5 } : null;
    getElement("draw").ariaPressed = this.isDrawing;
    getElement("boxes").classList.toggle("drawing", this.isDrawing);
    if (isEnabled) this.toggleComparison(false);
    this.player.togglePlayback(false);
    this.#renderLayers();
  }

  toggleComparison(isEnabled = getElement("comparison").hidden) {
    getElement("compare").ariaPressed = isEnabled;
    getElement("comparison").hidden = !isEnabled;
    if (isEnabled) this.toggleDrawing(false);
    this.#renderLayers();
  }

  /** Move the box being drawn by `stepsX` and `stepsY` hundredths of the frame, or resize it if `resize` is true. */
  adjustDraftBox(stepsX, stepsY, resize) {
    const [x, y, box] = [(stepsX * this.videoInfo.width) / 100, (stepsY * this.videoInfo.height) / 100, this.#draftBox];
    Object.assign(box, resize ? { width: Math.max(8, box.width + x), height: Math.max(8, box.height + y) } : { x: box.x + x, y: box.y + y });
    this.#renderLayers();
  }

  finishDrawing() {
    const box = this.#draftBox;
    this.toggleDrawing(false);
    if (box && Math.min(box.width, box.height) >= 8) this.onBoxDrawn(box);
  }

  #startDrag(startEvent) {
    const layer = getElement("boxes");
    const toFramePoint = (event) => {
      const layerBounds = layer.getBoundingClientRect();
      const scale = this.videoInfo.width / layerBounds.width;
      return { x: (event.clientX - layerBounds.left) * scale, y: (event.clientY - layerBounds.top) * scale, width: 0, height: 0 };
    };
    layer.setPointerCapture(startEvent.pointerId);
    layer.onpointermove = (event) => {
      if (this.isDrawing) this.#draftBox = computeBoundingBox([toFramePoint(startEvent), toFramePoint(event)]);
      this.#renderLayers();
    };
    layer.onpointerup = (event) => {
      layer.onpointermove(event);
      layer.onpointermove = layer.onpointerup = null;
      this.finishDrawing();
    };
  }

  #createOutline(box, className, kind) {
    const element = Object.assign(document.createElement("div"), { className });
    const toPercent = (pixels, side) => `${(100 * pixels) / this.videoInfo[side]}%`;
    Object.assign(element.style, { left: toPercent(box.x, "width"), top: toPercent(box.y, "height"), width: toPercent(box.width, "width"), height: toPercent(box.height, "height") });
    if (kind) element.style.setProperty("--kind", `var(--${kind})`);
    return element;
  }

  #renderLayers() {
    if (this.player.isPlaying && !getElement("comparison").hidden) return this.toggleComparison(false);
    const isVisible = (interval) => containsTime(interval, this.player.sampleTime);
    const outlines = getElement("comparison").hidden
      ? this.store.sortedEntries.filter(isVisible).flatMap((entry) =>
          getTimedBoxes(entry).filter(isVisible).map((box) => this.#createOutline(box, entry.erase ? "box" : "box retained", entry.kind)))
      : [];
    getElement("boxes").replaceChildren(...outlines, ...(this.isDrawing ? [this.#createOutline(this.#draftBox, "box draft")] : []));
    if (!getElement("comparison").hidden && !this.store.hasUnsavedChanges) this.#loadComparison().catch(showError);
  }

  /** Fetch the erased frame at the playhead, with at most one request in flight. */
  async #loadComparison() {
    const query = `time=${this.player.sampleTime}&revision=${this.store.revision}`;
    if (this.#isRequestPending || query === this.#requestedQuery) return;
    [this.#isRequestPending, this.#requestedQuery] = [true, query];
    [getElement("after").hidden, getElement("after-label").textContent] = [true, "Erasing…"];
    [getElement("before").src, getElement("after").src] = [`${this.videoUrl}/frame?${query}`, `${this.videoUrl}/erased-frame?${query}`];
    try {
      await getElement("after").decode();
      [getElement("after").hidden, getElement("after-label").textContent] = [false, "After"];
    } catch {
      throw new Error("The frame could not be erased; check that unburn is still running.");
    } finally {
      this.#isRequestPending = false;
    }
    this.#renderLayers();
  }
}
