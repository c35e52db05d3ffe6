"""One line with constant text over consecutive frames: its segments, and following it by template."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.overlay_detector import DetectedLine, GlyphMask, LineScores
from unburn.tracking.frame_buffer import BufferedFrame
from unburn.tracking.glyph_template import GlyphTemplate, TemplateMatch

type Direction = Literal[-1, 1]

MIN_STEADY_SECONDS = 0.07  # a shorter track is a frame of some other track's animation

_MIN_TILE_CORRELATION, _MAX_CORRELATION_DROP = 0.55, 0.15  # the drop is from one frame to the next
_MIN_OPACITY, _MAX_OPACITY = 0.06, 1.3  # above the maximum, the template was taken during a fade
_MIN_RELATIVE_TILE_OPACITY = 0.25
_MIN_MOVE_OPACITY = 0.5
_MIN_RECOLOR_DISTANCE = 22  # code values in Y, U or V, of one tile relative to the median tile
_SAMPLED_MATCH_COUNTS = frozenset({0, 2, 4, 7, 11, 16, 24, 36})
_MIN_SAMPLE_OPACITY = 0.85
_MAX_OBSERVATION_COUNT = 64


@dataclass(eq=False)
class Segment:
    """Consecutive frames, both indices inclusive, in which the line has one position and appearance."""

    first_index: int
    last_index: int
    start: float
    end: float
    box: Box
    is_dynamic: bool = False  # the content of the box may differ in every frame
    recolored_position: float | None = None  # how far along the line a highlight had moved at its start

    @property
    def duration(self) -> float:
        return self.end - self.start

    def include_frame(self, frame: BufferedFrame) -> None:
        self.first_index, self.last_index = (
            min(self.first_index, frame.index),
            max(self.last_index, frame.index),
        )
        self.start, self.end = min(self.start, frame.start), max(self.end, frame.end)


@dataclass(eq=False)
class Appearance:
    """One detection of the line, with full-resolution crops of the frames that matched it."""

    template: GlyphTemplate
    samples: list[Array] = field(default_factory=list)
    match_count: int = 0

    def record_match(self, frame: BufferedFrame, opacity: float) -> None:
        if self.match_count in _SAMPLED_MATCH_COUNTS and opacity > _MIN_SAMPLE_OPACITY:
            self.samples.append(frame.source.read(self.template.line.source_glyphs.roi))
        self.match_count += 1


@dataclass
class TrackEnd:
    """The state from which a track is extended in one direction."""

    appearance: Appearance
    match: TemplateMatch
    detection_time: float
    steady_time: float  # of the last frame in this direction in which a template had lasted
    offset: tuple[int, int] = (0, 0)
    outside_opacity: float | None = None  # in the first frame beyond this end, once that has been tested
    outside_change: float = 0.0  # the fraction of the rest of the frame that changes there

    @property
    def line(self) -> DetectedLine:
        line = self.appearance.template.line
        if self.offset == (0, 0):
            return line
        glyphs = GlyphMask(line.glyphs.roi.translate(*self.offset), line.glyphs.values)
        return replace(line, box=line.box.translate(*self.offset), glyphs=glyphs)


def _is_present(match: TemplateMatch, previous: TemplateMatch | None) -> bool:
    """Return True if every character is visible, and none has changed since the `previous` frame."""
    opacity = float(np.median(match.opacities))
    return bool(
        _MIN_OPACITY < opacity < _MAX_OPACITY
        and match.opacities.min() > _MIN_RELATIVE_TILE_OPACITY * opacity
        and match.correlations.min() > _MIN_TILE_CORRELATION
        and (previous is None or (previous.correlations - match.correlations).max() < _MAX_CORRELATION_DROP)
    )


class Track:
    def __init__(self, line: DetectedLine, frame: BufferedFrame) -> None:
        self.segments = deque([Segment(frame.index, frame.index, frame.start, frame.end, line.box)])
        self.ends: dict[Direction, TrackEnd] = {1: (end := self._create_end(line, frame)), -1: replace(end)}
        self.best_appearance = end.appearance
        self.observations = deque([line.scores], _MAX_OBSERVATION_COUNT)
        self.analysis_bounds, self.source_bounds = frame.bounds, frame.source.bounds
        self.has_full_frame_observation = False
        self.scene_line_count = 0  # in the frame, at the last full-frame observation
        self.max_frame_change = 0.0  # between consecutive frames that both show the line
        self.detection_count = 1
        self.hold_until = frame.start  # before this time, frames are assumed to show the line

    def __copy__(self) -> Track:
        """Return a track that can absorb others without changing this one."""
        result = object.__new__(Track)
        result.__dict__ = self.__dict__ | {"segments": self.segments.copy(), "ends": self.ends.copy()}
        return result

    @staticmethod
    def _create_end(line: DetectedLine, frame: BufferedFrame) -> TrackEnd:
        template = GlyphTemplate(line, frame)
        appearance = Appearance(template)
        appearance.record_match(frame, 1)
        return TrackEnd(appearance, template.match_frame(frame), frame.start, frame.start)

    @property
    def start(self) -> float:
        return self.segments[0].start

    @property
    def end(self) -> float:
        return self.segments[-1].end

    @property
    def is_steady(self) -> bool:
        return self.end - self.start >= MIN_STEADY_SECONDS

    @property
    def line(self) -> DetectedLine:
        """The detection that matched the most frames."""
        return self.best_appearance.template.line

    @property
    def scores(self) -> LineScores:
        return LineScores._make(np.mean(self.observations, 0).tolist())

    def get_end_index(self, direction: Direction) -> int:
        return self.segments[-1].last_index if direction > 0 else self.segments[0].first_index

    def get_end_segment(self, direction: Direction) -> Segment:
        return self.segments[-1 if direction > 0 else 0]

    def get_line_at(self, index: int) -> DetectedLine | None:
        """Return the line at the nearer end of the track, if the track covers frame `index`."""
        to_first, to_last = index - self.get_end_index(-1), self.get_end_index(1) - index
        return self.ends[1 if to_last <= to_first else -1].line if min(to_first, to_last) >= 0 else None

    def add_observation(self, scores: LineScores, scene_line_count: int) -> None:
        """Record scores from a whole frame. They replace those from a band, which lacks the layout."""
        if not self.has_full_frame_observation:
            self.observations.clear()
        self.observations.append(scores)
        self.has_full_frame_observation, self.scene_line_count = True, scene_line_count

    def add_segment(self, segment: Segment, direction: Direction) -> None:
        (self.segments.append if direction > 0 else self.segments.appendleft)(segment)

    def follow_template(self, frame: BufferedFrame, direction: Direction) -> bool:
        """Extend the track to the adjacent `frame` if the template matches there, or nearby."""
        end, segment = self.ends[direction], self.get_end_segment(direction)
        appearance, template = end.appearance, end.appearance.template
        match = template.match_frame(frame, end.offset)
        end.outside_opacity = match.opacity
        if _is_present(match, end.match):
            if (position := _find_recoloring(end.match, match, template)) is not None:
                self._start_segment(frame, segment.box, direction)
                (self.segments[-1] if direction > 0 else segment).recolored_position = position
            else:
                segment.include_frame(frame)
            if end.offset == (0, 0):
                appearance.record_match(frame, match.opacity)
                if appearance.match_count > self.best_appearance.match_count:
                    self.best_appearance = appearance
        elif direction > 0 and frame.start < self.hold_until:
            segment.include_frame(frame)
            segment.is_dynamic = True
            return True
        else:
            offset = template.search_frame(frame, end.offset)
            if offset is None or offset == end.offset:
                return False
            match = template.match_frame(frame, offset)
            if match.opacity < _MIN_MOVE_OPACITY or not _is_present(match, None):
                return False
            end.offset = offset
            self._start_segment(frame, end.line.box, direction)
        end.match, end.outside_opacity = match, None
        if abs(frame.start - end.detection_time) >= MIN_STEADY_SECONDS:
            end.steady_time = frame.start
        return True

    def _start_segment(self, frame: BufferedFrame, box: Box, direction: Direction) -> None:
        self.add_segment(Segment(frame.index, frame.index, frame.start, frame.end, box), direction)

    def add_detection(self, line: DetectedLine, frame: BufferedFrame, direction: Direction) -> None:
        """Extend the track to the adjacent `frame`, in which the detector has found it again."""
        previous, end = self.ends[direction], self._create_end(line, frame)
        match = previous.appearance.template.match_frame(frame, previous.offset)
        position = _find_recoloring(previous.match, match, previous.appearance.template)
        end.steady_time = previous.steady_time
        segment, self.ends[direction] = self.get_end_segment(direction), end
        self._start_segment(frame, line.box, direction)
        (self.segments[-1] if direction > 0 else segment).recolored_position = position
        self.detection_count += 1
        if self.best_appearance.match_count == 1 and line.scores.core > self.line.scores.core:
            self.best_appearance = end.appearance

    def truncate_from(self, frame: BufferedFrame) -> None:
        """Remove `frame` and all later ones. This may leave no segments."""
        while self.segments and self.segments[-1].first_index >= frame.index:
            self.segments.pop()
        if self.segments and self.segments[-1].last_index >= frame.index:
            self.segments[-1].last_index, self.segments[-1].end = frame.index - 1, frame.start
            self.ends[1].outside_opacity = 1.0


def _find_recoloring(before: TemplateMatch, after: TemplateMatch, template: GlyphTemplate) -> float | None:
    """Return the position, from 0 to 1, of the last character that changed color while others did not."""
    distances = np.abs(after.colors - before.colors).max(0)
    if distances.max() <= _MIN_RECOLOR_DISTANCE:
        return None
    changed = np.flatnonzero(distances - np.percentile(distances, 15) > _MIN_RECOLOR_DISTANCE)
    if not len(changed):
        return None
    tiles = np.flatnonzero(template.has_glyphs)
    return float((tiles[changed[-1]] - tiles[0]) / max(int(tiles[-1] - tiles[0]), 1))
