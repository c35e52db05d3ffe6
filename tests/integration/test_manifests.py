"""Which files a batch skips, replaces or refuses to replace."""

import json
import os
import shutil
from pathlib import Path

import pytest
from clips import CaptionSpec, create_clip

from unburn import Options, process_many


def run_batch(input_path, output_directory=None, mode="extract", **options):
    (result,) = process_many([input_path], output_directory, Options(**options), mode=mode)
    return result.summary()


@pytest.fixture(scope="module")
def short_video(tmp_path_factory):
    return create_clip(
        tmp_path_factory.mktemp("short") / "a.mp4", [CaptionSpec(1, 9, "Hello there.")], frames=10
    ).path


@pytest.fixture
def input_directory(short_video, tmp_path):
    (tmp_path / "input").mkdir()
    shutil.copy(short_video, tmp_path / "input")
    return tmp_path / "input"


def test_output_of_other_input_is_replaced_only_with_overwrite(input_directory, tmp_path, monkeypatch):
    other_directory = shutil.copytree(input_directory, tmp_path / "other", copy_function=shutil.copy)
    monkeypatch.chdir(input_directory)
    assert run_batch(".", "../output")["status"] == "done"
    modification_time = (tmp_path / "output/a.srt").stat().st_mtime_ns
    monkeypatch.chdir(other_directory)
    for mode in ("extract", "both"):
        summary = run_batch(".", "../output", mode)
        assert summary["exit_code"] == 4
        assert f"is the output of {input_directory / 'a.mp4'}" in summary["error"]
    assert (tmp_path / "output/a.srt").stat().st_mtime_ns == modification_time
    assert run_batch(".", "../output", overwrite=True)["status"] == "done"


def test_moved_input_is_skipped_and_still_owns_its_outputs(input_directory, tmp_path):
    run_batch(input_directory, tmp_path / "output")
    moved_directory = input_directory.rename(tmp_path / "moved")
    assert run_batch(moved_directory, tmp_path / "output")["status"] == "skipped"
    assert run_batch(moved_directory, tmp_path / "output", end=0.3)["status"] == "done"


def test_unedited_outputs_are_replaced_across_modes_and_formats(input_directory):
    assert run_batch(input_directory)["status"] == "done"
    assert run_batch(input_directory, mode="both")["status"] == "done"
    assert run_batch(input_directory, formats=["vtt", "srt"])["status"] == "done"
    assert run_batch(input_directory, mode="both")["status"] == "skipped"


def test_output_rewritten_with_other_options_is_not_skipped(input_directory):
    run_batch(input_directory)
    expected_text = (input_directory / "a.srt").read_text()
    run_batch(input_directory, formats=["vtt", "srt"], end=0.2)
    assert run_batch(input_directory)["status"] == "done"
    assert (input_directory / "a.srt").read_text() == expected_text


def test_finished_file_is_skipped_by_another_version(input_directory, monkeypatch):
    run_batch(input_directory)
    monkeypatch.setattr("unburn.pipeline.job.version", lambda name: "99.0")
    assert run_batch(input_directory)["status"] == "skipped"
    assert run_batch(input_directory, overwrite=True)["status"] == "done"


def test_interrupted_commit_is_not_reported_as_finished(input_directory, monkeypatch):
    run_batch(input_directory, formats=["srt", "txt"])
    original_replace = Path.replace

    def interrupt_after_first_output(path, output_path):
        original_replace(path, output_path)
        if output_path.parent == input_directory:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt_after_first_output)
        run_batch(input_directory, formats=["srt", "txt"], end=0.2)
    assert run_batch(input_directory, formats=["srt", "txt"])["status"] == "done"
    assert not list(input_directory.glob(".unburn-*"))


def test_version_1_manifest_is_honored(short_video, tmp_path, monkeypatch):
    """The key and the manifest's file name are those that unburn 0.4.0 computes for these files."""
    monkeypatch.chdir(tmp_path)
    for name, content in {"a.mp4": b"video", "a.srt": b"text"}.items():
        Path(name).write_bytes(content)
        os.utime(name, (1_700_000_000, 1_700_000_000))
    summary = {"input": "a.mp4", "outputs": ["a.srt"], "status": "done", "cues": 7}
    manifest = {
        "version": 1,
        "key": "586e3a0c83aebf8b",
        "files": {"a.srt": [4, 17 * 10**17]},
        "summary": summary,
    }
    Path(".unburn").mkdir()
    Path(".unburn/442af7e10d15ebe6abd8.json").write_text(json.dumps(manifest))
    assert run_batch(".", start="1:30", kinds=["caption"]) == summary | {"status": "skipped"}

    shutil.copy(short_video, "a.mp4")
    assert run_batch(".")["status"] == "done"
    assert "Hello there." in Path("a.srt").read_text()
