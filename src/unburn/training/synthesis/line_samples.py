"""Training samples for the recognizer's extension head: one caption line, cropped as in a scan."""

import random
import re
from dataclasses import replace

import cv2
import numpy as np

from unburn.imaging.operations import Array, to_rgb
from unburn.training.synthesis.backgrounds import choose_source
from unburn.training.synthesis.colors import sample_color
from unburn.training.synthesis.sentences import SentenceSampler, encode_label, get_font_characters
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.synthesis.video.graphics import Graphic, merge_graphics
from unburn.training.synthesis.video.text import render_block, render_emoji, sample_log_uniform, sample_style

LINE_HEIGHT, LINE_WIDTH = 48, 400

_EFFECTS = {"outline": 40, "plain": 22, "shadow": 12, "glow": 6, "box": 20.0}
_SCRIPT_WEIGHTS = {"latin": 26, "vietnamese": 38, "greek": 24, "cyrillic": 3}
_DEFAULT_SCRIPT_WEIGHT = 0.6  # the head learns to report such text as unknown
_LETTER_SPACED_SCRIPTS = frozenset({"latin", "vietnamese", "cyrillic", "greek", "chinese", "japanese"})
_MIN_CONTRAST = 22


class LineSampleGenerator:
    def __init__(self, assets: VideoAssets, alphabet: str) -> None:
        self._assets, self._sentences = assets, SentenceSampler(assets.words)
        self._alphabet = alphabet

    def _render_text(self, script: str, rng: random.Random) -> tuple[Graphic, str]:
        """Return the line, whose own label is the first of its lines, and its text."""
        size = sample_log_uniform(rng, 13 if script == "vietnamese" else 10, 27, 46)
        style = sample_style(self._assets, rng, size, _EFFECTS, script)
        tags = style.tags if script in _LETTER_SPACED_SCRIPTS else re.sub(r"\\fsp[\d.]+", "", style.tags)
        tags += r"\i1" * (rng.random() < 0.08)
        style = replace(style, tags=tags, is_uppercase=False, box_shape=style.box_shape and "lines")
        length = rng.choice([rng.uniform(1, 10), rng.uniform(10, 18), rng.uniform(10, 18)])
        text = self._sentences.sample_line(script, length, get_font_characters(style.font_path), rng)
        words = [text] if script in {"thai", "chinese", "japanese"} else text.split()
        animation = (
            rng.choice(["highlight", "karaoke", "pill"]) if rng.random() < 0.08 and script == "latin" else ""
        )
        line = render_block(style, [words], animation, rng.randrange(len(words))) if text else None
        if not (line and line.lines):
            return self._render_text(script, rng)
        _, top, right, bottom = line.lines[0].rect
        parts = [line]
        if rng.random() < 0.02:
            parts.append(
                render_emoji(self._assets, rng, 1.1 * size).align_to(
                    right + 0.2 * size, (top + bottom) / 2, 0
                )
            )
            corners = line.lines[0].corners + np.outer([0, 1, 1, 0], [1.3 * size, 0])
            parts[0] = replace(line, lines=[replace(line.lines[0], corners=corners)])
        if rng.random() < 0.25 and not style.box_shape:  # the line above or below
            pitch = max(style.line_pitch * size, bottom - top + 1) * rng.choice([-1, 1])
            parts.append(line.translate_by(rng.uniform(-3, 3) * size, pitch))
        return merge_graphics(parts), text

    def _sample_background(self, width: int, height: int, rng: random.Random) -> Array:
        if rng.random() < 0.12:
            return np.full((height, width, 3), sample_color(rng, 0.2, 0.5), np.uint8)
        source = rng.choice(choose_source(self._assets.footage, rng))
        scale = min(rng.uniform(0.4, 1.6), (source.shape[1] - 1) / width, (source.shape[0] - 1) / height)
        crop_width, crop_height = max(round(width * scale), 1), max(round(height * scale), 1)
        left, top = (
            rng.randint(0, source.shape[1] - crop_width),
            rng.randint(0, source.shape[0] - crop_height),
        )
        background = cv2.resize(source[top : top + crop_height, left : left + crop_width], (width, height))
        return (
            cv2.blur(background, (rng.randint(2, 12), rng.randint(1, 4)))
            if rng.random() < 0.3
            else background
        )

    def render_sample(self, rng: random.Random) -> tuple[Array, str]:
        """Return an RGB line of height LINE_HEIGHT, and its label."""
        scripts = list(self._assets.fonts)
        script = rng.choices(
            scripts, [_SCRIPT_WEIGHTS.get(name, _DEFAULT_SCRIPT_WEIGHT) for name in scripts]
        )[0]
        line, text = self._render_text(script, rng)
        left, top, right, bottom = line.lines[0].rect
        size = max(bottom - top, 7)
        height = round(size * rng.triangular(1.15, 1.8, 1.4))
        margins = [size * rng.uniform(0.1, 0.5) for _ in range(2)]
        width = round(right - left + sum(margins))
        line = line.translate_by(
            margins[0] - left, height / 2 - (top + bottom) / 2 + rng.gauss(0, 0.05 * size)
        )
        for _ in range(5):
            image = self._sample_background(width, height, rng)
            line.apply_opacity(rng.uniform(0.5, 1) if rng.random() < 0.05 else 1).composite_over(image)
            view, layer = line.get_overlap(image)
            is_glyph = (layer[..., 4] > 0.45).view(np.uint8)
            ring = (
                cv2.dilate(is_glyph, np.ones((5, 5), np.uint8))
                - cv2.dilate(is_glyph, np.ones((3, 3), np.uint8)) // 2
                - is_glyph
            )
            if np.abs(np.subtract(cv2.mean(view, is_glyph), cv2.mean(view, ring))).sum() > _MIN_CONTRAST:
                break
        image = to_rgb(image)
        if size > 18 and rng.random() < 0.25:  # an upscaled video
            scale = rng.uniform(14 / size, 1)
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if rng.random() < 0.7:
            _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(30, 92)])
            image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        scaled_width = round(width * LINE_HEIGHT / height * rng.uniform(0.95, 1.25))
        if scaled_width > 1.15 * LINE_WIDTH:
            return self.render_sample(rng)
        interpolation = cv2.INTER_CUBIC if len(image) < LINE_HEIGHT else cv2.INTER_LINEAR
        image = cv2.resize(
            image, (int(np.clip(scaled_width, 8, LINE_WIDTH)), LINE_HEIGHT), interpolation=interpolation
        )
        return image, encode_label(text, self._alphabet)
