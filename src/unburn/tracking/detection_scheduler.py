"""Decides on which frames the full-frame detector runs."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.tracking.frame_buffer import BufferedFrame, FrameBuffer

_CHECK_INTERVAL_SECONDS = 0.11
_MAX_INTERVAL_SECONDS, _MAX_STATIC_INTERVAL_SECONDS = 1.0, 10.0
_MIN_CHANGED_FRACTION = 0.001  # of the frame, below which it counts as static
_STABLE_SECONDS = 0.07
_MIN_EDGE_CONTRAST, _MIN_NEW_LUMA, _MAX_STABLE_LUMA = 45, 35, 12  # code values
_CELL_SIZE = 16  # pixels
_MIN_CELL_PIXELS, _MIN_STABLE_FRACTION = 10, 0.75
_NEAR_RATE, _FAR_RATE = (1.5, 4), (0.3, 2)  # fruitless runs per second, and per burst
_RECENT_BOX_COUNT = 12
_RECENT_BOX_MARGINS = 1.0, -0.2  # in line thicknesses, horizontally and vertically


@dataclass
class _TokenBucket:
    """Limits the rate of detector runs that find nothing new."""

    tokens_per_second: float
    capacity: float
    _empty_at: float = -math.inf

    def take_token(self, time: float) -> bool:
        empty_at = (
            max(self._empty_at, time - self.capacity / self.tokens_per_second) + 1 / self.tokens_per_second
        )
        if empty_at <= time + 1e-6:
            self._empty_at = empty_at
        return empty_at <= time + 1e-6

    def return_token(self) -> None:
        self._empty_at -= 1 / self.tokens_per_second


def _count_by_cell(mask: Array) -> Array:
    size = -(-mask.shape[1] // _CELL_SIZE), -(-mask.shape[0] // _CELL_SIZE)
    padded = cv2.copyMakeBorder(
        mask, 0, -mask.shape[0] % _CELL_SIZE, 0, -mask.shape[1] % _CELL_SIZE, cv2.BORDER_CONSTANT
    )
    return cv2.resize(padded, size, interpolation=cv2.INTER_AREA) * (_CELL_SIZE**2 / 255)


class DetectionScheduler:
    """Runs the detector when sharp edges have appeared and stopped moving, and otherwise periodically."""

    def __init__(self, buffer: FrameBuffer) -> None:
        self._buffer, self._checked_at = buffer, -math.inf
        self._reference: BufferedFrame | None = None  # the last frame that was analyzed in full
        self._reference_luma: Array = np.zeros(0, np.uint8)
        self._recent_boxes: deque[Box] = deque(maxlen=_RECENT_BOX_COUNT)
        self._near_bucket, self._far_bucket = _TokenBucket(*_NEAR_RATE), _TokenBucket(*_FAR_RATE)
        self._last_bucket: _TokenBucket | None = None  # that paid for the last detection

    @property
    def reference_index(self) -> int:
        return self._reference.index if self._reference else 0

    def find_new_boxes(self, frame: BufferedFrame) -> list[Box]:
        """Return a box around each group of static edges that has appeared since the last full-frame run."""
        if self._reference is None:
            return []
        cells, is_new = self._find_new_edges(frame, [])
        boxes = []
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(cells.view(np.uint8))[2][1:]:
            roi = (
                Box.from_xywh(left, top, width, height)
                .scale(_CELL_SIZE)
                .pad(_CELL_SIZE / 2)
                .intersect(frame.bounds)
            )
            boxes.append(Box.from_xywh(*cv2.boundingRect(is_new[roi.slices])).translate(roi.left, roi.top))
        return boxes

    def is_near_recent_overlay(self, box: Box) -> bool:
        return any(box.intersect(recent).area for recent in self._recent_boxes)

    def record_detection(self, frame: BufferedFrame) -> None:
        self._reference, self._reference_luma = frame, frame.luma.copy()

    def record_band_detection(self, frame: BufferedFrame, box: Box) -> None:
        """Compare later frames with `frame` inside `box`, so that text that returns there is new."""
        self._reference_luma[box.slices] = frame.luma[box.slices]

    def record_new_overlay(self, box: Box) -> None:
        self._recent_boxes.append(box.pad(*(margin * box.min_side for margin in _RECENT_BOX_MARGINS)))
        if self._last_bucket:
            self._last_bucket.return_token()
            self._last_bucket = None

    def is_detection_due(self, frame: BufferedFrame, tracked_boxes: list[Box]) -> bool:
        if self._reference is None:
            return True
        if frame.end - self._checked_at < _CHECK_INTERVAL_SECONDS:
            return False
        self._checked_at, age = frame.end, frame.start - self._reference.start
        if age >= _MAX_STATIC_INTERVAL_SECONDS or (
            age >= _MAX_INTERVAL_SECONDS and frame.measure_change(self._reference) > _MIN_CHANGED_FRACTION
        ):
            return True
        cells, _ = self._find_new_edges(frame, tracked_boxes)
        is_near = any(
            cells[box.intersect(frame.bounds).scale(1 / _CELL_SIZE).slices].any()
            for box in self._recent_boxes
        )
        bucket = self._near_bucket if is_near else self._far_bucket
        self._last_bucket = bucket if cells.any() and bucket.take_token(frame.start) else None
        return self._last_bucket is not None

    def _find_new_edges(self, frame: BufferedFrame, tracked_boxes: list[Box]) -> tuple[Array, Array]:
        """Return the cells with static edges that the reference lacks, and a mask of those edges."""
        later = self._buffer.get_frame_near(frame, _STABLE_SECONDS)
        contrast = cv2.morphologyEx(frame.luma, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        is_new = cv2.inRange(contrast, _MIN_EDGE_CONTRAST, 255) & cv2.inRange(
            cv2.absdiff(frame.luma, self._reference_luma), _MIN_NEW_LUMA, 255
        )
        for box in tracked_boxes:
            is_new[box.slices] = 0
        is_stable = is_new & cv2.inRange(cv2.absdiff(frame.luma, later.luma), 0, _MAX_STABLE_LUMA)
        counts = _count_by_cell(is_stable)
        return (counts >= _MIN_CELL_PIXELS) & (
            counts >= _MIN_STABLE_FRACTION * _count_by_cell(is_new)
        ), is_stable
