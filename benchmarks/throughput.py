"""Time each mode on varied inputs, through the command, the API and the review page.

python benchmarks/throughput.py FOOTAGE WORK_DIRECTORY [--only "4K,ticker"]

Requires FFmpeg; the page also requires Chromium and Playwright. See docs/benchmarks.md.
"""

import argparse
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from command import COMMAND, run_unburn
from inputs import CASES, build_input, run_ffmpeg

import unburn as api

ALL_INTERFACE_CASES = "2 seconds", "720p"


def time_call(action: Callable[..., object], *args: object) -> float:
    start_time = time.perf_counter()
    action(*args)
    return time.perf_counter() - start_time


def time_ffmpeg_baselines(video: Path, output_directory: Path) -> tuple[float, float]:
    """Return the seconds that FFmpeg takes to decode and to re-encode `video`."""
    files = sorted(video.iterdir()) if video.is_dir() else [video]
    encode = "-crf", 18, "-preset", "fast", output_directory / "baseline.mp4"
    return (
        sum(time_call(run_ffmpeg, "-i", file, "-f", "null", "-") for file in files),
        sum(time_call(run_ffmpeg, "-i", file, *encode) for file in files),
    )


def time_command(video: Path, output_directory: Path, kinds: str, all_modes: bool) -> dict[str, float]:
    common = video, "--quiet", "--overwrite", "--kinds", kinds, "--jobs", 2 if video.is_dir() else 1
    jobs = {"extract": ["extract"], "keyframes": ["extract", "--keyframes"], "erase": ["erase"]}
    if all_modes:
        jobs |= {"both": [], "preview": ["--preview", output_directory / "sheet.png"]}
    return {
        name: time_call(run_unburn, *job, *common, "-o", output_directory / name)
        for name, job in jobs.items()
    }


def time_api(video: Path, output_directory: Path) -> dict[str, float]:
    """Time the API functions after a warm-up run has loaded the models."""
    api.process(video, output_directory / "warm")
    return {
        "extract": time_call(api.extract, video, output_directory / "extract"),
        "keyframes": time_call(
            api.extract, video, output_directory / "keyframes", api.Options(keyframes=True)
        ),
        "erase": time_call(api.erase, video, output_directory / "erase"),
        "both": time_call(api.process, video, output_directory / "both"),
        "preview": time_call(api.preview, video, output_directory / "sheet.png"),
    }


def time_review_page(video: Path, output_directory: Path) -> dict[str, float]:
    """Time from the command's start until the scan is saved, and until the video is exported."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=600_000)
    review = [*COMMAND, "review", shutil.copy(video, output_directory), "--no-browser"]
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_time = time.perf_counter()
        with subprocess.Popen(review, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                page.goto(server.stdout.readline())
                expect(page.locator("#saved")).to_contain_text("Saved in")
                scan_end_time = time.perf_counter()
                page.get_by_role("button", name="Export").click()
                page.get_by_role("button", name="Clean video").click()
                expect(page.locator("#notice-text")).to_contain_text("Wrote")
                return {"extract": scan_end_time - start_time, "both": time.perf_counter() - start_time}
            finally:
                server.kill()


def main(footage: Path, work_directory: Path, only: str | None) -> None:
    clips = sorted(footage.glob("*.mp4"))
    columns = "extract", "keyframes", "erase", "both", "preview"
    print("| Input | Through | Decode | Re-encode |", " | ".join(columns), "|\n" + "|---" * 9 + "|")
    for name in only.split(",") if only else CASES:
        video, all_modes = build_input(CASES[name], clips, work_directory / name), name in ALL_INTERFACE_CASES
        kinds = "ticker" if CASES[name].text == "ticker" else "caption,title"
        interfaces = {"command": partial(time_command, kinds=kinds, all_modes=all_modes)}
        with TemporaryDirectory() as temporary_directory:
            decode, encode = time_ffmpeg_baselines(video, Path(temporary_directory))
        for interface, measure in (
            interfaces | ({"API": time_api, "page": time_review_page} if all_modes else {})
        ).items():
            with TemporaryDirectory() as temporary_directory:
                seconds = measure(video, Path(temporary_directory))
            baseline = dict(zip(columns, (decode, decode, encode, encode, encode), strict=True))
            cells = [
                f"{seconds[column]:.1f} s, {seconds[column] / baseline[column]:.1f}×"
                if column in seconds
                else ""
                for column in columns
            ]
            print(
                f"| {name} | {interface} | {decode:.2f} s | {encode:.1f} s |",
                " | ".join(cells),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("footage", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--only", help="comma-separated case names")
    main(**vars(parser.parse_args()))
