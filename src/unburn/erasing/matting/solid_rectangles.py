"""Rectangles of one color behind a line or one of its words, found without the network's box map."""

from collections.abc import Iterator

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask

_COLOR_BIN_SIZE, _MAX_COLOR_COUNT = 8, 4
_COLOR_TOLERANCE = (
    7  # levels of luma; chroma, which compression smears, may differ by _CHROMA_FACTOR times that
)
_CHROMA_FACTOR = 3
_MIN_STEP = 14  # levels across an edge, summed over Y, U and V
_MAX_OUTLIER_FRACTION = 0.12  # of a row or column inside the rectangle
_MIN_EDGE_SUPPORT = 0.5  # no edge shows where the image has the color of the rectangle
_MIN_WIDTH, _MAX_PADDING = 0.6, 0.9  # line heights
_MIN_VISIBLE_FRACTION = 0.1  # of the rectangle, that shows its color
_EDGE_WIDTH = 2  # pixels on each side of an edge that compression blurs


def _find_frequent_colors(pixels: Array) -> Iterator[Array]:
    bins = (pixels // _COLOR_BIN_SIZE).astype(np.int32) @ np.array([1 << 16, 1 << 8, 1])
    values, counts = np.unique(bins, return_counts=True)
    for value in values[np.argsort(-counts)[:_MAX_COLOR_COUNT]]:
        yield np.median(pixels[bins == value], axis=0)


def _find_runs(flags: Array) -> list[list[int]]:
    """Return the start and stop of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _has_edges(rectangle: Box, mean: Array, is_close: Array) -> bool:
    """Return True if the color ends in a sharp step at the top and the bottom, or at the crop's border."""
    left, top, right, bottom = rectangle
    supports = [
        (np.abs(mean[inner] - mean[outer]).sum(1) > _MIN_STEP)[left:right] & is_close[inner, left:right]
        for inner, outer in ((top, top - 1 - _EDGE_WIDTH), (bottom - 1, bottom + _EDGE_WIDTH))
        if 0 <= outer < len(mean)
    ]
    return bool(supports) and all(support.mean() > _MIN_EDGE_SUPPORT for support in supports)


def _fit_rectangles(line: Box, is_similar: Array, is_outlier: Array) -> Iterator[Box]:
    size, middle = line.height, (line.top + line.bottom) // 2
    limit = line.pad(_MAX_PADDING * size)
    core = slice(line.top + size // 8, line.bottom - size // 8)
    for left, right in _find_runs(is_outlier[core].mean(0) <= _MAX_OUTLIER_FRACTION):
        columns = np.flatnonzero(is_similar[line.top : line.bottom, left:right].any(0))
        if not len(columns) or left < limit.left or right > limit.right:
            continue
        left, right = left + int(columns[0]), left + int(columns[-1]) + 1
        for top, bottom in _find_runs(is_outlier[:, left:right].mean(1) <= _MAX_OUTLIER_FRACTION):
            rectangle = Box(left, top, right, bottom)
            if (
                limit.top <= top <= core.start <= middle < core.stop <= bottom <= limit.bottom
                and rectangle.width >= _MIN_WIDTH * size
                and is_similar[rectangle.slices].mean() > _MIN_VISIBLE_FRACTION
            ):
                yield rectangle


def find_solid_rectangles(mean: Array, text_mask: Array, lines: list[Box], before: Array | None) -> list[Box]:
    """Return the rectangles, padded by their blurred edges, except for those that `before` has too."""
    is_visible, bounds = ~dilate_mask(text_mask, 1), Box(0, 0, *text_mask.shape[::-1])
    rectangles: list[Box] = []
    for line in lines:
        if not (pixels := mean[line.slices][is_visible[line.slices]]).size or line.height > line.width:
            continue
        for color in _find_frequent_colors(pixels):
            luma, u, v = cv2.split(np.abs(mean - color))
            is_close = (luma < _COLOR_TOLERANCE) & (u + v < _CHROMA_FACTOR * _COLOR_TOLERANCE)
            is_similar = is_close & is_visible
            for rectangle in _fit_rectangles(line, is_similar, ~is_close & is_visible):
                is_new = (
                    before is None
                    or np.percentile(np.abs(before[rectangle.slices] - color).sum(2), 75) > _MIN_STEP
                )
                if is_new and _has_edges(rectangle, mean, is_close):
                    rectangles.append(rectangle.pad(_EDGE_WIDTH + 1).intersect(bounds))
    return rectangles
