"""Letters that Latin, Cyrillic and Greek draw alike, resolved from their word, line and stream."""

import re
from collections import Counter
from collections.abc import Iterable

from unburn.text_instances import RecognitionResult
from unburn.unicode_scripts import get_script

# One column per shape; a space means that the script has no such letter.
_SHAPES = {
    "latin": "ABCEHIJKMNOPSTXYZaceijopsxy   ",
    "cyrillic": "АВСЕНІЈКМ ОРЅТХУ асеіјорѕхуГПФ",
    "greek": "ΑΒ ΕΗΙ ΚΜΝΟΡ ΤΧΥΖ     ο    ΓΠΦ",
}
_SHAPE_INDICES = {
    letter: index for letters in _SHAPES.values() for index, letter in enumerate(letters) if letter != " "
}
HOMOGLYPHS = frozenset(letter for letter, index in _SHAPE_INDICES.items() if _SHAPES["latin"][index] != " ")
_WORD = re.compile(r"[^\W\d_]+")
_RARE_IN_CYRILLIC = frozenset("IJSijs")  # Russian has no such letters, so they mark a Latin word


def _count_distinctive_letters(texts: Iterable[str]) -> Counter[str]:
    letters = (
        letter
        for text in texts
        for letter in text
        if letter not in _SHAPE_INDICES or letter in _RARE_IN_CYRILLIC
    )
    return Counter(script for script in map(get_script, letters) if script in _SHAPES)


def _convert_word(word: str, script: str) -> str | None:
    """Return `word` in `script`, or None if one of its letters has no equivalent there."""
    letters = [
        _SHAPES[script][_SHAPE_INDICES[letter]] if letter in _SHAPE_INDICES else letter for letter in word
    ]
    return "".join(letters) if all(get_script(letter) == script for letter in letters) else None


def resolve_homoglyphs(results: list[RecognitionResult]) -> None:
    """Write each word of one stream in one script: that of its other letters, its line or the stream."""
    stream_counts = _count_distinctive_letters(result.text for result in results)
    stream_scripts = [script for script, _ in stream_counts.most_common(1)]
    for result in results:
        line_scripts = [script for script, _ in _count_distinctive_letters([result.text]).most_common(1)]

        def convert_match(match: re.Match[str], context: list[str] = line_scripts + stream_scripts) -> str:
            scripts = [script for script, _ in _count_distinctive_letters(match[0]).most_common()] + context
            return next(filter(None, (_convert_word(match[0], script) for script in scripts)), match[0])

        result.text = _WORD.sub(convert_match, result.text)
