import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import COMMAND, list_visible_files, run_cli

from unburn.cli.commands import expand_wildcards
from unburn.devices import DEVICES


def test_default_command_writes_subtitles_and_video(two_cue_video, expected_srt):
    process = run_cli(two_cue_video)
    assert (process.returncode, process.stdout) == (0, "")
    assert (
        "read 2 cues" in process.stderr and "talk.clean.mp4" in process.stderr and "%" not in process.stderr
    )
    assert sorted(path.name for path in two_cue_video.parent.iterdir()) == [
        "talk.clean.mp4",
        "talk.mp4",
        "talk.srt",
    ]
    assert two_cue_video.with_suffix(".srt").read_text() == expected_srt


def test_extract_writes_several_formats(two_cue_video):
    assert (
        run_cli(
            "extract", two_cue_video, "-o", two_cue_video.with_name("out.VTT"), "--format", "ass,TXT,json"
        ).returncode
        == 0
    )
    assert list_visible_files(two_cue_video.parent) == [
        "out.VTT",
        "out.ass",
        "out.json",
        "out.txt",
        "talk.mp4",
    ]
    assert two_cue_video.with_name("out.txt").read_text() == "Hello there.\nSee you on Friday!\n"


def test_extract_writes_to_standard_output(two_cue_video, expected_srt):
    assert run_cli("extract", two_cue_video, "-o", "-").stdout == expected_srt
    assert list_visible_files(two_cue_video.parent) == ["talk.mp4"]


@pytest.mark.parametrize("arguments", [["-o", "-"], ["--json"]])
def test_full_standard_output_exits_with_output_error(two_cue_video, arguments):
    command = [*COMMAND, "extract", two_cue_video, "--end", "0.7", *arguments]
    with Path("/dev/full").open("wb") as full_device:
        process = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 4
    assert process.stderr == "unburn: Cannot write to standard output: No space left on device.\n"


def test_file_name_that_is_not_utf8_is_processed(two_cue_video):
    video_path = two_cue_video.rename(two_cue_video.with_name(os.fsdecode(b"caf\xe9.mp4")))
    process = run_cli("extract", two_cue_video.parent, "--format", "json", "--json", "--end", "0.7")
    assert json.loads(process.stdout)["outputs"] == [str(video_path.with_suffix(".json"))]
    assert json.loads(video_path.with_suffix(".json").read_bytes())["video"]["name"] == "caf\ufffd.mp4"


def test_verbose_log_and_debug_directory_describe_the_job(two_cue_video, tmp_path):
    process = run_cli("extract", two_cue_video, "-vv", "--debug-dir", tmp_path / "debug")
    assert "INFO unburn.pipeline.job: Found 2 overlays" in process.stderr
    assert "DEBUG" in process.stderr and process.stdout == ""
    (directory,) = (tmp_path / "debug").iterdir()
    assert json.loads((directory / "job.json").read_bytes())["video"]["codec"] == "h264"
    assert "Hello there." in (directory / "tracks.json").read_text()
    replay = run_cli("extract", two_cue_video, "--overlays", directory / "overlays.json", "-o", "-")
    assert replay.stdout == two_cue_video.with_suffix(".srt").read_text()


def test_wildcards_are_expanded_and_brackets_are_literal(tmp_path):
    for name in ("[group] 2.mkv", "[group] 1.mkv", "g 3.mkv"):
        (tmp_path / name).touch()
    paths = expand_wildcards([tmp_path / "[group] ?.mkv", tmp_path / "*.avi"])
    assert [path.name for path in paths] == ["[group] 1.mkv", "[group] 2.mkv", "*.avi"]


def test_progress_bar_is_shown_on_terminal(two_cue_video):
    controller, terminal = pty.openpty()
    terminal_output = b""
    with subprocess.Popen(
        [*COMMAND, two_cue_video], stderr=terminal, env=os.environ | {"COLUMNS": "80", "LINES": "24"}
    ):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(controller, 4096):
                terminal_output += chunk
    assert b"scanning" in terminal_output and b"erasing" in terminal_output and b" left" in terminal_output


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["--nonsense"],
        ["VIDEO", "--start", "soon"],
        ["extract", "VIDEO", "-o", "a.doc"],
        ["erase", "VIDEO", "--codec", "divx3"],
        ["VIDEO", "--start", "99"],
        ["VIDEO", "--device", "abacus"],
        ["extract", "VIDEO", "--spelling"],
        ["train"],
        ["train", "bvdnet", "DATA", "--width", "0"],
    ],
)
def test_usage_errors_are_one_line(two_cue_video, args):
    process = run_cli(*(two_cue_video if arg == "VIDEO" else arg for arg in args), cwd=two_cue_video.parent)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert [path.name for path in two_cue_video.parent.iterdir()] == ["talk.mp4"]


def test_unavailable_device_is_an_error(two_cue_video):
    import onnxruntime

    available_providers = onnxruntime.get_available_providers()
    missing_device = next(
        name for name, (provider, _) in DEVICES.items() if provider not in available_providers
    )
    process = run_cli(two_cue_video, "--device", missing_device.upper())
    assert (process.returncode, list_visible_files(two_cue_video.parent)) == (
        7,
        ["talk.mp4"],
    ) and missing_device in process.stderr


def test_help_does_not_import_large_libraries():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "unburn", "--help"], capture_output=True, text=True
    )
    assert "unburn extract" in process.stdout
    assert not {line.split()[-1] for line in process.stderr.splitlines()} & {
        "onnxruntime",
        "av",
        "cv2",
        "numpy",
        "torch",
    }
