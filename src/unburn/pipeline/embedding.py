"""Converting cues to the subtitle track that --embed adds."""

import unicodedata
from collections import Counter
from itertools import pairwise

import langcodes

from unburn.formats.subtitles import escape_markup, split_cue_lines, to_milliseconds
from unburn.intervals import IntervalIndex
from unburn.media.subtitle_track import SUBTITLE_CODECS, SubtitleSample, SubtitleTrack
from unburn.overlays import Overlay

# mov_text has no markup, but players built on FFmpeg convert it to ASS without escaping it.
_ESCAPE_FORMATS = {"subrip": "srt", "webvtt": "vtt", "mov_text": "ass"}
_LANGUAGES_BY_SCRIPT = {"CJK": "zh", "GREEK": "el", "HANGUL": "ko", "HIRAGANA": "ja", "KATAKANA": "ja"}
_MIN_KANA_FRACTION = 0.1  # of the letters; Japanese text can consist mostly of ideographs


def determine_language(cues: list[Overlay], language_option: str | None) -> str:
    """Return --lang, else the language that the dominant script implies, else "und" (undetermined)."""
    if language_option and langcodes.tag_is_valid(language_option.strip()):
        return language_option.strip()
    counts = Counter(
        _LANGUAGES_BY_SCRIPT.get(unicodedata.name(character, "UNKNOWN").split()[0], "und")
        for cue in cues
        for character in cue.text or ""
        if character.isalpha()
    )
    language = max(counts, key=counts.__getitem__, default="und")
    return "ja" if language == "zh" and counts["ja"] > _MIN_KANA_FRACTION * counts.total() else language


def build_subtitle_track(cues: list[Overlay], muxer: str, language_option: str | None) -> SubtitleTrack:
    codec = SUBTITLE_CODECS[muxer]
    groups = [(cue.start, cue.end, [cue]) for cue in cues]
    if codec == "mov_text":  # its samples cannot overlap, so simultaneous cues are split and stacked
        index, boundaries = (
            IntervalIndex(cues),
            sorted({time for cue in cues for time in (cue.start, cue.end)}),
        )
        groups = [(start, end, index.find_at_time((start + end) / 2)) for start, end in pairwise(boundaries)]
    samples = []
    for start, end, visible_cues in groups:
        lines = [
            escape_markup(line, _ESCAPE_FORMATS[codec])
            for cue in visible_cues
            for line in split_cue_lines(cue)
        ]
        if lines and to_milliseconds(start) < to_milliseconds(end):
            samples.append(SubtitleSample(to_milliseconds(start), to_milliseconds(end), "\n".join(lines)))
    return SubtitleTrack(samples, determine_language(cues, language_option))
