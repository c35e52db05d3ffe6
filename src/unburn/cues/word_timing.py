"""Word times, for cues that build up or highlight their words."""

import numpy as np

from unburn.cues.temporal_merging import MergedLine, get_text, remove_whitespace
from unburn.overlays import Word
from unburn.text_instances import RecognitionResult

_MIN_LINE_DELAY_SECONDS = 0.1  # a line that starts later than its cue gives its first word a time


def _get_word_ends(result: RecognitionResult) -> list[tuple[str, float]]:
    """Return each word, with the position of its last character."""
    word_ends, index = [], 0
    for word in result.text.split() if result.character_positions else []:
        index = result.text.index(word, index) + len(word)
        word_ends.append((word, result.character_positions[index - 1]))
    return word_ends


def _get_word_starts(line: MergedLine) -> list[tuple[str, float | None]]:
    """Return each word, with the time at which it was added or highlighted, if that was observed."""
    result = line.representative.recognition
    word_ends = _get_word_ends(result) if result else []
    highlight_times: dict[int, float] = {}
    events = sorted(event for revision in line.revisions for i in revision for event in i.highlight_events)
    for time, position in events if word_ends else []:
        highlight_times.setdefault(int(np.abs([end - position for _, end in word_ends]).argmin()), time)
    words, character_count = [], 0
    for index, (word, _) in enumerate(word_ends):
        times = (
            r[0].start for r in line.revisions if len(remove_whitespace(get_text(r[0]))) > character_count
        )
        words.append(
            (word, next(times, line.start) if len(line.revisions) > 1 else highlight_times.get(index))
        )
        character_count += len(word)
    return words


def compute_word_timings(lines: list[MergedLine], start: float, end: float) -> list[Word]:
    """Return no words unless at least half of them, and two, have distinct observed times."""
    words: list[tuple[str, float | None]] = []
    for line in lines:
        starts = _get_word_starts(line)
        if starts and starts[0][1] is None and (not words or line.start > start + _MIN_LINE_DELAY_SECONDS):
            starts[0] = starts[0][0], line.start
        words += starts
    observed = [(index, time) for index, (_, time) in enumerate(words) if time is not None]
    if len({time for _, time in observed}) < max(2, len(words) / 2):
        return []
    indices, times = zip(*observed, (len(words), end), strict=True)
    edges = np.maximum.accumulate(np.interp(range(len(words) + 1), indices, times)).clip(start, end).tolist()
    return [Word(text, edges[index], edges[index + 1]) for index, (text, _) in enumerate(words)]
