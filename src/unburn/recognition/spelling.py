"""Correcting low-confidence words from a dictionary."""

import re
from dataclasses import replace

from unburn.errors import MissingPartError, UsageError
from unburn.recognition.ctc_recognizer import Character

_MAX_CORRECTED_CONFIDENCE = 0.95
_WORD = re.compile(r"(?<![\w'’@#-])[^\W\d_]{4,}(?![\w'’-])")


class SpellCorrector:
    """Skips confident recognitions, words under four letters, capitalized names and words with digits."""

    def __init__(self, language: str) -> None:
        try:
            from spellchecker import SpellChecker
        except ModuleNotFoundError as error:
            raise MissingPartError("--spelling needs unburn's `spelling` extra; install that.") from error
        if language not in SpellChecker.languages():
            known = ", ".join(sorted(SpellChecker.languages()))
            raise UsageError(f"--spelling has no dictionary for {language!r}, only for {known}.")
        self._checker = SpellChecker(language, distance=1)

    def __call__(self, characters: list[Character]) -> list[Character]:
        characters = list(characters)
        for match in reversed(list(_WORD.finditer("".join(c.text[0] for c in characters)))):
            word, recognized = match[0], characters[match.start() : match.end()]
            if (
                word.istitle()
                or min(c.confidence for c in recognized) > _MAX_CORRECTED_CONFIDENCE
                or word.lower() in self._checker
            ):
                continue
            if candidates := self._checker.candidates(word.lower()):
                # Substitutions are more common than insertions and deletions.
                correction = max(
                    sorted(candidates), key=lambda other: (len(other) == len(word), self._checker[other])
                )
                correction = correction.upper() if word.isupper() else correction
                characters[match.start() : match.end()] = [
                    replace(recognized[index * len(recognized) // len(correction)], text=letter)
                    for index, letter in enumerate(correction)
                ]
        return characters
