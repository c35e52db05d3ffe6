"""Short in-memory clips, for generating training data."""

import io
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.media.frames import Frame

_BT709 = 1


def read_rgb(path: Path, position: float, count: int, max_side: int) -> list[Array]:
    """Decode up to `count` frames from near `position` (0 to 1), scaled to at most `max_side` pixels."""
    with av.open(f"file:{path}") as container:
        stream = container.streams.video[0]
        seek_range = (container.duration or 0) - count * av.time_base / float(stream.guessed_rate or 25)
        if seek_range > 0:
            container.seek(int(position * seek_range))
        scale = min(1.0, max_side / max(stream.codec_context.width, stream.codec_context.height))
        width, height = round(stream.codec_context.width * scale), round(stream.codec_context.height * scale)
        return [
            frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
            for frame in islice(container.decode(stream), count)
        ]


def encode_clip(images: Iterable[Array], size: tuple[int, int], crf: int, preset: str = "veryfast") -> bytes:
    """Encode YUV images as an MP4 file with 4:2:0 H.264 at 25 frames per second."""
    (width, height), file = size, io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 25, {"crf": str(crf), "preset": preset})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt, encoder.thread_count = width, height, "yuv420p", 1
        encoder.colorspace = _BT709
        for image in images:
            _, u, v = cv2.split(cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA))
            packed = np.concatenate([plane.ravel() for plane in (image[..., 0], u, v)]).reshape(-1, width)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(packed.view(np.uint8), "yuv420p")))
        container.mux(stream.encode(None))
    return file.getvalue()


def compress_frames(images: Iterable[Array], size: tuple[int, int], crf: int, preset: str) -> list[Array]:
    """Return YUV images after an H.264 round trip."""
    with av.open(io.BytesIO(encode_clip(images, size, crf, preset)), "r") as container:
        container.streams.video[0].codec_context.thread_count = 1
        return [Frame(frame, 0, 0).read(Box(0, 0, *size)) for frame in container.decode(video=0)]
