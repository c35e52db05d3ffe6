"""Static horizontal edges behind an overlay, such as a letterbox's. Inpainting must not cross them."""

import cv2
import numpy as np

from unburn.imaging.operations import Array, dilate_mask

_HALF_WIDTH = 2  # rows on each side over which scaling and compression spread an edge
_MIN_STEP = 12  # levels, summed over Y, U and V
_MIN_SUPPORT = 0.75  # fraction of the visible columns that must show the step
_MIN_COLUMN_COUNT = 12  # on each side of the overlay's center
_MIN_SHARPNESS = 0.4  # fraction of the step that lies between two adjacent rows
_MAX_FLAT_STEP = 2.0  # levels between most horizontal neighbors, on the graphic's side of the edge
_MIN_BAND_HEIGHT = 6


def _score_edges(image: Array, is_visible: Array) -> Array:
    """Return, for the edge above each row, its mean step, or 0 if it is not a band edge."""
    scores, image = np.zeros(len(image)), image.astype(np.float32)
    ones = np.ones((1, 3))
    steps, adjacent_steps = (
        cv2.transform(cv2.absdiff(np.roll(image, size, 0), np.roll(image, 1 - size, 0)), ones)
        for size in (_HALF_WIDTH, 1)
    )
    is_step = (steps > _MIN_STEP) & (adjacent_steps > _MIN_SHARPNESS * steps) & is_visible
    support = is_step.sum(1) / np.maximum(is_visible.sum(1), 1)
    for row in np.flatnonzero(support >= _MIN_SUPPORT):
        if _MIN_BAND_HEIGHT <= row <= len(image) - _MIN_BAND_HEIGHT:
            sides = (image[side, is_visible[row], 0] for side in (row - _HALF_WIDTH - 1, row + _HALF_WIDTH))
            is_graphic = any(
                np.percentile(np.abs(np.diff(side)), 90) <= _MAX_FLAT_STEP for side in sides if len(side) > 1
            )
            is_on_both_sides = all(
                half.sum() >= _MIN_COLUMN_COUNT for half in np.array_split(is_step[row], 2)
            )
            scores[row] = adjacent_steps[row, is_visible[row]].mean() * (is_graphic and is_on_both_sides)
    return scores


def find_band_edges(images: list[Array], coverage_mask: Array) -> list[int]:
    """Return the rows at which a band starts, in both the first and the last of `images`."""
    is_visible = ~dilate_mask(coverage_mask, _HALF_WIDTH + 1)
    scores = np.min([_score_edges(image, is_visible) for image in (images[0], images[-1])], 0)
    rows: list[int] = []
    for row in np.argsort(-scores)[: np.count_nonzero(scores)].tolist():
        if all(abs(row - other) >= _MIN_BAND_HEIGHT for other in rows):
            rows.append(row)
    return sorted(rows)
