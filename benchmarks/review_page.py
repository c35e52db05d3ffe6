"""Measure the review page's load time and keystroke latency in Chromium with many cues.

Load time runs from navigation until the cue rows are painted. Keystroke latency runs from the key event until
the next frame is painted. Requires Playwright and a `chromium` executable.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

VIDEO_PATH = Path(__file__).parents[1] / "examples" / "bunny.mp4"
TYPED_TEXT = "The quick brown fox jumps over the lazy dog. " * 2
KEY_INTERVAL_MS = 80

# A task that is queued from an animation frame callback runs after that frame is painted.
INSTRUMENTATION_SCRIPT = """
const runAfterPaint = (callback) => requestAnimationFrame(() => setTimeout(callback));
window.keyLatencies = [];
window.loadTime = new Promise((resolve) => new MutationObserver((_, observer) => {
  if (!document.querySelector(".cue")) return;
  observer.disconnect();
  runAfterPaint(() => resolve(performance.now()));
}).observe(document, { childList: true, subtree: true }));
addEventListener("keydown", ({ timeStamp }) => addEventListener(
  "input", () => runAfterPaint(() => keyLatencies.push(performance.now() - timeStamp)), { once: true }));
"""


def write_overlay_file(path: Path, cue_count: int) -> None:
    """Spread `cue_count` cues over the example clip. The timeline shows all of them, its worst case."""
    cue_seconds, box = 5 / cue_count, {"x": 100, "y": 100, "width": 300, "height": 40, "matte": "ink"}
    entries = [
        {
            "start": index * cue_seconds,
            "end": (index + 1) * cue_seconds,
            "text": f"Cue {index}.",
            "boxes": [box],
        }
        for index in range(cue_count)
    ]
    path.write_text(json.dumps({"version": 1, "overlays": entries}))


def measure_page(url: str) -> tuple[float, list[float]]:
    """Return the load time and the latency of each keystroke, in milliseconds."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1400, "height": 860})
        page.add_init_script(INSTRUMENTATION_SCRIPT)
        page.goto(url)
        load_time = page.evaluate("() => loadTime")
        page.locator(".text").first.press_sequentially(TYPED_TEXT, delay=KEY_INTERVAL_MS, timeout=120_000)
        page.locator("#save-status", has_text="Saved in").wait_for()
        return load_time, page.evaluate("() => keyLatencies")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cues", type=int, default=3000)
    cue_count = parser.parse_args().cues
    with tempfile.TemporaryDirectory() as directory:
        video_path = Path(shutil.copy(VIDEO_PATH, directory))
        write_overlay_file(video_path.with_suffix(".json"), cue_count)
        command = [sys.executable, "-m", "unburn", "review", str(video_path), "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                load_time, latencies = measure_page(server.stdout.readline().strip())
            finally:
                server.terminate()
    print(f"{cue_count} cues: loaded in {load_time:.0f} ms")
    print(
        f"{len(latencies)} keystrokes: median {statistics.median(latencies):.0f} ms, "
        f"95th percentile {statistics.quantiles(latencies, n=20)[-1]:.0f} ms, maximum {max(latencies):.0f} ms"
    )


if __name__ == "__main__":
    main()
