"""Marks and tickers: logos, handles, URLs, clocks, score tables and scrolling news."""

import math
import random
from dataclasses import replace
from functools import cache

from unburn.overlays import Kind
from unburn.training.synthesis.video.captions import Canvas, Stream, sample_lower_thirds
from unburn.training.synthesis.video.events import Event, Renderer
from unburn.training.synthesis.video.graphics import (
    Graphic,
    draw_boxes,
    get_translation,
    merge_graphics,
    pad_rect,
)
from unburn.training.synthesis.video.text import (
    TextStyle,
    render_block,
    render_emoji,
    render_line,
    sample_log_uniform,
    sample_style,
)

_MARK_EFFECTS = {"plain": 55, "outline": 15, "shadow": 12, "box": 18.0}
_CLOCK_FORMATS = [
    "{h:02}:{m:02}",
    "{h:02}:{m:02}:{s:02}",
    "{h:02}:{m:02}:{s:02}:{f:02}",
    "TCR {h:02}:{m:02}:{s:02}:{f:02}",
    "2019-{d:02}-{m:02} {h:02}:{m:02}:{s:02}",
    "{d:02}/{m:02}/2021 Tue {h:02}:{m:02}:{s:02}",
    "{d:02}.{m:02}.2014 {h:02}:{m:02}:{s:02} PM",
    "FPS: {f}.{s}",
]
_NAME_FORMATS = [
    "@{}",
    "@{}_{}",
    "www.{}{}.com",
    "{}.tv",
    "{}.com/{}",
    "© {} {}",
    "#{}{}",
    "{} {}",
    "{}",
    "Camera 01",
]


def _create_clock(style: TextStyle, rng: random.Random) -> Renderer:
    pattern, origin = rng.choice(_CLOCK_FORMATS), rng.uniform(0, 86_400)
    render_text = cache(lambda text: render_block(replace(style, alignment=0), [[text]]))

    def render_clock(age: float) -> Graphic:
        minutes, seconds = divmod(origin + age, 60)
        fields = {
            "h": int(minutes // 60),
            "m": int(minutes % 60),
            "s": int(seconds),
            "f": int(seconds % 1 * 25),
        }
        return render_text(pattern.format(d=int(origin) % 12 + 1, **fields))

    return render_clock


def _render_logo(canvas: Canvas, style: TextStyle, name: str) -> Graphic:
    """An emblem, a name, or both; or initials on a badge."""
    rng, size = canvas.rng, style.size
    if rng.random() < 0.2:  # a wordmark, sometimes on two rows
        rows = [[name[: rng.randint(3, 7)]], *[[name[::-1][: rng.randint(3, 6)]]] * rng.randint(0, 1)]
        return render_block(replace(style, is_uppercase=rng.random() < 0.7, line_pitch=1.05), rows)
    if rng.random() < 0.3:
        initials = render_line(
            replace(style, size=1.3 * size, is_uppercase=True), [name[: rng.randint(1, 4)]]
        )
        rect = pad_rect(initials.rect, size * rng.uniform(0.2, 0.6), size * rng.uniform(0.2, 0.7))
        badge = draw_boxes(
            [rect], rng.choice([style.accent_color, style.edge_color]), size * rng.choice([0, 0.3, 3])
        )
        return merge_graphics([badge, initials])
    emblem = render_emoji(
        canvas.assets, rng, size * rng.uniform(1.3, 3.5), rng.choice([None, style.color, style.color])
    )
    if rng.random() < 0.35:
        return emblem
    text = render_block(style, [[name.strip("@#")]])
    if rng.random() < 0.6:
        return merge_graphics([emblem, text.align_to(emblem.rect[2] + 0.2 * size, emblem.center[1], 0)])
    return merge_graphics([emblem, text.align_to(emblem.center[0], emblem.rect[3] + 0.15 * size, 0.5, 0)])


def _render_table(canvas: Canvas, style: TextStyle, is_score_bar: bool = False) -> Graphic:
    """A score bug, a timing table or a game's status display."""
    rng, size, parts = canvas.rng, style.size, []
    row_count, column_count = rng.choice(
        [(1, 3), (1, 5), (2, 2), (2, 3), (rng.randint(3, 10), rng.randint(1, 3))]
    )
    if is_score_bar:
        row_count, column_count = (
            rng.randint(1, 2),
            max(2, int(rng.uniform(0.4, 0.95) * canvas.width / (4.5 * size))),
        )
    has_cells, x, pitch = is_score_bar or rng.random() < 0.75, 0.0, size * rng.uniform(1.35, 1.9)
    for column in range(column_count):
        is_numeric, color = column % 2, rng.choice([style.edge_color, style.edge_color, style.accent_color])
        width = size * (rng.uniform(3.2, 4) if is_numeric else rng.uniform(4.5, 6))
        for row in range(row_count):
            number = rng.choice(["{}", "{}-{}", "+{}.{}", "{}:{}0"]).format(
                rng.randrange(13), rng.randrange(6)
            )
            name = canvas.assets.sample_words("latin", 1, rng)[0][: rng.choice([3, 3, 5])].upper()
            if has_cells:
                parts.append(
                    draw_boxes([(x, row * pitch, x + width, (row + 1) * pitch)], color, 0, style.box_opacity)
                )
            text = render_line(style, [number if is_numeric else name])
            parts.append(text.align_to(x + width / 2, (row + 0.5) * pitch))
        x += width
    return merge_graphics(parts)


def _create_mark_renderer(canvas: Canvas) -> tuple[Renderer, float]:
    """Return the renderer, near the origin, and the mark's opacity."""
    rng = canvas.rng
    form = rng.choices(["name", "logo", "clock", "table"], [32, 38, 18, 12])[0]
    size = sample_log_uniform(rng, 5.5, 11, 15 if form == "table" else 34)
    script = "" if form == "logo" and rng.random() < 0.5 else "latin"
    style = sample_style(canvas.assets, rng, size, {"box": 1} if form == "table" else _MARK_EFFECTS, script)
    style = replace(style, box_shape=style.box_shape and "block")
    if form == "clock":
        return _create_clock(style, rng), 1
    words = [max(canvas.assets.sample_words(style.script, 12, rng), key=len).strip(".,?!") for _ in range(2)]
    if form == "table":
        graphic = _render_table(canvas, style)
    elif form == "logo":
        graphic = _render_logo(canvas, style, words[0])
    else:
        graphic = render_block(style, [[rng.choice(_NAME_FORMATS).format(*words)]])
    return lambda age: graphic, rng.uniform(0.25, 0.9) if form != "table" and rng.random() < 0.45 else 1


def sample_mark(canvas: Canvas) -> Stream:
    """Most marks stay in a corner for the whole video; some relocate or drift."""
    rng, (render, opacity) = canvas.rng, _create_mark_renderer(canvas)
    first = render(0)
    motion = rng.choices(["static", "relocating", "drifting"], [92, 5, 3])[0]

    def sample_offset() -> tuple[float, float]:
        x, y = (abs(rng.randint(0, 1) - rng.triangular(0, 0.14, 0.03)) for _ in range(2))
        x, y = rng.choice([*[(x, y)] * 8, (0.5, y), (x, rng.random()), (rng.random(), rng.random())])
        placed = first.align_to(x * canvas.width, y * canvas.height, x, y)
        return placed.left - first.left, placed.top - first.top

    def create_event(start: float, end: float) -> Event:
        dx, dy = sample_offset()
        render_static = cache(lambda age: render(age).apply_opacity(opacity).translate_by(dx, dy))
        if motion != "drifting":
            return Event(Kind.MARK, start, end, render_static)
        x, y = (rng.uniform(-60, 60) for _ in range(2))
        return Event(
            Kind.MARK,
            start,
            end,
            lambda age: render_static(0).warp_perspective(
                get_translation(x * math.sin(age / 2), y * math.sin(age / 3))
            ),
        )

    intervals = canvas.sample_intervals(2.5, 5) if motion == "relocating" else [(-1, canvas.duration + 1)]
    events = [create_event(*interval) for interval in intervals]
    return Stream(pad_rect(events[0].render(0).rect, 3, 3), events)


def _create_static_mark(canvas: Canvas, graphic: Graphic) -> Event:
    return Event(Kind.MARK, -1, canvas.duration + 1, lambda age: graphic)


def sample_score_bar(canvas: Canvas) -> Stream:
    style = sample_style(
        canvas.assets, canvas.rng, sample_log_uniform(canvas.rng, 6, 10, 18), {"box": 1}, "latin"
    )
    y = canvas.rng.choice([canvas.rng.uniform(0.88, 0.99)] * 3 + [canvas.rng.uniform(0.01, 0.08)])
    bar = _render_table(canvas, replace(style, outline_width=0), True).align_to(
        canvas.width / 2, y * canvas.height, 0.5, y
    )
    return Stream(bar.rect, [_create_static_mark(canvas, bar)])


def sample_central_watermark(canvas: Canvas) -> Stream:
    """One large translucent name, as on a stock footage preview."""
    rng = canvas.rng
    style = sample_style(
        canvas.assets, rng, sample_log_uniform(rng, 16, 34, 65), {"plain": 3, "shadow": 1}, "latin"
    )
    name = render_block(style, [["".join(canvas.assets.sample_words("latin", 10, rng))[:12]]])
    name = name.align_to(canvas.width / 2, canvas.height * rng.triangular(0.3, 0.8, 0.5))
    return Stream(name.rect, [_create_static_mark(canvas, name.apply_opacity(rng.uniform(0.15, 0.45)))])


def sample_branded_lower_thirds(canvas: Canvas) -> Stream:
    """Lower thirds with a station's logo at either end of them, wherever the text leaves room."""
    rng, stream = canvas.rng, sample_lower_thirds(canvas)
    _, top, _, bottom = stream.region
    rects = [
        line.rect for event in stream.events for line in event.render((event.end - event.start) / 2).lines
    ]
    for side in (side for side in (0, 1) if rng.random() < 0.5):
        style = sample_style(
            canvas.assets, rng, sample_log_uniform(rng, 8, 14, 26), {"plain": 1, "box": 1}, "latin"
        )
        name = max(canvas.assets.sample_words("latin", 12, rng), key=len)[:7]
        logo = _render_logo(canvas, replace(style, box_shape=style.box_shape and "block"), name)
        logo = logo.align_to(canvas.width * abs(side - rng.uniform(0.01, 0.06)), (top + bottom) / 2, side)
        if all(rect[0] > logo.rect[2] + 5 or rect[2] < logo.rect[0] - 5 for rect in rects):
            panel = draw_boxes(
                [(logo.rect[0] - 4, top, logo.rect[2] + 4, bottom)], style.edge_color, 0, rng.random() < 0.6
            )
            stream.events.append(_create_static_mark(canvas, merge_graphics([panel, logo])))
    return stream


def sample_ticker(canvas: Canvas) -> Stream:
    rng = canvas.rng
    style = sample_style(canvas.assets, rng, sample_log_uniform(rng, 8, 13, 22), {"box": 1})
    height, speed = style.size * rng.uniform(1.4, 2), rng.uniform(40, 130) * rng.choice([1] * 9 + [-1])
    top = rng.choice([canvas.height - height, canvas.height * rng.uniform(0.95, 1) - height])
    left = canvas.width * rng.choice([0, rng.uniform(0.05, 0.2)])
    strip_width = canvas.width + abs(speed) * canvas.duration
    words = canvas.assets.sample_words(style.script, 2.2 * strip_width / style.size, rng)
    render_strip = cache(lambda: render_line(replace(style, outline_width=0), words))
    bar = draw_boxes([(0, top, canvas.width, top + height)], style.edge_color, 0, max(style.box_opacity, 0.8))

    def render_ticker(age: float) -> Graphic:
        offset = speed * (age - canvas.duration / 2)
        text = (
            render_strip()
            .align_to(canvas.width / 2 - offset, top + height / 2)
            .crop_columns(left, canvas.width)
        )
        return merge_graphics([bar, text])

    return Stream(bar.rect, [Event(Kind.TICKER, 0, canvas.duration + 1, render_ticker)])
