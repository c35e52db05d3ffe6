"""The options of a job, and their validation."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from unburn.devices import DEVICES
from unburn.errors import UsageError
from unburn.geometry import Box
from unburn.overlays import DEFAULT_KINDS, Kind
from unburn.timecode import parse_time

Region = str | Sequence[int]


_LENGTH_PATTERN = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(%|px)?", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line option of the same name; see docs/usage.md."""

    kinds: Sequence[str] | None = None
    regions: Sequence[Region] = ()
    start: float | str | None = None
    end: float | str | None = None
    overlays: Path | str | None = None
    replacements: Path | str | None = None
    formats: Sequence[str] = ()
    split: bool = False
    lossless: bool = False
    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    embed: bool = False
    drop_dynamic_hdr: bool = False
    overwrite: bool = False
    lang: str | None = None
    reader: Path | str | None = None
    spelling: bool = False
    keyframes: bool = False
    eraser: Path | str | None = None
    device: str = "cpu"
    debug_directory: Path | str | None = None  # inside a job, the subdirectory for its input

    def __post_init__(self) -> None:
        self.get_kinds()
        self.get_time_range()
        for region in self.regions:
            _parse_region_fields(region)
        if self.lossless and self.crf is not None:
            raise UsageError("--lossless and --crf are mutually exclusive.")
        if self.crf is not None and not 0 <= self.crf <= 63:
            raise UsageError(f"--crf must be between 0 and 63, not {self.crf:g}.")
        if self.device not in DEVICES:
            raise UsageError(f"--device must be one of {', '.join(DEVICES)}, not {self.device!r}.")
        if self.eraser and (self.overlays or self.kinds or self.embed):
            raise UsageError(
                "--eraser skips the scan, so it cannot be combined with --overlays, --kinds or --embed."
            )
        if self.keyframes and self.overlays:
            raise UsageError("--keyframes and --overlays are mutually exclusive.")

    def get_kinds(self) -> frozenset[Kind]:
        if self.kinds is None:
            return DEFAULT_KINDS
        kind_names = [name.removesuffix("s") for name in parse_name_list(self.kinds)]
        if not kind_names or set(kind_names).difference(Kind, ["all"]):
            raise UsageError(f"--kinds must list {', '.join(Kind)} or all, not {','.join(kind_names)!r}.")
        return frozenset(Kind if "all" in kind_names else map(Kind, kind_names))

    def get_time_range(self) -> tuple[float, float]:
        try:
            start = 0.0 if self.start is None else parse_time(self.start)
            end = float("inf") if self.end is None else parse_time(self.end)
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        if end <= start:
            raise UsageError(
                f"--end ({end:g} s) must be greater than --start ({start:g} s); "
                "--end is a timestamp, not a duration."
            )
        return start, end

    def get_region_boxes(self, frame_bounds: Box) -> list[Box]:
        return [parse_region(region, frame_bounds) for region in self.regions]


def parse_name_list(values: Iterable[str] | str) -> list[str]:
    """Return the distinct lower-case names in a list or a comma-separated string."""
    joined = values if isinstance(values, str) else ",".join(values)
    return list(dict.fromkeys(joined.lower().replace(",", " ").split()))


def _parse_region_fields(region: Region) -> list[re.Match[str]]:
    text = region if isinstance(region, str) else ",".join(map(str, region))
    parts = re.split(r"\s*[,;]\s*|\s+", re.sub(r"\s+(?=%|px)", "", text.strip().lower()))
    matches = [match for part in parts if (match := _LENGTH_PATTERN.fullmatch(part))]
    if not len(matches) == len(parts) == 4:
        raise UsageError(
            f"{text!r} is not a region; write X,Y,WIDTH,HEIGHT, as in 0,540,1280,180 or 0,75%,100%,25%."
        )
    return matches


def parse_region(region: Region, frame_bounds: Box) -> Box:
    """Parse X, Y, width and height, each in displayed pixels or as a percentage of the frame."""
    x, y, width, height = (
        min(float(match[1]) * (frame_length / 100 if match[2] == "%" else 1), 1e6)
        for match, frame_length in zip(_parse_region_fields(region), frame_bounds[2:] * 2, strict=True)
    )
    box = Box(round(x), round(y), round(x + width), round(y + height)).intersect(frame_bounds)
    if box.min_side < 8:
        raise UsageError(
            f"The region {region!r} covers under 8×8 pixels of the "
            f"{frame_bounds.width}×{frame_bounds.height} frame; "
            "write X,Y,WIDTH,HEIGHT in pixels, or add % to each."
        )
    return box
