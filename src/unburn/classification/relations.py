"""Finds the lines that probably share a line's kind, by style, position and time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unburn.imaging.operations import Array
from unburn.intervals import IntervalIndex
from unburn.text_instances import TextInstance

_CONTEXT_SECONDS, _MAX_CONTEXT_COUNT = 8.0, 120
_SAME_TIME_SECONDS, _SUCCESSION_SECONDS = 0.15, 0.5
_MIN_HEIGHT_RATIO, _MIN_BLOCK_HEIGHT_RATIO = 0.6, 0.3
_MAX_COLOR_DISTANCE = 70  # in the RGB channel that differs most
_MAX_ALIGNMENT_OFFSET, _MAX_ROW_OFFSET, _MAX_BLOCK_GAP = 1.5, 2.5, 1.5  # in text heights
# Lines of one style get similar overlay logits, so a sign does not inherit the kind of an adjacent caption.
_LOGIT_BANDWIDTH, _MAX_LOGIT = 3.5, 8.0
_MIN_CHAIN_OVERLAP, _MIN_CHAIN_OPACITY = 0.8, 0.7
_MAX_STATIC_CHANGE = 0.05  # fraction of the frame
_MAX_SAME_TEXT_DISTANCE = 0.06  # mean difference of glyph profiles


class Relations(NamedTuple):
    """The other lines near one line in time. Each array has one value per entry of `indices`."""

    indices: Array
    weights: Array  # from 0 to 1, by duration and by similarity of the overlay logits
    is_same_stream: Array  # another cue with the same position and style
    is_same_line: Array  # the same line, lost and found again
    is_same_cue: Array
    is_same_graphic: Array  # adjacent, with other times
    is_same_paragraph: Array  # adjacent and simultaneous, in the same style
    is_same_page: Array  # simultaneous, in the same style, in a static frame
    is_successive: Array  # of the same stream, with no pause
    is_synchronous_elsewhere: Array
    outlasts_row_neighbors: bool  # as does a logo or a clock beside a sequence of headlines


def _find_chains(instances: list[TextInstance]) -> Array:
    """Return one label per instance, shared by those that replaced a line whose glyphs were still there."""
    labels, indices_by_end = np.arange(len(instances)), defaultdict[float, list[int]](list)
    for index, instance in sorted(enumerate(instances), key=lambda item: item[1].start):
        for earlier_index in indices_by_end[round(instance.start, 3)]:
            if instances[earlier_index].box.intersection_over_smaller(instance.box) > _MIN_CHAIN_OVERLAP:
                labels[index] = labels[earlier_index]
        if (instance.features.exit_opacity or 0) > _MIN_CHAIN_OPACITY:
            indices_by_end[round(instance.end, 3)].append(index)
    return labels


def iter_relations(instances: list[TextInstance]) -> Iterator[Relations]:
    boxes = np.array([instance.box for instance in instances], float)
    profiles = np.array([instance.glyph_profile for instance in instances])
    starts, ends, heights = np.array([(i.start, i.end, i.text_height) for i in instances], float).T
    colors = np.array([list(bytes.fromhex(instance.color[1:])) for instance in instances])
    is_static = np.array([i.features.max_frame_change < _MAX_STATIC_CHANGE for i in instances])
    logits = np.minimum([instance.features.overlay_logit for instance in instances], _MAX_LOGIT)
    was_removed = np.array([instance.features.is_absent_after for instance in instances])
    chains = _find_chains(instances)
    is_text = np.array([not instance.features.is_graphic for instance in instances])
    weights, centers = np.minimum(ends - starts, 1) ** 0.5, (boxes[:, :2] + boxes[:, 2:]) / 2
    row_indices, interval_index = (
        {id(instance): index for index, instance in enumerate(instances)},
        IntervalIndex(instances),
    )
    for index, instance in enumerate(instances):
        last_time = min(instance.end, instance.start + _CONTEXT_SECONDS) + _CONTEXT_SECONDS
        nearby = interval_index.find_overlapping(instance.start - _CONTEXT_SECONDS, last_time)
        others = np.array([row_indices[id(other)] for other in nearby if other is not instance], int)
        others = others[np.argsort(np.abs(starts[others] - instance.start))[:_MAX_CONTEXT_COUNT]]
        height = np.maximum(heights[others], heights[index])
        height_ratio = np.minimum(heights[others], heights[index]) / height
        time_gap = np.maximum(starts[others] - instance.end, instance.start - ends[others])
        gaps = np.maximum(boxes[others, :2] - boxes[index, 2:], boxes[index, :2] - boxes[others, 2:]).max(1)
        offsets = np.abs(
            np.column_stack([boxes[others, ::2] - boxes[index, ::2], centers[others] - centers[index]])
        )
        has_same_style = (height_ratio > _MIN_HEIGHT_RATIO) & (
            np.abs(colors[others] - colors[index]).max(1, initial=0) < _MAX_COLOR_DISTANCE
        )
        is_in_place = (offsets[:, :3].min(1) < _MAX_ALIGNMENT_OFFSET * height) & (
            offsets[:, 3] < _MAX_ROW_OFFSET * height
        )
        is_in_place &= (time_gap > -_SAME_TIME_SECONDS) & (height_ratio > _MIN_HEIGHT_RATIO)
        is_same_text = np.abs(profiles[others] - profiles[index]).mean(1) < _MAX_SAME_TEXT_DISTANCE
        is_synchronous = (
            np.maximum(np.abs(starts[others] - instance.start), np.abs(ends[others] - instance.end))
            < _SAME_TIME_SECONDS
        )
        is_adjacent = (
            (gaps < _MAX_BLOCK_GAP * height) & (height_ratio > _MIN_BLOCK_HEIGHT_RATIO) & is_text[others]
        )
        is_same_stream = is_in_place & has_same_style & ~is_same_text & (chains[others] != chains[index])
        is_same_line = (is_in_place & is_same_text) | (chains[others] == chains[index])
        chain = np.append(others[chains[others] == chains[index]], index)
        neighbors = others[
            is_adjacent
            & (offsets[:, 3] < height / 2)
            & (gaps > 0)
            & (starts[others] >= starts[chain].min())
            & (starts[others] < ends[chain].max() - _SUCCESSION_SECONDS)
        ]
        yield Relations(
            others,
            weights[others] * np.exp(-np.square((logits[others] - logits[index]) / _LOGIT_BANDWIDTH)),
            is_same_stream,
            is_same_line,
            is_adjacent & is_synchronous,
            is_adjacent & (time_gap < -_SAME_TIME_SECONDS) & ~is_synchronous,
            is_adjacent & (time_gap < -_SAME_TIME_SECONDS) & has_same_style,
            (time_gap < -_SAME_TIME_SECONDS) & has_same_style & is_static[others] & is_static[index],
            is_same_stream & (time_gap < _SUCCESSION_SECONDS),
            is_synchronous & ~is_adjacent,
            bool(
                ends[neighbors[was_removed[neighbors]]].min(initial=np.inf)
                <= starts[neighbors].max(initial=-np.inf)
            ),
        )
