"""Shots: a source under a virtual camera, with the scene text that moves with it."""

import math
import random
from dataclasses import replace
from functools import cache, cached_property, partial

import cv2
import numpy as np

from unburn.imaging.operations import Array
from unburn.overlays import Kind
from unburn.training.synthesis.backgrounds import Clip, choose_source, draw_cartoon
from unburn.training.synthesis.colors import BLACK, sample_color
from unburn.training.synthesis.video.captions import Canvas
from unburn.training.synthesis.video.events import Event, Renderer
from unburn.training.synthesis.video.graphics import Graphic, get_similarity, get_translation
from unburn.training.synthesis.video.scene_text import render_page, render_sign, render_sponsor_wall

_SOURCE_WEIGHTS = {"footage": 56, "text_footage": 21, "cartoon": 5, "flat": 6, "page": 12, "wall": 3}
_FRAME_RATE = 25


class _Camera:
    """Maps the first frame's coordinates to those of a later one."""

    def __init__(self, canvas: Canvas, rng: random.Random, motion_probability: float) -> None:
        self._center = canvas.width / 2, canvas.height / 2
        self.is_static = rng.random() > motion_probability
        speed = rng.choice([0, 2, 8, 25])
        self._velocity = np.array([rng.gauss(0, speed), rng.gauss(0, speed / 2)])
        self._zoom_rate, self._shake = rng.choice([0, rng.uniform(0, 0.04)]), rng.choice([0, 0.5, 3])
        self._phases = [rng.uniform(0, 7) for _ in range(3)]

    def get_matrix(self, seconds: float) -> Array:
        if self.is_static:
            return np.eye(3)
        x, y, angle = (self._shake * math.sin(seconds * (2 + p / 2) + p) for p in self._phases)
        similarity = get_similarity(self._center, 1 + self._zoom_rate * seconds, 0.1 * angle)
        return get_translation(*(self._velocity * seconds + (x, y))) @ similarity


class _Footage:
    """A clip or an image, cropped to fill the canvas and color graded."""

    def __init__(self, canvas: Canvas, rng: random.Random, clip: Clip, may_mirror: bool) -> None:
        self._clip, self._size = clip, (canvas.width, canvas.height)
        height, width = clip[0].shape[:2]
        scale = max(canvas.width / width, canvas.height / height) * rng.choice([1, 1, rng.uniform(1, 1.7)])
        self._is_minified = scale < 0.65
        self._crop = np.diag([scale, scale, 1.0])
        self._crop[:2, 2] = (
            rng.random() * (canvas.width - scale * width),
            rng.random() * (canvas.height - scale * height),
        )
        if may_mirror and rng.random() < 0.5:
            self._crop = np.array([[-1, 0, canvas.width - 1], [0, 1, 0], [0, 0, 1]]) @ self._crop
        if may_mirror and rng.random() < 0.15:
            self._crop = np.array([[1, 0, 0], [0, -1, canvas.height - 1], [0, 0, 1]]) @ self._crop
        self._first_index, self._speed = rng.randrange(len(clip)), rng.choice([1, 1, 1, 0.5, 2])
        gain, pivot = rng.uniform(0.6, 1.3), rng.uniform(16, 160)
        if rng.random() < 0.1:  # bright scenes are rare in footage, and hard under white text
            gain, pivot = rng.uniform(0.25, 0.7), 235
        saturation, hue = (
            rng.uniform(0.6, 1.6) * (rng.random() > 0.06),
            rng.gauss(0, rng.choice([0.2, 0.2, 2])),
        )
        linear = np.diag([gain, 0, 0])
        linear[1:, 1:] = saturation * np.array(
            [[math.cos(hue), -math.sin(hue)], [math.sin(hue), math.cos(hue)]]
        )
        origin = np.array([pivot, 128, 128])
        self._grade = np.column_stack([linear, origin - linear @ origin]) if rng.random() < 0.5 else None
        self._last: tuple[tuple[int, bytes], Array] | None = None

    def render_frame(self, seconds: float, camera: Array) -> Array:
        period = max(2 * len(self._clip) - 2, 1)
        position = (self._first_index + round(seconds * _FRAME_RATE * self._speed)) % period
        key = min(position, period - position), camera.tobytes()
        if self._last is None or self._last[0] != key:
            source, matrix = self._clip[key[0]], camera @ self._crop
            if self._is_minified:
                source, matrix = cv2.resize(source, None, fx=0.5, fy=0.5), matrix @ np.diag([2, 2, 1])
            frame = cv2.warpAffine(source, matrix[:2], self._size, borderMode=cv2.BORDER_REFLECT)
            self._last = key, frame if self._grade is None else cv2.transform(frame, self._grade)
        return self._last[1].copy()


def _draw_gradient(canvas: Canvas, color: Array) -> Array:
    rng = canvas.rng
    other = color if rng.random() < 0.7 else 0.7 * color + 0.3 * sample_color(rng, 0.2, 0.3)
    corners = np.array([[color, rng.choice([color, other])], [other, other]]).round().astype(np.uint8)
    return cv2.resize(corners, (canvas.width, canvas.height))


class Shot:
    """Everything is sampled on first use, from its own seed, because most frames are never rendered."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = replace(canvas, rng=random.Random(canvas.rng.random()))
        rng = self._canvas.rng
        self.form = rng.choices(list(_SOURCE_WEIGHTS), list(_SOURCE_WEIGHTS.values()))[0]
        self._paper_color = (
            sample_color(rng, 0.45, 0.4) if self.form == "page" else sample_color(rng, 0.12, 0.6)
        )
        self._clip = self._choose_clip()
        self._camera = _Camera(
            canvas, rng, 0.1 if self.form == "page" else 0.15 if len(self._clip) > 1 else 0.5
        )
        is_drawn = self.form in {"flat", "page"}
        self._footage = _Footage(
            canvas, rng, self._clip, may_mirror=self.form != "text_footage" and not is_drawn
        )
        self._noise_sigma = rng.uniform(1, 3.5) * (rng.random() < 0.12 and not is_drawn)
        self._inset = self._sample_inset()
        self._bars = self._sample_bars()

    def _choose_clip(self) -> Clip:
        canvas = self._canvas
        if self.form == "footage":
            return choose_source(canvas.assets.footage, canvas.rng)
        if self.form == "text_footage":
            return canvas.rng.choice(canvas.assets.text_footage)
        return [
            draw_cartoon(canvas.rng) if self.form == "cartoon" else _draw_gradient(canvas, self._paper_color)
        ]

    def _sample_inset(self) -> tuple[_Footage, int, int, Array] | None:
        """Moving footage over part of the shot: a presenter, a passer-by or a second video."""
        canvas, rng = self._canvas, self._canvas.rng
        if self.form == "wall":  # a speaker in front of it
            width, height = (
                2 * round(canvas.width * rng.uniform(0.17, 0.3)),
                round(canvas.height * rng.uniform(0.7, 0.95)),
            )
            mask = np.zeros((height, width), np.uint8)
            cv2.ellipse(mask, ((width / 2, 0.25 * height), (0.5 * width, 0.5 * height), 0), 1, -1)
            cv2.ellipse(mask, ((width / 2, height), (width, 1.15 * height), 0), 1, -1)
            clip = choose_source(canvas.assets.footage, rng)
            speaker = _Footage(replace(canvas, width=width, height=height), rng, clip, True)
            return speaker, round((canvas.width - width) * rng.triangular(0, 1)), canvas.height - height, mask
        if rng.random() > (0.05 if len(self._clip) > 1 or self.form == "page" else 0.25):
            return None
        width, height = (round(side * rng.uniform(0.2, 0.55)) for side in (canvas.width, canvas.height))
        mask = np.full((height, width), rng.random() < 0.5, np.uint8)
        cv2.ellipse(mask, ((width / 2, height / 2), (width, height), 0), 1, -1)
        inset = _Footage(
            replace(canvas, width=width, height=height), rng, choose_source(canvas.assets.footage, rng), True
        )
        return inset, rng.randint(0, canvas.width - width), rng.randint(0, canvas.height - height), mask

    def _sample_bars(self) -> tuple[int, int, Array]:
        """Return the letterbox height, the pillarbox width and their color."""
        canvas, rng = self._canvas, self._canvas.rng
        is_portrait, has_bars = canvas.height > canvas.width, rng.random() < 0.18 and self.form != "page"
        fraction = has_bars * rng.uniform(0.06, 0.35 if is_portrait else 0.17)
        color = np.array(BLACK) if rng.random() < 0.8 else sample_color(rng, 0.6, 0)
        if is_portrait or rng.random() < 0.7:
            return round(fraction * canvas.height), 0, color
        return 0, round(2 * fraction * canvas.width), color

    @cached_property
    def events(self) -> list[Event]:
        """The shot's synthetic scene text, in seconds from its start."""
        rng = self._canvas.rng
        if self.form == "page":
            return self._sample_page()
        if self.form == "wall":
            wall = render_sponsor_wall(self._canvas, self._paper_color)
            return [Event(Kind.SCENE, 0, math.inf, partial(self._apply_camera, graphic)) for graphic in wall]
        count = rng.choice([1, 1, 2, 3]) if self.form != "flat" and rng.random() < 0.35 else 0
        return [Event(Kind.SCENE, 0, math.inf, self._sample_sign()) for _ in range(count)]

    def _sample_page(self) -> list[Event]:
        canvas, rng = self._canvas, self._canvas.rng
        form = rng.choices(["slide", "document", "interface", "credits"], [40, 20, 28, 12])[0]
        graphics = render_page(canvas, form, self._paper_color)
        speed = rng.uniform(10, 50) * (rng.random() < (0.8 if form == "credits" else 0.15))
        reveal_seconds = rng.uniform(0.1, 1.5) * (form != "credits" and rng.random() < 0.35)
        first_revealed = rng.randint(1, max(len(graphics), 1))

        def create_event(index: int, graphic: Graphic) -> Event:
            start = max(index - first_revealed + 1, 0) * reveal_seconds
            return Event(
                Kind.SCENE,
                start,
                math.inf,
                lambda age: self._apply_camera(graphic.translate_by(0, -speed * (start + age)), start + age),
            )

        return [create_event(index, graphic) for index, graphic in enumerate(graphics)]

    def _apply_camera(self, graphic: Graphic, seconds: float) -> Graphic:
        return (
            graphic if self._camera.is_static else graphic.warp_perspective(self._camera.get_matrix(seconds))
        )

    def _sample_sign(self) -> Renderer:
        """A sign is fixed only where the footage behind it is static; elsewhere it is worn or carried."""
        rng = self._canvas.rng
        background = self._footage.render_frame(0, np.eye(3))
        sign = render_sign(self._canvas, background)
        before, after = (
            sign.get_overlap(frame)[0] for frame in (background, self._footage.render_frame(1, np.eye(3)))
        )
        is_fixed = before.size and cv2.absdiff(before, after).mean() < 2.5 and rng.random() < 0.8
        amplitude, phases = rng.choice([1.5, 4, 12, 30]), [rng.uniform(0, 7) for _ in range(4)]

        @cache
        def render_at(seconds: float) -> Graphic:
            if is_fixed:
                return self._apply_camera(sign, seconds)
            x, y, angle, zoom = (amplitude * math.sin(seconds * (0.7 + p / 3) + p) for p in phases)
            motion = get_translation(x, y / 2) @ get_similarity(sign.center, 1 + zoom / 300, angle / 6)
            return sign.warp_perspective(self._camera.get_matrix(seconds) @ motion)

        return render_at

    def render_frame(self, seconds: float) -> tuple[Array, list[Graphic]]:
        """Return the frame with its scene text, and that text's graphics."""
        frame = self._footage.render_frame(seconds, self._camera.get_matrix(seconds))
        graphics = [event.render(seconds - event.start) for event in self.events if event.start <= seconds]
        for graphic in graphics:
            graphic.composite_over(frame)
        if self._inset:
            footage, left, top, mask = self._inset
            view = frame[top : top + mask.shape[0], left : left + mask.shape[1]]
            view[:] = cv2.copyTo(footage.render_frame(seconds, np.eye(3)), mask, view.copy())
        if self._noise_sigma:
            noise = cv2.randn(np.zeros(frame.shape[:2], np.int16), np.zeros(1), np.array([self._noise_sigma]))
            frame[..., 0] = cv2.add(frame[..., 0], noise, dtype=cv2.CV_8U)
        row_count, column_count, color = self._bars
        frame[:row_count] = frame[len(frame) - row_count :] = color
        frame[:, :column_count] = frame[:, frame.shape[1] - column_count :] = color
        return frame, graphics

    def get_hidden_mask(self) -> Array:
        """Return the pixels at which bars or the inset hide the scene text."""
        row_count, column_count, _ = self._bars
        mask = np.ones((self._canvas.height, self._canvas.width), bool)
        mask[row_count : len(mask) - row_count, column_count : mask.shape[1] - column_count] = False
        if self._inset:
            _, left, top, inset = self._inset
            mask[top : top + inset.shape[0], left : left + inset.shape[1]] |= inset > 0
        return mask
