"""Estimating an overlay's matte from many of its frames."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.erasing.matte import MIN_ALPHA, RINGING_RADIUS, Matte
from unburn.erasing.matting.background_box import BackgroundBox, find_background_boxes
from unburn.erasing.matting.halo import measure_halo_widths
from unburn.erasing.matting.inpaint_mask import build_inpaint_mask
from unburn.erasing.matting.opacity import estimate_opacities
from unburn.erasing.matting.shadow import ShadowLayer, fit_shadow
from unburn.erasing.matting.solid_rectangles import find_solid_rectangles
from unburn.erasing.matting.uniform_background import find_uniform_backgrounds
from unburn.geometry import Box
from unburn.imaging.operations import Array, compute_mean_and_std, dilate_mask, erode_mask
from unburn.inference.segmentation import MATTING_MODEL_PATH, SegmentationMaps, predict_matte, rasterize_boxes

_MAX_SAMPLE_COUNT = 10  # frames that one matte is estimated from
_TEXT_HEIGHT_RANGE = 36, 64  # pixels; lines are scaled into this range, at most by 2
_MAX_RECOVERABLE_ERROR = 22.0  # levels; a pixel with a larger expected error is inpainted
_MIN_EXPLAINED_FRACTION = 0.3


def estimate_matte(
    settings: ComputeSettings,
    box: Box,
    images: list[Array],
    lines: list[Box],
    before: Array | None = None,
    protected_boxes: Sequence[Box] = (),
    model: Path = MATTING_MODEL_PATH,
    include_banners: bool = False,
) -> tuple[Matte, list[float]]:
    """Return the matte of `lines`, which are static in `images`, and its opacity in each image.

    `before` is the preceding frame, with its own overlay uncomposited. Overlays in `protected_boxes` are left
    out.
    """
    line_boxes, lines = tuple(lines), [line.relative_to(box) for line in lines]
    size = max(map(get_text_height, lines))
    opacities = estimate_opacities(images, lines)
    steady = [image for image, opacity in zip(images, opacities, strict=True) if opacity == 1]
    steady = steady[:: -(-len(steady) // _MAX_SAMPLE_COUNT)]
    mean, std = compute_mean_and_std(steady)
    text_boxes = lines + _find_line_gaps(lines)
    maps = predict_matte(settings, mean, std, text_boxes, get_network_scale(size), model)
    own = rasterize_boxes([line.pad(0.1 * size) for line in lines], std.shape)
    unprotected_mask = (
        rasterize_boxes([other.relative_to(box) for other in protected_boxes], std.shape) <= own
    )
    maps.occlusion_probability *= unprotected_mask

    inpaint_mask = build_inpaint_mask(maps, mean, lines, text_boxes, size)
    background_boxes = find_background_boxes(maps, steady, mean, lines, before, include_banners)
    if not background_boxes:
        rectangles = find_solid_rectangles(mean, inpaint_mask, lines, before)
        background_boxes = [
            BackgroundBox.create_opaque(rasterize_boxes([r], std.shape) > 0) for r in rectangles
        ]
    uniform_backgrounds = (
        [] if background_boxes else find_uniform_backgrounds(box, steady, inpaint_mask, lines)
    )
    # Pixels past the ends of the panels are not the overlay's.
    if is_all_uniform := len(uniform_backgrounds) == len(lines):
        inpaint_mask &= np.any(
            [background.get_column_mask(box) for background in uniform_backgrounds], axis=0
        )
    shadow = fit_shadow(maps, inpaint_mask, mean, size, force_fit=len(images) > 3 and not is_all_uniform)
    # An even glow resembles a banner, so the search is repeated outside it.
    if shadow.explained_fraction > _MIN_EXPLAINED_FRACTION:
        uniform_backgrounds, is_all_uniform = [], False
    matte = _build_shadow_matte(box, maps, inpaint_mask, shadow, mean)
    matte.editable_mask |= dilate_mask(matte.inpaint_mask, max(RINGING_RADIUS, size / 6)) & unprotected_mask
    for background_box in background_boxes:
        _add_background_box(matte, background_box)
    _limit_errors(matte)
    covered = matte.inpaint_mask | (matte.alpha > MIN_ALPHA)
    if not is_all_uniform and (covered != inpaint_mask).any():
        uniform_backgrounds = max(
            uniform_backgrounds, find_uniform_backgrounds(box, steady, covered, lines), key=len
        )
    matte.uniform_backgrounds = tuple(uniform_backgrounds)
    _add_halo(matte, shadow)
    return replace(matte, line_boxes=line_boxes), opacities


def get_network_scale(text_height: float) -> float:
    return min(float(np.clip(text_height, *_TEXT_HEIGHT_RANGE)) / text_height, 2)


def get_text_height(line: Box) -> int:
    """Return the font size. A short vertical box may hold one narrow glyph, as tall as the box."""
    return round(0.85 * line.height) if 1.5 * line.width < line.height < 4 * line.width else line.min_side


def _find_line_gaps(lines: list[Box]) -> list[Box]:
    """Return the gaps between the parts of a line, which may hold an undetected comma or dash."""
    return [
        Box(a.right, max(a.top, b.top), b.left, min(a.bottom, b.bottom))
        for a, b in permutations(lines, 2)
        if 0 < b.left - a.right < 2 * a.height
        and max(abs(a.top - b.top), abs(a.bottom - b.bottom)) < 0.25 * a.height
    ]


def _build_shadow_matte(
    box: Box, maps: SegmentationMaps, inpaint_mask: Array, shadow: ShadowLayer, mean: Array
) -> Matte:
    alpha, error, fitted = (
        shadow.alpha.copy(),
        maps.expected_error.copy(),
        shadow.explained_fraction > _MIN_EXPLAINED_FRACTION,
    )
    if fitted:  # the network's expected error refers to its own shadow estimate
        measured = (1.5 + 0.06 * alpha * np.abs(mean[..., 0] - shadow.color[0])) / (1 - alpha)
        error = np.where(dilate_mask(inpaint_mask, 1), error, np.minimum(error, measured))
    inpaint_mask = inpaint_mask | (alpha >= (0.85 if fitted else 0.25))
    # Uncompositing a shadow amplifies the glyphs' edges.
    inpaint_mask |= dilate_mask(inpaint_mask, 1) & (alpha > 0.1) & (maps.occlusion_probability > 0.1)
    premultiplied_color = cv2.merge([alpha] * 3) * shadow.color.astype(np.float32)
    return Matte(box, inpaint_mask, alpha, premultiplied_color, error, inpaint_mask | (alpha > 0), mean)


def _add_background_box(matte: Matte, background_box: BackgroundBox) -> None:
    mask = background_box.mask
    matte.editable_mask |= dilate_mask(mask, RINGING_RADIUS / 2)
    if not background_box.transmittance:
        matte.inpaint_mask |= dilate_mask(mask, 1)
        return
    edge = dilate_mask(mask, 1) & ~erode_mask(mask, 1)
    matte.premultiplied_color[mask] += (1 - matte.alpha[mask])[:, None] * background_box.premultiplied_color
    matte.alpha[mask] = 1 - (1 - matte.alpha[mask]) * background_box.transmittance
    matte.expected_error[mask] = np.hypot(
        matte.expected_error[mask] / background_box.transmittance, background_box.error
    )
    matte.expected_error[dilate_mask(edge, 1)] += 6
    # Uncompositing the box amplifies the glyphs' halos.
    matte.inpaint_mask |= edge | (dilate_mask(matte.inpaint_mask, 1) & mask)


def _limit_errors(matte: Matte) -> None:
    """Inpaint unrecoverable pixels. Away from the overlay, a high expected error only marks scene edges."""
    touched = dilate_mask(matte.inpaint_mask, 3) | (matte.alpha > 0)
    matte.inpaint_mask |= touched & (matte.expected_error > _MAX_RECOVERABLE_ERROR)
    matte.expected_error = np.where(touched, matte.expected_error, np.minimum(matte.expected_error, 1.0))


def _add_halo(matte: Matte, shadow: ShadowLayer) -> None:
    halo_radius, bleed_radius = measure_halo_widths(
        (matte.mean_image - matte.premultiplied_color) / (1 - matte.alpha[..., None]), matte.inpaint_mask
    )
    edge = dilate_mask(matte.inpaint_mask, 1) & ~matte.inpaint_mask
    if (shadow.alpha[edge] > 0.1).sum() > 0.3 * edge.sum():
        # Subsampled chroma cannot be uncomposited at a shadow's steep edge.
        bleed_radius = max(bleed_radius, 2)
    matte.inpaint_mask, matte.chroma_bleed_radius = (
        dilate_mask(matte.inpaint_mask, halo_radius),
        max(bleed_radius - halo_radius, 0),
    )
    matte.editable_mask |= matte.inpaint_mask
