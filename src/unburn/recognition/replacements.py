"""A user's list of standing corrections, such as a name that is always misread."""

import re
import unicodedata
from pathlib import Path

from unburn.errors import InputError
from unburn.file_io import read_text
from unburn.unicode_scripts import is_wide

ARROW = "=>"


def _pattern(wrong: str) -> str:
    """Whole words only, in scripts that have spaces between them; and across line breaks."""
    before, after = (edge.isalnum() and not is_wide(edge) for edge in (wrong[0], wrong[-1]))
    word = r"[^\W\u2e80-\ud7ff]"
    return f"(?<!{word})" * before + r"\s+".join(map(re.escape, wrong.split())) + f"(?!{word})" * after


class Replacements:
    """All are made in one pass, the longest first, so no replacement is itself replaced."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self._right = {" ".join(wrong.split()): right for wrong, right in pairs}
        longest_first = sorted(self._right, key=len, reverse=True)
        self._wrong = re.compile("|".join(map(_pattern, longest_first)) or "(?!)")

    @classmethod
    def parse(cls, text: str, name: str) -> Replacements:
        pairs: dict[str, str] = {}
        for number, line in enumerate(unicodedata.normalize("NFC", text).splitlines(), 1):
            wrong, arrow, right = (part.strip() for part in line.partition(ARROW))
            if not arrow and (not wrong or wrong.startswith("#")):
                continue
            if not (wrong and arrow):
                raise InputError(
                    f"Line {number} of {name} is not a replacement; write it as `wrong {ARROW} right`."
                )
            if pairs.setdefault(wrong, right) != right:
                raise InputError(
                    f"Line {number} of {name} replaces {wrong!r} a second way; keep one of the two."
                )
        return cls(list(pairs.items()))

    @classmethod
    def load(cls, path: Path) -> Replacements:
        return cls.parse(read_text(path), str(path))

    def __call__(self, text: str) -> str:
        return self._wrong.sub(lambda match: self._right[" ".join(match[0].split())], text)
