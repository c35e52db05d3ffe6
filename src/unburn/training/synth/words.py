"""Real words, and lines of them punctuated as subtitles are."""

import random
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import wordfreq

from unburn.errors import InputError, UsageError
from unburn.file_io import read_text
from unburn.training.synth.fonts import Script
from unburn.unicode_scripts import get_script

ALPHANUMERIC = string.digits + string.ascii_letters
PUNCTUATION = ".,!?:;-—'\"«»()[]%$&/+*#@=~№♪"

_FORMS = {
    "{}": 150, "{}.": 16, "{},": 16, "{}?": 8, "{}!": 7, "{}...": 4, "...{}": 1, "{}:": 2, "{};": 0.6,
    "{}?!": 0.6, "{}-": 0.4, '"{}': 1.5, '{}"': 1, '{}."': 0.6, "'{}'": 1, "«{}»": 1.5, "({})": 1.2,
    "[{}]": 0.8, "#{}": 0.4, "@{}": 0.4, "*{}*": 0.3, "{}~": 0.8, "-{}": 0.8,
}  # fmt: skip
_NUMBERS = ["{}"] * 4 + ["{}%", "${}", "+{}", "№{}", "{}:{:02}", "{}.{}", "{},{}", "{}-{}", "{}/{}", "{}={}"]
_MARKS = ["-", "-", "-", "—", "—", "—", "&", "♪", "+", "/"]
# Letters of related languages, so that their subtitles are not misread.
_NEIGHBOURS = {
    "cyrillic": "ёъыэіїєґўјљњћђџѓќѕәғқңөұүһ",
    "hangul": "".join(c for c in map(chr, range(0xAC00, 0xD7A4)) if len(c.encode("euc_kr")) == 2),
}
_FLATTENING = 0.6  # words are sampled by this power of their frequency, so that rare letters occur


class Vocabulary:
    """Words of one script, each with a weight."""

    def __init__(self, frequencies: dict[str, float], in_pieces: bool = False) -> None:
        """If `in_pieces`, the words are stems and endings, which are written together."""
        counts = Counter(letter for word in frequencies for letter in word if letter.isalpha())
        if not counts:
            raise InputError("The word list holds no words; give a plain text file in the language to read.")
        ((self.name, _),) = Counter(map(get_script, counts.elements())).most_common(1)
        own = {letter for letter in counts if get_script(letter) == self.name}
        if unicodedata.bidirectional(min(own)) != "L":
            raise UsageError("Readers cannot be trained for right-to-left scripts; --lang reads them.")
        own |= {c for word in frequencies for c in word if get_script(c) == self.name and not c.isalnum()}
        self.words = [word for word in frequencies if own.issuperset(word.replace("'", "") or "?")]
        self._totals = list(accumulate(frequencies[word] ** _FLATTENING for word in self.words))
        self.letters = "".join(sorted(own.union(_NEIGHBOURS.get(self.name, ""))))
        probe = "".join(letter for letter, _ in counts.most_common() if letter in own)[:20]
        self.script, self._in_pieces = Script(self.letters, 1, probe), in_pieces

    @classmethod
    def from_languages(cls, codes: list[str]) -> Vocabulary:
        """From the `wordfreq` package. The first language is drawn as often as the rest together."""
        known = wordfreq.available_languages("small")
        if missing := [code for code in codes if code not in known]:
            raise UsageError(
                f"There is no word list for {missing[0]!r}; give a text file with --words, "
                f"or choose among {', '.join(sorted(known))}."
            )
        frequencies: dict[str, float] = {}
        for code in reversed(codes):
            fraction = 1 if code == codes[0] else (len(codes) - 1) ** (-1 / _FLATTENING)
            frequencies |= {w: f * fraction for w, f in wordfreq.get_frequency_dict(code, "small").items()}
        if codes == ["en"]:
            frequencies = {word: frequency for word, frequency in frequencies.items() if word.isascii()}
        return cls(frequencies, in_pieces=codes[0] == "ko")

    @classmethod
    def from_file(cls, path: Path) -> Vocabulary:
        text = unicodedata.normalize("NFC", read_text(path)).lower()
        return cls(dict(Counter(re.findall(rf"[^\s\d{re.escape(PUNCTUATION)}]+", text))))

    def alphabet(self) -> str:
        return "".join(sorted({*self.letters, *(c.upper() for c in self.letters if len(c.upper()) == 1)}))

    def word(self, rng: random.Random, invented: float = 0.0) -> str:
        """With probability `invented`, return random letters, since names are in no word list."""
        if rng.random() < invented:
            return "".join(rng.choices(self.letters, k=rng.randint(1, 4 if self._in_pieces else 7)))
        count = rng.choice([1, 1, 2, 2, 2, 3]) if self._in_pieces else 1
        return "".join(rng.choices(self.words, cum_weights=self._totals, k=count))


def number(rng: random.Random) -> str:
    return rng.choice(_NUMBERS).format(rng.randrange(10 ** rng.randint(1, 4)), rng.randrange(60))


def add_punctuation(word: str, rng: random.Random) -> str:
    return rng.choices(list(_FORMS), list(_FORMS.values()))[0].format(word)


def iter_subtitle_words(own: Vocabulary, latin: Vocabulary, rng: random.Random) -> Iterator[str]:
    """Endless words, with the Latin ones, numbers and marks that subtitles mix in."""
    foreign = rng.choice([0.04] * 12 + [0.5, 1])
    while True:
        draw = rng.random()
        if draw < 0.025:
            yield rng.choice(_MARKS)
            continue
        word = (latin if rng.random() < foreign else own).word(rng, invented=0.1)
        if draw < 0.075:
            word = number(rng) + (word if rng.random() < 0.2 else "")
        elif draw < 0.095:
            word += "-" + own.word(rng)
        yield add_punctuation(rng.choices([word, word.capitalize(), word.upper()], [70, 27, 3])[0], rng)
