"""SRT, WebVTT, ASS and transcripts. Text that resembles markup is escaped in each."""

import html
import math
import re
import unicodedata
from collections import defaultdict
from statistics import median

from pysubs2 import Alignment, SSAEvent, SSAFile, SSAStyle

from unburn.overlays import Overlay, VideoInfo

# SRT has no escapes, and players disagree on those of ASS. So an invisible word joiner splits sequences that
# would parse as markup, and braces, whose content ASS renderers hide, are replaced by full-width forms.
_WORD_JOINER = "\u2060"
_MAX_CONTINUATION_GAP_SECONDS = 0.15
_BRACE_PATTERN = re.compile(r"\{[^}]*\}?")
_ASS_MARKUP = r"\\(?=[Nnh]|$)"
_TIMECODE_MARKUP = r"|(?<=\d):(?=\d+:\d+[.,]\d)"
_MARKUP_PATTERNS = {
    "ass": re.compile(_ASS_MARKUP),
    "vtt": re.compile(_ASS_MARKUP + _TIMECODE_MARKUP),
    "srt": re.compile(_ASS_MARKUP + _TIMECODE_MARKUP + r"|<(?=[/A-Za-z]|.*>)|-(?=->)|&(?=#?\w+;)"),
}


def to_milliseconds(seconds: float) -> int:
    """Round down, so that a cue includes its first frame and excludes the frame after its last."""
    return max(0, math.floor(seconds * 1000 + 0.01))


def split_cue_lines(cue: Overlay) -> list[str]:
    return [" ".join(line.split()) for line in (cue.text or "").splitlines() if line.strip()]


def _create_event(cue: Overlay, lines: list[str]) -> SSAEvent:
    return SSAEvent(start=to_milliseconds(cue.start), end=to_milliseconds(cue.end), text=r"\N".join(lines))


def mark_direction(line: str) -> str:
    """Wrap a mostly right-to-left line in U+202B and U+202C, unless it displays correctly without them.

    libass and VSFilter lay out every line with a left-to-right base direction, which moves leading and
    trailing punctuation to the opposite end and reverses the order of mixed-direction runs.
    """
    classes = [unicodedata.bidirectional(character).replace("AL", "R") for character in line]
    if classes.count("R") <= classes.count("L") or set(classes) <= {"R", "NSM", "WS"}:
        return line
    return f"\N{RIGHT-TO-LEFT EMBEDDING}{line}\N{POP DIRECTIONAL FORMATTING}"


def escape_markup(line: str, format_name: str) -> str:
    """Escape one line of text for the format `format_name`."""
    line = _BRACE_PATTERN.sub(
        lambda match: match[0].replace("{", "｛").replace("}", "｝"), mark_direction(line)
    )
    line = _MARKUP_PATTERNS[format_name].sub(rf"\g<0>{_WORD_JOINER}", line)
    return html.escape(line, quote=False) if format_name == "vtt" else line


def render_srt_or_vtt(cues: list[Overlay], format_name: str) -> str:
    subtitle_file = SSAFile()
    subtitle_file.events = [
        _create_event(cue, [escape_markup(line, format_name) for line in split_cue_lines(cue)])
        for cue in cues
    ]
    return subtitle_file.to_string(format_name, keep_ssa_tags=True)


def _estimate_font_size(cue: Overlay) -> float:
    """Return the ASS font size, which is the line height; a text box is about 0.92 of that."""
    return median(timed_box.box.min_side for timed_box in cue.boxes) / 0.92 if cue.boxes else 0


def render_ass(cues: list[Overlay], video_info: VideoInfo) -> str:
    """Render each cue at its original position, size and color."""
    subtitle_file = SSAFile()
    subtitle_file.info.update(PlayResX=str(video_info.width), PlayResY=str(video_info.height), WrapStyle="2")
    font_sizes = defaultdict(list)
    for cue in cues:
        font_sizes[cue.stream].append(_estimate_font_size(cue) or video_info.height / 18)
    for stream, stream_sizes in font_sizes.items():
        size = round(median(stream_sizes))
        style = SSAStyle(
            fontsize=size, outline=round(size / 20, 1), shadow=0, alignment=Alignment.MIDDLE_CENTER
        )
        subtitle_file.styles[f"Stream {stream}"] = style
    for cue in cues:
        event = _create_event(cue, [escape_markup(line, "ass") for line in split_cue_lines(cue)])
        event.start, event.end, event.style = (
            event.start // 10 * 10,
            event.end // 10 * 10,
            f"Stream {cue.stream}",
        )
        x, y = cue.box.center if cue.boxes else (video_info.width / 2, video_info.height * 0.9)
        tags = rf"\pos({x:.0f},{y:.0f})"
        font_size = _estimate_font_size(cue)
        if font_size and not 0.7 < font_size / median(font_sizes[cue.stream]) < 1.3:
            tags += rf"\fs{font_size:.0f}"
        if cue.colour:
            rgb = bytes.fromhex(cue.colour[1:])
            tags += rf"\c&H{rgb[::-1].hex().upper()}&" + r"\3c&HFFFFFF&" * (max(rgb) < 90)
        event.text = f"{{{tags}}}{event.text}"
        subtitle_file.append(event)
    return subtitle_file.to_string("ass")


def render_transcript(cues: list[Overlay]) -> str:
    """Render one cue per line, without lines that stay while others change, as in roll-up captions."""
    output_lines, previous_cues = [], dict[int, Overlay]()
    for cue in cues:
        previous_cue, lines = previous_cues.get(cue.stream), split_cue_lines(cue)
        is_continued = previous_cue and cue.start - previous_cue.end < _MAX_CONTINUATION_GAP_SECONDS
        previous_lines = split_cue_lines(previous_cue) if previous_cue and is_continued else []
        if new_lines := [line for line in lines if line not in previous_lines] or lines * (
            lines == previous_lines
        ):
            output_lines.append(" ".join(new_lines) + "\n")
        previous_cues[cue.stream] = cue
    return "".join(output_lines)
