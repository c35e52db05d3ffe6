"""The multi-object tracker: runs the detector when needed, and associates its lines with tracks.

A track is followed by its template, forward and backward. Wherever the template fails, the detector
decides between the same text in a new appearance, other text, and no text.
"""

import copy
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Protocol

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.line_splitting import LineSplitter
from unburn.inference.overlay_detector import MIN_OVERLAY_LOGIT, DetectedLine, Detections, FrameDetector
from unburn.intervals import merge_intervals
from unburn.media.frames import Frame
from unburn.text_instances import RecognitionResult
from unburn.tracking.detection_scheduler import DetectionScheduler
from unburn.tracking.frame_buffer import LOOKBEHIND_SECONDS, BufferedFrame, FrameBuffer
from unburn.tracking.glyph_comparison import has_same_glyphs, is_explained_by
from unburn.tracking.tickers import TickerTrack
from unburn.tracking.track import MIN_STEADY_SECONDS, Direction, Track
from unburn.tracking.transitions import absorb_transients

_logger = logging.getLogger(__name__)

_MIN_REDETECTED_LOGIT = -0.5  # tracks with a lower one end where their template fails
_CERTAIN_OVERLAY_LOGIT = 5.0  # a line with a lower one in its band is also scored in a whole frame
_MIN_PROBED_LOGIT, _PROBE_OFFSETS = 2.0, (-0.3, -0.6)  # the offsets are in seconds
_MIN_OVERLAP = 0.4  # intersection over the smaller box, for two lines that compete for the same pixels
_MAX_LOGIT_DEFICIT = 4.0  # a track that is this much less likely to be an overlay does not compete
_BAND_THICKNESSES, _BAND_PIXELS = 1.5, 10  # rows on each side of a line in which it is detected again
_COVER_TOLERANCE = 0.5  # of the thickness
_MAX_ANIMATION_SECONDS = 0.8  # text that changes in every frame for longer is a timecode or a counter
_HOLD_SECONDS = 0.25  # between detections of such text
_ABSORPTION_DELAY_SECONDS = 1.0


class TrackSink(Protocol):
    include_scene_text: bool

    def add_track(self, track: Track) -> None: ...

    def add_ticker(self, ticker: TickerTrack) -> None: ...

    def submit_ticker_strip(self, strip: Array) -> Future[RecognitionResult] | None: ...


def is_in_regions(box: Box, regions: list[Box]) -> bool:
    """Return True if most of `box` is in one of `regions`, or if there are none."""
    return not regions or any(box.intersection_over_area(region) > 0.5 for region in regions)


def _get_band(line: DetectedLine) -> Box:
    return line.box.pad(_BAND_THICKNESSES * line.thickness + _BAND_PIXELS)


def _do_lines_overlap(first: DetectedLine, second: DetectedLine) -> bool:
    return first.box.intersection_over_smaller(second.box) > _MIN_OVERLAP


class TextTracker:
    """`regions` are in the pixels of `frames`; only lines mostly in one of them are tracked."""

    def __init__(
        self,
        frames: Iterator[Frame],
        bounds: Box,
        regions: list[Box],
        settings: ComputeSettings,
        sink: TrackSink,
    ) -> None:
        self._buffer = FrameBuffer(frames, bounds)
        self._regions = regions
        self._settings, self._sink = settings, sink
        self._scheduler, self._splitter = DetectionScheduler(self._buffer), LineSplitter()
        self._active_tracks: list[Track] = []
        self._ended_tracks: list[Track] = []  # which a new track may still truncate or absorb
        self._tickers: list[TickerTrack] = []
        self._band_cache: dict[int, tuple[Box, list[DetectedLine]]] = {}  # by frame index
        self.detector_run_count = 0

    def track_frames(self, report_time: Callable[[float], None]) -> None:
        """Process every frame, and report the end time of each."""
        previous = None
        for frame in self._buffer:
            self._process_frame(frame, previous or frame)
            self._release_tracks(frame.start)
            report_time(frame.end)
            previous = frame
        self.flush_tracks(self._sink)
        _logger.info(
            "Ran the detector %d times on %d frames", self.detector_run_count, self._buffer.current_index + 1
        )

    def flush_tracks(self, sink: TrackSink) -> None:
        """Pass a copy of every unreleased track to `sink`, as if the video ended at the current frame."""
        tracks = list(map(copy.copy, self._ended_tracks + self._active_tracks))
        steady_tracks = [track for track in tracks if track.is_steady]
        for track in steady_tracks + absorb_transients(steady_tracks, [t for t in tracks if not t.is_steady]):
            sink.add_track(track)
        for ticker in self._tickers:
            sink.add_ticker(ticker)

    def _process_frame(self, frame: BufferedFrame, previous: BufferedFrame) -> None:
        self._band_cache.clear()
        for ticker in [ticker for ticker in self._tickers if not ticker.add_frame(frame)]:
            self._tickers.remove(ticker)
            self._sink.add_ticker(ticker)
        lost_tracks = [track for track in self._active_tracks if not track.follow_template(frame, 1)]
        self._active_tracks = [track for track in self._active_tracks if track not in lost_tracks]
        self._ended_tracks += lost_tracks

        redetected = [
            track.ends[1].line for track in lost_tracks if track.scores.overlay > _MIN_REDETECTED_LOGIT
        ]
        is_due = any(
            not track.has_full_frame_observation
            and track.ends[1].appearance.match_count > 1
            and track.is_steady
            and track.scores.overlay < _CERTAIN_OVERLAY_LOGIT
            for track in self._active_tracks
        )
        if is_due or self._scheduler.is_detection_due(frame, self._get_moving_boxes()):
            self._detect_full_frame(frame, lost_tracks)
        elif redetected:
            for line in self._detect_in_band(frame, redetected):
                self._associate_line(line, frame, lost_tracks, 1)
        for track in lost_tracks:
            self._scheduler.record_band_detection(frame, track.ends[1].line.glyphs.roi)

        if self._active_tracks:
            change = frame.measure_change(previous)
            for track in self._active_tracks:
                if track.get_end_index(-1) < frame.index:
                    track.max_frame_change = max(track.max_frame_change, change)
        for track in lost_tracks:
            if track.segments and track.get_end_index(1) < frame.index:
                track.ends[1].outside_change = frame.measure_change(previous, _get_band(track.ends[1].line))

    def _get_moving_boxes(self) -> list[Box]:
        boxes = [track.segments[-1].box for track in self._active_tracks if track.segments[-1].is_dynamic]
        return boxes + [ticker.analysis_roi for ticker in self._tickers]

    def _run_detector(
        self, frame: BufferedFrame, roi: Box, tracked_boxes: list[Box], hints: list[Box]
    ) -> Detections:
        self.detector_run_count += 1
        detector = FrameDetector(
            self._settings,
            frame.source,
            self._buffer.pack_detector_input(frame),
            frame.bounds,
            self._splitter,
        )
        tracked_boxes = [box.pad(_COVER_TOLERANCE * box.min_side / 2) for box in tracked_boxes]
        tracked_boxes += [ticker.analysis_roi for ticker in self._tickers]
        return detector.detect_lines(roi, tracked_boxes, self._sink.include_scene_text, hints)

    def _detect_in_band(self, frame: BufferedFrame, lines: list[DetectedLine]) -> list[DetectedLine]:
        """Detect the lines in the rows around `lines`, other than those that steady tracks cover."""
        band = Box.from_union(map(_get_band, lines))
        band = frame.bounds._replace(top=band.top, bottom=band.bottom).intersect(frame.bounds)
        cached = self._band_cache.get(frame.index)
        if cached is None or band.intersection_over_area(cached[0]) < 1:
            tracks = (track for track in self._active_tracks + self._ended_tracks if track.is_steady)
            boxes = [line.box for track in tracks if (line := track.get_line_at(frame.index))]
            cached = self._band_cache[frame.index] = (
                band,
                self._run_detector(frame, band, boxes, [line.box for line in lines]).lines,
            )
        return cached[1]

    def _detect_full_frame(self, frame: BufferedFrame, lost_tracks: list[Track]) -> None:
        new_boxes = self._scheduler.find_new_boxes(frame)
        unchanged = [
            track
            for track in self._active_tracks
            if track.get_end_index(-1) > self._scheduler.reference_index
            or not any(box.pad(box.min_side, 0).intersect(track.segments[-1].box).area for box in new_boxes)
        ]
        hints = [track.ends[1].line.box for track in lost_tracks if track.scores.overlay > 0]
        hints += filter(self._scheduler.is_near_recent_overlay, new_boxes)
        reference_index = self._scheduler.reference_index
        self._scheduler.record_detection(frame)
        lines, skipped = self._run_detector(
            frame, frame.bounds, [track.ends[1].line.box for track in unchanged], hints
        )
        scene_line_count = sum(line.scores.overlay < 0 for line in lines)
        scene_line_count += sum(proposal.scores.overlay < 0 for proposal in skipped)
        for track in unchanged:
            line = track.ends[1].line
            overlapping = [
                proposal
                for proposal in skipped
                if proposal.box.intersection_over_smaller(line.box) > _MIN_OVERLAP
            ]
            if proposal := max(overlapping, key=lambda proposal: proposal.box.area, default=None):
                graphic = line.scores.graphic  # PP-OCR has already settled whether this is text
                track.add_observation(
                    line.scores._replace(**proposal.scores._asdict() | {"graphic": graphic}), scene_line_count
                )
        for line in lines:
            for track in self._associate_line(line, frame, lost_tracks, 1):
                track.add_observation(line.scores, scene_line_count)
                is_unannounced = track.line is line and not any(
                    box.intersect(line.box).area for box in new_boxes
                )
                if is_unannounced and line.scores.overlay > _MIN_PROBED_LOGIT:
                    self._probe_earlier_frames(track, frame, reference_index)
        for track in self._active_tracks:
            track.has_full_frame_observation |= track.is_steady

    def _probe_earlier_frames(self, track: Track, current: BufferedFrame, reference_index: int) -> None:
        """Look for earlier cues in the rows of a line whose edges were too weak to schedule a detection."""
        first = self._buffer.get_frame(track.get_end_index(-1)) or current
        for offset in _PROBE_OFFSETS:
            frame = self._buffer.get_frame_near(first, offset)
            if frame.index <= reference_index:
                return
            for line in self._detect_in_band(frame, [track.line]):
                if line.scores.overlay < _MIN_PROBED_LOGIT or self._find_competitors(line, frame.index):
                    continue
                for earlier in self._associate_line(line, frame, [], -1):
                    for later in self._buffer.iter_frames(frame.index + 1, 1):
                        if later.index >= first.index or not earlier.follow_template(later, 1):
                            break

    def _find_competitors(
        self, line: DetectedLine, index: int, min_overlap: float = _MIN_OVERLAP
    ) -> dict[Track, DetectedLine]:
        """Return the tracks that occupy the pixels of `line` in frame `index`, with their lines."""
        return {
            track: other
            for track in self._active_tracks + self._ended_tracks
            if (other := track.get_line_at(index))
            and line.box.intersection_over_smaller(other.box) > min_overlap
            and other.scores.overlay > line.scores.overlay - _MAX_LOGIT_DEFICIT
        }

    def _associate_line(
        self, line: DetectedLine, frame: BufferedFrame, lost_tracks: list[Track], direction: Direction
    ) -> list[Track]:
        """Assign `line` to existing tracks or to a new one, and return them.

        `lost_tracks` reach the frame before `frame` in `direction`, and their templates failed in `frame`.
        """
        if any(
            line.box.intersection_over_area(ticker.analysis_roi) > _MIN_OVERLAP for ticker in self._tickers
        ):
            return []
        competitors = self._find_competitors(line, frame.index)
        if is_explained_by(line, list(self._find_competitors(line, frame.index, 0).values())):
            return list(competitors)
        search_box = line.box.pad(_COVER_TOLERANCE * line.thickness)
        if any(
            other.box.intersection_over_area(search_box) < 1 or frame.start < track.hold_until
            for track, other in competitors.items()
        ):
            return []
        candidates = [
            track
            for track in lost_tracks
            if track.segments
            and track.get_end_index(direction) == frame.index - direction
            and _get_band(track.ends[direction].line).intersect(line.box).area
        ]
        if not competitors and (track := self._resume_track(line, frame, candidates, direction)):
            return [track]
        if not is_in_regions(frame.to_source_box(line.box), self._regions) or not (
            line.scores.overlay > MIN_OVERLAY_LOGIT or self._sink.include_scene_text
        ):
            return []
        if direction > 0 and (
            ticker := TickerTrack.detect_ticker(line, frame, self._buffer, self._sink.submit_ticker_strip)
        ):
            self._start_ticker(ticker)
            return []
        track = Track(line, frame)
        steady_times = [
            c.ends[direction].steady_time
            for c in candidates
            if _do_lines_overlap(line, c.ends[direction].line)
        ]
        steady_time = (min if direction > 0 else max)(steady_times, default=frame.start)
        track.ends[direction].steady_time = steady_time
        if direction > 0 and line.scores.overlay > 0:
            self._scheduler.record_new_overlay(line.box)
        for competitor in competitors:
            self._truncate_track(competitor, frame)
        self._track_backward(track, frame)
        (self._active_tracks if direction > 0 else self._ended_tracks).append(track)
        return [track]

    def _resume_track(
        self, line: DetectedLine, frame: BufferedFrame, candidates: list[Track], direction: Direction
    ) -> Track | None:
        for track in candidates:
            previous = track.ends[direction].line
            is_counter = direction > 0 and frame.start - track.ends[1].steady_time > _MAX_ANIMATION_SECONDS
            if (is_counter and _do_lines_overlap(line, previous)) or has_same_glyphs(previous, line):
                if is_counter:
                    track.hold_until = frame.start + _HOLD_SECONDS
                    if track.segments[-1].is_dynamic:
                        track.segments[-1].box = Box.from_union([track.segments[-1].box, line.box])
                track.add_detection(line, frame, direction)
                if direction > 0:
                    self._ended_tracks.remove(track)
                    self._active_tracks.append(track)
                return track
        return None

    def _track_backward(self, track: Track, later: BufferedFrame) -> None:
        """Extend a new track to earlier frames, taking them from tracks that show only part of its line."""
        for frame in self._buffer.iter_frames(later.index - 1, -1):
            line = track.ends[-1].line
            competitors = self._find_competitors(line, frame.index)
            track.ends[-1].outside_change = frame.measure_change(later, _get_band(line))
            if any(
                other.is_steady and not is_explained_by(other_line, [line])
                for other, other_line in competitors.items()
            ):
                track.ends[-1].outside_opacity = (
                    track.ends[-1].appearance.template.match_frame(frame, track.ends[-1].offset).opacity
                )
                return
            if not track.follow_template(frame, -1):
                is_recent = track.ends[-1].steady_time - frame.start < _MAX_ANIMATION_SECONDS
                if not competitors and is_recent and track.scores.overlay > _MIN_REDETECTED_LOGIT:
                    for other_line in self._detect_in_band(frame, [line]):
                        if other_line.box.intersect(
                            line.box.pad(frame.bounds.width, line.thickness / 2)
                        ).area:
                            self._associate_line(other_line, frame, [track], -1)
                if track.get_end_index(-1) > frame.index:
                    return
            track.max_frame_change = max(track.max_frame_change, frame.measure_change(later))
            for competitor in competitors:
                self._truncate_track(competitor, frame)
            later = frame
        track.ends[-1].outside_change = 0.0

    def _truncate_track(self, track: Track, frame: BufferedFrame) -> None:
        track.truncate_from(frame)
        if track in self._active_tracks:
            self._active_tracks.remove(track)
            self._ended_tracks.append(track)
        if not track.segments:
            self._ended_tracks.remove(track)

    def _start_ticker(self, ticker: TickerTrack) -> None:
        self._tickers.append(ticker)
        for tracks in self._active_tracks, self._ended_tracks:
            tracks[:] = [
                track
                for track in tracks
                if track.start < ticker.start
                or track.line.box.intersection_over_area(ticker.analysis_roi) < _MIN_OVERLAP
            ]

    def _release_tracks(self, time: float) -> None:
        """Pass on the ended tracks that no later frame can change."""
        transients = [track for track in self._ended_tracks if not track.is_steady]
        runs = merge_intervals(transients, MIN_STEADY_SECONDS)
        if runs and (runs[0][1] < time - _ABSORPTION_DELAY_SECONDS or runs[0][0] < time - LOOKBEHIND_SECONDS):
            transients = [track for track in transients if track.end <= runs[0][1]]
            self._ended_tracks = [track for track in self._ended_tracks if track not in transients]
            owners = [track for track in self._ended_tracks + self._active_tracks if track.is_steady]
            for track in absorb_transients(owners, transients):
                self._sink.add_track(track)
        for track in [t for t in self._ended_tracks if t.is_steady and t.end < time - LOOKBEHIND_SECONDS]:
            self._ended_tracks.remove(track)
            self._sink.add_track(track)
