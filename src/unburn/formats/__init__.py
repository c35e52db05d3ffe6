"""Subtitle and overlay file formats."""

from unburn.errors import UsageError
from unburn.formats import overlay_file, subtitles
from unburn.overlays import Overlay, VideoInfo

FORMATS = ("srt", "vtt", "ass", "txt", "json")


def parse_format_name(name: str) -> str:
    """Return the canonical format for a name or a file extension."""
    format_name = name.lower().lstrip(".")
    if (format_name := {"webvtt": "vtt", "text": "txt"}.get(format_name, format_name)) not in FORMATS:
        raise UsageError(f"{name!r} is not a subtitle format; use one of {', '.join(FORMATS)}.")
    return format_name


def render_format(name: str, cues: list[Overlay], overlays: list[Overlay], video_info: VideoInfo) -> str:
    """Return a file's content. Subtitle formats contain `cues`, and the overlay file contains `overlays`."""
    if name == "json":
        return overlay_file.serialize_overlay_file(overlays, video_info)
    if name == "txt":
        return subtitles.render_transcript(cues)
    return (
        subtitles.render_ass(cues, video_info) if name == "ass" else subtitles.render_srt_or_vtt(cues, name)
    )
