"""Invalid inputs, existing files and interrupted jobs cause no data loss."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from clips import CaptionSpec, create_clip, decode_frames
from helpers import list_visible_files, probe_frame_times, recognize_text, run_cli, run_ffmpeg

import unburn as api
from unburn.errors import InputError, OutputError

# The command line with short checkpoint intervals.
FAST_CHECKPOINT_SCRIPT = (
    "import unburn.cli, unburn.pipeline.scanning as s, unburn.media.packet_log as p;"
    "s.CHECKPOINT_SECONDS = p.CHECKPOINT_INTERVAL_SECONDS = 0.2; unburn.cli.main()"
)
CAPTIONS = [
    CaptionSpec(5 + 30 * index, 30 + 30 * index, f"This is line number {index + 2}.") for index in range(10)
]


def assert_error_line(process, exit_code):
    assert process.returncode == exit_code, process.stderr
    assert process.stderr.startswith("unburn: ") and process.stderr.count("\n") == 1
    return process.stderr


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "not a file"), (b"", "empty"), (b"Dear diary,\n" * 500, "not a video")]
)
def test_invalid_input_exits_with_input_error(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    assert cause in assert_error_line(run_cli(tmp_path / "bad.mp4"), 3)
    assert len(list(tmp_path.iterdir())) == (content is not None)


def test_audio_only_input_is_rejected(tmp_path):
    run_ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "song.mp4")
    assert "no video stream" in assert_error_line(run_cli(tmp_path / "song.mp4"), 3)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile talk.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\ntalk.mp4\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_playlist_is_rejected(two_cue_video, playlist, name):
    two_cue_video.with_name(name).write_text(playlist)
    with pytest.raises(InputError, match="not a video"):
        api.read(two_cue_video.with_name(name))


def test_oversized_frame_is_rejected(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H9000 F25:1 C420\nFRAME\n")
    assert "limit" in assert_error_line(run_cli(tmp_path / "huge.y4m"), 3)


def test_unwritable_directory_exits_with_output_error(two_cue_video):
    assert "Cannot write" in assert_error_line(
        run_cli(two_cue_video, "-o", two_cue_video / "inside" / "out.mp4"), 4
    )


def test_existing_output_is_replaced_only_with_overwrite(two_cue_video, expected_srt):
    two_cue_video.with_suffix(".srt").write_text("my own work")
    assert "--overwrite" in assert_error_line(run_cli(two_cue_video), 4)
    assert (
        list_visible_files(two_cue_video.parent) == ["talk.mp4", "talk.srt"]
        and two_cue_video.with_suffix(".srt").read_text() == "my own work"
    )
    assert run_cli("extract", two_cue_video, "--overwrite", "--quiet").stderr == ""
    assert two_cue_video.with_suffix(".srt").read_text() == expected_srt


def test_input_is_never_replaced(two_cue_video):
    before = two_cue_video.read_bytes()
    two_cue_video.with_name("link.mp4").symlink_to(two_cue_video)
    for source, target in (
        (two_cue_video, two_cue_video),
        (two_cue_video.with_name("link.mp4"), two_cue_video),
    ):
        assert "is the input" in assert_error_line(run_cli("erase", source, "-o", target, "--overwrite"), 4)
    assert two_cue_video.read_bytes() == before


@pytest.mark.parametrize(("option_name", "format_name"), [("overlays", "json"), ("replacements", "txt")])
def test_option_file_is_never_replaced(two_cue_video, option_name, format_name):
    option_path = two_cue_video.with_suffix(f".{format_name}")
    option_path.write_text("user content")
    options = api.Options(formats=[format_name], overwrite=True, **{option_name: option_path})
    with pytest.raises(OutputError, match=f"input of --{option_name}"):
        api.extract(two_cue_video, options=options)
    assert option_path.read_text() == "user content"


KILL_AFTER_FIRST_RENAME_SCRIPT = """
import os, pathlib, signal, unburn.cli
original_replace = pathlib.Path.replace
def replace_then_kill(path, output_path):
    original_replace(path, output_path)
    if output_path.stem == "talk":
        os.kill(os.getpid(), signal.SIGKILL)
pathlib.Path.replace = replace_then_kill
unburn.cli.main()
"""


def test_job_killed_between_renames_is_finished_by_same_command(two_cue_video, expected_srt):
    arguments = ["extract", two_cue_video, "--format", "srt,txt"]
    assert subprocess.call([sys.executable, "-c", KILL_AFTER_FIRST_RENAME_SCRIPT, *arguments]) == -9
    assert len(list_visible_files(two_cue_video.parent)) == 2
    assert run_cli(*arguments).returncode == 0
    assert sorted(path.name for path in two_cue_video.parent.iterdir()) == [
        "talk.mp4",
        "talk.srt",
        "talk.txt",
    ]
    assert two_cue_video.with_suffix(".srt").read_text() == expected_srt


def test_output_open_in_another_windows_program_is_reported(two_cue_video, monkeypatch):
    original_replace = Path.replace

    def refuse_subtitle_file(path, output_path):
        if output_path.suffix == ".srt":
            error = PermissionError(13, "Access is denied")
            error.winerror = 5
            raise error
        return original_replace(path, output_path)

    options = api.Options(formats=["srt", "txt"], end=0.2)
    with monkeypatch.context() as patch, pytest.raises(OutputError, match="open in another program"):
        patch.setattr(Path, "replace", refuse_subtitle_file)
        api.extract(two_cue_video, options=options)
    assert len(api.extract(two_cue_video, options=options).outputs) == 2


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return create_clip(tmp_path_factory.mktemp("long") / "long.mp4", CAPTIONS, frames=305).path


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_truncated_video_is_reported_as_damaged(long_clip, tmp_path, suffix):
    video = tmp_path / f"cut{suffix}"
    run_ffmpeg(
        "-i", long_clip, "-t", "4", "-c", "copy", *["-movflags", "faststart"] * (suffix == ".mp4"), video
    )
    os.truncate(video, video.stat().st_size // 2)
    process = run_cli(video, "--quiet")
    assert "0:00:0" in assert_error_line(process, 6) and "could be decoded" in process.stderr
    assert "number 2" in (tmp_path / "cut.srt").read_text()
    assert 25 < len(decode_frames(tmp_path / f"cut.clean{suffix}")) < 75


def test_corrupt_data_is_reported_with_its_time(two_cue_video):
    data = bytearray(two_cue_video.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 1500] = bytes(range(250)) * 6
    two_cue_video.write_bytes(data)
    assert "near 0:00:0" in assert_error_line(run_cli("extract", two_cue_video, "--quiet"), 6)


def signal_when(condition, signal_number, *args):
    process = subprocess.Popen(
        [sys.executable, "-c", FAST_CHECKPOINT_SCRIPT, *map(str, args)], stderr=subprocess.PIPE, text=True
    )
    while not condition():
        assert process.poll() is None, "the job ended before it could be stopped"
        time.sleep(0.02)
    process.send_signal(signal_number)
    return process.communicate()[1], process.returncode


def create_packet_log_condition(directory, size):
    return lambda: any(path.stat().st_size > size for path in directory.glob(".unburn-*/video.spool"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_erase_keeps_existing_output_and_resumes(long_clip, tmp_path, signal_number):
    output, options = tmp_path / "out.mp4", api.Options(overwrite=True)
    output.write_text("an earlier result")
    stderr, exit_code = signal_when(
        create_packet_log_condition(tmp_path, long_clip.stat().st_size // 2),
        signal_number,
        long_clip,
        "-o",
        output,
        "--overwrite",
    )
    assert exit_code == (130 if signal_number == signal.SIGINT else -9) and "Traceback" not in stderr
    assert list_visible_files(tmp_path) == ["out.mp4"] and output.read_text() == "an earlier result"

    progress_reports = []
    result = api.process(
        long_clip, output, options, lambda stage, seconds, total: progress_reports.append((stage, seconds))
    )
    assert progress_reports[0][0] == "erasing" and progress_reports[0][1] > 0.1
    assert [cue.text for cue in result.cues] == [line.text for line in CAPTIONS]
    assert np.allclose(probe_frame_times(output), probe_frame_times(long_clip))
    assert run_ffmpeg("-i", output, "-f", "null", "-").stderr == b""
    assert not any(map(recognize_text, decode_frames(output)[15::60]))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.mp4", "out.srt"]


def test_interrupted_scan_resumes(long_clip, tmp_path):
    def has_scan_checkpoint():
        return any("number 4" in path.read_text() for path in tmp_path.glob(".unburn-*/scan.json"))

    signal_when(has_scan_checkpoint, signal.SIGKILL, "extract", long_clip, "-o", tmp_path / "out.srt")
    progress_reports = []
    result = api.extract(
        long_clip,
        tmp_path / "out.srt",
        progress=lambda stage, seconds, total: progress_reports.append(seconds),
    )
    assert progress_reports[0] > 2
    assert [(round(cue.start * 25), round(cue.end * 25), cue.text) for cue in result.cues] == [
        (caption.start_frame, caption.end_frame, caption.text) for caption in CAPTIONS
    ]


def test_full_disk_keeps_existing_outputs(two_cue_video):
    two_cue_video.with_suffix(".srt").write_text("an earlier result")
    size_limit = two_cue_video.stat().st_size // 2
    process = run_cli(
        two_cue_video,
        "--overwrite",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
    )
    assert "free some space" in assert_error_line(process, 4)
    assert sorted(path.name for path in two_cue_video.parent.iterdir()) == ["talk.mp4", "talk.srt"]
    assert two_cue_video.with_suffix(".srt").read_text() == "an earlier result"
