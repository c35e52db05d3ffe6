"""What distribution does to a video: chroma subsampling, compression, resampling and sharpening."""

import random
from fractions import Fraction

import av
import cv2
import numpy as np

from unburn.imaging.operations import Array
from unburn.training.synthesis.backgrounds import Clip

_FRAME_RATE = 25


def to_i420(frame: Array) -> Array:
    """Convert an [H, W, 3] YUV frame to planar 4:2:0, of shape [3H/2, W]."""
    _, u, v = cv2.split(cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    planes = [cv2.extractChannel(frame, 0).ravel(), u.ravel(), v.ravel()]
    return np.concatenate(planes).reshape(-1, frame.shape[1])


def from_i420(planes: Array) -> Array:
    """Convert planar 4:2:0, of shape [3H/2, W], to an [H, W, 3] YUV frame."""
    height, width = planes.shape[0] * 2 // 3, planes.shape[1]
    chroma = planes[height:].reshape(2, height // 2, width // 2)
    return cv2.merge([planes[:height], *(cv2.resize(plane, (width, height)) for plane in chroma)])


def compress_clip(frames: Clip, rng: random.Random) -> list[Array]:
    """Return I420 frames after one generation of H.264 or, rarely, MPEG-4."""
    if rng.random() < 0.05:
        quantizer = str(rng.randint(2, 7))
        encoder_name, decoder_name = "mpeg4", "mpeg4"
        options = {"qmin": quantizer, "qmax": quantizer, "g": "15"}
    else:
        encoder_name, decoder_name = "libx264", "h264"
        options = {
            "crf": str(round(rng.triangular(14, 34, 22))),
            "preset": rng.choice(["superfast", "veryfast", "veryfast", "veryfast", "faster"]),
            "g": rng.choice(["25", "250", "250"]),
        }
    encoder, decoder = av.CodecContext.create(encoder_name, "w"), av.CodecContext.create(decoder_name, "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.options = "yuv420p", {**options}
    encoder.framerate, encoder.time_base = Fraction(_FRAME_RATE), Fraction(1, _FRAME_RATE)
    encoder.thread_count = decoder.thread_count = 1
    packets = []
    for index, frame in enumerate(frames):
        video_frame = av.VideoFrame.from_ndarray(to_i420(frame), "yuv420p")
        video_frame.pts = index
        packets += encoder.encode(video_frame)
    packets += encoder.encode(None)
    return [frame.to_ndarray() for packet in [*packets, None] for frame in decoder.decode(packet)]


def degrade_clip(frames: Clip, clean: Clip, rng: random.Random) -> tuple[list[Array], list[Array]]:
    """Compress `frames`, sometimes with resampling and sharpening, which `clean` then gets too.

    Returns both as I420 frames. `clean` may be empty. Both sides must be multiples of 4.
    """
    height, width = frames[0].shape[:2]
    if rng.random() < 0.1:
        scale, kernel = rng.uniform(0.5, 1), rng.choice([cv2.INTER_CUBIC, cv2.INTER_LINEAR])
        small_size = 4 * round(width * scale / 4), 4 * round(height * scale / 4)
        frames, clean = ([cv2.resize(frame, small_size) for frame in clip] for clip in (frames, clean))
        frames = list(map(from_i420, compress_clip(frames, rng)))
        frames, clean = (
            [cv2.resize(frame, (width, height), interpolation=kernel) for frame in clip]
            for clip in (frames, clean)
        )
    if rng.random() < 0.12:
        amount, sigma = rng.uniform(0.15, 0.9), rng.uniform(0.6, 1.6)

        def sharpen_frame(frame: Array) -> Array:
            return cv2.addWeighted(frame, 1 + amount, cv2.GaussianBlur(frame, (0, 0), sigma), -amount, 0)

        frames, clean = list(map(sharpen_frame, frames)), list(map(sharpen_frame, clean))
    return compress_clip(frames, rng), list(map(to_i420, clean))
