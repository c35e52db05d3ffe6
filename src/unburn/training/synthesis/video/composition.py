"""A whole synthetic video, any frame of which can be rendered alone."""

import random
from bisect import bisect_right
from collections.abc import Callable
from functools import cache

from unburn.imaging.operations import Array
from unburn.overlays import Kind
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.synthesis.video.captions import (
    Canvas,
    Stream,
    sample_social_captions,
    sample_subtitles,
    sample_titles,
    sample_vertical_captions,
)
from unburn.training.synthesis.video.graphics import Graphic, Rect
from unburn.training.synthesis.video.marks import (
    sample_branded_lower_thirds,
    sample_central_watermark,
    sample_mark,
    sample_score_bar,
    sample_ticker,
)
from unburn.training.synthesis.video.shots import Shot

type LabelledGraphic = tuple[Kind, Graphic]


def _do_rects_overlap(a: Rect, b: Rect) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _choose_samplers(canvas: Canvas) -> list[Callable[[Canvas], Stream]]:
    rng = canvas.rng
    if canvas.width > 3 * canvas.height:
        return [sample_subtitles]
    if rng.random() < 0.1:
        return []
    is_news, is_portrait = rng.random() < 0.18, canvas.height >= canvas.width
    is_social = rng.random() < (0.55 if is_portrait else 0.2)
    probabilities = [
        (sample_ticker, 0.3 * is_news),
        (sample_branded_lower_thirds, 0.9 * is_news),
        (sample_score_bar, 0.05),
        (sample_social_captions if is_social else sample_subtitles, 0.3 if is_news else 0.8),
        (sample_vertical_captions, 0.025),
        (sample_titles, 0.33),
        (sample_titles, 0.06),
        (sample_central_watermark, 0.04),
        *((sample_mark, probability + 0.25 * is_news) for probability in (0.4, 0.15, 0.06)),
    ]
    return [sampler for sampler, probability in probabilities if rng.random() < probability]


class SyntheticVideo:
    def __init__(
        self, assets: VideoAssets, rng: random.Random, size: tuple[int, int], duration: float
    ) -> None:
        canvas = Canvas(assets, rng, *size, duration)
        self._cut_times = [
            0.0,
            *sorted(rng.uniform(0, duration) for _ in range(rng.choice([0, 0, 0, 1, 2, 3]))),
        ]
        self._create_shot = cache(lambda index: Shot(canvas))
        streams: list[Stream] = []
        for sampler in _choose_samplers(canvas):
            stream = sampler(canvas)
            if not any(_do_rects_overlap(stream.region, other.region) for other in streams):
                streams.append(stream)
        self._events = [event for stream in streams for event in stream.events]

    def get_shot(self, seconds: float) -> tuple[Shot, float]:
        """Return the shot at `seconds`, and the time since its start."""
        index = bisect_right(self._cut_times, seconds) - 1
        return self._create_shot(index), seconds - self._cut_times[index]

    def render_frame(self, seconds: float) -> tuple[Array, list[LabelledGraphic]]:
        """Return the uint8 YUV frame, and the graphics in it, bottom first."""
        shot, age = self.get_shot(seconds)
        frame, scene_text = shot.render_frame(age)
        overlays = [(e.kind, e.render(seconds - e.start)) for e in self._events if e.start <= seconds < e.end]
        for _, graphic in overlays:
            graphic.composite_over(frame)
        return frame, [*((Kind.SCENE, graphic) for graphic in scene_text), *overlays]
