// Edit operations. Each returns the [id, entry or null] changes for the store, or throws if its arguments are invalid.

import { getTimedBoxes } from "./entries.js";
import { formatTimecode } from "./timecode.js";

const UNSPACED_SCRIPT = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const OPENING_PUNCTUATION = /[\p{Ps}\p{Pi}]/u;

export const setFields = (entry, fields) => [[entry.id, { ...entry, ...fields }]];

/** Typed text needs no review, and invalidates the word times. */
export const setText = (entry, text) => setFields(entry, { text, confidence: 1, words: [] });

function clipBoxes(entry, start, end) {
  return getTimedBoxes(entry)
    .map((box) => ({ ...box, start: Math.max(box.start, start), end: Math.min(box.end, end) }))
    .filter((box) => box.start < box.end);
}

/**
 * Boxes cannot outlast their overlay. If the boxes of an erased `entry` have different times, as after a merge, the
 * parts outside the new range move to an entry without text, with the ID `newId`, so that they are still erased.
 */
export function setTimeRange(entry, start, end, videoDuration, newId) {
  if (start >= end) throw new Error(`The start (${formatTimecode(start)}) must be before the end (${formatTimecode(end)}).`);
  if (videoDuration && (start >= videoDuration || end > Math.max(videoDuration, entry.end))) {
    throw new Error(`The time must be within the video, which ends at ${formatTimecode(videoDuration)}.`);
  }
  const words = entry.words.filter((word) => word.start >= start && word.end <= end);
  const boxes = entry.boxes.filter((box) => (box.start ?? start) < end && (box.end ?? end) > start);
  const changes = setFields(entry, { start, end, words, boxes });
  const hasMultipleRanges = new Set(getTimedBoxes(entry).map((box) => `${box.start} ${box.end}`)).size > 1;
  const removedBoxes = [...clipBoxes(entry, entry.start, start), ...clipBoxes(entry, end, entry.end)];
  if (!(entry.erase && hasMultipleRanges && removedBoxes.length)) return changes;
  const remainder = {
    start: Math.min(...removedBoxes.map((box) => box.start)),
    end: Math.max(...removedBoxes.map((box) => box.end)),
    boxes: removedBoxes,
  };
  return [...changes, [newId, { ...entry, ...remainder, id: newId, text: null, confidence: 1, words: [] }]];
}

/** The result is erased only if both entries were. */
export function mergeEntries(first, second) {
  const texts = [...new Set([first.text, second.text].filter(Boolean))];
  const confidences = [first.confidence, second.confidence].filter((confidence) => confidence !== null);
  const fields = {
    start: Math.min(first.start, second.start),
    end: Math.max(first.end, second.end),
    text: texts.join("\n") || null,
    confidence: confidences.length ? Math.min(...confidences) : null,
    erase: first.erase && second.erase,
    boxes: [...getTimedBoxes(first), ...getTimedBoxes(second)],
    words: [...first.words, ...second.words],
  };
  return [...setFields(first, fields), [second.id, null]];
}

/** Return the offsets of the line breaks in `text` or, if it has none, of its word boundaries. */
function findSplitOffsets(text) {
  const findMatches = (pattern) => [...text.matchAll(pattern)].map((match) => match.index);
  if (text.trim().includes("\n")) return findMatches(/(?<=\S)\s*\n(?=\s*\S)/g);
  const unspacedOffsets = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)]
    .filter(({ segment, index }) => index > 0 && UNSPACED_SCRIPT.test(segment) && !OPENING_PUNCTUATION.test(text[index - 1]))
    .map(({ index }) => index);
  return [...findMatches(/(?<=\S)\s+(?=\S)/g), ...unspacedOffsets];
}

/** Split the time range at `time`, and the text at `caretOffset` or else at the boundary that is nearest in proportion. */
export function splitEntry(entry, time, caretOffset, newId) {
  if (!(entry.start < time && time < entry.end)) throw new Error("Move the playhead inside the cue to split it.");
  const text = entry.text ?? "";
  const targetOffset = (text.length * (time - entry.start)) / (entry.end - entry.start);
  const compareDistances = (a, b) => Math.abs(a - targetOffset) - Math.abs(b - targetOffset);
  const isCaretInside = caretOffset > 0 && caretOffset < text.length;
  const offset = isCaretInside ? caretOffset : (findSplitOffsets(text).sort(compareDistances)[0] ?? text.length);
  const createPart = (id, start, end, partText) => [
    id,
    { ...entry, id, start, end, text: partText.trim() || null, boxes: clipBoxes(entry, start, end), words: [] },
  ];
  return [createPart(entry.id, entry.start, time, text.slice(0, offset)), createPart(newId, time, entry.end, text.slice(offset))];
}

/** Match `query` literally, ignoring case unless it has an uppercase letter. */
export function createSearchRegExp(query) {
  return new RegExp(query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), query === query.toLowerCase() ? "giu" : "gu");
}

export function replaceText(entries, query, replacement) {
  const pattern = createSearchRegExp(query);
  return entries.flatMap((entry) => {
    const text = entry.text?.replace(pattern, () => replacement);
    return entry.text && text !== entry.text ? setFields(entry, { text, words: [] }) : [];
  });
}
