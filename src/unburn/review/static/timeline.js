// The timeline around the playhead, with one row for each overlay kind.

import { getElement } from "./dom.js";
import { KINDS, containsTime, needsReview } from "./entries.js";
import { formatTimecode } from "./timecode.js";

const [LABEL_WIDTH, MARGIN_WIDTH, RULER_HEIGHT, ROW_HEIGHT] = [72, 12, 20, 20];

export class Timeline {
  #viewStart = 0;
  #viewDuration;

  constructor(store, player, list) {
    Object.assign(this, { store, player, list });
    const [canvas, redrawTimeline] = [getElement("timeline"), () => this.#drawTimeline()];
    this.#viewDuration = Math.min(player.duration, 60) || 1;
    store.addEventListener("change", redrawTimeline);
    player.addEventListener("timeupdate", redrawTimeline);
    list.addEventListener("select", redrawTimeline);
    new ResizeObserver(redrawTimeline).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = redrawTimeline;
    canvas.onpointerdown = (event) => this.#handlePointer(event, true);
    canvas.onpointermove = (event) => event.buttons && this.#handlePointer(event, false);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#viewDuration = Math.min(Math.max(this.#viewDuration * 1.002 ** event.deltaY, 2), player.duration) || 1;
      redrawTimeline();
    };
    getElement("position").max = player.duration;
    getElement("position").oninput = () => player.seekTo(Number(getElement("position").value));
  }

  get #plotWidth() {
    return getElement("timeline").clientWidth - LABEL_WIDTH - MARGIN_WIDTH;
  }

  #handlePointer(event, shouldSelect) {
    const time = this.#viewStart + (Math.max(event.offsetX - LABEL_WIDTH, 0) / this.#plotWidth) * this.#viewDuration;
    const kind = KINDS[Math.floor((event.offsetY - RULER_HEIGHT) / ROW_HEIGHT)];
    const entry = shouldSelect && this.store.sortedEntries.find((other) => other.kind === kind && containsTime(other, time));
    if (entry) this.list.selectCue(entry.id, { seek: false });
    this.player.seekTo(time);
  }

  #drawTimeline() {
    const [canvas, { time, duration }, viewDuration] = [getElement("timeline"), this.player, this.#viewDuration];
    if (time < this.#viewStart || time > this.#viewStart + viewDuration) this.#viewStart = time - viewDuration / 4;
    this.#viewStart = Math.max(0, Math.min(this.#viewStart, duration - viewDuration));
    getElement("position").value = time;

    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    const [context, style] = [canvas.getContext("2d"), getComputedStyle(canvas)];
    const toX = (seconds) => LABEL_WIDTH + Math.min(Math.max((seconds - this.#viewStart) / viewDuration, 0), 1) * this.#plotWidth;
    const setFillColor = (name) => (context.fillStyle = style.getPropertyValue(`--${name}`));
    const drawBar = (left, right, rowIndex) => {
      context.beginPath();
      context.roundRect(left, RULER_HEIGHT + rowIndex * ROW_HEIGHT + 2, Math.max(right - left - 1, 1.5), ROW_HEIGHT - 4, 3);
      context.fill();
    };
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${style.fontFamily}`;
    KINDS.forEach((kind, rowIndex) => {
      setFillColor("field-background");
      drawBar(LABEL_WIDTH, LABEL_WIDTH + this.#plotWidth, rowIndex);
      setFillColor("secondary-text");
      context.fillText(kind, MARGIN_WIDTH, RULER_HEIGHT + rowIndex * ROW_HEIGHT + 14);
    });
    const tickInterval = [1, 2, 5, 10, 30, 60, 300, 600, 1800].find((seconds) => (seconds / viewDuration) * this.#plotWidth > 60) ?? 3600;
    for (let tick = Math.ceil(this.#viewStart / tickInterval) * tickInterval; toX(tick) < LABEL_WIDTH + this.#plotWidth - 36; tick += tickInterval) {
      context.fillText(formatTimecode(tick).slice(duration < 3600 ? 2 : 0, -4), toX(tick), 12);
    }
    let previousBarKey = "";
    for (const entry of this.store.sortedEntries) {
      if (entry.end < this.#viewStart || entry.start > this.#viewStart + viewDuration) continue;
      const [left, right] = [Math.round(toX(entry.start)), Math.round(toX(entry.end))];
      const colorName = needsReview(entry) ? "warning" : entry.kind;
      const opacity = entry.id === this.list.selectedId ? 1 : entry.erase ? 0.65 : 0.35;
      const barKey = `${left} ${Math.max(right, left + 1)} ${entry.kind} ${colorName} ${opacity}`;
      if (barKey === previousBarKey) continue; // zoomed out, many cues share one pixel column
      previousBarKey = barKey;
      context.globalAlpha = opacity;
      setFillColor(colorName);
      drawBar(left, right, KINDS.indexOf(entry.kind));
    }
    context.globalAlpha = 1;
    setFillColor("accent");
    context.fillRect(toX(time) - 1, RULER_HEIGHT - 3, 2, KINDS.length * ROW_HEIGHT + 4);
  }
}
