import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from clips import decode_frames
from helpers import COMMAND, list_visible_files, run_cli

from unburn import Options
from unburn.pipeline.batch import create_plans


def copy_video(two_cue_video, *names):
    for name in names:
        (two_cue_video.parent / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(two_cue_video, two_cue_video.parent / name)
    return two_cue_video.parent


def parse_statuses(process):
    return {
        summary["input"].rsplit("/", 1)[-1]: summary["status"]
        for summary in map(json.loads, process.stdout.splitlines())
    }


def test_directory_layout_is_mirrored_and_invalid_file_does_not_abort(two_cue_video, expected_srt):
    root = copy_video(two_cue_video, "in/a.mp4", "in/season 1/b.MP4")
    (root / "in/broken.mp4").write_text("not a video")
    (root / "in/notes.txt").write_text("not media")
    process = run_cli(root / "in", two_cue_video, "-o", root / "out", "--jobs", "2", "--json")
    assert process.returncode == 8 and "3 done" in process.stderr and "1 failed" in process.stderr
    assert list_visible_files(root / "out") == [
        "a.clean.mp4",
        "a.srt",
        "season 1/b.clean.MP4",
        "season 1/b.srt",
        "talk.clean.mp4",
        "talk.srt",
    ]
    assert (root / "out/season 1/b.srt").read_text() == expected_srt
    summary = next(
        summary for summary in map(json.loads, process.stdout.splitlines()) if summary["status"] == "done"
    )
    assert (summary["kinds"], summary["cues"], summary["text_share"]) == (
        {"caption": 2},
        2,
        0.667,
    ) and summary["lowest_confidence"] > 0.9


def test_second_run_skips_finished_files_and_preserves_user_files(two_cue_video):
    root = copy_video(two_cue_video, "mine.mp4", "changed.mp4")
    (root / "mine.srt").write_text("my own work")
    assert parse_statuses(run_cli(root, "--json")) == {
        "talk.mp4": "done",
        "changed.mp4": "done",
        "mine.mp4": "failed",
    }
    (root / "changed.mp4").touch()
    assert parse_statuses(run_cli(root, "--json")) == {
        "talk.mp4": "skipped",
        "changed.mp4": "done",
        "mine.mp4": "failed",
    }
    (root / "talk.srt").write_text("proofread since")
    assert parse_statuses(run_cli(root, "--json", "--end", "0.7")) == {
        "talk.mp4": "failed",
        "changed.mp4": "done",
        "mine.mp4": "failed",
    }
    assert [(root / name).read_text() for name in ("mine.srt", "talk.srt")] == [
        "my own work",
        "proofread since",
    ]


def test_output_paths_are_unique(two_cue_video):
    root = copy_video(two_cue_video, "x/a.mp4", "x/a.mkv", "x/A.mov", "y/a.mp4", "z/x/a.mp4")
    for inputs in (
        [root / "x", root / "y", root / "z/x"],
        [root / "x/a.mp4", root / "y/a.mp4", root / "y/../x/a.mp4"],
    ):
        created_plans = create_plans(inputs, root / "out", "both", Options())
        output_names = [
            str(path).lower()
            for plan in created_plans
            for path in (plan.video_path, *plan.text_paths.values())
        ]
        assert len(set(output_names)) == len(output_names) == (10 if inputs[0].is_dir() else 4)


def test_files_from_accepts_bom_crlf_and_quotes(two_cue_video):
    root = copy_video(two_cue_video, "one two.mp4")
    (root / "list.txt").write_bytes('\ufefftalk.mp4 \r\n\r\n"one two.mp4"\r\n'.encode())
    assert run_cli("extract", "--files-from", "list.txt", "-o", "out", cwd=root).returncode == 0
    assert list_visible_files(root / "out") == ["one two.srt", "talk.srt"]


def test_directory_search_includes_alternative_media_extensions(tmp_path):
    for name in ("a.m2t", "b.TRP", "c.3g2", "d.m2v", "e.jfif", "notes.txt"):
        (tmp_path / name).touch()
    output_names = [plan.video_path.name for plan in create_plans([tmp_path], None, "erase", Options())]
    assert output_names == ["a.clean.ts", "b.clean.ts", "c.clean.mp4", "d.clean.mpg", "e.clean.jpg"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


@pytest.mark.parametrize(("signal_number", "exit_code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_signal_to_parent_stops_workers(two_cue_video, signal_number, exit_code):
    root = copy_video(two_cue_video, *(f"in/{index}.mp4" for index in range(4)))
    command = [*COMMAND, "in", "-o", "out", "--jobs", "2"]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: any(root.glob("out/.unburn-*/job-*")))
        process.send_signal(signal_number)
        stderr = process.communicate(timeout=120)[1]  # returns when the workers have closed the pipe too
    assert process.returncode == exit_code and "Traceback" not in stderr
    assert list_visible_files(root / "out") == []


class DaskCluster:
    """A scheduler on the loopback interface. Its processes have their own working directory."""

    def __init__(self, directory, exit_stack):
        self._directory, self._exit_stack = directory, exit_stack
        self.scheduler = self._start_process("scheduler", "--port", "0")
        scheduler_file = directory / "scheduler.json"
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().strip().endswith("}"))
        self.address = json.loads(scheduler_file.read_text())["address"]

    def start_worker(self):
        return self._start_process("worker", "--no-nanny", "--nthreads", "1")

    def start_client(self, working_directory, *arguments):
        command = [*COMMAND, *arguments, "--scheduler", self.address]
        return self._open_process(command, cwd=working_directory, stderr=subprocess.PIPE, text=True)

    def _start_process(self, *arguments):
        options = (
            "--scheduler-file scheduler.json --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
        )
        command = [sys.executable, "-m", "dask", *arguments, *options.split()]
        return self._open_process(command, cwd=self._directory, stderr=subprocess.DEVNULL)

    def _open_process(self, command, **options):
        process = self._exit_stack.enter_context(subprocess.Popen(command, **options))
        self._exit_stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with ExitStack() as exit_stack:
        yield DaskCluster(tmp_path_factory.mktemp("cluster"), exit_stack)


def test_cluster_finishes_when_worker_is_killed(cluster, two_cue_video, expected_srt):
    root = copy_video(two_cue_video, "in/0.mp4", "in/1.mp4")
    (root / "replacements.txt").write_text("Friday => Monday\n")
    worker_to_kill = cluster.start_worker()
    client = cluster.start_client(root, "in", "-o", "out", "--replacements", "replacements.txt")
    wait_until(lambda: any(root.glob("out/.unburn-*/video.spool")))
    worker_to_kill.kill()
    cluster.start_worker()
    assert client.wait(240) == 0
    for index in range(2):
        assert (root / f"out/{index}.srt").read_text() == expected_srt.replace("Friday", "Monday")
        assert len(decode_frames(root / f"out/{index}.clean.mp4")) == 36


def test_lost_scheduler_is_reported_for_each_unfinished_file(cluster, two_cue_video):
    root = copy_video(two_cue_video, "in/0.mp4", "in/1.mp4")
    cluster.start_worker()
    client = cluster.start_client(root, "in", "-o", "out")
    wait_until(lambda: any(root.glob("out/.unburn-*")))
    cluster.scheduler.kill()
    stderr = client.communicate(timeout=120)[1]
    assert client.returncode == 8 and "Traceback" not in stderr
    assert stderr.count(f"scheduler at {cluster.address} was lost") == 2
