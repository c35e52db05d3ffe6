"""Clean video clips: footage under a virtual camera, with occluders, cartoons, borders and color grading."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from unburn.errors import InputError
from unburn.imaging.operations import Array
from unburn.training.synthesis.colors import BLACK, sample_color

type Clip = list[Array]  # [H, W, 3] uint8 YUV frames; an image is a clip of one frame
type Size = tuple[int, int]  # width, height

_VIDEO_PROBABILITY = 0.72  # images are usually more numerous than videos, but have no real motion
_CARTOON_SIZE = 720, 480


def decode_footage(path: Path, max_frames: int) -> Clip:
    """Decode at a size chosen by file name, for content at several scales. Non-media files give no frames."""
    long_side = random.Random(path.name).choice([800, 1280, 1280])
    try:
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            if stream.codec_context.name == "ansi":  # FFmpeg renders text files as video
                return []
            scale = min(1.0, long_side / max(stream.width, stream.height))
            width, height = (2 * round(side * scale / 2) for side in (stream.width, stream.height))
            return [
                cv2.merge(list(frame.to_ndarray(format="yuv444p", width=width, height=height)))
                for frame in islice(container.decode(stream), max_frames)
            ]
    except av.FFmpegError, IndexError, ZeroDivisionError:
        return []


def load_footage(directory: Path, max_frames: int, thread_count: int) -> list[Clip]:
    """Decode the first `max_frames` frames of every video and image under `directory` into memory."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    with ThreadPoolExecutor(thread_count) as pool:
        footage = [clip for clip in pool.map(lambda path: decode_footage(path, max_frames), paths) if clip]
    if not footage:
        raise InputError(f"The footage directory {directory} contains no decodable video or image.")
    return footage


def choose_source(footage: list[Clip], rng: random.Random) -> Clip:
    use_video = rng.random() < _VIDEO_PROBABILITY
    return rng.choice([clip for clip in footage if (len(clip) > 1) == use_video] or footage)


def draw_cartoon(rng: random.Random) -> Array:
    """Return flat shapes, long straight lines and curves, as in animation, slides and line art."""
    width, height = _CARTOON_SIZE
    paper_color = sample_color(rng, 0.4, 0.2)
    canvas = np.full((height, width, 3), paper_color, np.uint8)
    line_color, line_width = sample_color(rng, 0.05, 0.85).tolist(), rng.choice([0, 1, 2, 2, 3, 5])
    is_line_art = line_width > 0 and rng.random() < 0.35
    for _ in range(rng.choice([0, 6, 20, 40, 70])):
        x, y, radius = rng.randrange(width), rng.randrange(height), rng.choice([25, 80, 200, 400])
        shape = rng.choice(["ellipse", "polygon", "rectangle", "arc"])
        axes = rng.randint(5, radius), rng.randint(5, radius)
        if shape == "polygon":
            corner_count = rng.randint(2, 4)
            points = np.array(
                [[v + rng.randint(-radius, radius) for v in (x, y)] for _ in range(corner_count)]
            )
        elif shape == "rectangle":
            points = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * axes + (x, y)
        else:
            sweep = 360 if shape == "ellipse" else rng.randint(40, 200)
            points = np.array(cv2.ellipse2Poly((x, y), axes, rng.randrange(360), 0, sweep, 4))
        contours = [points.astype(np.int32)]
        if shape != "arc":
            fill_color = paper_color if is_line_art else sample_color(rng, 0.2, 0.15)
            cv2.fillPoly(canvas, contours, fill_color.tolist(), cv2.LINE_AA)
        if line_width:
            cv2.polylines(canvas, contours, shape != "arc", line_color, line_width, cv2.LINE_AA)
    return canvas


def sample_camera(source: Clip, size: Size, frame_count: int, rng: random.Random) -> Clip:
    """Crop `source` along a random camera path, at a random speed and direction of playback."""
    height, width = source[0].shape[:2]
    zoom = rng.choice([1, 1, 1, rng.uniform(0.5, 1.1), rng.uniform(1, 1.8)])
    zoom = min(width / size[0], height / size[1], zoom)
    is_moving = rng.random() < (0.7 if len(source) == 1 else 0.3)
    speed, jitter = rng.choice([0.15, 0.5, 1.5, 3]) * is_moving, rng.choice([0, 0.1, 0.4]) * is_moving
    velocity = np.array([rng.gauss(0, speed), rng.gauss(0, 0.6 * speed)])
    rotation_rate, zoom_rate = (rng.gauss(0, 0.002) * (is_moving and rng.random() < 0.4) for _ in range(2))
    half = np.array(size) * zoom / 2
    center = np.array([rng.triangular(h, side - h) for h, side in zip(half, (width, height), strict=True)])
    center = np.round(center - velocity * frame_count / 2)
    step = rng.choice([1, 1, 1, 1, 1, 2, -1, -1, -1]) * (rng.random() > 0.04)
    hold = rng.choice([2, 3]) if rng.random() < 0.05 else 1
    start, mirror, angle, frames = rng.randrange(len(source)), rng.choice([-1, 1]), 0.0, []
    flags = (cv2.INTER_NEAREST if zoom == 1 and not is_moving else cv2.INTER_CUBIC) | cv2.WARP_INVERSE_MAP
    for index in range(frame_count):
        position = (start + index // hold * hold * step) % max(2 * len(source) - 2, 1)
        cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
        linear = np.array([[cos * mirror, -sin], [sin * mirror, cos]])
        matrix = np.column_stack([linear, center - linear @ size / 2])
        frame = source[min(position, 2 * len(source) - 2 - position)]
        frames.append(cv2.warpAffine(frame, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT))
        velocity = 0.98 * velocity + [rng.gauss(0, jitter), rng.gauss(0, jitter)]
        center, angle, zoom = center + velocity, angle + rotation_rate, zoom * (1 + zoom_rate)
    return frames


def add_occluder(frames: Clip, foreground: Clip, rng: random.Random) -> Clip:
    """Composite an elliptical cutout of `foreground` that moves at a constant velocity."""
    (height, width), speed = frames[0].shape[:2], rng.choice([1, 3])
    velocity = np.array([rng.gauss(0, speed), rng.gauss(0, speed)])
    ellipse = np.zeros((height, width), np.float32)
    center, axes = (
        (rng.uniform(0, width), rng.uniform(0, height)),
        (rng.randint(20, 120), rng.randint(60, 320)),
    )
    cv2.ellipse(ellipse, (center, axes, rng.uniform(0, 180)), (1,), -1)
    mask, results = cv2.GaussianBlur(ellipse, (0, 0), rng.uniform(0.6, 2.5)), []
    for index, (back, front) in enumerate(zip(frames, foreground, strict=True)):
        matrix = np.column_stack([np.eye(2), velocity * (index - len(frames) / 2)])
        alpha, moved = (
            cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
            for image in (mask, front)
        )
        results.append(cv2.blendLinear(moved, back, alpha, 1 - alpha))
    return results


def grade_colors(frames: Clip, rng: random.Random) -> Clip:
    gain, hue = rng.uniform(0.5, 1.35), rng.gauss(0, 0.3) if rng.random() < 0.7 else rng.uniform(0, 6.3)
    saturation = rng.uniform(0.5, 1.6) * (rng.random() > 0.08)
    pivot = rng.uniform(16, 235 if gain < 1 else 100)
    if (draw := rng.random()) < 0.12:  # bright backgrounds are rare in footage, and hard under white text
        gain, pivot = rng.uniform(0.15, 0.7), rng.uniform(215, 240)
    elif draw < 0.18:  # clipped highlights
        gain, pivot = rng.uniform(1.4, 2.2), rng.uniform(0, 40)
    cos, sin = saturation * math.cos(hue), saturation * math.sin(hue)
    drift, origin = rng.gauss(0, 0.008) * (rng.random() < 0.15), np.array([pivot, 128, 128])
    ceiling, results = np.full_like(frames[0], rng.choice([235, 235, 240])), []
    for index, frame in enumerate(frames):
        linear = np.array([[gain * math.exp(drift * index), 0, 0], [0, cos, -sin], [0, sin, cos]])
        graded = cv2.transform(frame, np.column_stack([linear, origin - linear @ origin]))
        results.append(cv2.min(graded, ceiling))
    return results


def add_border(frames: Clip, rng: random.Random) -> None:
    """Draw a letterbox, a pillarbox or a panel of one color over `frames`, in place."""
    height, width = frames[0].shape[:2]
    row, column = round(height * rng.uniform(0.25, 0.8)), round(width * rng.uniform(0.1, 0.45))
    area: Any = rng.choice([np.s_[row:]] * 4 + [np.s_[: height - row], np.s_[:, :column], np.s_[:, -column:]])
    color = BLACK if rng.random() < 0.7 else sample_color(rng, 0.3, 0.2)
    border = np.full_like(frames[0][area], color)
    for frame in frames:
        frame[area] = border


def sample_shot(footage: list[Clip], size: Size, frame_count: int, rng: random.Random) -> Clip:
    """Return `frame_count` frames without a cut."""
    source = [draw_cartoon(rng)] if rng.random() < 0.09 else choose_source(footage, rng)
    frames = sample_camera(source, size, frame_count, rng)
    if rng.random() < 0.12:
        foreground = sample_camera(choose_source(footage, rng), size, frame_count, rng)
        frames = add_occluder(frames, foreground, rng)
    if rng.random() < 0.6:
        frames = grade_colors(frames, rng)
    if rng.random() < 0.05:
        noise, sigma = np.zeros(frames[0].shape, np.int16), np.array([rng.uniform(0.7, 3), 0, 0])
        frames = [cv2.add(frame, cv2.randn(noise, np.zeros(3), sigma), dtype=cv2.CV_8U) for frame in frames]
    return frames


def sample_background(
    footage: list[Clip], size: Size, frame_count: int, cut_count: int, rng: random.Random
) -> Clip:
    """Return `frame_count` frames with `cut_count` cuts at random times, sometimes with a border."""
    cuts = [0, *sorted(rng.sample(range(1, frame_count), cut_count)), frame_count]
    frames = [
        frame for start, stop in pairwise(cuts) for frame in sample_shot(footage, size, stop - start, rng)
    ]
    if rng.random() < 0.1:
        add_border(frames, rng)
    return frames
