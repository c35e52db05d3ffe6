"""Rendering text as coverage masks, before any color is chosen."""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unburn.geometry import Box
from unburn.imaging.operations import Array, resize_image
from unburn.training.synth.fonts import EMOJI, Script, word

TextRow = list[tuple[float, str]]
"""Words (or letters, when tracked) and their offsets, and last the row's length."""

_EMOJI_STRIKE = 109  # the only size at which the color emoji font has bitmaps


@dataclass(frozen=True)
class Typeface:
    script: Script
    file: Path
    size: int
    stroke: float
    capitals: bool
    tracking: float  # extra space between letters, in pixels
    slant: float
    tilt: float  # degrees
    emoji: Path | None
    spacing: float = 1.0  # the width of a space, as a multiple of the font's


@dataclass
class TextMasks:
    """Coverage maps from 0 to 1, the size of the canvas."""

    fill: Array
    stroked: Array
    emoji: Array | None  # RGBA
    lines: list[Box]
    words: list[Box]

    @property
    def size(self) -> tuple[int, int]:
        return self.fill.shape[1], self.fill.shape[0]


@lru_cache(maxsize=256)
def _load_font(file: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


def _render_emoji(file: Path, box: Box, size: tuple[int, int], rng: random.Random) -> Array:
    glyph = Image.new("RGBA", (136, 128))
    ImageDraw.Draw(glyph).text(
        (0, 0), rng.choice(EMOJI), font=_load_font(file, _EMOJI_STRIKE), embedded_color=True
    )
    canvas = Image.new("RGBA", size)
    canvas.paste(Image.fromarray(resize_image(np.asarray(glyph), box.width, box.height)), box[:2])
    return np.asarray(canvas, np.float32)


def iter_random_words(face: Typeface, rng: random.Random) -> Iterator[str]:
    while True:
        text = word(face.script, rng)
        yield text.upper() if face.capitals else text


def _layout_row(face: Typeface, words: Iterable[str], width: float, rng: random.Random) -> TextRow:
    font, pieces, x = _load_font(face.file, face.size), [], 0.0
    for text in words:
        for piece in text if face.tracking else [text]:
            pieces.append((x, piece))
            x += font.getlength(piece) + face.tracking
        x += max(font.getlength(" "), 1) * face.spacing * (face.script.spaced or rng.random() < 0.1) + 0.1
        if x >= width:
            break
    return [*pieces, (x, "")]


def measure_text_width(face: Typeface, text: str) -> float:
    return _load_font(face.file, face.size).getlength(text) + len(text) * face.tracking


def render_random_text(face: Typeface, size: tuple[int, int], center: float, rng: random.Random) -> TextMasks:
    """Render one to three random lines around row `center`. They may run off the canvas, as in a crop."""
    count = rng.choice([1, 1, 1, 2, 2, 3] if face.size < 36 else [1, 1, 1, 2])
    widths = [size[0] * rng.choice([0.01, 0.3, 0.6, 1, 1.2, 1.3]) for _ in range(count)]
    rows = [_layout_row(face, iter_random_words(face, rng), width, rng) for width in widths]
    return _draw_rows(face, rows, size, (size[0] * rng.uniform(0.25, 0.75), center), rng)


def render_lines(
    face: Typeface,
    lines: list[str],
    rng: random.Random,
    placement: tuple[tuple[int, int], tuple[float, float]] | None = None,
) -> TextMasks:
    """Render lines on a canvas that fits them, or at `placement`: a canvas size and their center."""
    rows = [_layout_row(face, line.split(), math.inf, rng) for line in lines]
    size = round(max(row[-1][0] for row in rows) + face.size), round(face.size * (0.5 + 1.4 * len(rows)))
    return _draw_rows(face, rows, *(placement or (size, (size[0] / 2, size[1] / 2))), rng)


def _draw_rows(
    face: Typeface,
    rows: list[TextRow],
    size: tuple[int, int],
    around: tuple[float, float],
    rng: random.Random,
) -> TextMasks:
    width, (middle, center), count = size[0], around, len(rows)
    font, pitch = _load_font(face.file, face.size), face.size * rng.uniform(1.1, 1.45)
    fill, stroked = Image.new("L", size), Image.new("L", size)
    lines, words, emoji = [], [], None
    for row, (*pieces, (length, _)) in enumerate(rows):
        baseline = center + (row - (count - 1) / 2) * pitch + 0.35 * face.size
        left = middle - length / 2
        band = round(baseline - 0.92 * face.size), round(baseline + 0.25 * face.size)
        for offset, text in pieces:
            box = Box(round(left + offset), band[0], round(left + offset + font.getlength(text)), band[1])
            if box.right < -face.size or box.left > width + face.size:
                continue
            words.append(box)
            at = left + offset, baseline
            ImageDraw.Draw(fill).text(at, text, 255, font, "ls")
            if face.stroke:
                ImageDraw.Draw(stroked).text(at, text, 255, font, "ls", stroke_width=face.stroke)
        line = Box(round(left), band[0], round(left + length - 0.25 * face.size), band[1])
        if face.emoji and emoji is None:
            spot = Box.from_xywh(line.right + face.size // 4, line.top, line.height, line.height)
            emoji, line = _render_emoji(face.emoji, spot, size, rng), Box.from_union([line, spot])
        lines.append(line)

    pose: Array = cv2.getRotationMatrix2D((middle, center), face.tilt, 1)
    pose[0] += [0, -face.slant, face.slant * center]
    pose[:, 2] += rng.random() * (rng.random() < 0.5), rng.random() * (rng.random() < 0.5)

    def transform_mask(image: Array) -> Array:
        return cv2.warpAffine(image, pose, size)

    cover = transform_mask(np.asarray(fill, np.float32) / 255)
    outer = np.maximum(cover, transform_mask(np.asarray(stroked, np.float32) / 255))
    return TextMasks(cover, outer, None if emoji is None else transform_mask(emoji), lines, words)
