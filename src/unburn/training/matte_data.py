"""Samples for the segmentation and matting networks: a caption over a few frames, with its layers."""

import random
from dataclasses import replace

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, compute_mean_and_std, to_uint8
from unburn.inference.segmentation import rasterize_boxes
from unburn.training.synth.assets import SynthesisAssets, apply_compression
from unburn.training.synth.backgrounds import BackgroundSampler
from unburn.training.synth.captions import Caption, Layer, Style, render_banner, sample_color
from unburn.training.synth.degradation import apply_degradations
from unburn.training.synth.scene_text import render_scene_text

SIZE = 192, 128

CHANNELS = {
    "mean": 3,
    "std": 1,
    "frame": 3,  # one of the frames
    "behind": 3,  # the same without text and shadow
    "occlusion": 1,
    "glyphs": 1,
    "box": 1,
    "shadow": 1,
    "shadow_color": 3,
}
"""The layout of a sample, which is one array of bytes."""

MATTING_CHANNELS = CHANNELS | {"lines": 1}


def _has_min_contrast(caption: Caption, background: Array) -> bool:
    """Return True if the glyphs are visible. Invisible ones would teach the network to guess."""
    luma = caption.flatten_layers().composite_over(background)[..., 0]
    near = cv2.dilate(caption.glyphs, np.ones((5, 5), np.uint8)) * (caption.glyphs < 0.1)
    inside = caption.glyphs**2
    if not inside.any():
        return True
    level = (luma * inside).sum() / inside.sum()
    return bool((np.abs(luma - level) * near).sum() > 18 * near.sum())


def _sample_line_boxes(caption: Caption, rng: random.Random) -> list[Box]:
    """Return the lines as a detector or a user would box them: mostly tight, sometimes short or loose."""
    boxes, canvas = [], Box(0, 0, *SIZE)
    for line in (line.pad(4, 0).intersect(canvas) for line in caption.lines):
        if line.area and (letters := caption.glyphs[line.slices] > 0.5).any():
            box = Box.from_xywh(*cv2.boundingRect(letters.view(np.uint8))).translate(line.left, line.top)
            noise, size = rng.choice([0.03, 0.03, 0.08, 0.3]), line.height
            along = rng.choice([0, 0, 0, 0, 0, -0.5, 1.5]) * rng.random()
            box = box.pad(size * (0.08 + along) + 1, size * (0.08 + abs(rng.gauss(0, noise))) + 1)
            boxes.append(box.translate(size * rng.gauss(0, noise), size * rng.gauss(0, 0.03)))
    if not caption.glyphs.any() and rng.random() < 0.7:  # as after a wipe
        return [Box.from_xywh(rng.randrange(-40, 90), rng.randrange(20, 70), 150, rng.randint(14, 60))]
    return boxes[1:] if len(boxes) > 1 and rng.random() < 0.08 else boxes


def _draw_line_art(images: list[Array], rng: random.Random) -> None:
    """Draw line art, which is as sharp and static as text, in place."""
    pen, strokes = sample_color(rng, 0.15, 0.7), np.zeros(SIZE[::-1], np.uint8)
    for _ in range(rng.randint(3, 25)):
        center, turn = (rng.randrange(SIZE[0]), rng.randrange(SIZE[1])), rng.randrange(360)
        axes = rng.choice([0, 8, 30, 90]), rng.randint(10, 120)
        cv2.ellipse(strokes, center, axes, turn, 0, rng.randint(60, 360), 255, rng.randint(1, 4), cv2.LINE_AA)
    images[:] = map(Layer.from_alpha(strokes.astype(np.float32) / 255, pen).composite_over, images)


def _sample_scene(
    assets: SynthesisAssets, sampler: BackgroundSampler, rng: random.Random, for_matting: bool
) -> tuple[list[Array], Caption]:
    """Return images and a caption, whose glyph mask includes any scene text in the images."""
    images = sampler.sample_clip(SIZE, rng.choice([2, 3, 4, 6, 8]), rng.choice([1, 1, 3, 6]))
    if rng.random() < 0.08:
        images[len(images) // 2 :] = sampler.sample_clip(SIZE, len(images) - len(images) // 2)
    if for_matting and rng.random() < 0.12:
        _draw_line_art(images, rng)
    empty, draw = Layer.create_empty(SIZE), rng.random()
    caption = Caption(empty, empty, empty, empty.alpha, [])
    scene_glyphs = render_scene_text(images, assets.fonts, rng) if draw < 0.1 else empty.alpha
    while (draw > 0.15 or draw < 0.02) and not caption.lines:
        drawn = Style(assets.fonts, rng).sample_caption(SIZE)
        if for_matting and not drawn.background_box.alpha.any() and rng.random() < 0.1:
            drawn.background_box = render_banner(SIZE, rng)
        caption = drawn if _has_min_contrast(drawn, images[0]) else caption
    glyphs = np.maximum(caption.glyphs, scene_glyphs * (1 - caption.flatten_layers().alpha))
    return images, replace(caption, glyphs=glyphs)


def generate_sample(
    assets: SynthesisAssets, sampler: BackgroundSampler, rng: random.Random, for_matting: bool = False
) -> Array:
    """Samples `for_matting` have line boxes, and sometimes line art, banners or degradations."""
    images, caption = _sample_scene(assets, sampler, rng, for_matting)
    layer, opacity = caption.flatten_layers(), rng.uniform(0.35, 1) if rng.random() < 0.04 else 1.0
    burned, at = (
        [layer.composite_over(image, opacity) for image in images],
        rng.randrange(len(images)),
    )
    foreground = caption.foreground.alpha / max(float(caption.foreground.alpha.max()), 0.4)
    shadow = caption.shadow.alpha * opacity
    background_box = caption.background_box.alpha / max(float(caption.background_box.alpha.max()), 0.2)
    behind = caption.background_box.composite_over(images[at], opacity)
    if for_matting and rng.random() < 0.3:
        seen, (behind, degraded_foreground) = apply_degradations(
            burned, [behind, cv2.merge([foreground] * 3)], rng
        )
        foreground = np.abs(degraded_foreground[..., 0])  # includes the halo from sharpening
    else:
        seen = apply_compression(burned, rng, rng.uniform(0.2, 0.8) * (rng.random() < 0.08))
    mean, spread = compute_mean_and_std([seen[at]] if rng.random() < 0.25 else seen)
    maps = (
        m * 255.0 for m in ((foreground > 0.12) | (shadow > 0.85), caption.glyphs, background_box, shadow)
    )
    shadow_color = caption.shadow.premultiplied_color / (caption.shadow.alpha[..., None] + 1e-6)
    lines = [255 * rasterize_boxes(_sample_line_boxes(caption, rng), foreground.shape)] if for_matting else []
    stack = np.dstack([mean, spread * 4, seen[at], behind, *maps, shadow_color, *lines])
    return to_uint8(stack).transpose(2, 0, 1)
