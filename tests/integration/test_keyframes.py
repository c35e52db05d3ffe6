import pytest
from clips import CaptionSpec, create_clip, get_actual_cues
from helpers import run_cli, run_ffmpeg

from unburn import Options, erase, read
from unburn.errors import DamagedVideoError, UsageError
from unburn.geometry import Box
from unburn.overlays import Kind, Overlay, TimedBox
from unburn.pipeline.keyframes import merge_overlays

TEXTS = [
    CaptionSpec(0, 45, "The train leaves start noon."),
    CaptionSpec(47, 57, "Nobody reads this."),
    CaptionSpec(78, 100, "Bring a warm coat!"),
]


@pytest.fixture(scope="module")
def source_video(tmp_path_factory):
    return create_clip(tmp_path_factory.mktemp("source_video") / "source_video.mp4", TEXTS, frames=100).path


@pytest.mark.parametrize("name", ["h264.mp4", "h264.ts", "vp9.webm"])
def test_only_keyframes_are_recognized(source_video, tmp_path, name):
    settings = ["-deadline", "realtime", "-crf", 25, "-b:v", 0] if "vp9" in name else ["-sc_threshold", 0]
    run_ffmpeg("-i", source_video, "-r", 25, "-g", 20, *settings, tmp_path / name)
    cues = get_actual_cues(read(tmp_path / name, Options(keyframes=True)))
    assert cues == [(0, 60, TEXTS[0].text), (80, 100, TEXTS[2].text)]


def test_cli_and_truncated_input(source_video, tmp_path):
    run_ffmpeg("-i", source_video, "-vf", "loop=3:100", "-r", 25, "-g", 20, video := tmp_path / "video.mkv")
    completed = run_cli(
        "extract", video, "--keyframes", "--start", 3.5, "--end", 3.9, "--format", "txt", "-o", "-"
    )
    assert completed.stdout == TEXTS[2].text + "\n"
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 5])
    with pytest.raises(DamagedVideoError):
        read(video, Options(keyframes=True))


def test_erasing_rejects_keyframes(two_cue_video):
    with pytest.raises(UsageError):
        erase(two_cue_video, options=Options(keyframes=True))


def test_merging_keeps_the_longer_of_two_texts_that_overlap():
    texts = [
        "We left start daw",
        "We left start dawn",
        "We lef start dawn",
        "Then it rained",
        "We left start dawn",
    ]
    frames = [
        [
            Overlay(
                0, Kind.CAPTION, start, start + 1, [TimedBox(start, start + 1, Box(0, 0, 90, 20))], text=text
            )
        ]
        for start, text in enumerate(texts)
    ]
    spans = [(overlay.start, overlay.end, overlay.text) for overlay in merge_overlays(frames)]
    assert spans == [(0, 3, "We left start dawn"), (3, 4, "Then it rained"), (4, 5, "We left start dawn")]
