"""The overlay file: a scan as JSON, for editing and for --overlays. See docs/overlay-file.md."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from unburn.errors import InputError
from unburn.geometry import Box
from unburn.overlays import DEFAULT_KINDS, Kind, Overlay, TimedBox, VideoInfo, Word
from unburn.timecode import parse_time

VERSION = 1
MAX_BYTES = 256 * 2**20
MAX_OVERLAYS = 500_000

_REQUIRED: Any = object()


def serialize_document(overlays: list[Overlay], video_info: VideoInfo) -> dict[str, Any]:
    """Return the top-level JSON object of an overlay file."""
    # A file name that is not valid UTF-8 contains surrogates, which cannot be encoded.
    metadata = asdict(video_info) | {"name": re.sub(r"[\ud800-\udfff]", "\ufffd", video_info.name)}
    return {"version": VERSION, "video": metadata, "overlays": list(map(serialize_overlay, overlays))}


def serialize_overlay_file(overlays: list[Overlay], video_info: VideoInfo) -> str:
    """Return the file's text, indented for manual editing, with one box or word per line."""
    return _format_object(serialize_document(overlays, video_info), "") + "\n"


def _format_object(fields: dict[str, Any], indent: str) -> str:
    lines = (f'{indent}  "{key}": {_format_value(value, indent)}' for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _format_value(value: Any, indent: str) -> str:
    if not (isinstance(value, list) and value):
        return json.dumps(value, ensure_ascii=False)
    item_indent = indent + "    "
    items = (
        _format_object(item, item_indent) if "boxes" in item else _format_value(item, "") for item in value
    )
    return "[\n" + ",\n".join(item_indent + item for item in items) + f"\n{indent}  ]"


def serialize_overlay(overlay: Overlay) -> dict[str, Any]:
    def serialize_box(timed_box: TimedBox) -> dict[str, Any]:
        box = timed_box.box
        fields: dict[str, Any] = {"x": box.left, "y": box.top, "width": box.width, "height": box.height}
        fields |= {
            key: getattr(timed_box, key)
            for key in ("start", "end")
            if getattr(timed_box, key) != getattr(overlay, key)
        }
        if not timed_box.erase_entire_box:
            fields["matte"] = "moving" if timed_box.is_dynamic else "ink"
        return fields

    scalar_keys = "id", "kind", "stream", "start", "end", "text", "confidence", "erase", "colour"
    lists = {
        "boxes": list(map(serialize_box, overlay.boxes)),
        "words": [asdict(word) for word in overlay.words],
    }
    optional = {
        key: value for key in ("kind_confidence", "furigana") if (value := getattr(overlay, key)) is not None
    }
    return {key: getattr(overlay, key) for key in scalar_keys} | optional | lists


class _ObjectReader:
    """Reads the fields of one JSON object. Every error message includes its `location`."""

    def __init__(self, value: Any, location: str, known_keys: str) -> None:
        self.location = location
        if not isinstance(value, dict):
            raise ValueError(f"{location} must be an object in braces")
        self._values = {key.strip().lower().replace("color", "colour"): item for key, item in value.items()}
        if unknown_keys := set(self._values).difference(known_keys.split()):
            raise ValueError(
                f"{location} has the unknown key {min(unknown_keys)!r}; "
                f"the keys are {', '.join(known_keys.split())}"
            )

    def get[T](self, key: str, parse_value: Callable[[Any], T], default: T = _REQUIRED) -> T:
        if self._values.get(key) is None:
            if default is _REQUIRED:
                raise ValueError(f'{self.location} has no "{key}"; add it')
            return default
        try:
            return parse_value(self._values[key])
        except (ValueError, OverflowError) as error:
            raise ValueError(f'{self.location}, "{key}": {error}') from None


def _create_type_checker[T](expected_type: type[T], description: str) -> Callable[[Any], T]:
    def parse_value(value: Any) -> T:
        if not isinstance(value, expected_type):
            raise ValueError(f"{value!r:.60} is not {description}")
        return value

    return parse_value


_parse_string = _create_type_checker(str, "text in quotes")
_parse_list: Callable[[Any], list[Any]] = _create_type_checker(list, "a list in brackets")


def _parse_text(value: Any) -> str:
    return re.sub(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]", "", _parse_string(value))


def _parse_number(value: Any) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | str)
        or not abs(number := float(value)) < 1e9
    ):
        raise ValueError(f"{value!r:.60} is not a usable number")
    return number


def _parse_int(value: Any) -> int:
    return round(_parse_number(value))


def _parse_seconds(value: Any) -> float:
    return parse_time(value if isinstance(value, str) else _parse_number(value))


def _parse_choice[T](choices: dict[str, T]) -> Callable[[Any], T]:
    def parse_value(value: Any) -> T:
        if (key := str(value).strip().lower()) not in choices:
            raise ValueError(f"{value!r:.60} is not one of {', '.join(choices)}")
        return choices[key]

    return parse_value


def _parse_color(value: Any) -> str:
    if not (match := re.fullmatch(r"\s*#?([0-9a-f]{6})\s*", _parse_string(value).lower())):
        raise ValueError(f'{value!r:.60} is not a colour such as "#ffe040"')
    return "#" + match[1]


def _parse_timed_box(
    value: Any, location: str, time_range: tuple[float, float], frame_bounds: Box
) -> TimedBox:
    fields = _ObjectReader(value, location, "x y width height start end matte")
    box = Box.from_xywh(*(fields.get(key, _parse_int) for key in ("x", "y", "width", "height")))
    if not box.intersect(frame_bounds).area:
        raise ValueError(
            f"{location} covers nothing of the {frame_bounds.width}×{frame_bounds.height} frame; "
            "move or enlarge it"
        )
    start, end = fields.get("start", _parse_seconds, -math.inf), fields.get("end", _parse_seconds, math.inf)
    if end <= start:
        raise ValueError(f"{location} ends before it starts; change one of its times")
    erase_mode = fields.get("matte", _parse_choice({name: name for name in ("box", "ink", "moving")}), "box")
    return TimedBox(
        max(start, time_range[0]),
        min(end, time_range[1]),
        box.intersect(frame_bounds),
        erase_mode == "moving",
        erase_mode == "box",
    )


def parse_overlay(value: Any, position: int, video_info: VideoInfo) -> Overlay:
    """Parse one entry. Raises ValueError with a message that identifies the entry by `position`."""
    id_suffix = f" (id {value['id']!r:.20})" if isinstance(value, dict) and "id" in value else ""
    location = f"overlay {position}{id_suffix}"
    fields = _ObjectReader(
        value,
        location,
        "id kind stream start end text confidence erase colour kind_confidence furigana boxes words",
    )
    start, end = fields.get("start", _parse_seconds), fields.get("end", _parse_seconds)
    if end <= start:
        raise ValueError(f"{location} ends before it starts; change one of its times")
    if video_info.duration and start > video_info.duration + 1:
        raise ValueError(f"{location} starts after the video ends; write its times in seconds")
    end = min(end, (video_info.duration or 1e6) + 60)
    frame_bounds = Box(0, 0, video_info.width, video_info.height)
    lists: dict[str, list[Any]] = {key: fields.get(key, _parse_list, []) for key in ("boxes", "words")}
    boxes = [
        _parse_timed_box(box, f"box {number} of {location}", (start, end), frame_bounds)
        for number, box in enumerate(lists["boxes"], 1)
    ]
    words = [_ObjectReader(word, f"a word of {location}", "text start end") for word in lists["words"]]
    kind = fields.get("kind", _parse_choice({kind.value: kind for kind in Kind}), Kind.CAPTION)
    return Overlay(
        fields.get("id", _parse_int, position),
        kind,
        start,
        end,
        [timed_box for timed_box in boxes if timed_box.start < timed_box.end],
        fields.get("stream", _parse_int, 1),
        fields.get("text", _parse_text, None),
        fields.get("confidence", _parse_number, None),
        fields.get("erase", _parse_choice({"true": True, "false": False}), kind in DEFAULT_KINDS),
        [
            Word(
                word.get("text", _parse_text),
                word.get("start", _parse_seconds),
                word.get("end", _parse_seconds),
            )
            for word in words
        ],
        fields.get("colour", _parse_color, None),
        furigana=fields.get("furigana", _parse_text, None),
        kind_confidence=fields.get("kind_confidence", _parse_number, None),
    )


def parse_overlay_file(content: bytes, video_info: VideoInfo) -> list[Overlay]:
    """Raises ValueError for a file that is malformed or describes another video."""
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}, column {error.colno} is not JSON ({error.msg}); correct the syntax"
        ) from None
    except UnicodeDecodeError:
        raise ValueError("it is not Unicode text; save it as UTF-8") from None
    except RecursionError:
        raise ValueError("it is nested too deeply to be an overlay file") from None
    fields = _ObjectReader(document, "the file", "version video overlays")
    if (version := fields.get("version", _parse_int)) != VERSION:
        raise ValueError(
            f"it is in version {version} of the format, and this unburn reads {VERSION}; upgrade unburn"
        )
    video_fields = _ObjectReader(
        fields.get("video", lambda value: value, {}), '"video"', "name width height duration fingerprint"
    )
    size = (
        video_fields.get("width", _parse_int, video_info.width),
        video_fields.get("height", _parse_int, video_info.height),
    )
    fingerprint = video_fields.get("fingerprint", _parse_string, video_info.fingerprint).strip().lower()
    if (size, fingerprint) != ((video_info.width, video_info.height), video_info.fingerprint):
        name = video_fields.get("name", _parse_text, "unnamed")
        raise ValueError(
            f'its "video" entry describes another video ({name!r}); scan this one, or delete that entry'
        )
    entries = fields.get("overlays", _parse_list)
    if len(entries) > MAX_OVERLAYS:
        raise ValueError(f"it has over {MAX_OVERLAYS:,} overlays; process a shorter time range")
    overlays = [parse_overlay(entry, position, video_info) for position, entry in enumerate(entries, 1)]
    return sorted(overlays, key=lambda overlay: overlay.start)


def load_overlay_file(path: Path, video_info: VideoInfo) -> list[Overlay]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB; process a shorter time range")
        return parse_overlay_file(path.read_bytes(), video_info)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; check the name.") from error
    except ValueError as error:
        raise InputError(f"Cannot use {path}: {error}.") from error
