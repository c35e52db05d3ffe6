"""The footage, fonts, words and emoji from which videos are synthesised."""

import random
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unburn.errors import InputError
from unburn.imaging.operations import Array
from unburn.training.synthesis.backgrounds import Clip, load_footage
from unburn.training.synthesis.sprites import render_sprites

OTHER_SCRIPTS = "other"  # the font directory of scripts that have no word list
UNSPACED_SCRIPTS = frozenset({"chinese", "japanese", "thai"})

_SCRIPT_WEIGHTS = {"latin": 60, "chinese": 10, "cyrillic": 5, "japanese": 4, "hangul": 4, "arabic": 4}
_OTHER_SCRIPT_WEIGHT = 1.5
_SCRIPT_BY_LANGUAGE = {"vi": "vietnamese", "zh": "chinese", "ja": "japanese"}
_MAX_WORD_COUNT, _MAX_FRAME_COUNT = 30_000, 120


@dataclass(frozen=True)
class VideoAssets:
    footage: list[Clip]  # with little or no text
    text_footage: list[Clip]  # with unlabelled scene text: signs, slides and screens
    fonts: dict[str, list[Path]]  # by script
    words: dict[str, list[list[str]]]  # by script, then by language, most frequent first
    sprites: Array

    @classmethod
    def load_directory(cls, directory: Path, thread_count: int, max_frames: int = _MAX_FRAME_COUNT) -> Self:
        """Load `footage/`, `text_footage/`, `fonts/SCRIPT/`, `fonts/emoji.ttf` and `words/LANGUAGE.txt`."""
        words: dict[str, list[list[str]]] = {}
        for path in sorted((directory / "words").glob("*.txt")):
            word_list = path.read_text("utf-8").split()[:_MAX_WORD_COUNT]
            names = Counter(unicodedata.name(word[0], "?").split()[0].lower() for word in word_list[:200])
            script = _SCRIPT_BY_LANGUAGE.get(path.stem[:2], names.most_common(1)[0][0])
            # English comes first, and is sampled most often.
            words.setdefault(script, []).insert(0 if path.stem == "en" else _MAX_WORD_COUNT, word_list)
        fonts = {
            script: sorted((directory / "fonts" / script).glob("*.[ot]t[fc]"))
            for script in [*words, OTHER_SCRIPTS]
        }
        if not (fonts.get("latin") and (directory / "fonts/emoji.ttf").is_file()):
            raise InputError(f"{directory} needs fonts in fonts/latin, fonts/emoji.ttf and words/en.txt.")
        return cls(
            load_footage(directory / "footage", max_frames, thread_count),
            load_footage(directory / "text_footage", max_frames, thread_count),
            {script: paths for script, paths in fonts.items() if paths},
            words,
            render_sprites(directory / "fonts/emoji.ttf"),
        )

    def sample_script(self, rng: random.Random) -> str:
        scripts = [script for script in self.fonts if script in self.words]
        return rng.choices(
            scripts, [_SCRIPT_WEIGHTS.get(script, _OTHER_SCRIPT_WEIGHT) for script in scripts]
        )[0]

    def sample_words(self, script: str, character_count: float, rng: random.Random) -> list[str]:
        """Return at least one word, and about `character_count` Latin characters' width of them."""
        languages = self.words[script]
        vocabulary = languages[0] if rng.random() < 0.7 else rng.choice(languages)
        words: list[str] = []
        while not words or character_count > 2:
            word = vocabulary[int(len(vocabulary) ** rng.random()) - 1]
            if rng.random() < 0.04:
                word = rng.choice(["{}", "{}", "${}", "{}%", "({})"]).format(int(10 ** rng.uniform(0, 3.4)))
            elif rng.random() < 0.15 or word == "i" or (not words and rng.random() < 0.6):
                word = word.capitalize()
            word += rng.choice([*",,,..?!:", "...", " -"]) * (rng.random() < 0.12)
            words.append(word)
            character_count -= 1 + sum(1 + (unicodedata.east_asian_width(c) == "W") for c in word)
        if rng.random() < 0.35 and words[-1][-1].isalnum():
            words[-1] += rng.choice([*"...,?!", "..."])
        if rng.random() < 0.04:
            words[0] = rng.choice(["- ", "-", '"', "["]) + words[0]
        return words
