"""Training samples for the overlay detector: one labelled frame with its temporal neighbors."""

import math
import random

import cv2
import numpy as np

from unburn.imaging.operations import Array
from unburn.inference.detector_input import (
    ATTRIBUTE_STRIDE,
    CORE_MARGIN,
    INPUT_CHANNELS,
    NEIGHBOR_OFFSETS,
    pack_input,
)
from unburn.overlays import Kind
from unburn.training.synthesis.degradation import compress_clip, degrade_clip, from_i420, to_i420
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.synthesis.video.composition import LabelledGraphic, SyntheticVideo
from unburn.training.synthesis.video.graphics import LineLabel

LONG_SIDE, SHORT_SIDE = 640, 384
IS_PORTRAIT = False, False, True  # the orientation of each frame in a sample
KIND_CODES = {Kind.SCENE: 1, Kind.CAPTION: 2, Kind.TITLE: 3, Kind.MARK: 4, Kind.TICKER: 4}
GRAPHIC_FLAG = 8
LOG_THICKNESS_SCALE = 40

_PIXEL_COUNT = LONG_SIDE * SHORT_SIDE
_CELL_COUNT = _PIXEL_COUNT // ATTRIBUTE_STRIDE**2
SAMPLE_DTYPE = np.dtype(
    [
        ("packed", np.uint8, (len(IS_PORTRAIT), INPUT_CHANNELS * _PIXEL_COUNT // 4)),
        ("core", np.uint8, (len(IS_PORTRAIT), _PIXEL_COUNT)),
        ("glyphs", np.uint8, (len(IS_PORTRAIT), _PIXEL_COUNT)),
        ("kind", np.uint8, (len(IS_PORTRAIT), _CELL_COUNT)),
        ("log_thickness", np.uint8, (len(IS_PORTRAIT), _CELL_COUNT)),
        (
            "is_ignored",
            np.uint8,
            (len(IS_PORTRAIT), _CELL_COUNT),
        ),  # around lines that are too faint or small to find
    ]
)

_DURATION = 7.0
_MIN_THICKNESS, _MIN_CONTRAST = 5.0, 9


def sample_frame_size(rng: random.Random, is_portrait: bool) -> tuple[int, int]:
    if is_portrait:
        return rng.choice([(360, 640)] * 6 + [(384, 480), (384, 384)])
    return rng.choice(
        [(640, 360)] * 18 + [(512, 384)] * 4 + [(640, 272)] * 2 + [(640, 4 * rng.randint(14, 40))]
    )


def _get_polygon(line: LineLabel, margin: float) -> tuple[Array, float]:
    """Return the line's corners, moved inward by `margin` times its thickness, and the thickness."""
    corners = line.corners
    axes = [
        corners[1] - corners[0] + corners[2] - corners[3],
        corners[3] - corners[0] + corners[2] - corners[1],
    ]
    lengths = [max(float(np.hypot(*axis)) / 2, 0.1) for axis in axes]
    thickness = max(min(lengths), _MIN_THICKNESS)
    x, y = (
        axis / (2 * length) * (max(length, thickness) / 2 - margin * thickness)
        for axis, length in zip(axes, lengths, strict=True)
    )
    return corners.mean(0) + np.array([-x - y, x - y, x + y, y - x]), thickness


def _fill_polygon(image: Array, polygon: Array, value: int, stride: int = 1) -> None:
    cv2.fillConvexPoly(image, np.rint((polygon / stride - 0.5) * 16).astype(np.int32), (value,), shift=4)


def _measure_contrast(frame: Array, glyphs: Array, polygon: Array) -> float:
    """Return the color spread between the glyphs in `polygon` and what lies between them."""
    x, y, width, height = cv2.boundingRect(np.rint(polygon).clip(0).astype(np.int32))
    crop, mask = (
        frame[y : y + height, x : x + width].astype(np.float32),
        glyphs[y : y + height, x : x + width],
    )
    if not crop.size or mask.max() < 40:
        return 0
    mask = (mask > 0.6 * mask.max()).view(np.uint8)
    ring = cv2.dilate(mask, np.ones((5, 5), np.uint8)) > mask
    return float(np.abs(crop[ring] - cv2.mean(crop, mask)[:3]).sum(1).mean()) if ring.any() else 0


def _draw_labels(labels: dict[str, Array], frame: Array, graphics: list[LabelledGraphic]) -> None:
    height, width = frame.shape[:2]
    core, glyphs = labels["core"][:height, :width], labels["glyphs"][:height, :width]
    for kind, graphic in graphics:
        view, layer = graphic.get_overlap(glyphs)
        if not view.size:
            continue
        view[:] = (view * (1 - layer[..., 3]) + 255 * layer[..., 4]).clip(0, 255)
        graphic.get_overlap(core)[0][layer[..., 3] > 0.7] = 0
        for line in graphic.lines:
            outline, thickness = _get_polygon(line, 0)
            surround = _get_polygon(line, -max(0.3, 4 / thickness))[0]
            if (
                _measure_contrast(frame, glyphs, surround) < _MIN_CONTRAST
                or np.ptp(line.corners, 0).max() < 4
            ):
                _fill_polygon(labels["is_ignored"], surround, 1, ATTRIBUTE_STRIDE)
                continue
            # OpenCV also fills a polygon's boundary pixels, which widens it by half a pixel.
            _fill_polygon(core, _get_polygon(line, CORE_MARGIN + 0.45 / thickness)[0], 255)
            _fill_polygon(
                labels["kind"], outline, KIND_CODES[kind] + GRAPHIC_FLAG * line.is_graphic, ATTRIBUTE_STRIDE
            )
            _fill_polygon(
                labels["log_thickness"],
                outline,
                round(LOG_THICKNESS_SCALE * math.log(thickness)),
                ATTRIBUTE_STRIDE,
            )


def degrade_frames(frames: list[Array], rng: random.Random) -> list[Array]:
    """Return I420 frames as the detector gets them from a large video, an average one or a tiny re-upload."""
    height, width = frames[0].shape[:2]
    draw = rng.random()
    if draw < 0.3:
        return list(map(to_i420, frames))
    if draw < 0.86:
        return degrade_clip(frames, [], rng)[0]
    scale = rng.uniform(0.45, 0.85)
    size = 4 * round(width * scale / 4), 4 * round(height * scale / 4)
    small = compress_clip([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames], rng)
    return [to_i420(cv2.resize(from_i420(frame), (width, height))) for frame in small]


def _fill_frame(sample: dict[str, Array], assets: VideoAssets, rng: random.Random, is_portrait: bool) -> None:
    width, height = size = sample_frame_size(rng, is_portrait)
    shape = (LONG_SIDE, SHORT_SIDE) if is_portrait else (SHORT_SIDE, LONG_SIDE)
    video, seconds = SyntheticVideo(assets, rng, size, _DURATION), rng.uniform(0, _DURATION - 0.01)
    is_image = rng.random() < 0.05
    times = [
        np.clip(seconds + offset * rng.uniform(0.6, 1.2), 0, _DURATION - 0.01) for offset in NEIGHBOR_OFFSETS
    ]
    frames = [] if is_image else [video.render_frame(float(time))[0] for time in times]
    frame, graphics = video.render_frame(seconds)

    labels = {}
    for name in sample.keys() - {"packed"}:
        sample[name][:] = 0
        labels[name] = sample[name].reshape(
            shape if name in {"core", "glyphs"} else (shape[0] // ATTRIBUTE_STRIDE, -1)
        )
    shot, _ = video.get_shot(seconds)
    _draw_labels(labels, frame, [graphic for graphic in graphics if graphic[0] is Kind.SCENE])
    for name in "core", "glyphs":
        labels[name][:height, :width][shot.get_hidden_mask()] = 0
    _draw_labels(labels, frame, [graphic for graphic in graphics if graphic[0] is not Kind.SCENE])

    planes = degrade_frames([*frames[:2], frame, *frames[2:]], rng)
    current = planes.pop(len(planes) // 2)
    neighbors = [cv2.resize(plane[:height], None, fx=0.5, fy=0.5) for plane in planes or [current] * 4]
    chroma = list(current[height:].reshape(2, height // 2, width // 2))
    sample["packed"][:] = pack_input(current[:height], chroma, neighbors, shape).ravel()


def fill_sample(assets: VideoAssets, sample: Array, rng: random.Random) -> None:
    """Write frames of unrelated random videos into a SAMPLE_DTYPE record."""
    for index, is_portrait in enumerate(IS_PORTRAIT):
        _fill_frame(
            {name: sample[name][index] for name in SAMPLE_DTYPE.names or ()}, assets, rng, is_portrait
        )
