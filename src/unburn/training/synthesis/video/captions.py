"""Streams of captions and titles: subtitles, word-by-word captions, headlines and lower thirds."""

import random
from dataclasses import dataclass, replace
from functools import cache

from unburn.overlays import Kind
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.synthesis.video.events import Event, Renderer, sample_animation
from unburn.training.synthesis.video.graphics import (
    Graphic,
    Rect,
    draw_boxes,
    get_similarity,
    merge_graphics,
)
from unburn.training.synthesis.video.text import (
    CHARACTER_ASPECT,
    Lines,
    TextStyle,
    render_block,
    render_columns,
    render_emoji,
    render_line,
    sample_log_uniform,
    sample_style,
)

_SUBTITLE_EFFECTS = {"outline": 42, "plain": 20, "shadow": 11, "glow": 5, "box": 22.0}
_TITLE_EFFECTS = {"outline": 22, "plain": 32, "shadow": 14, "glow": 7, "box": 25.0}


@dataclass(frozen=True)
class Canvas:
    """What every stream is sampled from, and the frame that it is laid out in."""

    assets: VideoAssets
    rng: random.Random
    width: int
    height: int
    duration: float

    def sample_lines(self, style: TextStyle, line_count: int, width_fraction: float) -> Lines:
        capacity = (
            width_fraction * self.width / (CHARACTER_ASPECT * style.size * (1 + 0.25 * style.is_uppercase))
        )
        return [
            self.assets.sample_words(
                style.script, min(capacity, 90) * self.rng.triangular(0, 1, 0.8), self.rng
            )
            for _ in range(line_count)
        ]

    def sample_intervals(self, min_duration: float, max_duration: float) -> list[tuple[float, float]]:
        rng, intervals = self.rng, []
        start, gap_probability = rng.choice([0, rng.uniform(0, 1.5)]), rng.choice([0, 0.2, 0.6, 1])
        while start < self.duration:
            intervals.append((start, end := start + rng.uniform(min_duration, max_duration)))
            start = end + rng.choice([0.08, rng.uniform(0, 0.5), rng.uniform(0, 2)]) * (
                rng.random() < gap_probability
            )
        return intervals

    def sample_title_intervals(self) -> list[tuple[float, float]]:
        if self.rng.random() < 0.4:
            return [(-1, self.duration + 1)]
        return self.sample_intervals(1.5, 6)[: self.rng.choice([1, 1, 2, 4])]


@dataclass(frozen=True)
class Stream:
    region: Rect  # which other streams must avoid
    events: list[Event]


@dataclass(frozen=True)
class _Layout:
    """The position and the decorations that the cues of one stream share."""

    style: TextStyle
    x: float
    y: float
    is_bottom_aligned: bool = False
    word_animation: str = ""
    second_style: TextStyle | None = None  # of a translation or a subheading
    emoji_probability: float = 0
    max_degrees: float = 0

    def get_region(self, line_count: int, width: float) -> Rect:
        height = self.style.size * self.style.line_pitch * (line_count + bool(self.second_style))
        top = self.y + (0.6 * self.style.size - height if self.is_bottom_aligned else -0.6 * self.style.size)
        left = self.x - self.style.alignment * width
        return left, top, left + width, top + height

    def create_renderer(self, canvas: Canvas, lines: Lines, duration: float) -> Renderer:
        rng, style, word_count = canvas.rng, self.style, sum(map(len, lines))
        second_lines = canvas.sample_lines(self.second_style, 1, 0.7) if self.second_style else []
        emoji_seed = rng.random() if rng.random() < self.emoji_probability else None
        degrees, pitch = rng.uniform(-1, 1) * self.max_degrees, style.line_pitch * style.size

        @cache
        def render_state(word_index: int) -> Graphic:
            visible = lines
            if self.word_animation == "append":
                starts = [sum(map(len, lines[:row])) for row in range(len(lines))]
                visible = [
                    w[: word_index + 1 - s] for w, s in zip(lines, starts, strict=True) if s <= word_index
                ]
            parts = [render_block(style, visible, self.word_animation, word_index)]
            if self.second_style:
                parts.append(
                    render_block(self.second_style, second_lines).translate_by(0, len(lines) * pitch)
                )
            if emoji_seed and parts[0].lines:
                parts.append(
                    _render_emoji_beside(canvas.assets, random.Random(emoji_seed), parts[0], style.size)
                )
            rise = (len(lines) + len(second_lines) - 1) * pitch * self.is_bottom_aligned
            block = merge_graphics(parts).translate_by(self.x, self.y - rise)
            return block.warp_perspective(get_similarity(block.center, 1, degrees)) if degrees else block

        return lambda age: render_state(int(age / duration * word_count) if self.word_animation else 0)


def _render_emoji_beside(assets: VideoAssets, rng: random.Random, block: Graphic, size: float) -> Graphic:
    if rng.random() < 0.5:
        left, top, right, _ = block.lines[0].rect
        emoji = render_emoji(assets, rng, size * rng.uniform(1.1, 2.4))
        return emoji.align_to((left + right) / 2, top - size * rng.uniform(0.2, 0.9), 0.5, 1)
    _, top, right, bottom = block.lines[-1].rect
    emoji = render_emoji(assets, rng, size * rng.uniform(1, 1.35))
    return emoji.align_to(right + size * rng.uniform(0.1, 0.4), (top + bottom) / 2, 0)


def _create_stream(
    canvas: Canvas,
    layout: _Layout,
    kind: Kind,
    intervals: list[tuple[float, float]],
    max_line_count: int,
    width_fraction: float,
    animation_probability: float,
) -> Stream:
    animation = sample_animation(canvas.rng, animation_probability, 0.3 if kind is Kind.CAPTION else 0.7)
    events = []
    for start, end in intervals:
        line_count = max_line_count if len(intervals) == 1 else canvas.rng.randint(1, max_line_count)
        lines = canvas.sample_lines(layout.style, line_count, width_fraction)
        render = layout.create_renderer(canvas, lines, end - start)
        events.append(Event(kind, start, end, animation.apply_to(render, end - start)))
    return Stream(layout.get_region(max_line_count, width_fraction * canvas.width), events)


def _sample_second_style(canvas: Canvas, style: TextStyle, probability: float) -> TextStyle | None:
    rng = canvas.rng
    if rng.random() > probability:
        return None
    size, color = max(6, style.size * rng.uniform(0.45, 1)), rng.choice([style.color, style.accent_color])
    return replace(
        style, script="latin", font_path=rng.choice(canvas.assets.fonts["latin"]), size=size, color=color
    )


def sample_subtitles(canvas: Canvas) -> Stream:
    rng = canvas.rng
    size = min(sample_log_uniform(rng, 5.5, 15, 34), 0.4 * canvas.height)
    style = sample_style(canvas.assets, rng, size, _SUBTITLE_EFFECTS)
    y = canvas.height * rng.choice(
        [*[rng.uniform(0.86, 0.995)] * 6, rng.uniform(0.6, 0.9), rng.uniform(0.2, 0.9)]
    )
    x = canvas.width * (0.5 if style.alignment else rng.uniform(0.02, 0.12))
    width_fraction = rng.uniform(0.5, 1)
    if rng.random() < 0.06:  # inside an inset, or beside a speaker
        x, width_fraction = canvas.width * rng.uniform(0.25, 0.75), 0.4
    layout = _Layout(
        style,
        x,
        y - 0.6 * size,
        is_bottom_aligned=True,
        word_animation=rng.choice(["highlight", "karaoke", "reveal", "append", "pill"])
        * (rng.random() < 0.12),
        second_style=_sample_second_style(canvas, style, 0.25 if style.script != "latin" else 0.03),
    )
    intervals = canvas.sample_intervals(0.7, rng.choice([2.5, 4, 7]))
    line_count = rng.choice([1, 1, 2, 2, 2, 3]) if canvas.height > 6 * size else 1
    return _create_stream(canvas, layout, Kind.CAPTION, intervals, line_count, width_fraction, 0.12)


def sample_social_captions(canvas: Canvas) -> Stream:
    rng = canvas.rng
    style = sample_style(canvas.assets, rng, sample_log_uniform(rng, 11, 25, 70), _SUBTITLE_EFFECTS)
    style = replace(style, alignment=0.5, is_uppercase=rng.random() < 0.55)
    is_single_word = rng.random() < 0.35
    layout = _Layout(
        style,
        canvas.width / 2,
        canvas.height * rng.choice([0.5, rng.uniform(0.45, 0.85), rng.uniform(0.1, 0.88)]),
        word_animation=rng.choice(
            ["", "", "", "highlight", "highlight", "karaoke", "reveal", "append", "pill"]
        ),
        emoji_probability=0.6 * (rng.random() < 0.2),
        max_degrees=7 * (rng.random() < 0.07),
    )
    intervals = canvas.sample_intervals(*((0.15, 0.7) if is_single_word else (0.4, 2.2)))
    width_fraction = 2 * style.size / canvas.width if is_single_word else rng.uniform(0.5, 0.9)
    line_count = 1 if is_single_word else rng.choice([1, 1, 2, 2, 3])
    stream = _create_stream(canvas, layout, Kind.CAPTION, intervals, line_count, width_fraction, 0.4)
    return replace(stream, region=layout.get_region(line_count, 0.8 * canvas.width))


def sample_titles(canvas: Canvas) -> Stream:
    rng = canvas.rng
    size = sample_log_uniform(rng, 9, 24, 100)
    style = sample_style(canvas.assets, rng, size, _TITLE_EFFECTS)
    style = replace(style, alignment=rng.choice([0.5, 0.5, 0.5, 0, 0, 1]), is_uppercase=rng.random() < 0.35)
    line_count = max(1, min(rng.choice([1, 1, 1, 2, 2, 3, 4, 7]), int(0.4 * canvas.height / size)))
    margin = rng.uniform(0.03, 0.2)
    x = 0.5 if style.alignment == 0.5 else abs(style.alignment - margin)
    width_fraction = rng.uniform(0.3, 1 - 1.2 * margin)
    if rng.random() < 0.15:
        x, width_fraction, style = rng.uniform(0.25, 0.75), 0.45, replace(style, alignment=0.5)
    layout = _Layout(
        style,
        x * canvas.width,
        0.8 * size + rng.random() ** 1.3 * (0.95 * canvas.height - line_count * style.line_pitch * size),
        word_animation="reveal" * (rng.random() < 0.06),
        second_style=_sample_second_style(canvas, style, 0.25),
        emoji_probability=0.1,
        max_degrees=12 * (rng.random() < 0.05),
    )
    return _create_stream(
        canvas, layout, Kind.TITLE, canvas.sample_title_intervals(), line_count, width_fraction, 0.55
    )


def sample_vertical_captions(canvas: Canvas) -> Stream:
    rng = canvas.rng
    script = rng.choice([s for s in ("japanese", "chinese") if s in canvas.assets.fonts] or ["latin"])
    style = sample_style(canvas.assets, rng, sample_log_uniform(rng, 11, 20, 40), _SUBTITLE_EFFECTS, script)
    x, y = (
        canvas.width * rng.choice([rng.uniform(0.8, 0.96), rng.uniform(0.15, 0.9)]),
        rng.uniform(0.08, 0.3) * canvas.height,
    )

    def create_renderer() -> Renderer:
        lines = canvas.sample_lines(style, rng.randint(1, 2), 0.6 * canvas.height / canvas.width)
        render = cache(lambda: render_columns(style, lines).translate_by(x, y))
        return lambda age: render()

    events = [Event(Kind.CAPTION, *interval, create_renderer()) for interval in canvas.sample_intervals(1, 4)]
    return Stream((x - 2.2 * style.size, 0, x + style.size, canvas.height), events)


def sample_lower_thirds(canvas: Canvas) -> Stream:
    """Up to four rows of text, usually on bars; some are at the top of the frame."""
    rng, size = canvas.rng, sample_log_uniform(canvas.rng, 9, 17, 32)
    is_full_width, has_bars = rng.random() < 0.45, rng.random() < 0.85
    first = sample_style(canvas.assets, rng, size, {"box": 1} if has_bars else {"shadow": 1, "plain": 1})
    styles = [replace(first, outline_width=0, is_uppercase=rng.random() < 0.4)]
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        other = sample_style(
            canvas.assets, rng, max(6, size * rng.uniform(0.5, 0.9)), {"box": 1}, first.script
        )
        colors = other if has_bars and rng.random() < 0.6 else first
        other = replace(styles[0], size=other.size, color=colors.color, edge_color=colors.edge_color)
        styles.insert(0 if rng.random() < 0.25 else len(styles), other)
    row_heights = [style.size * rng.uniform(1.3, 1.9) for style in styles]
    if rng.random() < 0.3:  # a headline of two close lines
        index = max(range(len(styles)), key=lambda index: styles[index].size)
        styles.insert(index, styles[index])
        row_heights[index : index + 1] = [size * rng.uniform(1, 1.3)] * 2
    left, bottom = canvas.width * rng.uniform(0.02, 0.26), canvas.height * rng.uniform(0.8, 0.98)
    bottom = sum(row_heights) + rng.uniform(0, 0.1) * canvas.height if rng.random() < 0.12 else bottom
    bar_left, top = rng.choice([0, left - 0.5 * size, left - 0.5 * size]), bottom - sum(row_heights)
    opacity = rng.choice([1, 1, first.box_opacity])

    def create_renderer() -> Renderer:
        rows = [canvas.sample_lines(style, 1, 0.68 if is_full_width else 0.45)[0] for style in styles]

        @cache
        def render_rows() -> Graphic:
            bars, texts, y = [], [], top
            for style, words, height in zip(styles, rows, row_heights, strict=True):
                texts.append(render_line(style, words).align_to(left, y + height / 2, 0))
                right = canvas.width - bar_left * 0.3 if is_full_width else texts[-1].rect[2] + size
                bars.append(
                    draw_boxes(
                        [(bar_left, y, right, y + height)], style.edge_color, first.box_radius / 3, opacity
                    )
                )
                y += height
            return merge_graphics([*(bars if has_bars else []), *texts])

        return lambda age: render_rows()

    animation = sample_animation(rng, 0.7, 0.6)
    events = [
        Event(Kind.TITLE, start, end, animation.apply_to(create_renderer(), end - start))
        for start, end in canvas.sample_title_intervals()
    ]
    return Stream((0, top, canvas.width * (1 if is_full_width else 0.7), bottom), events)
