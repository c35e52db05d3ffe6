"""Random text styles, and blocks of text rendered in them."""

import math
import random
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from unburn.imaging.operations import Array
from unburn.training.synthesis.colors import RGB_TO_YUV, sample_color
from unburn.training.synthesis.libass import escape_text, render_events
from unburn.training.synthesis.video.assets import UNSPACED_SCRIPTS, VideoAssets
from unburn.training.synthesis.video.graphics import (
    Graphic,
    LineLabel,
    Rect,
    create_layer,
    draw_boxes,
    merge_graphics,
    pad_rect,
    unite_rects,
)

CHARACTER_ASPECT = 0.55  # mean advance of a Latin character over the text height

_CANVAS_SIZE = 4000, 600
_PREMULTIPLIED_RGBA_TO_YUVA = np.vstack([RGB_TO_YUV, [0, 0, 0, 1]])
_YUV_TO_RGB = np.linalg.inv(_PREMULTIPLIED_RGBA_TO_YUVA)[:3]
_COMMON_FONT_NAMES = (
    "liberation",
    "dejavu",
    "roboto",
    "noto",
    "arimo",
    "open",
    "montserrat",
    "nimbussans",
    "poppins",
)

type Lines = list[list[str]]  # the words of each line


@dataclass(frozen=True)
class TextStyle:
    script: str
    font_path: Path
    size: float  # pixels from ascender to descender
    color: Array
    edge_color: Array
    accent_color: Array
    tags: str = ""  # ASS overrides
    outline_width: float = 0
    shadow_offset: float = 0
    shadow_sigma: float = 0
    shadow_opacity: float = 0
    box_shape: str = ""  # "lines", "block", "bar" or none
    box_opacity: float = 1
    box_padding: tuple[float, float] = (0, 0)
    box_radius: float = 0
    line_pitch: float = 1.3
    alignment: float = 0.5  # 0 for left, 1 for right
    is_uppercase: bool = False


@cache
def _is_common_font(font_path: Path) -> bool:
    return font_path.name.lower().startswith(_COMMON_FONT_NAMES)


def sample_log_uniform(rng: random.Random, low: float, mode: float, high: float) -> float:
    return math.exp(rng.triangular(math.log(low), math.log(high), math.log(mode)))


def sample_style(
    assets: VideoAssets, rng: random.Random, size: float, effects: dict[str, float], script: str = ""
) -> TextStyle:
    """`effects` weights "plain", "outline", "shadow", "glow" and "box"."""
    script, effect = (
        script or assets.sample_script(rng),
        rng.choices(list(effects), list(effects.values()))[0],
    )
    fonts = assets.fonts[script]
    common_fonts = [path for path in fonts if _is_common_font(path)] or fonts
    is_dark = rng.random() < {"box": 0.35, "plain": 0.2}.get(effect, 0.06)
    light, dark = (0.68, 0.0), (0.0, 0.8)
    color = sample_color(rng, *(dark if is_dark else light))
    edge_color = sample_color(rng, *(light if is_dark else dark))
    if abs(color[0] - edge_color[0]) < 50:
        edge_color = sample_color(rng, *((0, 1) if color[0] > 125 else (1, 0)))
    has_outline = effect == "outline" or (effect != "plain" and rng.random() < 0.12)
    has_shadow = effect in {"shadow", "glow"} or (has_outline and rng.random() < 0.3)
    tags = r"\b1" * (rng.random() < 0.15) + r"\i1" * (rng.random() < 0.05)
    tags += rf"\fscx{rng.uniform(70, 125):.0f}" * (rng.random() < 0.12)
    tags += rf"\fsp{size * rng.uniform(0.03, 0.35):.1f}" * (rng.random() < 0.07)
    tags += rf"\blur{rng.uniform(0.3, 0.8):.1f}" * (rng.random() < 0.15)
    return TextStyle(
        script,
        rng.choice(common_fonts if rng.random() < 0.35 else fonts),
        size,
        color,
        edge_color,
        sample_color(rng, 0.05, 0),
        tags,
        outline_width=has_outline * size * sample_log_uniform(rng, 0.02, 0.065, 0.2),
        shadow_offset=(effect != "glow") * size * rng.uniform(0.03, 0.12),
        shadow_sigma=size * rng.uniform(0.03, 0.22) * (effect == "glow" or rng.random() < 0.4),
        shadow_opacity=has_shadow * rng.choice([1, rng.uniform(0.4, 1), rng.uniform(0.5, 2)]),
        box_shape=rng.choice(["lines"] * 5 + ["block"] * 4 + ["bar"]) if effect == "box" else "",
        box_opacity=rng.choice([1, rng.uniform(0.35, 0.95), rng.uniform(0.5, 0.8)]),
        box_padding=(size * rng.uniform(0.05, 0.8), size * rng.uniform(0.05, 0.5)),
        box_radius=size * rng.uniform(0.1, 0.6) * (rng.random() < 0.4),
        line_pitch=rng.triangular(1.0, 1.8, 1.2),
        alignment=0.5 if rng.random() < 0.85 else 0,
        is_uppercase=rng.random() < 0.15,
    )


def _format_color(color: Array) -> str:
    return "&H{2:02X}{1:02X}{0:02X}&".format(*np.rint(_YUV_TO_RGB @ [*color, 1]).clip(0, 255).astype(int))


@cache
def _measure_font_scale(font_path: Path, script: str) -> float:
    """Return the ASS font size per pixel of text height, which depends on the font's line metrics."""
    samples = {"chinese": "的一", "japanese": "のす", "hangul": "한는", "arabic": "الم", "hebrew": "לק"}
    samples |= {"devanagari": "किए", "thai": "ปีน", "bengali": "কি", "tamil": "தி", "telugu": "తి"}
    samples |= {"malayalam": "ക്കി", "cyrillic": "Нр", "greek": "Ηρ"}
    rendered = render_events([r"{\fs60}" + samples.get(script, "Hp")], font_path, _CANVAS_SIZE)
    height = np.count_nonzero(rendered.glyph_mask.max(1) > 0.5) if rendered else 0
    return 60 / (int(height) if height > 15 else 42)  # a font may lack the sample's characters


def render_line(style: TextStyle, words: list[str], word_tags: dict[int, str] | None = None) -> Graphic:
    """Render one line, centered on the origin. `word_tags` are ASS overrides, by word index."""
    base_tags = rf"\1c{_format_color(style.color)}\alpha&H00&"
    pieces = [escape_text(word.upper() if style.is_uppercase else word) for word in words]
    for index, tags in (word_tags or {}).items():
        pieces[index] = f"{{{tags}}}{pieces[index]}{{{base_tags}}}"
    font_size = style.size * _measure_font_scale(style.font_path, style.script)
    event = rf"{{\fs{font_size:.2f}\bord{style.outline_width:.2f}\3c{_format_color(style.edge_color)}"
    event += f"{base_tags}{style.tags}}}" + ("" if style.script in UNSPACED_SCRIPTS else " ").join(pieces)
    rendered = render_events([event], style.font_path, _CANVAS_SIZE)
    if rendered is None:
        return Graphic(0, 0, np.zeros((1, 1, 5), np.float32))
    x, y, width, height = cv2.boundingRect((rendered.rgba[..., 3] > 0.01).view(np.uint8))
    crop = np.s_[y : y + max(height, 1), x : x + max(width, 1)]
    layer = np.dstack(
        [cv2.transform(rendered.rgba[crop], _PREMULTIPLIED_RGBA_TO_YUVA), rendered.glyph_mask[crop]]
    )
    left, top = rendered.left + x - _CANVAS_SIZE[0] // 2, rendered.top + y - _CANVAS_SIZE[1] // 2
    x, y, width, height = cv2.boundingRect((layer[..., 4] > 0.25).view(np.uint8))
    labels = [LineLabel.from_rect((left + x, top + y, left + x + width, top + y + height))]
    return Graphic(left, top, layer, labels if width else [])


def _add_shadow(style: TextStyle, text: Graphic) -> Graphic:
    if not style.shadow_opacity:
        return text
    color = style.edge_color if not style.shadow_offset else np.array([16, 128, 128], np.float32)
    margin = round(2 * style.shadow_sigma)
    alpha = np.pad(text.layer[..., 3], margin)
    if style.shadow_sigma > 0.3:
        alpha = cv2.GaussianBlur(alpha, (0, 0), style.shadow_sigma)
    layer = create_layer(np.minimum(alpha * style.shadow_opacity, 1), color)
    offset = math.ceil(style.shadow_offset) - margin
    return merge_graphics([Graphic(text.left + offset, text.top + offset, layer), text])


def _get_word_rect(style: TextStyle, words: list[str], index: int) -> Rect | None:
    hidden = {other: r"\alpha&HFF&" for other in range(len(words)) if other != index}
    return next((label.rect for label in render_line(style, words, hidden).lines), None)


def render_block(style: TextStyle, lines: Lines, animation: str = "", word_index: int = 0) -> Graphic:
    """Render lines with their shadow and box. The first line is centered on the origin's row.

    `animation` is the effect on the word at `word_index`: "highlight", "karaoke", "pill" or "reveal".
    """
    graphics, pills, first_index = [], [], 0
    accent = rf"\1c{_format_color(style.accent_color)}"
    for row, words in enumerate(lines):
        current, indices = word_index - first_index, range(len(words))
        word_tags = {
            "highlight": {index: accent for index in indices if index == current},
            "karaoke": {index: accent for index in indices if index <= current},
            "reveal": {index: r"\alpha&HFF&" for index in indices if index > current},
        }.get(animation)
        line = render_line(style, words, word_tags)
        extent = render_line(style, words) if animation == "reveal" and style.alignment != 0.5 else line
        offset = (0.5 - style.alignment) * extent.layer.shape[1], row * style.line_pitch * style.size
        graphics.append(line.translate_by(*offset))
        if animation == "pill" and current in indices and (rect := _get_word_rect(style, words, current)):
            rect = pad_rect((rect[0], -0.5 * style.size, rect[2], 0.5 * style.size), *[0.2 * style.size] * 2)
            pills.append(draw_boxes([rect], style.accent_color, style.box_radius).translate_by(*offset))
        first_index += len(words)
    text = _add_shadow(style, merge_graphics(graphics))
    rects = [
        pad_rect(
            unite_rects([label.rect, (label.rect[0], middle - half, label.rect[2], middle + half)]),
            *style.box_padding,
        )
        for row, graphic in enumerate(graphics)
        for label in graphic.lines
        for middle, half in [(row * style.line_pitch * style.size, 0.45 * style.size)]
    ]
    if not (style.box_shape and rects):
        return merge_graphics([*pills, text])
    if style.box_shape != "lines":
        rects = [unite_rects(rects)]
    if style.box_shape == "bar":
        rects = [(-700, rects[0][1], 700, rects[0][3])]
    return merge_graphics(
        [draw_boxes(rects, style.edge_color, style.box_radius, style.box_opacity), *pills, text]
    )


def render_columns(style: TextStyle, lines: Lines) -> Graphic:
    """Render vertical text, from right to left."""
    columns = []
    for index, words in enumerate(lines):
        characters = [[character] for character in "".join(words)]
        column = render_block(replace(style, line_pitch=1.08, alignment=0.5, box_shape=""), characters)
        labels = [LineLabel.from_rect(unite_rects([line.rect for line in column.lines] or [column.rect]))]
        columns.append(replace(column, lines=labels).translate_by(-index * 1.4 * style.size, 0))
    return merge_graphics(columns)


def render_emoji(assets: VideoAssets, rng: random.Random, side: float, color: Array | None = None) -> Graphic:
    """Return an emoji, or with `color` a single-color emblem cut from one."""
    rgba = rng.choice(assets.sprites)
    rgba = cv2.resize(rgba, (max(round(side), 4),) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    yuv, alpha = cv2.transform(rgba[..., :3].copy(), RGB_TO_YUV), rgba[..., 3] / 255
    if color is not None:
        alpha *= np.clip((yuv[..., 0] - 0.7 * np.median(yuv[..., 0][alpha > 0.3 * alpha.max()])) / 30, 0, 1)
    x, y, width, height = cv2.boundingRect((alpha > 0.3).view(np.uint8))
    labels = [LineLabel.from_rect((x, y, x + width, y + height), is_graphic=True)]
    layer = create_layer(alpha, yuv if color is None else color, is_glyph=True)
    return Graphic(0, 0, layer, labels if width else [])
