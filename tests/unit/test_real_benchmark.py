"""The real-video benchmark's scorer and manifests."""

import json
import runpy
from collections import defaultdict
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks/real"
MATCHING = runpy.run_path(str(BENCHMARK_DIRECTORY / "matching.py"))
Cue, score_clip = MATCHING["Cue"], MATCHING["score_clip"]
BOX = 100, 300, 400, 330


def test_split_cue_is_mistimed_and_has_an_invented_fragment():
    detected = [Cue("caption", 1, 2.5, "Hello", BOX), Cue("caption", 2.5, 3, "Hello", BOX)]
    counts = score_clip([Cue("caption", 1, 3, "Hello", BOX)], detected).counts
    assert [counts[name] for name in ("found", "timed", "invented", "fragments")] == [1, 0, 1, 1]


def test_times_have_a_tolerance_and_quotes_are_folded():
    counts = score_clip([Cue("title", 1, 3, "It's", BOX)], [Cue("caption", 1.1, 2.9, "It’s", BOX)]).counts
    assert [counts[name] for name in ("timed", "exact_lines", "invented")] == [1, 1, 0]


def test_only_erased_kinds_change_a_control_clip():
    scores = [score_clip([], [Cue(kind, 1, 3, "EXIT", BOX)]) for kind in ("title", "mark", "scene")]
    assert [score.counts["controls_changed"] for score in scores] == [1, 0, 0]


def test_no_repository_is_in_both_splits():
    splits = defaultdict(set)
    for path in (BENCHMARK_DIRECTORY / "clips").glob("*.json"):
        manifest = json.loads(path.read_bytes())
        splits[manifest["repository"].lower()].add(manifest["split"])
    assert splits and all(len(names) == 1 for names in splits.values())
