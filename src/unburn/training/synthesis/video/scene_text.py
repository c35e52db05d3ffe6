"""Text that is part of the picture: signs, shirts, slides, documents, interfaces and credits."""

import math
from dataclasses import replace

import cv2
import numpy as np

from unburn.imaging.operations import Array
from unburn.training.synthesis.colors import sample_color
from unburn.training.synthesis.video.captions import Canvas
from unburn.training.synthesis.video.graphics import Graphic, LineLabel, draw_boxes, get_similarity
from unburn.training.synthesis.video.text import (
    CHARACTER_ASPECT,
    TextStyle,
    render_block,
    render_emoji,
    render_line,
    sample_log_uniform,
    sample_style,
)


def render_sign(canvas: Canvas, background: Array) -> Graphic:
    """Return text as a camera sees it on `background`: in perspective, unevenly lit and soft."""
    rng = canvas.rng
    size = sample_log_uniform(rng, 6, 14, 60)
    style = sample_style(canvas.assets, rng, size, {"box": 6, "plain": 5, "outline": 0.5})
    if rng.random() < 0.3:
        style = replace(style, color=sample_color(rng, 0, 0.7), edge_color=sample_color(rng, 0.9, 0))
    padding = size * rng.uniform(0.2, 1.5), size * rng.uniform(0.2, 1.8)
    style = replace(style, box_shape=style.box_shape and "block", box_opacity=1, box_padding=padding)
    style = replace(style, is_uppercase=rng.random() < 0.6)
    line_count = rng.choice([1, 1, 1, 2, 2, 3, 5]) if size < 25 else rng.randint(1, 2)
    width_fraction = min(0.6, size * rng.uniform(3, 13) / canvas.width)
    sign = render_block(style, canvas.sample_lines(style, line_count, width_fraction))
    sign = sign.align_to(rng.uniform(0.05, 0.95) * canvas.width, rng.uniform(0.05, 0.9) * canvas.height)
    corners = LineLabel.from_rect(sign.rect).corners
    skew = min(sign.layer.shape[:2]) * rng.choice([0.01, 0.03, 0.06, 0.12])
    skewed = corners + [[rng.gauss(0, skew) for _ in range(2)] for _ in range(4)]
    matrix = cv2.getPerspectiveTransform(corners.astype(np.float32), skewed.astype(np.float32))
    sign = sign.warp_perspective(
        get_similarity(sign.center, 1, rng.gauss(0, rng.choice([1, 3, 12]))) @ matrix
    )
    sign = sign.apply_blur(rng.triangular(0.2, 1.3, 0.5))
    behind, layer = sign.get_overlap(background)
    if behind.size:
        ambient = np.array(cv2.mean(behind)[:3], np.float32)
        contrast, texture = rng.uniform(0.4, 0.92), rng.uniform(0, 0.12 if style.box_shape else 0.3)
        gains = np.array([[rng.uniform(0.75, 1.1) for _ in range(3)] for _ in range(2)], np.float32)
        shading = cv2.resize(gains, layer.shape[1::-1])
        alpha = layer[..., 3:4]
        layer[..., :3] = contrast * layer[..., :3] + alpha * (
            (1 - contrast) * ambient + texture * (behind - ambient)
        )
        layer[..., 0] *= shading
    return sign


def render_sponsor_wall(canvas: Canvas, wall_color: Array) -> list[Graphic]:
    """Return a grid of two repeated names, as behind a press conference: frontal, but soft and dull."""
    rng, size = canvas.rng, sample_log_uniform(canvas.rng, 10, 20, 40)
    sigma, opacity, names = rng.uniform(0.3, 1.3), rng.uniform(0.35, 0.95), []
    for _ in range(2):
        style = sample_style(canvas.assets, rng, size, {"plain": 1})
        style = replace(style, color=sample_color(rng, *((0, 0.5) if wall_color[0] > 120 else (0.7, 0))))
        name = render_line(style, canvas.assets.sample_words(style.script, rng.uniform(4, 14), rng))
        names.append(name.apply_blur(sigma).apply_opacity(opacity))
    dx, dy = (
        max(name.layer.shape[1] for name in names) * rng.uniform(1.15, 1.8),
        max(size * rng.uniform(1.6, 5), 45),
    )
    return [
        names[(row + column) % 2].align_to(float(x) + row % 2 * dx / 2, float(y))
        for row, y in enumerate(np.arange(rng.random() * dy, canvas.height, dy))
        for column, x in enumerate(np.arange(-dx / 3, canvas.width + dx / 3, max(dx, 90)))
    ]


class _Page:
    """Collects the graphics of a slide, a document, an interface or the credits."""

    def __init__(self, canvas: Canvas, paper_color: Array) -> None:
        self._canvas, self._rng = canvas, canvas.rng
        self.graphics: list[Graphic] = []
        self._style = sample_style(canvas.assets, canvas.rng, 10, {"plain": 1})
        self._paper_color = paper_color

    def _get_style(self, size: float, background: Array | None = None) -> TextStyle:
        is_light = (self._paper_color if background is None else background)[0] > 120
        color = sample_color(self._rng, *((0, 0.8) if is_light else (0.75, 0)))
        return replace(self._style, size=size, color=color, is_uppercase=False)

    def _add_line(
        self, style: TextStyle, x: float, y: float, width: float, anchor: float = 0, prefix: str = ""
    ) -> None:
        words = self._canvas.assets.sample_words(
            style.script, width / (CHARACTER_ASPECT * style.size), self._rng
        )
        self.graphics.append(render_line(style, [prefix + words[0], *words[1:]]).align_to(x, y, anchor))

    def _add_paragraphs(self, style: TextStyle, left: float, top: float, width: float, bottom: float) -> None:
        rng = self._rng
        pitch, prefix = style.size * rng.uniform(1.25, 2.4), rng.choice(["", "", "• ", "- ", "1. ", "$ "])
        for y in np.arange(top, min(bottom, top + 16 * pitch), pitch):
            if rng.random() < 0.85:
                indent = style.size * rng.choice([0, 0, 0, 2])
                self._add_line(style, left + indent, y, width * rng.triangular(0.1, 1, 0.9), prefix=prefix)

    def _add_button(self, x: float, y: float, size: float) -> None:
        rng = self._rng
        color, width = sample_color(rng, 0.25, 0.25), size * rng.uniform(4, 12)
        rect = x - width / 2, y - size * rng.uniform(1, 2), x + width / 2, y + size * rng.uniform(1, 2)
        self.graphics.append(draw_boxes([rect], color, size * rng.choice([0, 0.4, 2])))
        self._add_line(self._get_style(size, color), x, y, 0.6 * width, 0.5)

    def draw_slide(self) -> None:
        rng, width, height = self._rng, self._canvas.width, self._canvas.height
        size, left = sample_log_uniform(rng, 14, 22, 40), width * rng.uniform(0.04, 0.15)
        y, banner = (
            rng.uniform(0.08, 0.2) * height,
            sample_color(rng, 0.1, 0.2) if rng.random() < 0.3 else None,
        )
        if banner is not None:
            self.graphics.append(draw_boxes([(0, y - size, width, y + size)], banner))
        x, anchor = rng.choice([(left, 0), (width / 2, 0.5)])
        self._add_line(self._get_style(size, banner), x, y, width * rng.uniform(0.25, 0.75), anchor)
        body = self._get_style(size * rng.uniform(0.4, 0.8))
        if rng.random() < 0.75:
            self._add_paragraphs(
                body, left, y + 2.2 * size, width * rng.uniform(0.4, 0.8), height * rng.uniform(0.4, 0.9)
            )
        else:
            for row in range(rng.randint(1, 3)):
                for column in range(count := rng.randint(1, 3)):
                    self._add_button(
                        (column + 0.5) * width / count, y + (row + 1.2) * 0.2 * height, min(body.size, 14)
                    )
        if rng.random() < 0.4:
            emoji = render_emoji(self._canvas.assets, rng, rng.uniform(30, 90))
            self.graphics.append(
                emoji.align_to(width * rng.uniform(0.8, 0.92), height * rng.uniform(0.4, 0.7))
            )

    def draw_document(self) -> None:
        rng, width, height = self._rng, self._canvas.width, self._canvas.height
        style, left = self._get_style(sample_log_uniform(rng, 6, 10, 20)), width * rng.uniform(0.01, 0.25)
        self._add_paragraphs(
            style, left, height * rng.uniform(0.03, 0.2), width - 2 * left, height * rng.uniform(0.5, 1)
        )

    def draw_interface(self) -> None:
        rng, width, height = self._rng, self._canvas.width, self._canvas.height
        size, panel = sample_log_uniform(rng, 5, 8, 15), sample_color(rng, 0.45, 0.4)
        sidebar = width * rng.uniform(0.15, 0.3) * (rng.random() < 0.6)
        self.graphics.append(draw_boxes([(0, 0, width, 3 * size), (0, 0, sidebar, height)], panel))
        style = self._get_style(size, panel)
        for x in np.arange(size, width * rng.uniform(0.3, 1), 9 * size):
            self._add_line(style, x, 1.5 * size, 2 * size)
        if sidebar:
            self._add_paragraphs(style, size, 5 * size, 0.6 * sidebar, height * rng.uniform(0.3, 0.8))
        middle = height * rng.uniform(0.3, 0.7)
        self._add_paragraphs(
            self._get_style(size * rng.uniform(1, 1.6)),
            sidebar + 3 * size,
            7 * size,
            0.7 * (width - sidebar),
            middle,
        )
        for y in np.arange(middle + 3 * size, height, size * rng.uniform(6, 14))[:3]:
            self._add_button(rng.choice([width / 2, rng.uniform(sidebar + 6 * size, width)]), y, 1.2 * size)

    def draw_credits(self) -> None:
        rng, style = self._rng, self._get_style(sample_log_uniform(self._rng, 8, 13, 22))
        pitch = max(style.size * rng.uniform(1.4, 3), self._canvas.height / 14)
        for index in range(math.ceil(1.3 * self._canvas.height / pitch)):
            if rng.random() < 0.85:
                self._add_line(
                    style, self._canvas.width / 2, (index + 1) * pitch, style.size * rng.uniform(4, 14), 0.5
                )


def render_page(canvas: Canvas, form: str, paper_color: Array) -> list[Graphic]:
    """Return the parts of a "slide", "document", "interface" or "credits" page, in reading order."""
    page = _Page(canvas, paper_color)
    getattr(page, f"draw_{form}")()
    return page.graphics
