"""Crops of one line or word over real backgrounds, as input for a recognizer."""

import random
from dataclasses import replace

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, crop_with_padding, dilate_mask, resize_image, to_rgb, to_yuv
from unburn.media.in_memory import read_rgb
from unburn.training.synth.assets import SynthesisAssets
from unburn.training.synth.captions import Style
from unburn.training.synth.fonts import Script
from unburn.training.synth.text_rendering import render_lines

_EMS = 11, 40, 25
_BACKGROUNDS = 150


def has_min_contrast(luma: Array, glyphs: Array) -> bool:
    """Return True if the glyphs differ from their surroundings by more than those vary."""
    beside = dilate_mask(glyphs > 0.3, 1) & (glyphs < 0.15)
    if not beside.any():
        return False
    step = abs(luma[glyphs > 0.6 * glyphs.max()].mean() - luma[beside].mean())
    return bool(step > 8 + luma[beside].std())


class TextCropGenerator:
    def __init__(self, assets: SynthesisAssets, seed: int = 0) -> None:
        rng = random.Random(seed)
        files = rng.choices(assets.footage, k=min(_BACKGROUNDS, 4 * len(assets.footage)))
        self.fonts = assets.fonts
        self._frames = [to_yuv(read_rgb(file, rng.random(), 1, 800)[0]) for file in files]

    def style(self, script: Script, rng: random.Random, plain: bool = False) -> Style:
        """A `plain` style has no outline, shadow or box."""
        while (style := Style(self.fonts, rng, script, _EMS)).style_name != "bare" and plain:
            pass
        tracked = rng.random() < 0.08 and not script.marks and not plain
        style.face = replace(
            style.face,
            tilt=rng.gauss(0, 0.4),
            emoji=None,
            tracking=style.face.size * rng.uniform(0.03, 0.4) * tracked,
            spacing=rng.uniform(0.9, 1.4) * (1 + 0.5 * tracked),
        )
        return style

    def _sample_background(self, size: tuple[int, int], rng: random.Random, plain: bool) -> Array:
        frame = rng.choice(self._frames)
        zoom = 0.02 if plain else rng.choice([0.1, 0.4, 1, 1, 1.5])
        width, height = (
            min(max(2, round(side * zoom)), most) for side, most in zip(size, frame.shape[1::-1], strict=True)
        )
        box = Box.from_xywh(
            rng.randint(0, frame.shape[1] - width), rng.randint(0, frame.shape[0] - height), width, height
        )
        return resize_image(frame[box.slices], *size).astype(np.float32)

    def crop(self, style: Style, text: str, rng: random.Random, plain: bool = False) -> Array | None:
        """Return an RGB crop with loose margins, or None if the glyphs lack contrast."""
        text_masks = render_lines(style.face, [text], rng)
        caption, background = (
            style.render_caption(text_masks),
            self._sample_background(text_masks.size, rng, plain),
        )
        foreground = Box.from_xywh(*cv2.boundingRect((caption.glyphs > 0.3).view(np.uint8)))
        image = caption.flatten_layers().composite_over(background)
        if not foreground.area or not has_min_contrast(image[..., 0], caption.glyphs):
            return None
        size = max(foreground.height, style.face.size * rng.uniform(0.6, 0.9))
        above = (size * rng.uniform(1.05, 1.45) - foreground.height) / 2
        area = foreground.pad(size * rng.uniform(0.1, 0.45), above).translate(
            0, above * rng.uniform(-0.6, 0.6)
        )
        image = cv2.convertScaleAbs(to_rgb(crop_with_padding(image, area)))
        _, coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(35, 95)])
        return cv2.imdecode(coded, cv2.IMREAD_COLOR)
