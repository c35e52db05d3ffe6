"""Merging in time: the instances of one line that was redrawn, lost or extended become one line.

This is the merging step of Słucki et al. (2018), with time and position beside Levenshtein distance.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio

from unburn.geometry import Box
from unburn.overlays import DEFAULT_KINDS, Kind, TimedBox
from unburn.text_instances import TextInstance
from unburn.unicode_scripts import is_wide

_MAX_GAP_SECONDS, _MAX_MARK_GAP_SECONDS = 0.25, 3.0  # for which a line may be lost and still be the same
_MAX_OCCLUDED_GAP_SECONDS = 1.1  # the same, where the line was not seen to disappear
_MAX_TRANSITION_SECONDS = 0.15  # a shorter instance may show a line that is only partly drawn
_MAX_TRANSITION_GAP_SECONDS = 0.05
_TIME_EPSILON = 0.001
_MAX_WORD_SECONDS = 1.2  # between the words of a line that builds up
_MIN_OVERLAP, _MIN_HEIGHT_RATIO = 0.5, 0.5
_MIN_LEGIBLE_CONFIDENCE, _MIN_EXACT_CONFIDENCE = 0.7, 0.85
_MAX_MISREAD_DISTANCE = 0.4  # normalized Levenshtein distance between two recognitions of one line
_MAX_PROFILE_DISTANCE, _MIN_CONTAINED_PERCENT = 0.2, 80
_SENTENCE_ENDS = tuple(".?!…。？！")


def get_kind_group(kind: Kind) -> Kind:
    """Captions and titles are merged alike; their stream decides between the two."""
    return Kind.CAPTION if kind in DEFAULT_KINDS else kind


def get_text(instance: TextInstance) -> str:
    return instance.recognition.text if instance.recognition else ""


def remove_whitespace(text: str) -> str:
    return "".join(text.split())


def is_fuzzy_prefix(before: str, after: str) -> bool:
    """Return True if `after` is `before` plus more characters, allowing one misrecognition in ten."""
    old, new = remove_whitespace(before), remove_whitespace(after)
    return 0 < len(old) < len(new) and Levenshtein.distance(old, new[: len(old)]) <= len(old) // 10


def continues_sentence(before: str, after: str) -> bool:
    """Return True if `after` adds whole words to an unfinished `before`."""
    return after.split()[:-1][: len(before.split())] == before.split() and not before.endswith(_SENTENCE_ENDS)


@dataclass(eq=False)
class MergedLine:
    """`revisions` lists the instances of each wording, from the shortest to the complete one."""

    revisions: list[list[TextInstance]]
    start: float
    end: float
    timed_boxes: list[TimedBox] = field(default_factory=list)

    @cached_property
    def representative(self) -> TextInstance:
        """The instance whose recognition most of the complete line's duration agrees with."""
        weights: dict[str, float] = defaultdict(float)
        for instance in self.revisions[-1]:
            confidence = instance.recognition.min_character_confidence if instance.recognition else 0
            weights[get_text(instance)] += instance.duration**0.5 * (confidence + 0.2)
        return max(self.revisions[-1], key=lambda instance: (weights[get_text(instance)], instance.duration))

    @property
    def box(self) -> Box:
        return self.representative.box

    @property
    def text(self) -> str:
        return get_text(self.representative)

    @property
    def text_height(self) -> float:
        return self.representative.text_height

    def slice_time(self, start: float, end: float) -> MergedLine:
        timed_boxes = [
            replace(timed_box, start=max(timed_box.start, start), end=min(timed_box.end, end))
            for timed_box in self.timed_boxes
            if timed_box.start < end and timed_box.end > start
        ]
        return MergedLine(self.revisions, start, end, timed_boxes)

    def get_boxes_within(self, start: float, end: float) -> list[TimedBox]:
        """Return the boxes for a cue from `start` to `end`, extended over frames that it may have missed."""
        timed_boxes = list(self.timed_boxes)
        if 0 < self.start - start <= _MAX_TRANSITION_SECONDS:
            timed_boxes.insert(0, replace(timed_boxes[0], start=start, end=self.start, is_dynamic=True))
        if 0 < end - self.end <= _MAX_TRANSITION_SECONDS:
            timed_boxes.append(replace(timed_boxes[-1], start=self.end, end=end, is_dynamic=True))
        return timed_boxes


def _is_same_line(first: TextInstance, second: TextInstance, gap: float) -> bool:
    if first.kind in {Kind.MARK, Kind.SCENE}:
        return True
    is_transition = min(first.duration, second.duration) < _MAX_TRANSITION_SECONDS
    was_removed = first.features.is_absent_after and second.features.is_absent_before
    if was_removed and not is_transition and (gap > _TIME_EPSILON or second.features.moving_time_fraction):
        return False  # the same words, shown twice
    has_same_profile = (
        np.abs(np.subtract(first.glyph_profile, second.glyph_profile)).max() < _MAX_PROFILE_DISTANCE
        and first.box.intersection_over_area(second.box) > 0.85
    )
    if not (first.recognition and second.recognition):
        return bool(has_same_profile) and not was_removed
    texts = [remove_whitespace(get_text(instance)) for instance in (first, second)]
    is_legible = first.recognition.confidence > _MIN_LEGIBLE_CONFIDENCE
    is_similar = Levenshtein.normalized_distance(*texts) < _MAX_MISREAD_DISTANCE
    if (is_legible and texts[0] == texts[1]) or (
        is_transition and gap < _MAX_TRANSITION_GAP_SECONDS and is_similar and not is_fuzzy_prefix(*texts)
    ):
        return True
    confidence = min(first.recognition.min_character_confidence, second.recognition.min_character_confidence)
    is_continuous = not (first.features.is_absent_after or second.features.is_absent_before)
    return (
        confidence < _MIN_EXACT_CONFIDENCE
        and is_continuous
        and bool(has_same_profile or (is_similar and is_legible))
    )


def _has_different_text(earlier: list[TextInstance], instance: TextInstance) -> bool:
    """Return True if a caption differs from every reliable recognition of a line, such as across a fade."""

    def is_reliable(other: TextInstance) -> bool:
        confidence = other.recognition.min_character_confidence if other.recognition else 0
        return other.duration > _MAX_TRANSITION_SECONDS and confidence > _MIN_EXACT_CONFIDENCE

    texts = {remove_whitespace(get_text(other)) for other in earlier if is_reliable(other)}
    is_comparable = instance.kind in DEFAULT_KINDS and bool(texts) and is_reliable(instance)
    return is_comparable and remove_whitespace(get_text(instance)) not in texts


def _is_extension(first: TextInstance, second: TextInstance) -> bool:
    """Return True if `second` is `first` with text added."""
    before, after = get_text(first), get_text(second)
    if (before and before == after) or (
        first.recognition
        and first.recognition.min_character_confidence > _MIN_EXACT_CONFIDENCE
        and after
        and partial_ratio(before, after) < _MIN_CONTAINED_PERCENT
    ):
        return False
    is_static = not first.features.is_absent_after
    if is_static and first.box.intersection_over_area(second.box.pad(0.3 * second.text_height)) == 1:
        # The glyphs of `first` are still there, so only the length of the line need be compared.
        is_longer = (
            max(second.box.width, second.box.height)
            > max(first.box.width, first.box.height) + 0.3 * second.text_height
        )
        if is_longer and (first.features.exit_opacity or 0) > 0.85:
            return True
    if first.duration < _MAX_TRANSITION_SECONDS and len(before) > 2:
        before = before[:-1]  # a wipe uncovers part of a character
    if not is_fuzzy_prefix(before, after):
        return False
    offset = first.box.top - second.box.top if second.is_vertical else first.box.left - second.box.left
    if is_static and abs(offset) < 0.3 * second.text_height:
        return True
    return (
        first.duration < _MAX_WORD_SECONDS
        and (not is_wide(after[-1]) or " " in after)
        and not second.features.moving_time_fraction
        and continues_sentence(before, after)
    )


def _is_fragment(first: TextInstance, second: TextInstance, gap: float) -> bool:
    """Return True if `second` is only part of `first`, as during a wipe or on a background of its color."""
    is_inside = second.box.intersection_over_area(first.box.pad(0.15 * first.text_height)) > 0.95
    is_shorter = second.box.width < first.box.width - 0.3 * first.text_height
    was_present = gap < -_TIME_EPSILON or (second.features.entry_opacity or 0) > 0.7
    return is_inside and was_present and (is_shorter or second.duration < _MAX_TRANSITION_SECONDS)


def _widen_last_boxes(line: MergedLine, box: Box) -> None:
    """Cover with `box` the last frames of `line`, in which the added text may be partly drawn already."""
    time = max(line.end - _MAX_TRANSITION_SECONDS, line.start)
    line.timed_boxes = [
        *line.slice_time(line.start, time).timed_boxes,
        *(
            replace(timed_box, box=Box.from_union([timed_box.box, box]), is_dynamic=True)
            for timed_box in line.slice_time(time, line.end).timed_boxes
        ),
    ]


def _merge_into_line(line: MergedLine, instance: TextInstance) -> bool:
    """Add `instance` to `line` if it continues that line."""
    last, gap = line.revisions[-1][-1], instance.start - line.end
    was_lost = not (last.features.is_absent_after and instance.features.is_absent_before)
    max_gap = (
        _MAX_OCCLUDED_GAP_SECONDS if was_lost and get_text(last) == get_text(instance) else _MAX_GAP_SECONDS
    )
    has_similar_height = _MIN_HEIGHT_RATIO < last.text_height / instance.text_height < 1 / _MIN_HEIGHT_RATIO
    overlap = max(
        last.box.intersection_over_smaller(instance.box),
        last.timed_boxes[-1].box.intersection_over_smaller(instance.timed_boxes[0].box),
    )
    if (
        get_kind_group(last.kind) is not get_kind_group(instance.kind)
        or gap > (_MAX_MARK_GAP_SECONDS if instance.kind is Kind.MARK else max_gap)
        or overlap < _MIN_OVERLAP
        or (not has_similar_height and min(last.duration, instance.duration) > _MAX_TRANSITION_SECONDS)
    ):
        return False
    if gap < _MAX_GAP_SECONDS / 2 and instance.kind is not Kind.MARK and _is_extension(last, instance):
        line.revisions.append([instance])
        _widen_last_boxes(line, instance.timed_boxes[0].box)
    elif _is_same_line(last, instance, gap) and not _has_different_text(line.revisions[-1], instance):
        line.revisions[-1].append(instance)
    elif not _is_fragment(max(line.revisions[-1], key=lambda other: other.box.area), instance, gap):
        return False
    if gap > 0 and instance.kind is not Kind.SCENE:
        line.timed_boxes[-1] = replace(line.timed_boxes[-1], end=instance.start)
    line.timed_boxes += instance.timed_boxes
    line.end = max(line.end, instance.end)
    return True


def merge_instances(instances: list[TextInstance]) -> list[MergedLine]:
    lines: list[MergedLine] = []
    recent_lines: list[MergedLine] = []
    for instance in sorted(instances, key=lambda instance: instance.start):
        recent_lines = [line for line in recent_lines if line.end > instance.start - _MAX_MARK_GAP_SECONDS]
        if not any(
            _merge_into_line(line, instance) for line in sorted(recent_lines, key=lambda line: -line.end)
        ):
            lines.append(MergedLine([[instance]], instance.start, instance.end, list(instance.timed_boxes)))
            recent_lines.append(lines[-1])
    return lines
