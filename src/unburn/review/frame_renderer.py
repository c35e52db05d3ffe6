"""Renders single frames as JPEG for the page."""

import logging
import threading
from collections.abc import Iterator

import cv2

from unburn.devices import ComputeSettings
from unburn.errors import UsageError
from unburn.geometry import Box
from unburn.imaging.operations import resize_image
from unburn.media.frames import Frame
from unburn.media.video_reader import VideoReader
from unburn.overlays import Overlay
from unburn.pipeline.erasing import erase_single_frame
from unburn.timecode import format_timecode

logger = logging.getLogger(__name__)

_MAX_FRAME_SIDE, _MAX_THUMBNAIL_SIDE = 1920, 720
_MAX_DECODE_AHEAD_SECONDS = 3.0  # a later frame is reached by seeking
# Temporal context on each side of an erased frame. It shrinks above the reference rate and area.
_CONTEXT_SECONDS, _REFERENCE_FRAME_RATE, _REFERENCE_AREA = 0.5, 30, 2_100_000


class FrameSeeker:
    """Keeps its decoder open, so that sequential requests decode one frame each."""

    def __init__(self, reader: VideoReader) -> None:
        self._reader = reader
        self._frames: Iterator[Frame] = iter(())
        self._frame: Frame | None = None
        self._lock = threading.Lock()

    def get_frame(self, timestamp: float) -> Frame:
        with self._lock:
            frame = self._frame
            if frame is None or not frame.start <= timestamp < frame.end + _MAX_DECODE_AHEAD_SECONDS:
                logger.debug("Seeking to %.3f s in %s", timestamp, self._reader.path)
                self._frames, frame = self._reader.iter_frames(timestamp), None
            while (frame is None or frame.end <= timestamp) and (next_frame := next(self._frames, None)):
                frame = next_frame
            if frame is None:
                raise UsageError(f"{self._reader.path.name} has no frame at {format_timecode(timestamp)}.")
            self._frame = frame
            return frame


class FrameRenderer:
    def __init__(self, reader: VideoReader, settings: ComputeSettings) -> None:
        self._reader, self._settings = reader, settings
        self.playback_seeker, self._thumbnail_seeker = FrameSeeker(reader), FrameSeeker(reader)

    def render_frame(self, timestamp: float) -> bytes:
        frame = self.playback_seeker.get_frame(timestamp)
        return self._encode_jpeg(frame, self._reader.display_bounds, _MAX_FRAME_SIDE)

    def render_thumbnail(self, timestamp: float, box: Box) -> bytes:
        return self._encode_jpeg(self._thumbnail_seeker.get_frame(timestamp), box, _MAX_THUMBNAIL_SIDE)

    def render_erased_frame(self, timestamp: float, overlays: list[Overlay]) -> bytes:
        reader = self._reader
        context_seconds = _CONTEXT_SECONDS * min(
            1.0, _REFERENCE_FRAME_RATE / float(reader.rate), _REFERENCE_AREA / reader.rotated_bounds.area
        )
        context_range = max(timestamp - context_seconds, 0), timestamp + context_seconds
        frame = erase_single_frame(self._settings, reader, overlays, timestamp, context_range)
        return self._encode_jpeg(frame, reader.display_bounds, _MAX_FRAME_SIDE)

    def clip_box(self, box: Box) -> Box:
        """Return the part of `box` inside the frame. Raises UsageError if it is empty."""
        bounds = self._reader.display_bounds
        if not (clipped_box := box.intersect(bounds)).area:
            raise UsageError(f"The box is outside the {bounds.width}×{bounds.height} frame.")
        return clipped_box

    def _encode_jpeg(self, frame: Frame, box: Box, max_side: int) -> bytes:
        box = self.clip_box(box)
        scale = min(1.0, max_side / max(box.width, box.height))
        image = resize_image(
            frame.read_rgb(self._reader.to_storage_box(box)),
            round(box.width * scale),
            round(box.height * scale),
        )
        return cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
