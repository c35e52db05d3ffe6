"""The overlay data model: on-screen text with its time range, boxes and words."""

from dataclasses import dataclass, field
from enum import StrEnum

from unburn.geometry import Box


class Kind(StrEnum):
    CAPTION = "caption"
    TITLE = "title"
    TICKER = "ticker"
    MARK = "mark"
    SCENE = "scene"


DEFAULT_KINDS = frozenset({Kind.CAPTION, Kind.TITLE})


@dataclass(frozen=True)
class TimedBox:
    """The box of one text line in display pixels, for the interval [`start`, `end`) in seconds."""

    start: float
    end: float
    box: Box
    is_dynamic: bool = False  # the content of the box changes on every frame
    erase_entire_box: bool = False  # erase every pixel in the box, not only the text mask


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    end: float


@dataclass
class Overlay:
    """One caption, title, ticker, watermark or scene text instance."""

    id: int
    kind: Kind
    start: float
    end: float
    boxes: list[TimedBox]
    stream: int = 1
    text: str | None = None
    confidence: float | None = None
    erase: bool = True
    words: list[Word] = field(default_factory=list)
    colour: str | None = None  # "#rrggbb"
    furigana: str | None = None  # the reading aids above the text, in reading order
    kind_confidence: float | None = None  # the probability that `kind` is right

    @property
    def box(self) -> Box:
        """The union of the boxes that overlap the longest-lasting box in time."""
        longest = max(self.boxes, key=lambda timed_box: timed_box.end - timed_box.start)
        return Box.from_union(
            other.box for other in self.boxes if other.start < longest.end and other.end > longest.start
        )


@dataclass(frozen=True)
class Residual:
    """An erased overlay that is still visible in the output, first at `time` seconds."""

    overlay_id: int
    time: float


@dataclass(frozen=True)
class VideoInfo:
    """The video metadata in an overlay file. `width` and `height` are the display size."""

    name: str
    width: int
    height: int
    duration: float
    fingerprint: str
