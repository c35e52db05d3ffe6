"""Matches detected overlays to the labelled ones of a real clip, and counts the outcomes."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from rapidfuzz.distance import Levenshtein

TIME_TOLERANCE_SECONDS = 0.1
CUE_KINDS = {"caption", "title"}

_MIN_BOX_OVERLAP = 0.3  # intersection over the smaller box; the labelled boxes are rough
_FOLDED_CHARACTERS = str.maketrans("‘’“”–—", "''\"\"--")

type Rect = tuple[float, float, float, float]


@dataclass(frozen=True)
class Cue:
    kind: str
    start: float
    end: float
    text: str | None
    box: Rect
    is_optional: bool = False

    @classmethod
    def from_label(cls, label: dict[str, Any]) -> Self:
        return cls(
            label["kind"],
            label["start"],
            label["end"],
            label["text"],
            tuple(label["box"]),
            label.get("optional", False),
        )

    @classmethod
    def from_overlay(cls, overlay: dict[str, Any]) -> Self:
        rects = [(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]) for b in overlay["boxes"]]
        lefts, tops, rights, bottoms = zip(*rects, strict=True)
        box = min(lefts), min(tops), max(rights), max(bottoms)
        return cls(overlay["kind"], overlay["start"], overlay["end"], overlay["text"], box)

    def __str__(self) -> str:
        return f"{self.kind} {self.start:.2f}-{self.end:.2f} {list(self.box)} {self.text!r}"


@dataclass
class ClipScore:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)


def normalize_lines(text: str | None) -> list[str]:
    """Fold compatibility forms, quotes, dashes and runs of spaces; the labels omit Arabic vowel marks."""
    folded = unicodedata.normalize("NFKC", text or "").translate(_FOLDED_CHARACTERS)
    folded = "".join(character for character in folded if not "\u064b" <= character <= "\u0652")
    return [" ".join(line.split()) for line in folded.splitlines() if line.strip()]


def compute_overlap(label: Cue, cue: Cue) -> float:
    """Return the temporal intersection over union, or 0 if the boxes do not coincide."""
    a, b = label.box, cue.box
    shared_area = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    if shared_area < _MIN_BOX_OVERLAP * min((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)):
        return 0
    shared_seconds = min(label.end, cue.end) - max(label.start, cue.start)
    return max(shared_seconds, 0) / (max(label.end, cue.end) - min(label.start, cue.start))


def match_cues(labels: list[Cue], cues: list[Cue]) -> dict[int, int]:
    """Return a one-to-one map from label index to cue index, chosen greedily by overlap and text."""
    pairs = [
        (
            overlap + 0.3 * Levenshtein.normalized_similarity(label.text or "", cue.text or ""),
            label_index,
            cue_index,
        )
        for label_index, label in enumerate(labels)
        for cue_index, cue in enumerate(cues)
        if (overlap := compute_overlap(label, cue)) > 0.1
    ]
    matches: dict[int, int] = {}
    for _, label_index, cue_index in sorted(pairs, reverse=True):
        if label_index not in matches and cue_index not in matches.values():
            matches[label_index] = cue_index
    return matches


def _score_text(score: ClipScore, label: Cue, cue: Cue | None) -> None:
    expected, actual = normalize_lines(label.text), normalize_lines(cue.text if cue else None)
    if not expected:
        return
    score.counts.update(legible_cues=1, lines=len(expected), characters=len(" ".join(expected)))
    score.counts["exact_cues"] += expected == actual
    score.counts["exact_lines"] += (Counter(expected) & Counter(actual)).total()
    score.counts["character_errors"] += Levenshtein.distance(" ".join(expected), " ".join(actual))
    if cue and expected != actual:
        score.errors.append(f"text: {label.text!r} read as {cue.text!r}")


def score_clip(labels: list[Cue], detected: list[Cue]) -> ClipScore:
    """A detected cue that matches no label is invented, unless it lies on an optional one."""
    score = ClipScore()
    cue_labels = [label for label in labels if label.kind in CUE_KINDS and not label.is_optional]
    cues = [cue for cue in detected if cue.kind in CUE_KINDS]
    matches = match_cues(cue_labels, cues)
    for index, label in enumerate(cue_labels):
        cue = cues[matches[index]] if index in matches else None
        is_timed = (
            cue
            and max(abs(cue.start - label.start), abs(cue.end - label.end)) <= TIME_TOLERANCE_SECONDS + 1e-3
        )
        score.counts.update(cues=1, found=cue is not None, timed=bool(is_timed))
        if not is_timed:
            score.errors.append(
                f"timing: {label} found at {cue.start:.2f}-{cue.end:.2f}" if cue else f"missed: {label}"
            )
        _score_text(score, label, cue)
    for index, cue in enumerate(cues):
        is_excused = any(label.is_optional and compute_overlap(label, cue) for label in labels)
        if index not in matches.values() and not is_excused:
            is_fragment = any(compute_overlap(label, cue) for label in cue_labels)
            score.counts.update(invented=1, fragments=is_fragment)
            score.errors.append(f"{'fragment' if is_fragment else 'invented'}: {cue}")
    for label in (label for label in labels if label.kind == "mark" and not label.is_optional):
        is_found = any(cue.kind == "mark" and compute_overlap(label, cue) > 0.5 for cue in detected)
        score.counts.update(marks=1, marks_found=is_found)
        if not is_found:
            score.errors.append(f"mark missed: {label}")
    if not labels:
        score.counts.update(controls=1, controls_changed=bool(cues))
    return score
