"""The pixels that text occludes: the matting network's prediction, completed from the image."""

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask
from unburn.imaging.panel_edges import find_panel_boundaries
from unburn.inference.segmentation import SegmentationMaps, rasterize_boxes, select_connected_components

_SMALL_TEXT_HEIGHT = 24  # pixels
_LARGE_TEXT_HEIGHT = 36  # pixels
_GLYPH_MARGIN, _MIN_GLYPH_HEIGHT = 0.15, 0.45  # line heights
_GLYPH_LEVEL_TOLERANCE = 0.15  # of the line's range of luma
_MIN_GLYPH_AREA = 0.1  # fraction of a line that its glyphs fill together
_MIN_GLYPH_COVERAGE = 0.99
_GLYPH_DILATION = 3  # pixels; covers antialiasing and chroma bleed
_HIGH_CONTRAST_THRESHOLD = 185  # levels between light glyphs and a dark background


def build_inpaint_mask(
    maps: SegmentationMaps, mean: Array, lines: list[Box], text_boxes: list[Box], size: int
) -> Array:
    """`text_boxes` holds `lines` and the gaps between them."""
    inpaint_mask = select_connected_components(
        _threshold_near_lines(maps, mean, lines, size), text_boxes, 0.4 * size, 0.2 * size
    )
    for line in lines:
        inpaint_mask |= _complete_thick_strokes(inpaint_mask, mean, line)
    inpaint_mask |= _grow_by_luma(inpaint_mask, maps.occlusion_probability > 0.05, mean[..., 0], size)
    return inpaint_mask | _fill_small_holes(inpaint_mask, maps.glyph_probability > 0.7, mean[..., 0], size)


def _threshold_near_lines(maps: SegmentationMaps, mean: Array, lines: list[Box], size: int) -> Array:
    """Return the mask of `lines`, and of what is near enough to be their accents, punctuation and emoji."""
    inpaint_mask, extent = maps.occlusion_probability > 0.35, np.zeros(maps.occlusion_probability.shape, bool)
    labels = np.asarray(cv2.connectedComponents(inpaint_mask.view(np.uint8))[1], np.int32)
    inpaint_mask &= np.isin(
        labels,
        labels[
            inpaint_mask
            & ((maps.occlusion_probability > 0.7) | (rasterize_boxes(lines, inpaint_mask.shape) > 0))
        ],
    )
    for line in lines:
        glyph_mask = maps.glyph_probability[line.slices] > 0.3
        # Faint or scene text.
        if glyph_mask.any() and inpaint_mask[line.slices][glyph_mask].mean() < 0.9:
            inpaint_mask[line.slices] |= dilate_mask(glyph_mask, 1)
        if glyph_mask.any() and line.min_side < _SMALL_TEXT_HEIGHT:
            is_low_confidence = maps.occlusion_probability[line.slices][glyph_mask].mean() < 0.9
            inpaint_mask[line.slices] |= (
                _find_thin_strokes(mean[line.slices][..., 0], glyph_mask)
                if is_low_confidence
                else dilate_mask(glyph_mask, 1)
            )
        if inpaint_mask[line.slices].mean() < 0.1:
            inpaint_mask[line.slices] |= _find_low_contrast_glyphs(mean[..., 0], line)
        is_vertical = line.height > 1.5 * line.width
        margins = (0.75 * size, 1.5 * size) if is_vertical else (1.5 * size, 0.75 * size)
        area = line.pad(*margins).intersect(Box(0, 0, *inpaint_mask.shape[::-1]))
        boundaries = [] if is_vertical else find_panel_boundaries(mean[line.top : line.bottom], line.height)
        left = max([area.left, *(boundary for boundary in boundaries if boundary <= line.left)])
        right = min([area.right, *(boundary for boundary in boundaries if boundary >= line.right)])
        extent[area.top : area.bottom, left:right] = True
    return inpaint_mask & extent


def _complete_thick_strokes(inpaint_mask: Array, mean: Array, line: Box) -> Array:
    """Return the glyphs that `inpaint_mask` covers only in part, as happens with heavy strokes.

    A glyph is a tall component of the line's lightest or darkest level that ends inside the line's box.
    """
    result, size = np.zeros_like(inpaint_mask), line.min_side
    area = line.pad(_GLYPH_MARGIN * size).intersect(Box(0, 0, *inpaint_mask.shape[::-1]))
    if size < _LARGE_TEXT_HEIGHT:
        return result
    luma, is_covered = mean[area.slices][..., 0], inpaint_mask[area.slices]
    levels = np.percentile(mean[line.slices][..., 0], [5, 95])
    for level in levels:
        is_similar = np.abs(luma - level) < _GLYPH_LEVEL_TOLERANCE * (levels[1] - levels[0])
        count, found, stats, _ = cv2.connectedComponentsWithStats(is_similar.view(np.uint8))
        labels, (left, top, width, height, pixel_count) = np.asarray(found, np.int32), stats.T
        coverage = np.bincount(labels[is_covered], minlength=count) / np.maximum(pixel_count, 1)
        is_enclosed = (left > 0) & (top > 0) & (left + width < area.width) & (top + height < area.height)
        is_glyph = is_enclosed & (height > _MIN_GLYPH_HEIGHT * size)
        if pixel_count[is_glyph].sum() > _MIN_GLYPH_AREA * line.area:
            is_missed = is_glyph & (coverage < _MIN_GLYPH_COVERAGE)
            result[area.slices] |= dilate_mask(is_missed[labels] & is_similar, _GLYPH_DILATION)
    return result


def _find_thin_strokes(luma: Array, glyph_mask: Array) -> Array:
    """Return thin strokes with the contrast of `glyph_mask`. The network misses parts of small text."""
    kinds = (cv2.morphologyEx(luma, kind, np.ones((5, 5))) for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    contrast = max(kinds, key=lambda contrast: contrast[glyph_mask].mean())
    return dilate_mask(contrast > 0.35 * np.percentile(contrast[glyph_mask], 80), 1)


def _find_low_contrast_glyphs(luma: Array, line: Box) -> Array:
    """Return glyphs too faint for the network, as at the start of a fade. Needs a smooth background."""
    around = line.pad(0.4 * line.min_side).intersect(Box(0, 0, *luma.shape[::-1]))
    crop, inner, extent = luma[around.slices], line.relative_to(around).slices, line.min_side // 2 | 1
    contrast = np.abs(crop - cv2.blur(crop, (extent, 1)))
    outside = np.ones(crop.shape, bool)
    outside[inner] = False
    strong = np.percentile(contrast[inner], 90)
    shows = outside.any() and strong > 0.7 + 2 * np.percentile(contrast[outside], 90)
    return dilate_mask(contrast[inner] > (0.5 * strong if shows else np.inf), 1)


def _grow_by_luma(inpaint_mask: Array, candidate_mask: Array, luma: Array, size: int) -> Array:
    """Return pixels near the mask with the luma of its fill or outline, if the background lacks it."""
    near, found = dilate_mask(inpaint_mask, size / 5), np.zeros_like(inpaint_mask)
    if not inpaint_mask.any() or near.all():
        return found
    farther, window = dilate_mask(near, size / 2) & ~near, (3 * size, 3 * size)
    allowed = 0.005 * cv2.blur(farther.astype(np.float32), window)
    for level in np.percentile(luma[inpaint_mask], [8, 92]):
        is_similar = np.abs(luma - level) < 9
        rare = cv2.blur((is_similar & farther).astype(np.float32), window) <= allowed + 1e-6
        found |= dilate_mask(is_similar & rare & near & candidate_mask & ~inpaint_mask, 1)
        # One missed pixel would be a bright spot.
        if level - np.median(luma[farther]) > _HIGH_CONTRAST_THRESHOLD:
            found |= dilate_mask(is_similar & rare & inpaint_mask, size / 25)
    return found


def _fill_small_holes(inpaint_mask: Array, glyph_mask: Array, luma: Array, size: int) -> Array:
    """Return small unmasked islands with the glyphs' luma: on a similar background, dots become rings."""
    if not (glyph_mask & inpaint_mask).any():
        return np.zeros_like(inpaint_mask)
    count, found, stats, _ = cv2.connectedComponentsWithStats((~inpaint_mask).view(np.uint8), connectivity=4)
    labels, areas = np.asarray(found, np.int32), stats[:, cv2.CC_STAT_AREA]
    small = (areas < (0.15 * size) ** 2)[labels] & ~inpaint_mask
    is_similar = small & (np.abs(luma - np.median(luma[glyph_mask & inpaint_mask])) < 20)
    return (np.bincount(labels[is_similar], minlength=count) > 0.3 * areas)[labels] & small
