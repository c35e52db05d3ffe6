#!/usr/bin/env python3
"""Measure caption erasing and extraction through the command line. See docs/benchmarks.md."""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import baseline_erase
import baseline_extract
import metrics
import suite
from build import build_case, run_ffmpeg
from suite import Case

BENCHMARK_DIRECTORY = Path(__file__).parent
UNBURN_METHOD = "unburn"
EXPLICIT_LANGUAGES = {"ru", "ko"}  # the only cases that pass --lang


def run_unburn(*args: str | Path) -> None:
    command = shlex.split(os.environ.get("UNBURN", UNBURN_METHOD))
    subprocess.run([*command, *map(str, args), "--overwrite", "--quiet"], check=True)


def erase_with_unburn(case: Case, output_path: Path) -> None:
    run_unburn("erase", case.video, "-o", output_path, "--lossless")


def extract_with_unburn(case: Case, output_path: Path) -> None:
    if case.lang not in EXPLICIT_LANGUAGES:
        run_unburn("extract", case.video, "-o", output_path)
        return
    try:
        run_unburn("extract", case.video, "-o", output_path, "--lang", case.lang)
    except subprocess.CalledProcessError:  # an unsupported language counts as an empty result
        output_path.write_text("")


def time_method(method: Callable[[Case, Path], None], case: Case, output_path: Path, reuse: bool) -> float:
    """Run `method` and return its duration in seconds, which is cached next to its output."""
    timing_path = output_path.with_name(output_path.name + ".seconds")
    if not (reuse and timing_path.exists()):
        output_path.parent.mkdir(parents=True, exist_ok=True)
        timing_path.unlink(missing_ok=True)
        output_path.unlink(missing_ok=True)
        start_time = time.perf_counter()
        method(case, output_path)
        timing_path.write_text(str(time.perf_counter() - start_time))
    return float(timing_path.read_text())


def print_row(name: str, row: metrics.Metrics) -> None:
    print(f"{name:20}", *(f"{key} {value:<7.4g}" for key, value in row.items()), flush=True)


def benchmark_erasing(cases: list[Case], method: str, reuse: bool) -> dict[str, metrics.Metrics]:
    run = {UNBURN_METHOD: erase_with_unburn, **baseline_erase.METHODS}[method]
    rows, seconds = {}, 0.0
    for case in cases:
        output_path = case.get_output_path(method, "mkv")
        elapsed = time_method(run, case, output_path, reuse)
        seconds += elapsed
        rows[case.name] = {
            **metrics.compute_erasing_metrics(case, output_path),
            "fps": case.frame_count / elapsed,
        }
        print_row(case.name, rows[case.name])
    keys = dict.fromkeys(key for row in rows.values() for key in row)
    mean = {key: statistics.fmean(row[key] for row in rows.values() if key in row) for key in keys}
    return {**rows, "all": {**mean, "fps": sum(case.frame_count for case in cases) / seconds}}


def benchmark_extraction(cases: list[Case], method: str, reuse: bool) -> dict[str, metrics.Metrics]:
    run = {UNBURN_METHOD: extract_with_unburn, **baseline_extract.METHODS}[method]
    rows, seconds = {}, 0.0
    total: Counter[str] = Counter()
    pooled = [case for case in cases if case.lang not in EXPLICIT_LANGUAGES] or cases
    for case in cases:
        output_path = case.get_output_path(method, "srt")
        elapsed = time_method(run, case, output_path, reuse)
        counts = metrics.count_recognition_results(case, output_path)
        rows[case.name] = {**metrics.compute_recognition_rates(counts), "fps": case.frame_count / elapsed}
        print_row(case.name, rows[case.name])
        if case in pooled:
            total.update({**counts, "frames": case.frame_count})
            seconds += elapsed
    return {**rows, "all": {**metrics.compute_recognition_rates(total), "fps": total["frames"] / seconds}}


def benchmark_speed(cases: list[Case]) -> dict[str, metrics.Metrics]:
    """Compare unburn's defaults with a peer method, and with FFmpeg decoding and re-encoding."""
    rows = {}
    for case in cases:
        video = case.video
        baseline_extract.get_caption_crop(case)  # cached here, so that it is not part of the peer's time
        jobs: dict[str, Callable[[Case, Path], None]] = {
            "decode": lambda c, output_path: run_ffmpeg("-i", c.video, "-an", "-f", "null", "-"),
            "srt": extract_with_unburn,
            "peer.srt": baseline_extract.METHODS["videocr-cropped"],
            "transcode.mp4": lambda c, output_path: run_ffmpeg(
                "-i", c.video, "-c:v", "libx264", "-preset", "fast", "-crf", "18", "-c:a", "copy", output_path
            ),
            "mp4": lambda c, output_path: run_unburn("erase", c.video, "-o", output_path),
        }
        decode, extracted, peer, transcode, erased = (
            time_method(job, case, case.get_output_path("speed", suffix), False)
            for suffix, job in jobs.items()
        )
        duration = case.frame_count / case.fps
        rows[case.name] = {
            "extract_x_realtime": duration / extracted,
            "extract_x_peer": peer / extracted,
            "extract_/_decode": extracted / decode,
            "erase_x_realtime": duration / erased,
            "erase_/_transcode": erased / transcode,
            "size_/_input": case.get_output_path("speed", "mp4").stat().st_size / video.stat().st_size,
            "psnr": metrics.compute_erasing_metrics(case, case.get_output_path("speed", "mp4")).get(
                "psnr", math.nan
            ),
        }
        print_row(case.name, rows[case.name])
    first = next(iter(rows.values()))
    return {**rows, "all": {key: statistics.geometric_mean(r[key] for r in rows.values()) for key in first}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["build", "erase", "extract", "speed"])
    parser.add_argument(
        "method",
        nargs="?",
        default=UNBURN_METHOD,
        choices=[UNBURN_METHOD, *baseline_erase.METHODS, *baseline_extract.METHODS],
    )
    parser.add_argument("--suite", type=Path, default=BENCHMARK_DIRECTORY / "dev.toml")
    parser.add_argument("--footage", type=Path, help="directory of clips (default: the suite's)")
    parser.add_argument("--only", help="comma-separated case names")
    parser.add_argument("--reuse", action="store_true", help="reuse existing outputs")
    parser.add_argument("--json", type=Path, help="also write the table here")
    args = parser.parse_args()

    cases = suite.load_suite(args.suite, args.footage)
    if args.only:
        by_name = {case.name: case for case in cases}
        cases = [by_name[name] for name in args.only.split(",")]
    for case in cases:
        if args.job == "build" or not case.get_truth_path("json").exists():
            print("building", case.name, file=sys.stderr)
            build_case(case)
    if args.job == "build":
        return
    if args.job == "speed":
        table = benchmark_speed(cases)
    else:
        table = {"erase": benchmark_erasing, "extract": benchmark_extraction}[args.job](
            cases, args.method, args.reuse
        )
    print_row("all", table["all"])
    if args.json:
        args.json.write_text(json.dumps(table, indent=1))


if __name__ == "__main__":
    main()
