// Read-only properties of overlay entries, which have the structure of the overlay file.

export const KINDS = ["caption", "title", "ticker", "mark", "scene"];

const REVIEW_THRESHOLD = 0.97;

const isSubtitleKind = (kind) => kind === "caption" || kind === "title";

export const needsReview = (entry) => isSubtitleKind(entry.kind) && (entry.confidence ?? (entry.text ? 1 : 0)) < REVIEW_THRESHOLD;

export const containsTime = (interval, time) => interval.start <= time && time < interval.end;

/** Return the boxes of `entry`, each with `start` and `end`, which default to those of `entry`. */
export const getTimedBoxes = (entry) => entry.boxes.map((box) => ({ start: entry.start, end: entry.end, ...box }));

export function computeBoundingBox(boxes) {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}

/** Return the `time` and `box` that show `entry` best: its last box if it has word times, or else its longest. */
export function selectThumbnail(entry) {
  const boxes = getTimedBoxes(entry);
  const getScore = (box) => (entry.words.length ? box.start : box.end - box.start);
  const interval = boxes.reduce((best, box) => (getScore(box) > getScore(best) ? box : best), boxes[0]) ?? entry;
  const time = (interval.start + interval.end) / 2;
  const visibleBoxes = boxes.filter((box) => containsTime(box, time));
  return { time, box: visibleBoxes.length ? computeBoundingBox(visibleBoxes) : null };
}
