"""Parsing and formatting timestamps."""

import re

_NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_TIMECODE = re.compile(rf"(?:(?:(\d+):)?(\d+):)?({_NUMBER})", re.ASCII)
_UNITS = re.compile(
    rf"(?:({_NUMBER})h)?(?:({_NUMBER})m(?:in)?)?(?:({_NUMBER})s(?:ec)?)?(?:({_NUMBER})ms)?", re.ASCII
)


def parse_time(value: str | float) -> float:
    """Convert `90`, `1:30`, `00:01:30,500` or `1m30s` to seconds. Raise ValueError for other input."""
    if isinstance(value, str):
        text = re.sub(r"(?<=[a-z])\s+|\s+(?=[a-z])", "", value.strip().lower())
        match = _TIMECODE.fullmatch(text) or _UNITS.fullmatch(text)
        if not text or not match:
            raise ValueError(f"{value!r} is not a time; write seconds (90.5) or H:MM:SS.mmm (0:01:30.500)")
        parts = [float((part or "0").replace(",", ".")) for part in match.groups()]
        if match.re is _TIMECODE and ((match[2] and parts[2] >= 60) or (match[1] and parts[1] >= 60)):
            raise ValueError(f"{value!r} is not a time; minutes and seconds must be less than 60")
        value = sum(part * unit for part, unit in zip(parts, (3600, 60, 1, 0.001), strict=False))
    if not 0 <= value < 1e9:
        raise ValueError(f"{value!r} is not a time in a video; it must be at least 0 and under 1e9 seconds")
    return float(value)


def format_timecode(seconds: float) -> str:
    """Format `seconds` as H:MM:SS.s."""
    minutes, tenths = divmod(round(max(seconds, 0) * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
