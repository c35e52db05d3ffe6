"""Background boxes behind text: their extent and transmittance."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from unburn.erasing.matting.rectangle_search import find_rectangles
from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask, erode_mask
from unburn.inference.segmentation import SegmentationMaps, rasterize_boxes, select_connected_components

_EDGE_BLUR_RADIUS = 2  # pixels on each side of an edge that compression blurs
_EDGE_RUN_LENGTH = 16
_MIN_TRANSMITTANCE = 0.13  # a box with a lower transmittance is treated as opaque


@dataclass
class BackgroundBox:
    """Under `mask`, a pixel is `transmittance` times the background, plus `premultiplied_color`."""

    mask: Array
    transmittance: float
    premultiplied_color: Array
    error: float  # levels, after uncompositing

    @classmethod
    def create_opaque(cls, mask: Array) -> BackgroundBox:
        return cls(mask, 0.0, np.zeros(3, np.float32), 0.0)


def find_background_boxes(
    maps: SegmentationMaps,
    images: list[Array],
    mean: Array,
    lines: list[Box],
    before: Array | None,
    include_banners: bool,
) -> list[BackgroundBox]:
    """Return the boxes that fit `lines`. One that extends past them is a banner, and needs `include_banners`.

    A box that is already in `before`, the erased frame that precedes `images`, is not returned.
    """
    size = max(line.min_side for line in lines)
    text_mask, background_boxes = dilate_mask(maps.occlusion_probability > 0.3, _EDGE_BLUR_RADIUS), []
    boxed_lines = [line for line in lines if maps.box_probability[line.slices].mean() > 0.15]
    for stack in _cluster_boxes(boxed_lines, 2 * size, 0.8 * size):
        for mask in _iter_candidate_masks(maps, mean, stack, size, include_banners):
            if background_box := _fit_box_alpha(mask, text_mask, images, before):
                background_boxes.append(background_box)
                break
    return background_boxes


def _cluster_boxes(boxes: list[Box], across: float, down: float) -> list[list[Box]]:
    """Group the boxes that are within `across` and `down` pixels of one another."""
    groups: list[list[Box]] = []
    for box in boxes:
        near = [group for group in groups if any(map(box.pad(across, down).intersection_over_smaller, group))]
        groups = [group for group in groups if group not in near] + [[box, *chain(*near)]]
    return groups


def _iter_candidate_masks(
    maps: SegmentationMaps, mean: Array, stack: list[Box], size: int, include_banners: bool
) -> Iterator[Array]:
    """Yield candidate masks for the box of `stack`: rectangles first, then the network's shape."""
    rows = [Box.from_union(row) for row in _cluster_boxes(stack, 2 * size, -0.3 * size)]
    glyph_mask = maps.occlusion_probability > 0.5

    def fits_text(extent: Box) -> bool:
        return (
            extent.intersection_over_area(Box.from_union(stack).pad(1.1 * size, 0.9 * size)) == 1
            and _count_visible_edges(extent, mean) >= 3
        )

    found = find_rectangles(rows, mean, glyph_mask, size)
    if found and all(r.edge_score > 0 and (r.has_both_ends or fits_text(r.box)) for r in found):
        boxes, shape = [r.box for r in found], glyph_mask.shape
        yield _close_mask(rasterize_boxes(boxes, shape) > 0, size / 4) & (
            rasterize_boxes([Box.from_union(boxes)], shape) > 0
        )
    mask = select_connected_components(
        dilate_mask(erode_mask(_close_mask(maps.box_probability > 0.85, size / 8), size / 8), size / 8),
        stack,
        0,
        0,
    )
    if not all(mask[line.slices].mean() > 0.6 for line in stack):
        return
    contains_glyphs = all(mask[line.slices][glyph_mask[line.slices]].all() for line in stack)
    if include_banners or (
        contains_glyphs and fits_text(Box.from_xywh(*cv2.boundingRect(mask.view(np.uint8))))
    ):
        yield mask


def _close_mask(mask: Array, radius: float) -> Array:
    return erode_mask(dilate_mask(mask, radius), radius)


def _count_visible_edges(extent: Box, mean: Array) -> int:
    """Count the sides of `extent` that show a step. Returns 0 if the steps continue, as a banner's do."""

    def measure_step(image: Array, edge: int, percentile: int = 70) -> float:
        if not (image.size and _EDGE_BLUR_RADIUS <= edge <= len(image) - _EDGE_BLUR_RADIUS):
            return 0.0
        rise = np.abs(image[edge - _EDGE_BLUR_RADIUS] - image[edge + _EDGE_BLUR_RADIUS - 1]).sum(1)
        return float(np.percentile(rise, percentile))

    left, top, right, bottom = extent
    edge_steps = {edge: measure_step(mean[:, left:right], edge) for edge in (top, bottom)}
    ends = [measure_step(mean[top:bottom].swapaxes(0, 1), end) for end in (left, right)]
    beyond = mean[:, max(left - _EDGE_RUN_LENGTH, 0) : left], mean[:, right : right + _EDGE_RUN_LENGTH]
    for end, past in zip(ends, beyond, strict=True):
        continues = [measure_step(past, edge, 15) > max(6, 0.4 * own) for edge, own in edge_steps.items()]
        if all(continues) or (any(continues) and end <= 6):
            return 0
    return sum(side > 6 for side in (*edge_steps.values(), *ends))


def _find_edge_pairs(mask: Array, text_mask: Array) -> tuple[Array, Array]:
    """Return the flat indices of pixels just inside the edge of `mask`, and of their pairs just outside."""
    index = np.arange(mask.size).reshape(mask.shape)
    inner, outer = [], []
    for turns in range(4):
        inside, maps, at = (np.rot90(a, turns) for a in (mask, text_mask, index))
        y, x = np.nonzero(inside[1:] & ~inside[:-1])
        fits = (y >= _EDGE_BLUR_RADIUS - 1) & (y + _EDGE_BLUR_RADIUS < len(inside))
        near, far, x = y[fits] + _EDGE_BLUR_RADIUS, y[fits] + 1 - _EDGE_BLUR_RADIUS, x[fits]
        clear = ~maps[near, x] & ~maps[far, x]
        inner.append(at[near, x][clear])
        outer.append(at[far, x][clear])
    return np.concatenate(inner), np.concatenate(outer)


def _fit_box_alpha(
    mask: Array, text_mask: Array, images: list[Array], before: Array | None
) -> BackgroundBox | None:
    """Regress the inside of the edge on the outside. Returns None if the step is weak or in `before`."""
    inner, outer = _find_edge_pairs(mask, text_mask)
    if len(inner) < 20:
        return None
    inside, outside = (
        np.concatenate([image.reshape(-1, 3)[at] for image in images]).astype(np.float32)
        for at in (inner, outer)
    )
    step = np.median(np.abs(inside - outside).sum(1))
    if step < 5:
        return None
    if before is not None:
        change = np.abs(before.reshape(-1, 3)[inner] - inside[: len(inner)]).sum(1)
        if np.percentile(change, 75) < 0.2 * step:
            return None
    box_luma = np.stack(
        [image[erode_mask(mask, _EDGE_BLUR_RADIUS) & ~text_mask][::3, 0] for image in images]
    ).astype(np.float32)
    std = np.percentile(np.abs(box_luma - np.median(box_luma)), 85) if box_luma.size else 0.0
    # Averaging along the edge removes fine texture, which differs on its two sides and biases the slope.
    run = min(_EDGE_RUN_LENGTH, len(inner) // 10)
    x, y = (side[: len(side) // run * run, 0].reshape(-1, run).mean(1) for side in (outside, inside))

    # Nearly all boxes are black or white; this prior constrains the fit on a uniform background.
    def fit_level(level: float) -> tuple[float, float, float]:
        weight, deviation = np.ones_like(x), min(level - 16, 235 - level)
        for _ in range(4):
            slope = float(
                np.vdot(weight * (x - level), y - level) / (np.vdot(weight, (x - level) ** 2) + 1e-3)
            )
            residual = np.abs(y - level - slope * (x - level))
            weight = 1 / (1 + (residual / 3) ** 2)
        return float(np.minimum(residual, 12).mean() + 0.2) * (1 + min(deviation / 30, 0.6)), slope, level

    residual, transmittance, level = min(
        fit_level(level) for level in (*range(16, 48, 3), *range(50, 236, 5))
    )
    flat = std < (3 if 50 <= level <= 200 else 2)  # a mid-gray box is rarely translucent
    if (flat and residual > 1.5) or transmittance < _MIN_TRANSMITTANCE:
        return BackgroundBox.create_opaque(mask) if std < 8 else None
    # Uncompositing a false box would saturate the image, so the fit must be good.
    uncomposited = (box_luma - level * (1 - transmittance)) / transmittance
    if (
        transmittance > 0.9
        or residual > 5 + 0.04 * step
        or (np.abs(uncomposited - 126) > 130).sum() > 0.04 * uncomposited.size
    ):
        return None
    premultiplied_color = np.median(inside - transmittance * outside, axis=0)
    premultiplied_color[0] = level * (1 - transmittance)
    # Chroma bleeds across the edge, so a nearly neutral color is treated as gray.
    if np.abs(premultiplied_color[1:] / (1 - transmittance) - 128).max() < 16:
        premultiplied_color[1:] = 128 * (1 - transmittance)
    return BackgroundBox(mask, transmittance, premultiplied_color, 1.2 / transmittance)
