"""Corrections to a recognizer's output: omitted spaces and punctuation, and characters that look alike."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from unburn.imaging.operations import Array
from unburn.recognition.ctc_recognizer import Character
from unburn.unicode_scripts import get_script, is_wide

_NEVER_AFTER_SPACE, _NEVER_BEFORE_SPACE = ".,'’)]%…", "'’([$€£¿¡"
_KATAKANA, _KANJI = "ァ-ヶー", "\u4e00-\u9fff"
_CONTEXT_ODDS = 100  # how much a pattern favors its replacement over the recognized character
_CERTAIN_ODDS = float("inf")
# Each pattern matches characters whose neighbors suggest a look-alike: I, l and 1; O and 0; kanji and kana.
_CONFUSABLE_PATTERNS = [
    (r"(?<![\w'’])[l|1](?=['’](?:m|ll|ve|d)\b)", "I", _CERTAIN_ODDS),
    (
        r"(?<![\w'’])[l|](?=$| (?![A-Z]))|(?<![\w'’])l(?=(?:t|f|n|s|t['’]s|sn['’]t|nto|ts|ch|hr|st)\b)",
        "I",
        _CERTAIN_ODDS,
    ),
    (
        r"(?<=[a-z]['’])[Il1]{2}\b|(?<=\bI['’])(?:Il|lI|[Il]1|1[Il1])\b|(?<=\bI['’])II(?= [a-z])",
        "l",
        _CERTAIN_ODDS,
    ),
    (r"(?<=[a-z]{2})I(?![A-Z][a-z]|n)(?=[a-z]|\b)|(?<=\b[A-Z])I(?=[a-z]{2})", "l", _CONTEXT_ODDS / 10),
    (r"(?<=[A-Z]{2})l(?=[A-Z]|\b)|(?<=[A-Z])l(?=[A-Z]{2})|\bl(?=[A-Z]{2})", "I", _CONTEXT_ODDS),
    (
        r"(?<![\dA-Z])0(?=[A-Z]+\b)|(?<=[A-Z]{2})0(?=[A-Z]|\b(?![.,:]\d))|(?<=\b[A-Z])0(?=[A-Z]+\b)",
        "O",
        _CONTEXT_ODDS,
    ),
    (r"(?<=[a-z]{3})\.(?= [a-z])", ",", _CONTEXT_ODDS / 10),
    (rf"(?<=[{_KATAKANA}])一(?![{_KANJI}つ])", "ー", _CONTEXT_ODDS),
    (rf"(?<![{_KATAKANA}])ー(?=[{_KANJI}つ])", "一", _CONTEXT_ODDS),
    *(
        (
            rf"(?<=[{_KATAKANA}]){kanji}(?=[{_KATAKANA}])|(?<![{_KANJI}]){kanji}(?=[{_KATAKANA}]{{2}})",
            kana,
            _CONTEXT_ODDS,
        )
        for kanji, kana in ("口ロ", "力カ", "二ニ", "工エ", "卜ト", "夕タ")
    ),
    # An outline can join I and its apostrophe into an r. This rule changes the length, so it is last.
    (r"(?<![\w'’])r(?=ll\b)", "I'", _CERTAIN_ODDS),
]


def postprocess_characters(characters: list[Character], glyphs: Array) -> list[Character]:
    """`glyphs` is the glyph coverage, from 0 to 1, of the recognized image."""
    characters = _insert_spaces(characters + _recover_final_punctuation(characters, glyphs), glyphs)
    return resolve_confusables([character for character in characters if len(character.text) == 1])


def resolve_confusables(characters: list[Character]) -> list[Character]:
    """Replace a character by a look-alike if the context's odds outweigh the model's own preference."""
    characters = list(characters)
    for pattern, replacement, odds in _CONFUSABLE_PATTERNS:
        for match in re.finditer(pattern, "".join(character.text for character in characters)):
            for index in range(*match.span()):
                character = characters[index]
                if odds * (character.alternatives.get(replacement, 0) + 1e-9) > character.confidence:
                    characters[index] = replace(character, text=replacement)
    return characters


def _recover_final_punctuation(characters: list[Character], glyphs: Array) -> list[Character]:
    """Return the period or comma that `glyphs` shows after the last recognized letter, if any."""
    mask = glyphs > 0.5
    columns = np.flatnonzero(mask.any(0))
    gaps = np.flatnonzero(np.diff(columns) > 1)
    if not (characters and len(gaps) and characters[-1].text.isalnum()) or is_wide(characters[-1].text):
        return []
    left = columns[gaps[-1] + 1]
    row_counts, mark_rows = mask[:, :left].sum(1), np.flatnonzero(mask[:, left:].any(1))
    baseline = np.flatnonzero(row_counts > 0.3 * row_counts.max())[-1]
    height, descent = baseline + 1 - np.flatnonzero(row_counts)[0], mark_rows[-1] - baseline
    is_small = (
        0.1 * height < columns[-1] + 1 - left < 0.4 * height and mark_rows[0] > baseline - 0.35 * height
    )
    if not is_small or descent < -0.08 * height or left - columns[gaps[-1]] > 0.4 * height:
        return []
    return [Character("," if descent > 0.12 * height else ".", 0.8, float(columns[-1] / mask.shape[1]))]


def _insert_spaces(characters: list[Character], glyphs: Array) -> list[Character]:
    """Add a space at each gap in `glyphs` that is much wider than the median gap."""
    columns = np.flatnonzero((glyphs > 0.5).any(0))
    rows = np.flatnonzero((glyphs > 0.5).sum(1) > 0.02 * len(columns))
    if len(characters) < 2 or not len(rows):
        return characters
    height, gaps = rows[-1] - rows[0] + 1, np.flatnonzero(np.diff(columns) > 1)
    widths, positions = np.diff(columns)[gaps] - 1, (columns[gaps] + columns[gaps + 1]) / 2 / glyphs.shape[1]
    letter_count = sum(character.text != " " for character in characters)
    all_widths = [*widths, *[0] * max(0, letter_count - 1 - len(widths))]
    usual_width, result = float(np.median(all_widths)) if letter_count > 3 else 0.1 * height, characters[:1]
    for left, right in pairwise(characters):
        between = widths[(positions > left.position) & (positions < right.position)]
        excess = (between.max() - usual_width) / height if len(between) else 0.0
        if " " not in (left.text, right.text) and _should_insert_space(left, right, excess):
            result.append(Character(" ", 1.0, (left.position + right.position) / 2))
        result.append(right)
    return result


def _should_insert_space(left: Character, right: Character, excess: float) -> bool:
    """`excess` is how much wider than the median the gap between two characters is, in text heights."""
    pair, probability = left.text + right.text, right.space_probability
    if (
        right.text in _NEVER_AFTER_SPACE
        or left.text in _NEVER_BEFORE_SPACE
        or "hangul" in map(get_script, pair)
    ):
        return False
    if is_wide(left.text) or is_wide(right.text):  # kana leave wide gaps of their own
        return pair.isalnum() and excess > (
            0.25 if probability > 0.05 else 0.33 if re.fullmatch(f"[{_KANJI}]+", pair) else 0.6
        )
    if "1" in pair or (left.text in "0123456789.,:" and right.text.isdigit()):  # digits have a fixed advance
        return excess > 0.25 and probability > 0.05
    if left.text in ",;!?" and right.text.isalpha():
        return probability > 0.0005 or excess > 0.09
    return excess > (0.09 if probability > 0.02 else 0.17) and probability > 0.0005
