"""Caption styles, and captions rendered in them as layers."""

import colorsys
import math
import random
from dataclasses import dataclass

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, to_yuv
from unburn.training.synth.fonts import FontLibrary, Script
from unburn.training.synth.text_rendering import TextMasks, Typeface, render_random_text


@dataclass
class Layer:
    alpha: Array
    premultiplied_color: Array  # color times alpha

    @classmethod
    def from_alpha(cls, alpha: Array, color: Array) -> Layer:
        return cls(alpha, cv2.merge([alpha] * 3) * color)

    @classmethod
    def create_empty(cls, size: tuple[int, int]) -> Layer:
        return cls(np.zeros(size[::-1], np.float32), np.zeros((*size[::-1], 3), np.float32))

    def composite_over(self, image: Array, opacity: float = 1.0) -> Array:
        return image * cv2.merge([1 - opacity * self.alpha] * 3) + opacity * self.premultiplied_color

    def composite_onto(self, under: Layer) -> Layer:
        return Layer(
            self.alpha + under.alpha * (1 - self.alpha), self.composite_over(under.premultiplied_color)
        )


@dataclass
class Caption:
    """From the bottom up: a background box, a shadow or glow, and the opaque foreground."""

    background_box: Layer
    shadow: Layer
    foreground: Layer
    glyphs: Array  # coverage of the glyph fill
    lines: list[Box]

    def flatten_layers(self) -> Layer:
        return self.foreground.composite_onto(self.shadow.composite_onto(self.background_box))


def sample_color(rng: random.Random, white: float, black: float) -> Array:
    """Return white, black or a hue, with the given probabilities for the first two."""
    draw = rng.random()
    if draw < white:
        rgb = (rng.choice([1.0, 1.0, rng.uniform(0.65, 1)]),) * 3
    elif draw < white + black:
        rgb = (rng.choice([0.0, 0.0, rng.uniform(0, 0.25)]),) * 3
    else:
        hue = rng.choice([rng.uniform(0.11, 0.17), rng.random(), rng.random()])
        rgb = colorsys.hsv_to_rgb(hue, rng.uniform(0.3, 1), rng.choice([1, 1, rng.uniform(0.4, 1)]))
    return to_yuv(np.array([[rgb]], np.float32) * 255)[0, 0]


def _blur_coverage(cover: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(cover, (0, 0), sigma) if sigma > 0.2 else cover


def _draw_rounded_box(canvas: Array, box: Box, radius: int) -> None:
    radius = max(0, min(radius, box.min_side // 2 - 1))
    left, top, right, bottom = box.pad(-radius)
    cv2.rectangle(canvas, (left, top), (right, bottom), 255, -1)
    if radius:
        cv2.rectangle(canvas, (left, top), (right, bottom), 255, 2 * radius, cv2.LINE_AA)


def render_banner(size: tuple[int, int], rng: random.Random) -> Layer:
    """Render stacked news bars, which are behind the text and are not erased with it."""
    bars = Layer.create_empty(size)
    top, opacity = rng.randrange(size[1] // 2), rng.choice([1, rng.uniform(0.5, 0.9)])
    for _ in range(rng.randint(1, 3)):
        rows = slice(top, top := top + rng.randint(16, 70))
        ramp = np.linspace(0, rng.choice([0, rng.random()]), len(bars.alpha[rows]))[:, None, None]
        bars.alpha[rows] = opacity
        bars.premultiplied_color[rows] = opacity * (
            sample_color(rng, 0.25, 0.2) * (1 - ramp) + sample_color(rng, 0.4, 0.4) * ramp
        )
    return bars


class Style:
    """One random appearance, in which any number of captions can be rendered."""

    def __init__(
        self,
        fonts: FontLibrary,
        rng: random.Random,
        script: Script | None = None,
        ems: tuple[int, int, int] = (11, 84, 38),
    ) -> None:
        """`ems` holds the minimum, maximum and most likely font sizes, in pixels."""
        self.rng = rng
        style_weights = {"outline": 30, "shadowed": 16, "glow": 12, "bare": 18, "shadow": 8, "box": 20}
        (self.style_name,) = rng.choices(list(style_weights), list(style_weights.values()))
        em = round(math.exp(rng.triangular(*map(math.log, ems))))
        script, file = fonts.choose_font(rng, script)
        outlined = self.style_name in {"outline", "shadowed", "glow"} or (
            self.style_name == "box" and rng.random() < 0.1
        )
        self.face = Typeface(
            script,
            file,
            em,
            stroke=max(0.7, em * rng.choice([rng.uniform(0.02, 0.07), rng.uniform(0.04, 0.13)])) * outlined,
            capitals=rng.random() < 0.25,
            tracking=em * rng.uniform(0.05, 0.35) * (rng.random() < 0.06 and not script.marks),
            slant=rng.uniform(0.1, 0.25) * (rng.random() < 0.06),
            tilt=rng.uniform(-15, 15) * (rng.random() < 0.05 and self.style_name != "box"),
            emoji=fonts.emoji if rng.random() < 0.04 else None,
        )
        self.center = rng.uniform(0.3, 0.7)
        self.dark = rng.random() < {"box": 0.4, "bare": 0.2}.get(self.style_name, 0.07)
        light, deep = (0.62, 0.0), (0.0, 0.85)
        self.fill = sample_color(rng, *(deep if self.dark else light))
        self.edge = sample_color(rng, *(light if self.dark else deep))
        self.shadow_color = self.edge if self.style_name == "glow" else sample_color(rng, 0.0, 0.95)
        self.accent = sample_color(rng, 0.1, 0) if rng.random() < 0.2 else None
        self.opacity = rng.uniform(0.45, 0.95) if rng.random() < 0.07 else 1.0
        self.softness = rng.uniform(0.4, 1.1) * min(1, em / 30) * (rng.random() < 0.25)
        self.shadow_opacity = rng.choice([1.0, rng.uniform(0.35, 1), rng.uniform(0.5, 0.9)])
        self.shadow_blur = em * rng.uniform(0.03, 0.18) * (self.style_name == "glow" or rng.random() < 0.4)
        drop = max(1.0, em * rng.uniform(0.02, 0.11)) * (self.style_name != "glow")
        self.shadow_offset = drop * rng.choice([1, 1, 1, 0, -1]), drop
        self.box_opacity = rng.choice([1.0, rng.uniform(0.3, 0.9), rng.uniform(0.45, 0.8)])
        self.box_shape = rng.choice(["block", "block", "lines", "lines", "bar"])
        self.padding = em * rng.uniform(0.1, 0.6), em * rng.uniform(0.02, 0.4)
        self.radius = round(em * rng.uniform(0.1, 0.4)) * (rng.random() < 0.3)

    def sample_caption(self, size: tuple[int, int]) -> Caption:
        """Render random text on a canvas of `size`."""
        return self.render_caption(render_random_text(self.face, size, self.center * size[1], self.rng))

    def render_caption(self, text: TextMasks) -> Caption:
        fill, outer = _blur_coverage(text.fill, self.softness), _blur_coverage(text.stroked, self.softness)
        shadow = Layer.create_empty(text.size)
        if self.style_name in {"shadowed", "shadow", "glow"}:
            move = np.array([[1, 0, self.shadow_offset[0]], [0, 1, self.shadow_offset[1]]], np.float32)
            cast = _blur_coverage(cv2.warpAffine(outer, move, text.size), self.shadow_blur)
            shadow = Layer.from_alpha(cast * self.shadow_opacity, self.shadow_color)
        foreground = Layer.from_alpha(fill, self._sample_fill_colors(text))
        if self.face.stroke and (self.style_name != "glow" or self.rng.random() < 0.15):
            foreground = foreground.composite_onto(Layer.from_alpha(outer, self.edge))
        if self.accent is not None and text.words and self.rng.random() < 0.2:
            word = self.rng.choice(text.words)
            rule = np.zeros(text.size[::-1], np.uint8)
            _draw_rounded_box(
                rule, word._replace(top=word.bottom - 1 - word.height // 20).translate(0, -word.height / 9), 0
            )
            foreground = foreground.composite_onto(
                Layer.from_alpha(rule.astype(np.float32) / 255, self.accent)
            )
        if text.emoji is not None:
            foreground = Layer.from_alpha(
                text.emoji[..., 3] / 255, to_yuv(text.emoji[..., :3].copy())
            ).composite_onto(foreground)
        foreground = Layer(foreground.alpha * self.opacity, foreground.premultiplied_color * self.opacity)
        return Caption(self._render_box(text), shadow, foreground, fill, text.lines)

    def _sample_fill_colors(self, text: TextMasks) -> Array:
        if self.accent is None or not text.words:
            return self.fill
        canvas = Box(0, 0, *text.size)
        fraction = np.zeros((*text.size[::-1], 1), np.float32)
        if self.rng.random() < 0.8:
            fraction[self.rng.choice(text.words).intersect(canvas).slices] = 1
        else:
            for line in (line.intersect(canvas) for line in text.lines):
                fraction[line.top : line.bottom] = np.linspace(0, 1, line.height)[:, None, None]
        return self.fill * (1 - fraction) + self.accent * fraction

    def _render_box(self, text: TextMasks) -> Layer:
        if self.style_name != "box":
            return Layer.create_empty(text.size)
        cover = np.zeros(text.size[::-1], np.uint8)
        for box in text.lines if self.box_shape == "lines" else [Box.from_union(text.lines)]:
            box = box.pad(*self.padding)
            _draw_rounded_box(
                cover, box.pad(text.size[0], 0) if self.box_shape == "bar" else box, self.radius
            )
        return Layer.from_alpha(
            _blur_coverage(cover.astype(np.float32) / 255, self.softness) * self.box_opacity, self.edge
        )
