"""Comparing the glyph masks of detections: the only test of whether two of them are the same text."""

from collections.abc import Sequence

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.overlay_detector import DetectedLine
from unburn.tracking.glyph_template import get_tile_length, sum_tiles

_MIN_STATIC_SIMILARITY, _MIN_TRANSFORMED_SIMILARITY = 0.8, 0.65
_MAX_TILE_DEFICIT = 0.05  # of the least similar tile from the median; one changed letter exceeds it
_MAX_STATIC_SHIFT = 0.25  # of the thickness, for the edges of two boxes that have not moved
_MAX_ASPECT_RATIO_CHANGE = 1.3
_NORMALIZED_THICKNESS = 12  # pixels
_TILE_REGULARIZATION = 0.25  # of the mean tile energy, so that spaces and faint marks do not decide
_MIN_STROKE_AREA, _MIN_STROKE_PIXELS = 0.03, 5  # of the squared thickness; in pixels
_GLYPH_PROBABILITY, _BACKGROUND_PROBABILITY = 0.6, 0.25


def _compute_dice_by_tile(first: Array, second: Array, thickness: float, is_vertical: bool) -> Array:
    terms = np.array([2 * first * second, first * first + second * second])
    overlap, energy = sum_tiles(terms, get_tile_length(thickness), is_vertical)
    regularization = _TILE_REGULARIZATION * energy.mean() + 1e-6
    return (overlap + regularization) / (energy + regularization)


def _compare_normalized(first: DetectedLine, second: DetectedLine) -> Array:
    """Return the similarity by tile, after both lines are scaled to one size."""
    scale = _NORMALIZED_THICKNESS / first.box.min_side
    size = round(first.box.width * scale), round(first.box.height * scale)
    masks = [
        cv2.GaussianBlur(
            cv2.resize(line.glyphs.crop_to(line.box), size, interpolation=cv2.INTER_AREA), (3, 3), 0
        )
        for line in (first, second)
    ]
    # Any two words in a heavy font overlap almost everywhere, so the mean coverage is subtracted.
    first_mask, second_mask = (mask - mask.mean() for mask in masks)
    return _compute_dice_by_tile(first_mask, second_mask, _NORMALIZED_THICKNESS, first.is_vertical)


def _get_aspect_ratio_change(first: Box, second: Box) -> float:
    ratio = first.width * second.height / (first.height * second.width)
    return max(ratio, 1 / ratio)


def has_same_glyphs(first: DetectedLine, second: DetectedLine) -> bool:
    """Return True if the lines show the same text, at any position and scale."""
    if np.abs(np.subtract(first.box, second.box)).max() <= _MAX_STATIC_SHIFT * first.thickness + 1:
        roi = Box.from_union([first.glyphs.roi, second.glyphs.roi])
        masks = first.glyphs.crop_to(roi), second.glyphs.crop_to(roi)
        similarities = _compute_dice_by_tile(*masks, first.thickness, first.is_vertical)
        return bool(
            similarities.min() > max(_MIN_STATIC_SIMILARITY, np.median(similarities) - _MAX_TILE_DEFICIT)
        )
    if first.source_line.angle_degrees or second.source_line.angle_degrees:
        return False
    if _get_aspect_ratio_change(first.box, second.box) > _MAX_ASPECT_RATIO_CHANGE:
        return False
    return bool(_compare_normalized(first, second).min() > _MIN_TRANSFORMED_SIMILARITY)


def _get_dilated_union(lines: Sequence[DetectedLine], roi: Box) -> Array:
    return cv2.dilate(np.max([line.glyphs.crop_to(roi) for line in lines], 0), np.ones((3, 3), np.uint8))


def is_explained_by(line: DetectedLine, others: Sequence[DetectedLine]) -> bool:
    """Return True if `line` has no stroke that all of `others` lack."""
    if not others:
        return False
    is_known = _get_dilated_union(others, line.glyphs.roi) > _BACKGROUND_PROBABILITY
    is_new = (line.glyphs.values > _GLYPH_PROBABILITY) & ~is_known
    areas = cv2.connectedComponentsWithStats(is_new.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    limit = max(_MIN_STROKE_AREA * line.thickness**2, _MIN_STROKE_PIXELS)
    return bool(areas.max(initial=0) < limit and areas.sum() < line.glyphs.values.sum() / 4)


def compute_affinity(transition: DetectedLine, line: DetectedLine) -> float:
    """Return, from 0 to 1, how well `transition` is a scaled, moved or partial view of `line`."""
    mask = transition.glyphs.values
    contained = float((mask * _get_dilated_union([line], transition.glyphs.roi)).sum() / (mask.sum() + 1e-6))
    scaled = float(_compare_normalized(line, transition).mean())
    return max(contained**2, scaled / _get_aspect_ratio_change(transition.box, line.box))
