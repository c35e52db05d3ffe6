"""A bounded window of decoded frames around the tracker's position, at the detector's resolution."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, resize_image
from unburn.inference.detector_input import NEIGHBOR_OFFSETS, SIZE_MULTIPLE, pack_input
from unburn.media.frames import Frame

LOOKBEHIND_SECONDS = 2.2

_LOOKAHEAD_SECONDS = 1.0
_MAX_BUFFERED_PIXELS = 240e6
_MIN_FRAME_COUNT = 3  # kept in each direction, whatever the frames' durations
_ANALYSIS_PIXELS, _MAX_ANALYSIS_SIDE, _MAX_UPSCALE = 230_400, 720, 2.0
_THUMBNAIL_STEP = 3
_CHANGED_LUMA = 16  # code values


def get_analysis_bounds(bounds: Box) -> Box:
    """Return the size at which frames are analyzed, which makes text sizes independent of resolution."""
    scale = min((_ANALYSIS_PIXELS / bounds.area) ** 0.5, _MAX_ANALYSIS_SIDE / max(bounds[2:]), _MAX_UPSCALE)
    return Box(0, 0, *(2 * max(round(side * scale / 2), 4) for side in bounds[2:]))


class BufferedFrame:
    """`source` is the decoded frame; the planes are at the size of `bounds`."""

    def __init__(self, source: Frame, index: int, bounds: Box) -> None:
        self.source, self.index, self.bounds = source, index, bounds
        self.start, self.end = source.start, source.end

    @cached_property
    def luma(self) -> Array:
        return resize_image(self.source.luma, self.bounds.width, self.bounds.height)

    @cached_property
    def half_luma(self) -> Array:
        return resize_image(self.luma, self.bounds.width // 2, self.bounds.height // 2)

    @cached_property
    def chroma(self) -> list[Array]:
        size = self.bounds.width // 2, self.bounds.height // 2
        return [resize_image(plane, *size) for plane in self.source.chroma]

    def to_source_box(self, box: Box) -> Box:
        source = self.source.bounds
        return box.scale(source.width / self.bounds.width, source.height / self.bounds.height).intersect(
            source
        )

    def get_change_mask(self, other: BufferedFrame) -> Array:
        """Return a coarse mask of the pixels that differ from `other`."""
        step = np.s_[::_THUMBNAIL_STEP, ::_THUMBNAIL_STEP]
        return cv2.absdiff(self.half_luma[step], other.half_luma[step]) > _CHANGED_LUMA

    def measure_change(self, other: BufferedFrame, excluded: Box | None = None) -> float:
        """Return the fraction of the frame, outside `excluded`, that differs from `other`."""
        mask = self.get_change_mask(other)
        if excluded:
            mask[excluded.intersect(self.bounds).scale(0.5 / _THUMBNAIL_STEP).slices] = False
        return np.count_nonzero(mask) / mask.size

    def pack_with_neighbors(self, neighbors: list[BufferedFrame]) -> Array:
        padded = self.bounds.align_to_grid(SIZE_MULTIPLE)
        return pack_input(
            self.luma, self.chroma, [frame.half_luma for frame in neighbors], (padded.height, padded.width)
        )


class FrameBuffer:
    """Iterating advances `current_index`; frames near it can be fetched by index."""

    def __init__(self, frames: Iterator[Frame], source_bounds: Box) -> None:
        self.bounds, self.current_index = get_analysis_bounds(source_bounds), -1
        self._source_frames, self._loaded_count = frames, 0
        self._frames: dict[int, BufferedFrame] = {}
        self._capacity = max(4 * _MIN_FRAME_COUNT, int(_MAX_BUFFERED_PIXELS / source_bounds.area))

    def __iter__(self) -> Iterator[BufferedFrame]:
        while self.current_index + 1 < self._loaded_count or self._load_frame():
            self.current_index += 1
            frame = self._frames[self.current_index]
            while (
                age := frame.index - (oldest := next(iter(self._frames.values()))).index
            ) > _MIN_FRAME_COUNT and (
                frame.start - oldest.end > LOOKBEHIND_SECONDS or age >= self._capacity * 2 // 3
            ):
                del self._frames[oldest.index]
            yield frame

    def _load_frame(self) -> bool:
        if (source := next(self._source_frames, None)) is None:
            return False
        self._frames[self._loaded_count] = BufferedFrame(source, self._loaded_count, self.bounds)
        self._loaded_count += 1
        return True

    def _has_lookahead_capacity(self) -> bool:
        lead = self._loaded_count - 1 - self.current_index
        seconds = self._frames[self._loaded_count - 1].start - self._frames[self.current_index].start
        return lead < _MIN_FRAME_COUNT or (seconds < _LOOKAHEAD_SECONDS and lead < self._capacity // 3)

    def get_frame(self, index: int) -> BufferedFrame | None:
        """Return None for a frame outside the window or the video."""
        while index >= self._loaded_count and self._has_lookahead_capacity() and self._load_frame():
            pass
        return self._frames.get(index)

    def iter_frames(self, first_index: int, step: int) -> Iterator[BufferedFrame]:
        while frame := self.get_frame(first_index):
            yield frame
            first_index += step

    def get_frame_near(self, frame: BufferedFrame, offset_seconds: float) -> BufferedFrame:
        """Return the frame shown `offset_seconds` after the start of `frame`, or the nearest one buffered."""
        time, nearest = frame.start + offset_seconds, frame
        for nearest in self.iter_frames(frame.index, 1 if offset_seconds > 0 else -1):
            if nearest.end > time + 1e-3 if offset_seconds > 0 else nearest.start <= time + 1e-3:
                break
        return nearest

    def pack_detector_input(self, frame: BufferedFrame) -> Array:
        return frame.pack_with_neighbors([self.get_frame_near(frame, offset) for offset in NEIGHBOR_OFFSETS])
