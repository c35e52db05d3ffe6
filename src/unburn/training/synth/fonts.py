"""Installed fonts by script, and random words to render in them."""

import random
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fontTools.ttLib import TTFont, TTLibError

from unburn.errors import InputError


def _list_characters(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


@dataclass(frozen=True)
class Script:
    letters: str
    weight: float  # sampling weight
    required_characters: str  # a font with these characters covers the script
    marks: str = ""  # combining signs that may follow a letter
    spaced: bool = True


SCRIPTS = {
    "latin": Script("eeeeetttaaaoooiiinnnsssrrhhlllddcumfpgwybvkxjqzéèüñçåöß", 50, "aéß"),
    "cyrillic": Script(_list_characters(0x430, 0x44F) + "оеаинт" * 3, 7, "жя"),
    "greek": Script(_list_characters(0x3B1, 0x3C9), 1, "αξω"),
    "chinese": Script(
        _list_characters(0x4E00, 0x5FFF) + "一二三人大小上下不了的是我你" * 90, 14, "的你们", spaced=False
    ),
    "japanese": Script(
        _list_characters(0x3042, 0x3093) + _list_characters(0x30A2, 0x30F3) + "日本語駅朝ー" * 6,
        7,
        "あ駅",
        spaced=False,
    ),
    "hangul": Script(
        _list_characters(0xAC00, 0xD7A3)[::28] + _list_characters(0xAC04, 0xD7A3)[::28], 6, "가한"
    ),
    "arabic": Script(_list_characters(0x627, 0x63A) + _list_characters(0x641, 0x64A), 3, "بع"),
    "hebrew": Script(_list_characters(0x5D0, 0x5EA), 1, "אש"),
    "devanagari": Script(_list_characters(0x915, 0x928), 2, "क", _list_characters(0x93E, 0x942) + "ें्"),
    "telugu": Script(_list_characters(0xC15, 0xC28), 2, "క", _list_characters(0xC3E, 0xC42) + "ెం్"),
    "malayalam": Script(_list_characters(0xD15, 0xD28), 2, "ക", _list_characters(0xD3E, 0xD42) + "െം്"),
    "thai": Script(_list_characters(0xE01, 0xE2E), 2, "ก", _list_characters(0xE34, 0xE39) + "่้", spaced=False),
}
EMOJI = _list_characters(0x1F600, 0x1F637) + _list_characters(0x1F34A, 0x1F37B) + "🔥👍💯🎉"
_PICTORIAL = ("symbol", "d050000l", "math", "dingbat", "emoji", "music")


def get_system_font_directories() -> list[Path]:
    if sys.platform == "win32":
        return [Path("C:/Windows/Fonts")]
    names = "/usr/share/fonts", "~/.local/share/fonts", "/System/Library/Fonts", "/Library/Fonts"
    return [Path(name).expanduser() for name in names]


@cache
def _read_font_info(path: Path) -> tuple[str, frozenset[str]]:
    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            return font["name"].getBestFamilyName() or path.stem, frozenset(
                map(chr, font.getBestCmap() or ())
            )
    except TTLibError, KeyError:
        return path.stem, frozenset()


def get_font_family(path: Path) -> str:
    return _read_font_info(path)[0]


def characters(path: Path) -> frozenset[str]:
    """Return the characters that the font at `path` covers."""
    return _read_font_info(path)[1]


@cache
def _get_sampling_weight(path: Path) -> float:
    return 0.15 if any(word in path.stem for word in ("Thin", "Hair", "Light")) else 1.0


class FontLibrary:
    """Fonts grouped into families, so that a family of many weights is not sampled more often."""

    def __init__(self, directories: Iterable[Path]) -> None:
        files = sorted(
            p for f in directories for p in f.rglob("*") if p.suffix.lower() in {".ttf", ".otf", ".ttc"}
        )
        self.emoji = next((path for path in files if path.stem == "NotoColorEmoji"), None)
        self._files = [path for path in files if not any(word in path.stem.lower() for word in _PICTORIAL)]
        self._families: dict[str, list[list[Path]]] = {}
        self.scripts = [
            script for script in SCRIPTS.values() if self.find_families(script.required_characters)
        ]
        if not self.scripts:
            raise InputError("No fonts were found; install some, or name a folder of them with --fonts.")

    def find_families(self, probe: str) -> list[list[Path]]:
        """Return the font families that have all of the given characters."""
        if probe not in self._families:
            found: dict[str, list[Path]] = {}
            for path in self._files:
                if characters(path).issuperset(probe):
                    found.setdefault(get_font_family(path), []).append(path)
            self._families[probe] = list(found.values())
        return self._families[probe]

    def choose_font(self, rng: random.Random, script: Script | None = None) -> tuple[Script, Path]:
        script = script or rng.choices(self.scripts, [script.weight for script in self.scripts])[0]
        family = rng.choice(self.find_families(script.required_characters))
        weights = list(map(_get_sampling_weight, family))
        return script, rng.choices(family, weights)[0]


def word(script: Script, rng: random.Random) -> str:
    if rng.random() < 0.05:
        return rng.choice(["{}", "${}", "{}%", "({})", "{}:00"]).format(
            rng.randrange(10 ** rng.randint(1, 3))
        )
    text = "".join(
        rng.choice(script.letters) + (rng.choice(script.marks) if script.marks and rng.random() < 0.5 else "")
        for _ in range(rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 8]))
    )
    if rng.random() < 0.25:
        text = text.capitalize()
    if rng.random() < 0.35:
        text += rng.choice([*"..,,?!'-\":", "...", "'s"] if script.spaced else "，。？！、  ")
    return text
