"""Selects one line's own glyphs from everything that the segmentation network marks as text."""

from typing import NamedTuple

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask
from unburn.inference.segmentation import SegmentationMaps, segment_text, select_connected_components
from unburn.inference.text_detector import LineDetection

_MAX_SEGMENTED_SIZE = 44  # pixels; larger lines are scaled down for the network
_MAX_COLOR_DISTANCE = 30  # the sum of the differences in Y, U and V
_SURE_GLYPH, _POSSIBLE_GLYPH = 0.85, 0.15  # glyph probabilities
_SURE_OVERLAY, _POSSIBLE_OVERLAY = 0.7, 0.4  # occlusion probabilities
_MAX_CENTER_OFFSET, _MAX_OVERHANG, _MAX_GLYPH_GAP = 0.47, 0.08, 0.6  # of the line's size
_MIN_COMPONENT_AREA, _MIN_DETACHED_AREA = 0.001, 0.005  # of the squared size
# By how much a component's glyph probability may trail the line's mean: inside the box, and beyond its ends.
_MAX_PROBABILITY_DEFICIT, _MAX_OUTSIDE_PROBABILITY_DEFICIT = 0.14, 0.04
_MIN_COLOR_FRACTION, _MIN_DETACHED_COLOR_FRACTION = 0.15, 0.7


class LineGlyphs(NamedTuple):
    coverage: Array  # from 0 to 1, of the image's size
    overlay_probability: float  # the mean occlusion probability of the glyph pixels


def _match_glyph_color(maps: SegmentationMaps, image: Array, box: Box) -> tuple[Array, Array]:
    """Return the pixels of the dominant glyph color, and glyph probabilities raised at those pixels."""
    glyphs = maps.glyph_probability
    colors = image[box.slices][glyphs[box.slices] > _SURE_GLYPH]
    if len(colors) <= 20:
        return np.ones(glyphs.shape, bool), glyphs
    color = np.median(colors[:: len(colors) // 400 + 1], axis=0)
    has_color = cv2.transform(np.abs(image - color), np.ones((1, 3))) < _MAX_COLOR_DISTANCE
    is_glyph = has_color & (glyphs > _POSSIBLE_GLYPH) & (maps.occlusion_probability > 0.6)
    return has_color, np.where(is_glyph, np.maximum(glyphs, 0.8), glyphs)


def extract_glyphs(
    settings: ComputeSettings, mean: Array, temporal_std: Array | None, line: LineDetection
) -> LineGlyphs:
    """Segment `line`, whose box is relative to `mean`, without adjacent lines or scene text behind it."""
    box, size, is_vertical = line.box, line.size, line.is_vertical
    maps = segment_text(settings, mean, temporal_std, min(1.0, _MAX_SEGMENTED_SIZE / size))
    has_color, glyphs = _match_glyph_color(maps, mean, box)
    count, labels, stats, centers = cv2.connectedComponentsWithStats((glyphs > 0.5).view(np.uint8))
    areas, indices = stats[:, cv2.CC_STAT_AREA], np.flatnonzero(labels)
    occlusion, probability, color_fraction = (
        np.bincount(labels.ravel()[indices].astype(np.intp), values.ravel()[indices], count)
        / np.maximum(areas, 1)
        for values in (maps.occlusion_probability, maps.glyph_probability, has_color)
    )
    x, y = (centers - box.center).T
    offset = x if is_vertical else y - np.tan(np.radians(line.angle_degrees)) * x
    is_kept = np.abs(offset) < _MAX_CENTER_OFFSET * (
        size if line.angle_degrees else box.width if is_vertical else box.height
    )
    is_kept &= areas >= max(2, _MIN_COMPONENT_AREA * size**2)
    is_kept[0] = False
    total_area = max(areas[is_kept].sum(), 1)
    if areas[is_kept & (occlusion > _SURE_OVERLAY)].sum() > 0.6 * total_area:
        is_kept &= occlusion > _POSSIBLE_OVERLAY
    deficit = float(np.dot(probability[is_kept], areas[is_kept]) / total_area) - probability
    is_similar = deficit < _MAX_PROBABILITY_DEFICIT
    is_kept &= (color_fraction > _MIN_COLOR_FRACTION) | is_similar
    is_outside = np.abs(y) > box.height / 2 if is_vertical else np.abs(x) > box.width / 2
    may_extend = ((color_fraction > _MIN_COLOR_FRACTION) & is_similar) | (
        deficit < _MAX_OUTSIDE_PROBABILITY_DEFICIT
    )
    if not line.angle_degrees:
        low, high = np.cumsum(stats[:, [0, 2] if is_vertical else [1, 3]], axis=1).T
        first, last = (box.left, box.right) if is_vertical else (box.top, box.bottom)
        may_extend &= (low > first - _MAX_OVERHANG * size) & (high < last + _MAX_OVERHANG * size)
    is_kept &= ~is_outside | may_extend
    mask = select_connected_components(is_kept[labels], [box], _MAX_GLYPH_GAP * size, _MAX_GLYPH_GAP * size)
    # Full-width punctuation is a whole character away from the rest.
    is_kept &= (color_fraction > _MIN_DETACHED_COLOR_FRACTION) & (occlusion > _SURE_OVERLAY) & is_similar
    detached = (is_kept & (areas > _MIN_DETACHED_AREA * size**2))[labels] & ~mask
    if detached.any() and not line.angle_degrees:
        mask |= select_connected_components(
            mask | detached, [box], *((0, size) if is_vertical else (size, 0))
        )
    return LineGlyphs(
        glyphs * dilate_mask(mask, 1), float(maps.occlusion_probability[mask].mean()) if mask.any() else 0.0
    )
