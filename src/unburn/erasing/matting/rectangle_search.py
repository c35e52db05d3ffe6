"""Finding a background box as the rectangle whose border steps toward the box's color."""

from dataclasses import dataclass

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask
from unburn.inference.segmentation import rasterize_boxes

_FULL_EDGE_STEP = 0.4  # decrease in log color distance that counts as a full edge
_MISSING_EDGE_COST = 0.4  # per border pixel where an edge would be visible but is absent
_MAX_PADDING = 1.5  # line heights
_BLACK, _WHITE = 16, 235


@dataclass
class Rectangle:
    box: Box
    edge_score: float  # border pixels that are edges, minus a cost for those that are not
    has_both_ends: bool  # whether its left and right edges are both visible


def find_rectangles(rows: list[Box], mean: Array, glyph_mask: Array, size: int) -> list[Rectangle]:
    """Return one rectangle around all `rows`, or one around each, whichever has the higher edge score."""
    within = rasterize_boxes(rows, glyph_mask.shape) > 0
    if not ((within & glyph_mask).any() and (within & ~glyph_mask).any()):
        return []
    bounds, text_mask = Box(0, 0, *glyph_mask.shape[::-1]), dilate_mask(glyph_mask, 1)
    color = np.median(mean[within & ~glyph_mask], axis=0)
    tint = _BLACK if mean[within & glyph_mask, 0].mean() > color[0] else _WHITE

    def fit_row(row: Box, distance: Array) -> Rectangle:
        others = [other.pad(0, 0.3 * size) for other in rows if other != row]
        top = max((other.bottom - size // 2 for other in others if other.top < row.top - size / 2), default=0)
        below = (other.top + size // 2 for other in others if other.top > row.top)
        limit = bounds._replace(top=top, bottom=min(below, default=bounds.bottom)).intersect(bounds)
        return _fit_rectangle(
            row, distance, text_mask | (rasterize_boxes(others, text_mask.shape) > 0), size, limit
        )

    options = []
    # For an opaque box, and a translucent one.
    for distance in np.abs(mean - color).sum(2), np.abs(mean[..., 0] - tint):
        options.append([_fit_rectangle(Box.from_union(rows), distance, text_mask, size, bounds)])
        if len(rows) > 1:
            options.append([fit_row(row, distance) for row in rows])
    return max(options, key=lambda option: sum(rectangle.edge_score for rectangle in option))


def _fit_rectangle(text: Box, distance: Array, unknown: Array, size: int, limit: Box) -> Rectangle:
    """`distance` is each pixel's distance from the box's color; a translucent box scales it by one ratio."""
    depth = cv2.log(distance + 4)
    sums = _compute_running_sums(depth, unknown), _compute_running_sums(depth.T, unknown.T)
    glyph_mask, limits = ([(box.top, box.bottom), (box.left, box.right)] for box in (text, limit))
    pads = np.arange(-round(0.1 * size) - 2, round(_MAX_PADDING * size))
    # An invisible side gets the padding of the opposite side.
    deviation = np.abs(pads - 0.2 * size)
    padding_penalty = 0.3 * np.abs(np.subtract.outer(pads, pads)) + 0.1 * np.add.outer(deviation, deviation)
    spans = list(glyph_mask)
    for axis in 0, 1, 0, 1:
        (near, far), (start, stop) = sums[axis], spans[1 - axis]
        along = sums[1 - axis][0][start] + sums[1 - axis][1][stop]
        firsts = (glyph_mask[axis][0] - pads).clip(*limits[axis])
        lasts = (glyph_mask[axis][1] + pads).clip(*limits[axis])
        ends = near[firsts, stop] - near[firsts, start], far[lasts, stop] - far[lasts, start]
        support = np.add.outer(ends[0] - along[firsts], ends[1] + along[lasts])
        first, last = np.unravel_index((support - padding_penalty).argmax(), support.shape)
        spans[axis] = int(firsts[first]), int(lasts[last])
    (top, bottom), (left, right) = spans
    closed = min(ends[0][first], ends[1][last]) > 0.1 * (bottom - top)
    return Rectangle(Box(left, top, right, bottom), float(support[first, last]), bool(closed))


def _compute_running_sums(depth: Array, unknown: Array) -> list[Array]:
    """Return cumulative edge scores along each row border, as a top edge and as a bottom edge."""
    sides = _score_top_edges(depth, unknown), _score_top_edges(depth[::-1], unknown[::-1])[::-1]
    return [np.pad(side.cumsum(1), ((0, 0), (1, 0))) for side in sides]


def _score_top_edges(depth: Array, unknown: Array) -> Array:
    """Return edge scores for the border above each row, and for the one below the last."""

    def shift_rows(layer: Array, offset: int) -> Array:
        return layer.take(np.arange(len(layer) + 1) + offset, 0, mode="clip")

    outside = np.minimum(shift_rows(depth, -5), shift_rows(depth, -2))  # a thin bright line is not an edge
    step = outside - shift_rows(depth, 1)
    sharpness = (shift_rows(depth, -1) - shift_rows(depth, 0)) / np.maximum(step, _FULL_EDGE_STEP)
    found = (step / _FULL_EDGE_STEP).clip(0, 1) * (0.6 + 0.4 * sharpness.clip(0, 1))
    observability = (outside - 2).clip(0, 1) * ~(shift_rows(unknown, 1) | shift_rows(unknown, -2))
    return (found - _MISSING_EDGE_COST) * observability
