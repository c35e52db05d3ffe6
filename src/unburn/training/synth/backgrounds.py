"""Clean backgrounds: footage augmented with camera motion, color shifts, occluders and cartoons."""

import math
import random
from pathlib import Path

import cv2
import numpy as np

from unburn.imaging.operations import Array, to_rgb, to_uint8, to_yuv
from unburn.media.in_memory import read_rgb
from unburn.training.synth.captions import sample_color

_FRAMES_HELD = 64
_STILL_WEIGHT = 0.5  # a photograph is sampled half as often as a video


class BackgroundSampler:
    """Samples shots from a few decoded segments of footage at a time."""

    def __init__(self, files: list[Path], rng: random.Random, longest: int = 1280, shots_per_load: int = 24):
        """Footage is reduced to `longest` pixels. Decoding is slow, so each load serves several shots."""
        self.files, self.rng, self._longest, self._shots_per_load = files, rng, longest, shots_per_load
        self.noise = np.random.default_rng(rng.getrandbits(32))
        self._loaded_clips = [self._load_clip(), self._load_clip()]
        self._served = 0

    def _load_clip(self) -> list[Array]:
        while True:
            frames = read_rgb(self.rng.choice(self.files), self.rng.random(), _FRAMES_HELD, self._longest)
            if len(frames) > 1 or self.rng.random() < _STILL_WEIGHT:
                return frames

    def sample_clip(self, size: tuple[int, int], count: int, stride: int = 1) -> list[Array]:
        """Return `count` float YUV images, `stride` frames apart."""
        rng = self.rng
        self._served += 1
        if self._served % self._shots_per_load == 0:
            self._loaded_clips = [self._loaded_clips[1], self._load_clip()]
        source = [to_rgb(self._render_cartoon())] if rng.random() < 0.1 else self._loaded_clips[1]
        images = self._apply_camera_motion(source, size, count, stride)
        if rng.random() < 0.2:
            self._add_occluder(
                images, self._apply_camera_motion(self._loaded_clips[0], size, count, stride), stride
            )
        grade, grain = self._sample_color_matrix(), rng.uniform(0.5, 3) * (rng.random() < 0.15)
        bar = round(size[1] * rng.uniform(0.3, 0.9)) if rng.random() < 0.04 else size[1]
        graded = [cv2.transform(image, grade).astype(np.float32) for image in images]
        for image in graded:
            if grain:
                image[..., 0] += grain * self.noise.standard_normal(size[::-1], np.float32)
            image[bar:] = 16, 128, 128
        return graded

    def _apply_camera_motion(
        self, source: list[Array], size: tuple[int, int], count: int, stride: int
    ) -> list[Array]:
        """Crop the source along a random camera path."""
        rng, (height, width) = self.rng, source[0].shape[:2]
        widest = min(width / size[0], height / size[1])
        zoom = min(widest, rng.choice([1.0, 1.0, rng.uniform(0.6, 1.2), rng.uniform(1, 2)]))
        moving = rng.random() < (0.8 if len(source) == 1 else 0.35)
        pan = self.noise.normal(0, rng.choice([0.15, 0.5, 1.5, 3]), 2) * moving
        shake = rng.choice([0, 0.1, 0.4]) * moving
        turn, push = (rng.gauss(0, 0.002) * (moving and rng.random() < 0.4) for _ in range(2))
        half = np.array(size) * zoom / 2
        center = np.array([rng.uniform(h, side - h) for h, side in zip(half, (width, height), strict=True)])
        center = np.round(center - pan * count * stride / 2)
        step = stride * rng.choice([1, 1, 1, 1, 2, -1, -1, -2]) * (rng.random() > 0.04)
        first, mirror, angle = rng.randrange(len(source)), rng.choice([-1, 1]), 0.0
        images = []
        for index in range(count):
            at = (first + index * step) % max(2 * len(source) - 2, 1)
            cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
            linear = np.array([[cos * mirror, -sin], [sin * mirror, cos]])
            view = np.column_stack([linear, center - linear @ size / 2])
            frame = source[min(at, 2 * len(source) - 2 - at)]
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            seen = cv2.warpAffine(frame, view, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
            images.append(to_yuv(seen))
            pan = 0.98 * pan + self.noise.normal(0, shake, 2)
            center, angle, zoom = center + pan * stride, angle + turn * stride, zoom * (1 + push * stride)
        return images

    def _add_occluder(self, images: list[Array], front: list[Array], stride: int) -> None:
        """Move a cutout of other footage across the shot, in place."""
        rng, size = self.rng, np.array(images[0].shape[1::-1])
        speed = self.noise.normal(0, rng.choice([1, 3]), 2) * stride
        middle, axes = self.noise.random(2) * size, (rng.randint(10, 60), rng.randint(30, 160))
        angle, soft = rng.uniform(0, 180), rng.uniform(0.6, 2.5)
        for index, image in enumerate(images):
            dx, dy = speed * (index - len(images) / 2)
            cover: Array = np.zeros(image.shape[:2], np.float32)
            cv2.ellipse(cover, ((middle[0] + dx, middle[1] + dy), (2 * axes[0], 2 * axes[1]), angle), 1, -1)
            cover = cv2.GaussianBlur(cover, (0, 0), soft)
            move = np.array([[1, 0, dx], [0, 1, dy]])
            moved = cv2.warpAffine(front[index], move, tuple(size), borderMode=cv2.BORDER_REFLECT)
            images[index] = cv2.blendLinear(moved, image, cover, 1 - cover)

    def _render_cartoon(self) -> Array:
        """Return flat shapes with outlines, or a uniform background."""
        rng = self.rng

        def sample_fill(white: float = 0.2, black: float = 0.15) -> list[int]:
            return to_uint8(sample_color(rng, white, black)).tolist()

        canvas = np.full((480, 640, 3), sample_fill(0.3, 0.3), np.uint8)
        pen, width = sample_fill(0.05, 0.85), rng.choice([0, 1, 2, 3, 5])
        for _ in range(rng.choice([0, 4, 15, 40])):
            x, y, extent = rng.randrange(640), rng.randrange(480), rng.choice([25, 80, 200])
            if rng.random() < 0.5:
                axes = rng.randint(5, extent), rng.randint(5, extent)
                shape = np.array(cv2.ellipse2Poly((x, y), axes, rng.randrange(180), 0, 360, 6))
            else:
                corners = self.noise.integers(-extent, extent, (rng.randint(3, 4), 2))
                shape = np.add(corners, (x, y)).astype(np.int32)
            cv2.fillPoly(canvas, [shape], sample_fill(), cv2.LINE_AA)
            if width:
                cv2.polylines(canvas, [shape], True, pen, width, cv2.LINE_AA)
        return canvas

    def _sample_color_matrix(self) -> Array:
        """Return a color matrix that changes exposure, hue and saturation."""
        rng = self.rng
        if rng.random() < 0.4:
            return np.eye(3, 4)
        gain, hue = rng.uniform(0.55, 1.25), rng.gauss(0, 0.3) if rng.random() < 0.7 else rng.uniform(0, 6.3)
        saturation = rng.uniform(0.5, 1.5) * (rng.random() > 0.1)
        cos, sin = saturation * math.cos(hue), saturation * math.sin(hue)
        linear = np.array([[gain, 0, 0], [0, cos, -sin], [0, sin, cos]])
        pivot = np.array([rng.uniform(16, 235 if gain < 1 else 100), 128, 128])
        if rng.random() < 0.2:  # bright scenes are rare in the footage
            linear[0, 0], pivot[0] = rng.uniform(0.15, 0.7), rng.uniform(215, 240)
        return np.column_stack([linear, pivot - linear @ pivot])
