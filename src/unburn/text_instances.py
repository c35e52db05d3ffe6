"""The data model of one tracked line of text, before lines are joined into overlays."""

from dataclasses import dataclass, field

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.overlays import Kind, TimedBox

PROFILE_LENGTH = 24

_MAX_ABSENT_OPACITY = 0.4


@dataclass
class RecognitionResult:
    text: str
    confidence: float
    min_character_confidence: float
    character_positions: list[float]  # along the line, from 0 to 1
    script: str = ""  # of the recognizer, if it is a secondary one
    alternatives: list[RecognitionResult] = field(default_factory=list)  # by the other recognizers


@dataclass(frozen=True)
class LineImage:
    """One line as the recognizer gets it, with a margin."""

    pixels: Array  # float32 YUV: the mean of several frames
    temporal_std: Array
    glyphs: Array  # glyph coverage in one of those frames
    box: Box  # as detected, with a margin around the glyphs
    size: float  # the thickness of that box
    angle_degrees: float  # clockwise
    is_vertical: bool  # taller than wide: a column, or one narrow character


@dataclass
class TrackFeatures:
    """Measurements of one track, from which its kind is predicted. Logits are the detector's means."""

    core_logit: float = 0.0
    overlay_logit: float = 0.0
    mark_logit: float = 0.0
    title_logit: float = 0.0
    graphic_logit: float = 0.0
    confirmed_fraction: float = 1.0  # of its detections, by PP-OCR
    occlusion_probability: float = 0.0  # of its glyphs, by the segmentation network
    contrast: float = 0.0  # code values between the glyphs and their border
    surround_change: float = 0.0  # fraction of the nearby pixels that change within a second
    max_frame_change: float = 0.0  # fraction of the frame that changes at once; high across a cut
    entry_opacity: float | None = None  # in the frame before the track; None if there is no such frame
    exit_opacity: float | None = None
    entry_change: float = 0.0  # fraction of the rest of the frame that changes as the track starts
    exit_change: float = 0.0
    moving_time_fraction: float = 0.0
    detection_count: int = 1  # how often the detector had to find the line
    scene_line_count: int = 0  # lines of scene text in the same frame
    angle_degrees: float = 0.0
    is_scrolling: bool = False

    @property
    def is_graphic(self) -> bool:
        """True for an emoji or a logo, which has no text to recognize."""
        return self.graphic_logit > 0

    @property
    def is_absent_before(self) -> bool:
        return self.entry_opacity is not None and self.entry_opacity < _MAX_ABSENT_OPACITY

    @property
    def is_absent_after(self) -> bool:
        return self.exit_opacity is not None and self.exit_opacity < _MAX_ABSENT_OPACITY


@dataclass(eq=False)
class TextInstance:
    """One line with constant text. Boxes are in displayed pixels; `box` is tight around the glyphs."""

    box: Box
    text_height: float
    is_vertical: bool
    timed_boxes: list[TimedBox]
    features: TrackFeatures
    color: str  # "#rrggbb"
    glyph_profile: list[float]  # glyph coverage along the line, in two rows of PROFILE_LENGTH bins
    highlight_events: list[tuple[float, float]] = field(default_factory=list)  # time, position from 0 to 1
    recognition: RecognitionResult | None = None
    kind: Kind = Kind.CAPTION
    kind_confidence: float = 1.0

    @property
    def start(self) -> float:
        return self.timed_boxes[0].start

    @property
    def end(self) -> float:
        return self.timed_boxes[-1].end

    @property
    def duration(self) -> float:
        return self.end - self.start
