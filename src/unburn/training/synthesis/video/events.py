"""Graphics over time: their intervals, and their entry and exit animations."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unburn.overlays import Kind
from unburn.training.synthesis.video.graphics import Graphic, get_similarity, get_translation

type Renderer = Callable[[float], Graphic]  # from the seconds since the event's start


@dataclass(frozen=True)
class Event:
    kind: Kind
    start: float
    end: float
    render: Renderer


@dataclass(frozen=True)
class Animation:
    name: str
    duration: float
    strength: float  # from -1 to 1: the direction and distance, or the initial scale
    has_exit: bool

    def apply_to(self, render: Renderer, duration: float) -> Renderer:
        """Wrap the renderer of an event that lasts `duration` seconds."""

        def render_animated(age: float) -> Graphic:
            seconds = min(age, duration - age) if self.has_exit else age
            return self._transform(render(age), (seconds + 0.02) / min(self.duration, duration / 2))

        return render_animated

    def _transform(self, graphic: Graphic, progress: float) -> Graphic:
        if progress >= 1 or self.name == "none":
            return graphic
        remaining, (left, _, right, _) = (1 - progress) ** 2, graphic.rect
        if self.name == "fade":
            return graphic.apply_opacity(progress)
        if self.name == "blur":
            return graphic.apply_blur(4 * remaining).apply_opacity(progress**0.5)
        if self.name == "wipe":
            return graphic.crop_columns(left, left + progress * (right - left))
        if self.name == "pop":
            scale = np.interp(
                progress, [0, 0.6, 1], [0.8 + 0.55 * self.strength, 1.1 - 0.1 * self.strength, 1]
            )
            return graphic.warp_perspective(get_similarity(graphic.center, float(scale)))
        offset = {
            "slide": (300 * self.strength * remaining, 0.0),
            "rise": (0.0, 30 * self.strength * remaining),
            "bounce": (0.0, -35 * remaining * abs(math.cos(7 * progress))),
        }[self.name]
        moved = graphic.warp_perspective(get_translation(*offset))
        return moved.apply_opacity(progress) if self.name == "rise" else moved


def sample_animation(rng: random.Random, probability: float, max_duration: float) -> Animation:
    name = rng.choice(["fade"] * 4 + ["pop"] * 3 + ["slide", "rise", "rise", "bounce", "blur", "wipe"])
    name = name if rng.random() < probability else "none"
    has_exit = rng.random() < (0.85 if name == "fade" else 0.3)
    return Animation(name, rng.uniform(0.1, max_duration), rng.uniform(-1, 1), has_exit)
