"""Running the real command, and independent oracles for its output."""

import json
import shutil
import subprocess
import sys
from functools import cache

import pytest

COMMAND = [sys.executable, "-m", "unburn"]


def run_cli(*args, **options):
    return subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, timeout=300, **options)


def _run_tool(name, *args):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    process = subprocess.run([name, "-v", "error", *map(str, args)], capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return process


def run_ffmpeg(*args):
    return _run_tool("ffmpeg", "-y", *args)


def run_ffprobe(path, *args):
    return json.loads(_run_tool("ffprobe", "-of", "json", *args, f"file:{path}").stdout)


def probe_frame_times(path):
    """Return the presentation times of the video frames in ascending order."""
    packets = run_ffprobe(path, "-select_streams", "V:0", "-show_entries", "packet=pts_time,dts_time")[
        "packets"
    ]
    return sorted(float(packet.get("pts_time") or packet["dts_time"]) for packet in packets)


@cache
def _load_oracle_recognizer():
    from rapidocr import RapidOCR

    return RapidOCR(
        params={"Global.log_level": "critical", "Det.limit_type": "max", "Det.limit_side_len": 640}
    )


def recognize_text(rgb):
    """Return the text that unmodified RapidOCR recognizes in an RGB image."""
    return " ".join(
        text for text in _load_oracle_recognizer()(rgb[..., ::-1].copy()).txts or () if len(text) > 2
    )


def list_visible_files(directory):
    return sorted(
        str(path.relative_to(directory))
        for path in directory.rglob("*")
        if path.is_file() and "/." not in f"/{path.relative_to(directory)}"
    )
