"""Splitting a stream whose cues show the same words in two scripts."""

from collections import Counter, defaultdict
from dataclasses import replace

from unburn.overlays import Overlay
from unburn.unicode_scripts import get_script

_JAPANESE_SCRIPTS = {"hiragana", "katakana", "katakana-hiragana"}


def _get_line_script(line: str) -> str:
    """Return the most frequent script other than Latin, whose words occur in lines of any language."""
    scripts = Counter(get_script(character) for character in line if character.isalpha())
    script = next((script for script, _ in scripts.most_common() if script != "latin"), "latin")
    return "cjk" if script in _JAPANESE_SCRIPTS else script


def split_by_script(stream: list[Overlay]) -> list[list[Overlay]]:
    """Return one stream per script if most cues have lines in two scripts, and otherwise `[stream]`."""
    parts: dict[str, list[Overlay]] = defaultdict(list)
    bilingual_count = 0
    for cue in stream:
        lines_by_script = defaultdict(list)
        for line in (cue.text or "").splitlines():
            lines_by_script[_get_line_script(line)].append(line)
        bilingual_count += len(lines_by_script) > 1
        for script, lines in lines_by_script.items():
            parts[script].append(replace(cue, text="\n".join(lines), words=[]))
    return list(parts.values()) if bilingual_count > len(stream) / 2 else [stream]
