"""Scores `unburn extract` on real clips: python score.py FOOTAGE OUTPUT_DIRECTORY --split development."""

import argparse
import json
import os
import shlex
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from matching import Cue, score_clip

CLIP_DIRECTORY = Path(__file__).parent / "clips"


def extract_overlays(name: str, manifest: dict[str, Any], arguments: argparse.Namespace) -> list[Cue]:
    """Exit code 5 still writes the overlay file; a run that writes none scores as nothing found."""
    output_path = arguments.output_directory / f"{name}.json"
    if not (arguments.reuse and output_path.exists()):
        output_path.unlink(missing_ok=True)
        video_path = arguments.footage / (name + Path(manifest["path"]).suffix)
        options = ["--end", str(manifest["end"]), "-o", output_path, "--quiet"]
        subprocess.run(
            [*shlex.split(os.environ.get("UNBURN", "unburn")), "extract", video_path, *options], check=False
        )
    return (
        list(map(Cue.from_overlay, json.loads(output_path.read_bytes())["overlays"]))
        if output_path.exists()
        else []
    )


def format_totals(counts: Counter[str]) -> str:
    rows = [
        ("Found as one cue, both ends within 0.1 s", "timed", "cues"),
        ("Found, with any timing", "found", "cues"),
        ("Invented, fragments included", "invented", "cues"),
        ("Fragments of true cues", "fragments", "cues"),
        ("Exact cues", "exact_cues", "legible_cues"),
        ("Exact lines", "exact_lines", "lines"),
        ("Character errors", "character_errors", "characters"),
        ("Marks found", "marks_found", "marks"),
        ("Control clips changed", "controls_changed", "controls"),
    ]
    return "\n".join(
        f"{title:42} {counts[part]:4} of {counts[total]:<5} {counts[part] / max(counts[total], 1):6.1%}"
        for title, part, total in rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="the directory that download.py filled")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--split", choices=["development", "test"], default="development")
    parser.add_argument("--only", type=lambda names: names.split(","), help="comma-separated clip names")
    parser.add_argument("--reuse", action="store_true", help="score the overlay files that already exist")
    parser.add_argument("--verbose", action="store_true", help="list every error")
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    totals = Counter[str]()
    for path in sorted(CLIP_DIRECTORY.glob("*.json")):
        manifest = json.loads(path.read_bytes())
        if manifest["split"] == arguments.split and path.stem in (arguments.only or [path.stem]):
            score = score_clip(
                list(map(Cue.from_label, manifest["overlays"])),
                extract_overlays(path.stem, manifest, arguments),
            )
            totals += score.counts
            if arguments.verbose:
                print(
                    f"{path.stem}: {score.counts['timed']} of {score.counts['cues']}",
                    *score.errors,
                    sep="\n  ",
                    flush=True,
                )
    print(format_totals(totals))


if __name__ == "__main__":
    main()
