"""Merging in space: adjacent lines, emoji and logos that appear together form one block."""

import re
from itertools import pairwise

from unburn.cues.temporal_merging import MergedLine, get_kind_group
from unburn.intervals import IntervalIndex
from unburn.overlays import Kind
from unburn.unicode_scripts import is_right_to_left

TIMING_TOLERANCE_SECONDS = 0.15  # between the lines of one cue

_TITLE_TOLERANCE_FRACTION, _MAX_TITLE_TOLERANCE_SECONDS = 0.3, 1.0  # the parts of a title enter one by one
_MAX_LINE_DELAY_SECONDS = 6.0  # before a line is added to a cue
_MAX_SHARED_SECONDS, _MAX_SHARING_CUE_COUNT = 12.0, 4
_FRAME_TOLERANCE_SECONDS = 0.03
_MAX_LINE_GAP, _MAX_COLUMN_GAP, _MAX_WORD_GAP, _MAX_ROW_OFFSET = 1.6, 1.2, 4.0, 0.45  # in text heights
_MIN_HEIGHT_RATIO, _MAX_RUBY_HEIGHT_RATIO = 0.6, 0.68
_MIN_DUPLICATE_OVERLAP = 0.8
_KANA = re.compile(r"[\u3040-\u30ff\s]+")
_JAPANESE = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]")

type Block = list[MergedLine]


def _is_same_row(first: MergedLine, second: MergedLine) -> bool:
    return abs(first.box.center[1] - second.box.center[1]) < _MAX_ROW_OFFSET * max(
        first.text_height, second.text_height
    )


def _has_similar_height(first: MergedLine, second: MergedLine) -> bool:
    return _MIN_HEIGHT_RATIO < first.text_height / second.text_height < 1 / _MIN_HEIGHT_RATIO


def _is_adjacent(first: MergedLine, second: MergedLine) -> bool:
    height, kind = max(first.text_height, second.text_height), get_kind_group(first.representative.kind)
    if kind is not get_kind_group(second.representative.kind) or kind is Kind.TICKER:
        return False
    if first.representative.is_vertical or second.representative.is_vertical:
        margins = _MAX_COLUMN_GAP * height, height
    else:
        margins = (
            (_MAX_WORD_GAP * height, 0) if _is_same_row(first, second) else (height, _MAX_LINE_GAP * height)
        )
    return first.box.pad(*margins).intersect(second.box).area > 0


def _has_same_timing(first: MergedLine, second: MergedLine) -> bool:
    """Return True if `second` appears and disappears with `first`, or is added to it."""
    shared_seconds, tolerance = (
        min(first.end, second.end) - max(first.start, second.start),
        TIMING_TOLERANCE_SECONDS,
    )
    if first.representative.kind is second.representative.kind is Kind.TITLE:
        tolerance = max(
            tolerance, min(_TITLE_TOLERANCE_FRACTION * shared_seconds, _MAX_TITLE_TOLERANCE_SECONDS)
        )
    if abs(first.end - second.end) > tolerance or shared_seconds <= _FRAME_TOLERANCE_SECONDS / 2:
        return False
    is_added = (
        0 < second.start - first.start < _MAX_LINE_DELAY_SECONDS
        and (second.box.center[1] > first.box.bottom or _is_same_row(first, second))
        and _has_similar_height(first, second)
    )
    return abs(first.start - second.start) <= tolerance or is_added


def _split_shared_lines(lines: list[MergedLine]) -> list[MergedLine]:
    """A line that stays while the line next to it is replaced belongs to both cues."""
    index, result = IntervalIndex(lines), []
    for line in lines:
        partners = [
            other
            for other in index.find_overlapping(
                line.start + TIMING_TOLERANCE_SECONDS, line.end - TIMING_TOLERANCE_SECONDS
            )
            if other is not line
            and _is_adjacent(line, other)
            and _has_similar_height(line, other)
            and not _is_same_row(line, other)
        ]
        partners.sort(key=lambda other: other.start)
        ends, starts = (
            [line.start, *(other.end for other in partners)],
            [*(other.start for other in partners), line.end],
        )
        is_shared = (
            1 < len(partners) <= _MAX_SHARING_CUE_COUNT
            and line.end - line.start < _MAX_SHARED_SECONDS
            and all(
                abs(end - start) < _FRAME_TOLERANCE_SECONDS for end, start in zip(ends, starts, strict=True)
            )
        )
        result += (
            [line.slice_time(*times) for times in pairwise([line.start, *starts[1:]])]
            if is_shared
            else [line]
        )
    return result


def group_blocks(lines: list[MergedLine]) -> list[Block]:
    lines = _split_shared_lines(lines)
    index, blocks = IntervalIndex(lines), {line: [line] for line in lines}
    for line in lines:
        for other in index.find_overlapping(line.end - _MAX_TITLE_TOLERANCE_SECONDS, line.end):
            if (
                blocks[other] is not blocks[line]
                and _has_same_timing(line, other)
                and _is_adjacent(line, other)
            ):
                joined = blocks[line]
                joined += blocks[other]
                blocks.update(dict.fromkeys(joined, joined))
    return list({id(block): block for block in blocks.values()}.values())


def _is_ruby(line: MergedLine, block: Block) -> bool:
    """Return True for furigana: small kana above a line of Japanese, or to the right of a column."""
    result = line.representative.recognition
    return bool(_KANA.fullmatch(line.text) or (result and result.confidence < 0.8)) and any(
        line.text_height < _MAX_RUBY_HEIGHT_RATIO * base.text_height
        and _JAPANESE.search(base.text)
        and (
            line.box.center[0] > base.box.right
            if base.representative.is_vertical
            else line.box.center[1] < base.box.top
        )
        for base in block
    )


def get_furigana(block: Block) -> str | None:
    lines = sorted(
        (line for line in block if line.text and _is_ruby(line, block)),
        key=lambda line: line.box[1::-1] if line.representative.is_vertical else line.box[:2],
    )
    return " ".join(line.text for line in lines) or None


def _is_duplicate(line: MergedLine, block: Block) -> bool:
    """Return True if `line` is a part of a longer line that was also tracked as a whole."""
    return any(
        len(other.text) > len(line.text)
        and line.box.intersection_over_area(other.box) > _MIN_DUPLICATE_OVERLAP
        for other in block
    )


def sort_into_rows(block: Block) -> list[list[MergedLine]]:
    """Return the lines that have text, without furigana, in reading order."""
    lines = [
        line for line in block if line.text and not (_is_ruby(line, block) or _is_duplicate(line, block))
    ]
    if lines and max(lines, key=lambda line: line.box.area).representative.is_vertical:
        return [[line] for line in sorted(lines, key=lambda line: -line.box.center[0])]
    rows: list[list[MergedLine]] = []
    for line in sorted(lines, key=lambda line: line.box.center[1]):
        if rows and _is_same_row(rows[-1][0], line):
            rows[-1].append(line)
        else:
            rows.append([line])
    is_reversed = any(is_right_to_left(line.text) for line in lines)
    return [sorted(row, key=lambda line: line.box.left, reverse=is_reversed) for row in rows]
