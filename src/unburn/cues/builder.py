"""Converts classified text instances to overlays, and assigns those to streams."""

from dataclasses import dataclass
from statistics import fmean, median

from unburn.cues.blocks import TIMING_TOLERANCE_SECONDS, Block, get_furigana, group_blocks, sort_into_rows
from unburn.cues.temporal_merging import continues_sentence, get_kind_group, merge_instances
from unburn.cues.word_timing import compute_word_timings
from unburn.geometry import Box
from unburn.intervals import IntervalIndex
from unburn.overlays import DEFAULT_KINDS, Kind, Overlay
from unburn.text_instances import TextInstance

# Below these median confidences, a stream is in a script that its recognizer does not know. The secondary
# recognizers were trained to report that themselves, so they need less.
_MIN_PRIMARY_CONFIDENCE, _MIN_SECONDARY_CONFIDENCE = 0.86, 0.75
_MIN_CUE_CONFIDENCE = 0.5
_MIN_HEIGHT_RATIO = 0.55  # between the cues of one stream
_MAX_STREAM_OFFSET = 3.0, 1.0  # in text heights, horizontally and vertically
_RECENT_CUE_COUNT, _OPEN_STREAM_COUNT = 5, 80
_MAX_REWRAP_GAP_SECONDS = 0.03


@dataclass
class _Cue:
    overlay: Overlay
    text_height: float
    box: Box
    legibility: float  # by how much the mean confidence exceeds the recognizer's minimum


def _create_cue(block: Block) -> _Cue:
    text_lines = [line for line in block if not line.representative.features.is_graphic]
    main = max(text_lines or block, key=lambda line: line.box.area).representative
    start, end = min(line.start for line in block), max(line.end for line in block)
    timed_boxes = [timed_box for line in block for timed_box in line.get_boxes_within(start, end)]
    timed_boxes.sort(key=lambda timed_box: (timed_box.start, timed_box.box.top))
    # An emoji or a sticker with no text beside it is not a caption.
    kind = Kind.MARK if main.kind in DEFAULT_KINDS and not text_lines else main.kind
    overlay = Overlay(
        0, kind, start, end, timed_boxes, colour=main.color, kind_confidence=main.kind_confidence
    )
    rows = sort_into_rows(block)
    lines = [line for row in rows for line in row]
    mean = 0.0
    if results := [line.representative.recognition for line in lines if line.representative.recognition]:
        overlay.text = "\n".join(" ".join(line.text for line in row) for row in rows)
        mean = fmean([result.confidence for result in results], [len(result.text) for result in results])
        overlay.confidence = round(
            (3 * mean + min(result.min_character_confidence for result in results)) / 4, 3
        )
        overlay.furigana = get_furigana(block)
        overlay.words = compute_word_timings(lines, start, end)
    min_confidence = (
        _MIN_SECONDARY_CONFIDENCE if any(result.script for result in results) else _MIN_PRIMARY_CONFIDENCE
    )
    return _Cue(overlay, main.text_height, Box.from_union(line.box for line in block), mean - min_confidence)


def _is_same_region(cue: _Cue, earlier: _Cue) -> bool:
    height = max(cue.text_height, earlier.text_height)
    region = earlier.box.pad(*(offset * height for offset in _MAX_STREAM_OFFSET))
    return (
        min(cue.text_height, earlier.text_height) > _MIN_HEIGHT_RATIO * height
        and cue.box.intersect(region).area > 0
    )


def _assign_streams(cues: list[_Cue]) -> list[list[_Cue]]:
    """A stream is the cues of one kind that succeed each other in one part of the frame."""
    streams: list[list[_Cue]] = []
    open_streams: list[list[_Cue]] = []  # the most recently used is last
    for cue in cues:
        candidates = [
            stream
            for stream in open_streams
            if get_kind_group(stream[-1].overlay.kind) is get_kind_group(cue.overlay.kind)
            and stream[-1].overlay.end < cue.overlay.start + TIMING_TOLERANCE_SECONDS
            and any(_is_same_region(cue, earlier) for earlier in stream[-_RECENT_CUE_COUNT:])
        ]
        if not candidates:
            streams.append([])
        chosen = max(candidates, key=len, default=streams[-1])
        chosen.append(cue)
        open_streams = [
            *(stream for stream in open_streams[-_OPEN_STREAM_COUNT:] if stream is not chosen),
            chosen,
        ]
    return streams


def _merge_rewrapped_cues(stream: list[_Cue]) -> list[_Cue]:
    """Join a cue to its predecessor whose words were added to or enlarged, and so wrapped anew."""
    joined = stream[:1]
    for cue in stream[1:]:
        before, after = joined[-1].overlay, cue.overlay
        if (
            before.text
            and after.text
            and after.text.count("\n") > before.text.count("\n")
            and abs(after.start - before.end) < _MAX_REWRAP_GAP_SECONDS
            and (continues_sentence(before.text, after.text) or before.text.split() == after.text.split())
        ):
            after.start, after.boxes = before.start, before.boxes + after.boxes
            after.words[: len(before.words)] = before.words if after.words else []
            joined.pop()
        joined.append(cue)
    return joined


def _harmonize_stream(stream: list[_Cue]) -> None:
    """Give the stream its most frequent kind, and discard text that was not recognized reliably."""
    overlays = [cue.overlay for cue in stream]
    kind = max(Kind, key=[overlay.kind for overlay in overlays].count)
    margins = [cue.legibility for cue in stream for _ in (cue.overlay.text or "")[:30]]
    is_legible = bool(margins) and median(margins) >= 0
    for overlay in overlays:
        overlay.kind = kind
        if not is_legible or (overlay.confidence or 0) < _MIN_CUE_CONFIDENCE:
            overlay.text, overlay.confidence, overlay.words = None, None, []


def _relabel_titles(streams: list[list[_Cue]]) -> None:
    """A stream whose cues each outlast several cues of the main caption stream is one of titles."""
    captions = [stream for stream in streams if stream[0].overlay.kind is Kind.CAPTION]
    main_stream = max(captions, key=len, default=[])
    index, margin = IntervalIndex([cue.overlay for cue in main_stream]), TIMING_TOLERANCE_SECONDS
    for stream in (stream for stream in captions if stream is not main_stream):
        overlays = [cue.overlay for cue in stream]
        if all(len(index.find_overlapping(o.start + margin, o.end - margin)) > 1 for o in overlays):
            for overlay in overlays:
                overlay.kind = Kind.TITLE


def _get_cue_order(cue: _Cue) -> tuple[float, int]:
    return cue.overlay.start, cue.box.top


def build_overlays(instances: list[TextInstance]) -> list[Overlay]:
    """Return overlays in order of time. Stream 1 is the longest stream of captions, if there is one."""
    cues = sorted(map(_create_cue, group_blocks(merge_instances(instances))), key=_get_cue_order)
    streams = list(map(_merge_rewrapped_cues, _assign_streams(cues)))
    for stream in streams:
        _harmonize_stream(stream)
    _relabel_titles(streams)
    streams.sort(key=lambda stream: (list(Kind).index(stream[0].overlay.kind), -len(stream)))
    for number, stream in enumerate(streams, 1):
        for cue in stream:
            cue.overlay.stream = number
    cues = sorted((cue for stream in streams for cue in stream), key=_get_cue_order)
    for number, cue in enumerate(cues, 1):
        cue.overlay.id = number
    return [cue.overlay for cue in cues]
