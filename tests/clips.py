"""Generated test clips: a synthetic background under a moving camera, with captions composited on it."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from unburn.training.synth.fonts import get_system_font_directories

FPS = 25
SIZE = 640, 360
WHITE, BLACK, YELLOW, GREEN = (255, 255, 255), (0, 0, 0), (255, 225, 50), (60, 255, 80)


@cache
def load_font(name, size):
    """Load the named system font, or Pillow's default for None. Skip the test if it is not installed."""
    if name is None:
        return ImageFont.load_default(size)
    path = next((path for directory in get_system_font_directories() for path in directory.rglob(name)), None)
    if path is None:
        pytest.skip(f"the font {name} is not installed")
    return ImageFont.truetype(path, size)


@cache
def create_background(seed, size=SIZE):
    """Return a smooth color field with ellipses and fine texture, larger than `size` to allow panning."""
    rng, width, height = np.random.default_rng(seed), size[0] + 400, size[1] + 120
    image = cv2.resize(rng.uniform(40, 190, (5, 8, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(width * height // 14000):
        center, axes = rng.uniform(0, (width, height)), rng.uniform(40, 170, 2)
        cv2.ellipse(
            image, (tuple(center), tuple(axes), rng.uniform(0, 180)), rng.uniform(30, 200, 3).tolist(), -1
        )
    texture = cv2.GaussianBlur(rng.normal(0, 40, (height, width)), (0, 0), 1.6)
    return (cv2.GaussianBlur(image, (0, 0), 1.5) + texture[..., None]).clip(0, 255).astype(np.uint8)


def create_cartoon_background(seed, size=SIZE):
    """Return very light and very dark uniform ellipses with thick outlines."""
    rng, image = np.random.default_rng(seed), np.full((*size[::-1], 3), (252, 238, 230), np.uint8)
    for fill in [BLACK, (215, 220, 135), (252, 238, 230), BLACK, (240, 225, 150)]:
        shape = (rng.uniform(0, size[0]), rng.uniform(0.6, 1) * size[1]), tuple(rng.uniform(90, 260, 2)), 0
        cv2.ellipse(image, shape, fill, -1, cv2.LINE_AA)
        cv2.ellipse(image, shape, (50, 48, 40), 7, cv2.LINE_AA)
    return image


def pan_image(image, frame_index, size=SIZE, speed=1.5):
    x = abs((frame_index * speed + 380) % 760 - 380)
    return cv2.warpAffine(image, np.array([[1, 0, -x], [0, 1, -x / 4]]), size, flags=cv2.INTER_CUBIC)


@dataclass(frozen=True)
class CaptionSpec:
    """A caption on frames [`start_frame`, `end_frame`). `position` is a fraction of the frame size."""

    start_frame: int
    end_frame: int
    text: str
    position: tuple = (0.5, 0.87)
    size: int = 26
    fill: tuple = WHITE
    outline: int = 2
    outline_color: tuple | None = None  # None: black or white, in contrast to `fill`
    anchor: str = "mm"
    font: str | None = None
    box_color: tuple | None = None  # RGBA
    glow: float = 0
    shadow: int = 0
    slant: float = 0
    tilt: float = 0
    opacity: float = 1
    fade: int = 0  # frames
    speed: tuple = (0, 0)  # pixels per frame
    highlighted_word_index: int | None = None

    def replace(self, **changes):
        return replace(self, **changes)


@cache
def _render_caption_layer(caption, size):
    def draw_text(target, fill, stroke=0, offset=0, content=caption.text):
        origin = position[0] + offset, position[1] + offset
        align = "left" if caption.anchor[0] == "l" else "center"
        ImageDraw.Draw(target).text(
            origin,
            content,
            fill,
            font,
            caption.anchor,
            align=align,
            stroke_width=stroke,
            stroke_fill=outline_color,
        )

    font, outline_color = (
        load_font(caption.font, caption.size),
        caption.outline_color or (WHITE if sum(caption.fill) < 200 else BLACK),
    )
    position, layer = (
        (round(caption.position[0] * size[0]), round(caption.position[1] * size[1])),
        Image.new("RGBA", size),
    )
    if caption.glow or caption.shadow:
        draw_text(layer, BLACK, 3 * bool(caption.glow), caption.shadow)
        layer = layer.filter(ImageFilter.GaussianBlur(caption.glow))
        layer.putalpha(layer.getchannel("A").point(lambda value: value * 0.7))
    left, top, right, bottom = ImageDraw.Draw(layer).textbbox(position, caption.text, font, caption.anchor)
    if caption.box_color:
        ImageDraw.Draw(layer).rectangle((left - 9, top - 8, right + 9, bottom + 8), caption.box_color)
    foreground = Image.new("RGBA", size, (*(outline_color if caption.outline else caption.fill), 0))
    draw_text(foreground, caption.fill, caption.outline)
    layer = np.array(Image.alpha_composite(layer, foreground), np.float32)
    if caption.highlighted_word_index is not None:
        word_list = caption.text.split()
        x0, x1 = (
            left + round(font.getlength(" ".join(word_list[:index])))
            for index in (caption.highlighted_word_index, caption.highlighted_word_index + 1)
        )
        layer[:, x0 + 2 : x1 + 2, :3] *= np.array(GREEN) / 255
    layer[..., :3] *= layer[..., 3:] / 255
    transform = cv2.getRotationMatrix2D(position, caption.tilt, 1) + [
        [0, -caption.slant, caption.slant * position[1]],
        [0, 0, 0],
    ]
    return cv2.warpAffine(layer, transform, size)


def draw_caption(image, caption, frame_index=None):
    frame_index = caption.start_frame if frame_index is None else frame_index
    size, elapsed_frames = image.shape[1::-1], frame_index - caption.start_frame
    moved = caption.replace(
        position=tuple(
            offset + velocity * elapsed_frames / side
            for offset, velocity, side in zip(caption.position, caption.speed, size, strict=True)
        )
    )
    layer = (_render_caption_layer.__wrapped__ if any(caption.speed) else _render_caption_layer)(
        moved.replace(start_frame=0, end_frame=0), size
    )
    opacity = caption.opacity * min(
        1, (min(elapsed_frames, caption.end_frame - 1 - frame_index) + 0.5) / (caption.fade or 0.1)
    )
    x, y, w, h = cv2.boundingRect((layer[..., 3] > 0).view(np.uint8))
    roi, result = np.s_[y : y + h, x : x + w], image.copy()
    result[roi] = np.rint(
        image[roi] * (1 - opacity * layer[roi][..., 3:] / 255) + opacity * layer[roi][..., :3]
    )
    return result


@dataclass
class Clip:
    path: Path
    clean: list  # RGB


def create_clip(path, captions, frames=None, size=SIZE, scene=None, cuts=(), stamps=None):
    """Encode a clip with H.264.

    `scene` maps a frame index to its clean image, `cuts` are the frame indices of scene cuts, and
    `stamps` are the frame timestamps in milliseconds.
    """
    frames = frames or max(caption.end_frame for caption in captions) + 5
    scene = scene or (
        lambda index: pan_image(create_background(sum(index >= cut for cut in cuts), size), index, size)
    )
    clean = [scene(index) for index in range(frames)]
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", FPS, options={"crf": "20", "preset": "veryfast", "g": "50"})
        stream.codec_context.width, stream.codec_context.height = size
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for frame_index, image in enumerate(clean):
            for caption in captions:
                image = (
                    draw_caption(image, caption, frame_index)
                    if caption.start_frame <= frame_index < caption.end_frame
                    else image
                )
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = (
                stamps[frame_index] if stamps else frame_index * 1000 // FPS,
                Fraction(1, 1000),
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Clip(path, clean)


def decode_frames(path, layout="rgb24"):
    with av.open(f"file:{path}") as container:
        return [frame.to_ndarray(format=layout) for frame in container.decode(video=0)]


def get_actual_cues(result):
    return [(round(cue.start * FPS), round(cue.end * FPS), cue.text) for cue in result.cues]


def get_expected_cues(captions):
    return [(caption.start_frame, caption.end_frame, caption.text) for caption in captions]
