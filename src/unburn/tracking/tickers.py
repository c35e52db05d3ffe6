"""Text that scrolls horizontally through a band, unrolled into one strip for recognition."""

from collections.abc import Callable
from concurrent.futures import Future
from itertools import pairwise

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.overlay_detector import DetectedLine
from unburn.text_instances import RecognitionResult
from unburn.tracking.frame_buffer import BufferedFrame, FrameBuffer
from unburn.tracking.track import Track

type StripRecognizer = Callable[[Array], Future[RecognitionResult] | None]

_MIN_SCROLL_SECONDS, _BLANK_TIMEOUT_SECONDS = 0.4, 1.5
_MIN_WIDTH_FRACTION, _MIN_ASPECT_RATIO = 0.25, 5  # of the line that starts a ticker
_BAND_MARGIN = 0.25  # of the line's thickness
_MAX_SHIFT_FRACTION, _MAX_SHIFT_PIXELS = 1 / 6, 60  # between consecutive frames
_MIN_EDGE_STD, _MIN_STATIC_EDGE = 8, 25  # Sobel responses
_MIN_SPEED = 0.5  # pixels per frame
_MIN_START_SCORE, _MIN_SCROLL_SCORE = 0.7, 0.55  # normalized correlations
_MAX_SPEED_CHANGE = 0.35  # between the halves of the initial frames
_MIN_RELATIVE_SHIFT, _MAX_RELATIVE_SHIFT = 0.2, 3  # of one frame, over the mean speed
_MAX_MISMATCH_RATIO, _MIN_SCENE_MISMATCH_RATIO = 0.35, 0.9  # of one motion hypothesis over the other
_MAX_END_GAP = 2  # thicknesses between the text and the nearer end of its band
_SAMPLE_COLUMN_FRACTION = 0.75
_CHUNK_BAND_HEIGHTS = 40  # the strip is recognized in chunks of about this length


def _compute_edges(frame: BufferedFrame, box: Box) -> Array:
    return cv2.Sobel(frame.source.luma[box.slices], cv2.CV_32F, 1, 0, ksize=3)


def _estimate_shift(before: BufferedFrame, after: BufferedFrame, band: Box) -> tuple[float, float]:
    """Return how many pixels the band's content moved to the right, and its correlation after that."""
    radius = min(int(band.width * _MAX_SHIFT_FRACTION), _MAX_SHIFT_PIXELS)
    first, second = _compute_edges(before, band), _compute_edges(after, band)
    if first.std() < _MIN_EDGE_STD or not radius:
        return 0.0, 0.0
    scores = cv2.matchTemplate(second, first[:, radius:-radius], cv2.TM_CCORR_NORMED)[0]
    index = int(scores[1:-1].argmax()) + 1
    left, peak, right = scores[index - 1 : index + 2]
    return index - radius + float(
        np.clip((left - right) / (2 * (left - 2 * peak + right) - 1e-6), -0.5, 0.5)
    ), peak


def _compute_column_mismatches(
    before: BufferedFrame, after: BufferedFrame, box: Box, shift: float
) -> tuple[Array, Array]:
    """Return each column's mismatch if the content moved by `shift`, and if it was static."""
    first, second = _compute_edges(before, box), _compute_edges(after, box)
    moved = cv2.warpAffine(first, np.array([[1, 0, shift], [0, 1, 0]]), first.shape[::-1])
    return np.abs(second - moved).mean(0), np.abs(second - first).mean(0)


def _measure_scroll_speed(frames: list[BufferedFrame], box: Box) -> float | None:
    """Return the speed in pixels per frame, if `box` scrolls steadily and the rest of the frame does not."""
    shifts = []
    for before, after in pairwise(frames):
        shift, score = _estimate_shift(before, after, box)
        shifts.append(shift)
        # A video may repeat frames, so one frame without motion decides nothing.
        if score < _MIN_START_SCORE or (len(shifts) > 2 and abs(np.mean(shifts)) < _MIN_SPEED / 2):
            return None
    half, speed, distance = len(shifts) // 2, float(np.mean(shifts)), int(abs(sum(shifts)))
    if abs(speed) < _MIN_SPEED or abs(
        np.mean(shifts[:half]) - np.mean(shifts[half:])
    ) > _MAX_SPEED_CHANGE * abs(speed):
        return None
    mismatches = _compute_column_mismatches(frames[0], frames[-1], box, sum(shifts))
    moved, static = (mismatch[distance : box.width - distance] for mismatch in mismatches)
    if not moved.size or moved.mean() > _MAX_MISMATCH_RATIO * static.mean():
        return None
    bounds = frames[0].source.bounds
    scene = max(bounds._replace(bottom=box.top), bounds._replace(top=box.bottom), key=lambda part: part.area)
    if scene.height > 2:  # under a panning camera, the scene moves too
        moved, static = _compute_column_mismatches(frames[0], frames[1], scene, shifts[0])
        if moved.mean() < _MIN_SCENE_MISMATCH_RATIO * static.mean():
            return None
    return speed


def _find_band(frames: list[BufferedFrame], box: Box, speed: float) -> Box:
    """Extend `box` horizontally to the nearest static edges: a label, or the ends of the bar."""
    row = box._replace(left=0, right=frames[0].source.bounds.right)
    mismatches = _compute_column_mismatches(frames[0], frames[-1], row, speed * (len(frames) - 1))
    moved, static = (cv2.blur(mismatch[None], (box.height, 1))[0] for mismatch in mismatches)
    has_edge = np.abs(_compute_edges(frames[0], row)).mean(0) > _MIN_STATIC_EDGE
    columns = np.flatnonzero((static < _MAX_MISMATCH_RATIO * moved) & has_edge).tolist()
    left = max((column for column in columns if column < box.left), default=-1) + 1
    return box._replace(
        left=left, right=min((column for column in columns if column >= box.right), default=row.right)
    )


class TickerTrack:
    """`roi` is the band, in the decoded frame's pixels. `seed` holds the line that it was found by."""

    def __init__(self, seed: Track, roi: Box, speed: float, recognize_strip: StripRecognizer) -> None:
        self.seed, self.roi, self._speed, self._recognize_strip = seed, roi, speed, recognize_strip
        self.analysis_roi = roi.scale(seed.analysis_bounds.width / seed.source_bounds.width).intersect(
            seed.analysis_bounds
        )
        self.start = self.end = 0.0
        self._results: list[Future[RecognitionResult] | None] = []
        self._previous_frame: BufferedFrame | None = None
        self._subpixel_remainder = 0.0
        self._columns: list[Array] = []
        self._tail: list[Array] = []  # the part of the last scrolling frame beyond the sample column

    @classmethod
    def detect_ticker(
        cls, line: DetectedLine, frame: BufferedFrame, buffer: FrameBuffer, recognize_strip: StripRecognizer
    ) -> TickerTrack | None:
        """Return a ticker through `line`, tracked up to `frame`, if the line scrolls."""
        if line.box.width < max(
            _MIN_WIDTH_FRACTION * frame.bounds.width, _MIN_ASPECT_RATIO * line.box.height
        ):
            return None
        last_index = buffer.get_frame_near(frame, _MIN_SCROLL_SECONDS).index
        frames = [later for index in range(frame.index, last_index + 1) if (later := buffer.get_frame(index))]
        box = frame.to_source_box(line.box.pad(0, _BAND_MARGIN * line.thickness))
        if len(frames) < 4 or (speed := _measure_scroll_speed(frames, box)) is None:
            return None
        band = _find_band(frames, box, speed)
        if min(box.left - band.left, band.right - box.right) > _MAX_END_GAP * box.height:
            return None  # a line that is wholly in view is a caption that slides
        ticker, first = cls(Track(line, frame), band, speed, recognize_strip), frame
        for earlier in buffer.iter_frames(frame.index - 1, -1):
            if not ticker._is_scrolling(*_estimate_shift(earlier, first, band)):
                break
            first = earlier
        for later in buffer.iter_frames(first.index, 1):
            ticker.add_frame(later)
            if later is frame:
                break
        return ticker

    def _is_scrolling(self, shift: float, score: float) -> bool:
        return score > _MIN_SCROLL_SCORE and _MIN_RELATIVE_SHIFT < shift / self._speed < _MAX_RELATIVE_SHIFT

    def _mirror_image(self, image: Array) -> Array:
        """Convert between the frame's orientation and the one in which text enters on the right."""
        return image if self._speed < 0 else image[:, ::-1]

    def add_frame(self, frame: BufferedFrame) -> bool:
        """Append the columns that have scrolled into view. Returns False once the scrolling has stopped."""
        column = int(self.roi.width * _SAMPLE_COLUMN_FRACTION)
        if self._previous_frame is None:
            self.start, self.end = frame.start, frame.end
            self._columns = [self._mirror_image(frame.source.read(self.roi))[:, :column]]
        else:
            shift, score = _estimate_shift(self._previous_frame, frame, self.roi)
            if self._is_scrolling(shift, score):
                self.end = frame.end
            else:
                is_paused = score > _MIN_SCROLL_SCORE and abs(shift) < _MIN_RELATIVE_SHIFT * abs(self._speed)
                shift = 0.0 if is_paused else self._speed
            self._subpixel_remainder += abs(shift)
            if count := min(int(self._subpixel_remainder), column):
                self._subpixel_remainder -= count
                image = self._mirror_image(frame.source.read(self.roi))
                self._columns.append(image[:, column - count : column].copy())
                if self.end == frame.end:
                    self._tail = [image[:, column:]]
                    self._split_strip()
        self._previous_frame = frame
        return frame.start - self.end < _BLANK_TIMEOUT_SECONDS

    def get_results(self) -> list[Future[RecognitionResult]]:
        """Return the recognition of each chunk of the strip so far, in order."""
        last = self._submit_strip(np.hstack(self._columns + self._tail))
        return [result for result in (*self._results, last) if result]

    def _split_strip(self) -> None:
        """Submit a long strip up to the widest gap in its second half, so that no word is split."""
        if sum(columns.shape[1] for columns in self._columns) < _CHUNK_BAND_HEIGHTS * self.roi.height:
            return
        strip, window = np.hstack(self._columns), max(2, self.roi.height // 5)
        half = strip.shape[1] // 2
        edges = np.abs(np.diff(strip[:, half:, 0].astype(np.float32), axis=1)).mean(0)
        index = half + window // 2 + int(np.convolve(edges, np.ones(window), "valid").argmin())
        self._results.append(self._submit_strip(strip[:, :index]))
        self._columns = [strip[:, index:]]

    def _submit_strip(self, strip: Array) -> Future[RecognitionResult] | None:
        return self._recognize_strip(np.ascontiguousarray(self._mirror_image(strip)))
