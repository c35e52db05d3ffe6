"""Random subtitle-like text for the recognizer's extension head, and its labels."""

import random
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from fontTools.ttLib import TTFont

from unburn.recognition.text_order import UNKNOWN_SCRIPT_TOKEN
from unburn.unicode_scripts import get_script

EXTENSION_SCRIPTS = "latin", "vietnamese", "greek"

_SYMBOLS = "♪♫…—–¡¿«»“”‘’„€£°·•©®™"
_NUMBER_FORMATS = [*["{a}"] * 5, "{b}", "{c}", "{a}:{d:02}", "{a}.{d}", "{a}/{d}", "{a}%", "${b}", "{b}€"]
_WRAPPERS = [*["♪ {} ♪"] * 6, "♪{}♪", "♫ {} ♫", "♫ {}", "♪ {}", "- {}", "-{}", "— {}", "– {}", "...{}"]
_BRACKETS = ["({})", "[{}]", '"{}"', '"{}"', "«{}»", "« {} »", "“{}”", "„{}“", "‘{}’", "'{}'", "*{}*"]
_ADDRESS_FORMATS = ["@{}{}", "@{}_{}", "www.{}{}.com", "#{}{}", "{}/{}", "{}-{}", "{} & {}"]
_MIN_LETTER_COUNT = 3  # occurrences in the word lists, for a letter to be in the alphabet


@cache
def get_font_characters(font_path: Path) -> frozenset[str]:
    return frozenset(map(chr, TTFont(font_path, fontNumber=0, lazy=True).getBestCmap())) | {" ", "\u200c"}


def build_alphabet(words: dict[str, list[list[str]]]) -> str:
    """Return the head's characters, without the CTC blank and the space."""
    letters = set(string.ascii_letters + string.digits + string.punctuation + _SYMBOLS + "İıȘșȚțŞşŢţßς")
    for script in words.keys() & EXTENSION_SCRIPTS:
        for vocabulary in words[script]:
            common = {
                letter
                for letter, count in Counter("".join(vocabulary)).items()
                if count >= _MIN_LETTER_COUNT and get_script(letter) in EXTENSION_SCRIPTS
            }
            letters |= common | {letter.upper() for letter in common if len(letter.upper()) == 1}
    return "".join(sorted(letters | {UNKNOWN_SCRIPT_TOKEN}))


def encode_label(text: str, alphabet: str) -> str:
    """Return `text` in NFC, with one token for each run of characters that `alphabet` lacks."""
    return re.sub(f"[^ {re.escape(alphabet)}]+", UNKNOWN_SCRIPT_TOKEN, unicodedata.normalize("NFC", text))


def _to_uppercase(text: str, rng: random.Random) -> str:
    text = text.replace("i", "İ") if re.search("[ığş]", text) and rng.random() < 0.9 else text
    return re.sub("[ΆΈΉΊΌΎΏ]", lambda match: unicodedata.normalize("NFD", match[0])[0], text.upper())


class SentenceSampler:
    """`words` are by script, then by language, most frequent first."""

    def __init__(self, words: dict[str, list[list[str]]]) -> None:
        self._words = words

    def _sample_word(self, vocabulary: list[str], script: str, rng: random.Random) -> str:
        draw = rng.random()
        word = vocabulary[int(len(vocabulary) ** rng.random() ** 0.8) - 1]
        if draw < 0.05:
            return rng.choice(_NUMBER_FORMATS).format(
                a=rng.randrange(25), b=rng.randrange(1000), c=rng.randrange(1900, 2100), d=rng.randrange(60)
            )
        if draw < 0.075:  # an English name, brand or acronym
            first, second = (rng.choice(self._words["latin"][0][:5000]) for _ in range(2))
            return rng.choice(
                [first.capitalize(), first.capitalize() + second.capitalize(), first[:3].upper(), first]
            )
        if draw < 0.085 and script == "latin":
            return rng.choice(_ADDRESS_FORMATS).format(word, rng.choice(vocabulary))
        if draw < 0.2:  # a rare word, or parts of two, so that spelling is only a prior
            word, other = rng.choice(vocabulary), rng.choice(vocabulary)
            start = rng.randrange(len(other))
            if rng.random() < 0.5 and unicodedata.category(other[start]) in {"Ll", "Lo"}:
                word = word[: rng.randint(1, len(word))] + other[start:]
        # The word lists are case-folded, which loses these letters.
        word = re.sub("σ$", "ς", word)
        word = (
            word.replace("ss", "ß")
            if "daß" not in word and re.search("(ei|au|gro|grö|stra|spa|fu)ss", word) and rng.random() < 0.6
            else word
        )
        word = word.translate(str.maketrans("şţ", "șț")) if "ı" not in word and rng.random() < 0.3 else word
        return word.capitalize() if rng.random() < 0.14 or re.match("i('|$)", word) else word

    def sample_line(self, script: str, length: float, characters: frozenset[str], rng: random.Random) -> str:
        """Return about `length` Latin characters' width of text, using only `characters`."""
        if script not in self._words:
            letters = [
                c for c in sorted(characters) if ord(c) > 0x500 and unicodedata.category(c) in {"Lo", "Ll"}
            ]
            return " ".join(
                "".join(rng.choices(letters, k=rng.randint(2, 6))) for _ in range(1 + int(length / 7))
            )
        languages = self._words[script]
        vocabulary = languages[0] if rng.random() < 0.3 * (script == "latin") else rng.choice(languages)
        is_spaced, text, is_sentence_start = (
            script not in {"chinese", "japanese", "thai"},
            "",
            rng.random() < 0.6,
        )
        for _ in range(40):
            word = self._sample_word(vocabulary, script, rng)
            if (not text and script in {"arabic", "hebrew"} and not word[0].isalpha()) or (
                word.isascii() and not text and script != "latin"
            ):
                continue
            word = word[0].upper() + word[1:] if is_sentence_start else word
            is_last = len(text + word) * (2 if script in {"chinese", "japanese", "hangul"} else 1) >= length
            punctuation = rng.choice(
                [
                    *",,,,....??!!:;",
                    "...",
                    "...",
                    "…",
                    "?!",
                    " ?",
                    " !",
                    " -",
                    "—",
                    rng.choice(string.punctuation.strip("{}\\|~") + "©®™·•"),
                ]
            )
            punctuation *= rng.random() < (0.55 if is_last else 0.12) and not set(punctuation) & set("\\{}")
            if punctuation in {"?", "!"} and script == "latin" and rng.random() < 0.4:
                word = {"?": "¿", "!": "¡"}[punctuation] + word
            if rng.random() < 0.015:
                word = rng.choice(_BRACKETS).format(word)
            word += punctuation
            if set(word) <= characters:
                text += " " * bool(text and (is_spaced or rng.random() < 0.2)) + word
                is_sentence_start = punctuation.endswith((".", "?", "!"))
                if is_last:
                    break
        variants: list[tuple[float, Callable[[str], str]]] = [
            (0.3 if script in {"latin", "vietnamese"} else 0.2, lambda line: _to_uppercase(line, rng)),
            (0.15, lambda line: line.replace("'", "’")),
            (0.2, lambda line: rng.choice(_WRAPPERS + _BRACKETS).format(line)),
        ]
        for probability, transform in variants:
            if rng.random() < probability and set(changed := transform(text)) <= characters:
                text = changed
        return text
