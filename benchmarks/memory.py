"""Measure how run time and peak memory grow with a video's length.

    python benchmarks/memory.py VIDEO [--times 10]

Runs the command on the video and on the video repeated. Requires FFmpeg, and Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure_run(video: Path) -> tuple[float, float]:
    """Return the run time in seconds and the peak resident memory in megabytes."""
    start_time = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "unburn", video, "--quiet"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"unburn failed on {video}")
    return time.perf_counter() - start_time, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--times", type=int, default=10)
    args = parser.parse_args()
    measurements = []
    with tempfile.TemporaryDirectory() as directory:
        for repeat_count in (1, args.times):
            looped_path = Path(directory) / f"{repeat_count}{args.video.suffix}"
            loop_arguments = [
                "-stream_loop",
                str(repeat_count - 1),
                "-i",
                args.video,
                "-c",
                "copy",
                looped_path,
            ]
            subprocess.run(["ffmpeg", "-v", "error", *loop_arguments], check=True)
            measurements.append(measure_run(looped_path))
            seconds, megabytes = measurements[-1]
            print(f"length ×{repeat_count:<3} {seconds:7.1f} s {megabytes:6.0f} MB", flush=True)
    time_ratio, memory_ratio = (looped / single for single, looped in zip(*measurements, strict=True))
    print(f"ratio       {time_ratio:7.2f}   {memory_ratio:6.2f}")


if __name__ == "__main__":
    main()
