"""GOPs without overlays are copied, and the output conforms and plays."""

import base64
import re
import shutil

import numpy as np
import pytest
from clips import CaptionSpec, create_clip, decode_frames
from helpers import probe_frame_times, recognize_text, run_ffmpeg, run_ffprobe

import unburn

CAPTIONS = [CaptionSpec(24, 36, "Hello there."), CaptionSpec(64, 76, "See you on Friday!")]
COPIED_FRAME_INDICES = [*range(20), *range(40, 60), *range(80, 100)]
ENCODER_ARGUMENTS = {
    "high.mp4": "-preset medium -refs 5",
    "baseline.mp4": "-profile:v baseline",
    "main.mkv": "-profile:v main -bf 1",
    "deep.mov": "-pix_fmt yuv420p10le",
    "broadcast.ts": "-bf 3",
}


@pytest.fixture(scope="module")
def source_video(tmp_path_factory):
    return create_clip(tmp_path_factory.mktemp("master") / "master.mp4", CAPTIONS, frames=100).path


def encode_and_erase(source_video, input_path, arguments):
    run_ffmpeg(
        "-i",
        source_video,
        "-c:v",
        "libx264",
        "-r",
        25,
        "-g",
        20,
        "-sc_threshold",
        0,
        *arguments.split(),
        input_path,
    )
    return unburn.erase(input_path).outputs[0]


def compute_frame_checksums(path):
    process = run_ffmpeg("-xerror", "-i", path, "-fps_mode", "passthrough", "-f", "framemd5", "-")
    assert not process.stderr
    return [line.split()[-1] for line in process.stdout.decode().splitlines() if line[0] != "#"]


@pytest.mark.parametrize("name", ENCODER_ARGUMENTS)
def test_gops_without_overlays_are_bit_exact(source_video, tmp_path, name):
    output = encode_and_erase(source_video, input_path := tmp_path / name, ENCODER_ARGUMENTS[name])
    before, after = compute_frame_checksums(input_path), compute_frame_checksums(output)
    assert [
        index for index, pair in enumerate(zip(before, after, strict=True)) if pair[0] == pair[1]
    ] == COPIED_FRAME_INDICES
    assert probe_frame_times(output) == probe_frame_times(input_path)
    assert not recognize_text(decode_frames(output)[70])
    decoding_times = [
        packet["dts"] for packet in run_ffprobe(output, "-show_entries", "packet=dts")["packets"] if packet
    ]
    assert decoding_times == sorted(set(decoding_times))


def list_in_band_nal_types(path):
    """Return the NAL unit types in the samples of an MP4 or Matroska video track."""
    data = run_ffmpeg("-i", path, "-map", "0:v", "-c", "copy", "-f", "data", "-").stdout
    nal_types, offset = set(), 0
    while offset < len(data):
        nal_types.add(data[offset + 4] & 31)
        offset += 4 + int.from_bytes(data[offset : offset + 4])
    return nal_types


def test_parameter_sets_are_out_of_band_and_unique_when_output_is_processed_again(source_video, tmp_path):
    input_path = tmp_path / "input.mp4"
    run_ffmpeg("-i", source_video, "-g", 20, "-sc_threshold", 0, "-x264-params", "sps-id=31", input_path)
    first_output = unburn.erase(input_path, options=unburn.Options(end=1.6)).outputs[0]
    second_output = unburn.erase(first_output).outputs[0]
    pairs = zip(compute_frame_checksums(first_output), compute_frame_checksums(second_output), strict=True)
    assert [index for index, (before, after) in enumerate(pairs) if before != after] == [*range(60, 80)]
    assert list_in_band_nal_types(first_output) | list_in_band_nal_types(second_output) <= {1, 5, 6}
    trace = run_ffmpeg(
        "-v", "info", "-i", second_output, "-c", "copy", "-bsf", "trace_headers", "-f", "null", "-"
    )
    assert set(re.findall(rb" seq_parameter_set_id .* = (\d+)", trace.stderr)) == {b"0", b"1", b"31"}


def test_open_gop_input_is_reencoded(source_video, tmp_path):
    output = encode_and_erase(source_video, input_path := tmp_path / "open.mp4", "-x264-params open-gop=1")
    pairs = list(zip(decode_frames(input_path, "gray"), decode_frames(output, "gray"), strict=True))
    assert len(compute_frame_checksums(output)) == 100
    assert max(np.abs(a[:250].astype(int) - b[:250]).mean() for a, b in pairs) < 3


def test_crf_option_disables_gop_copy(source_video, tmp_path):
    output = unburn.erase(source_video, tmp_path / "out.mp4", unburn.Options(crf=30, end=1.6)).outputs[0]
    assert not set(compute_frame_checksums(output)) & set(compute_frame_checksums(source_video))


PLAYBACK_SCRIPT = """async ([data, times]) => {
  const video = document.createElement("video"), canvas = new OffscreenCanvas(32, 18).getContext("2d");
  const waitForEvent = (name) => new Promise((resolve, reject) => {
    video.addEventListener(name, resolve, { once: true });
    video.onerror = () => reject(new Error(video.error.message));
  });
  video.muted = true;
  video.src = `data:video/mp4;base64,${data}`;
  await Promise.all([waitForEvent("ended"), video.play()]);
  const frameCount = video.getVideoPlaybackQuality().totalVideoFrames, images = [];
  canvas.imageSmoothingQuality = "high";
  for (const time of times) {
    const presented = new Promise((resolve) => {
      video.requestVideoFrameCallback(resolve);
      setTimeout(resolve, 2000);
    });
    video.currentTime = time;
    await Promise.all([waitForEvent("seeked"), presented]); // "seeked" can precede the new frame
    canvas.drawImage(video, 0, 0, 32, 18);
    images.push([...canvas.getImageData(0, 0, 32, 18).data]);
  }
  return [frameCount, images];
}"""


@pytest.mark.parametrize("name", ["high.mp4", "baseline.mp4"])
def test_chromium_plays_and_seeks_across_gop_boundaries(source_video, tmp_path, name):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    output = encode_and_erase(source_video, tmp_path / name, ENCODER_ARGUMENTS[name])
    frame_indices = [79, 20, 41, 19, 60, 39, 99, 80]
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        data = base64.b64encode(output.read_bytes()).decode()
        frame_count, images = page.evaluate(
            PLAYBACK_SCRIPT, [data, [(index + 0.5) / 25 for index in frame_indices]]
        )
    assert frame_count == 100
    thumbnails = np.array(
        [frame[..., 1].reshape(18, 20, 32, 20).mean((1, 3)).ravel() for frame in decode_frames(output)]
    )
    for frame_index, image in zip(frame_indices, images, strict=True):
        correlations = [np.corrcoef(image[1::4], frame)[0, 1] for frame in thumbnails]
        assert correlations[frame_index] > 0.98 and abs(np.argmax(correlations) - frame_index) <= 1
