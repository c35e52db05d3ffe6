"""Properties of unusual inputs survive erasing, or the job is refused. An overlay file replaces the scan."""

import json
import struct

import cv2
import numpy as np
import pytest
from helpers import probe_frame_times, run_ffmpeg, run_ffprobe
from PIL import Image, ImageCms, ImageOps

import unburn
from unburn.errors import InputError, OutputError, UsageError
from unburn.media.video_reader import VideoReader
from unburn.media.writer import ContainerWriter

BOX = {"x": 8, "y": 8, "width": 24, "height": 16}
HDR_PARAMETERS = (
    "max-cll=1000,400:master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
)


def create_video(path, arguments="", duration=0.4, size="160x96", audio=False):
    inputs = ["-f", "lavfi", "-i", f"testsrc2={size}:r=25:d={duration}"]
    inputs += ["-f", "lavfi", "-i", f"sine=r=48000:d={duration}"] * audio
    run_ffmpeg(*inputs, "-threads", 1, *arguments.split(), path)
    return path


def erase_box(input_path, suffix=None, start=0, text=None, progress=None, **options):
    """Erase BOX from one frame at `start`, and return the output path."""
    overlay_path = input_path.with_name("overlays.json")
    overlay = {"start": start, "end": start + 0.04, "text": text, "boxes": [BOX]}
    overlay_path.write_text(json.dumps({"version": 1, "overlays": [overlay]}))
    output_path = input_path.with_name("output" + (suffix or input_path.suffix))
    unburn.erase(input_path, output_path, unburn.Options(overlays=overlay_path, **options), progress)
    return output_path


def probe_stream(path, selector="v:0"):
    return run_ffprobe(path, "-select_streams", selector, "-show_streams")["streams"][0]


def decode_rgba(path):
    pixels = run_ffmpeg("-i", path, "-frames:v", 1, "-pix_fmt", "rgba", "-f", "rawvideo", "-").stdout
    return np.frombuffer(pixels, np.uint8).reshape(96, 160, 4).astype(int)


def create_gradient_image(dtype=np.uint8):
    rows, columns = np.mgrid[:96, :160]
    return (np.dstack([rows / 96, columns / 160, (rows + columns) / 256]) * np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [
        ("prores", ".mov"),
        ("mpeg4", ".mp4"),
        ("mpeg2", ".ts"),
        ("ffv1", ".avi"),
        ("ffv1", ".mkv"),
        ("vp9", ".webm"),
        ("hevc", ".mp4"),
    ],
)
def test_full_range_levels_are_preserved(tmp_path, codec, suffix):
    input_path = create_video(
        tmp_path / "input.mp4", "-vf hue=s=0,eq=contrast=2,scale=out_range=pc -pix_fmt yuvj420p"
    )
    difference = decode_rgba(erase_box(input_path, suffix, start=0.2, codec=codec, crf=2)) - decode_rgba(
        input_path
    )
    assert np.abs(difference).mean() < 1.5


@pytest.mark.parametrize(
    ("name", "arguments", "suffix", "expected_codec"),
    [
        ("input.mov", "-c:v qtrle", ".mov", "qtrle"),
        ("input.mov", "-c:v png", ".mov", "png"),
        ("input.mov", "-c:v prores_ks -profile:v 4 -pix_fmt yuva444p10le", ".mov", "prores"),
        ("input.mov", "-c:v qtrle", ".mkv", "ffv1"),
        ("input.mkv", "-c:v ffv1", ".mov", "prores"),
    ],
)
def test_alpha_channel_is_preserved(tmp_path, name, arguments, suffix, expected_codec):
    input_path = create_video(
        tmp_path / name, f"-vf format=rgba,crop=160:64,pad=160:96:0:0:black@0 {arguments}"
    )
    output_path = erase_box(input_path, suffix, start=0.2)
    assert probe_stream(output_path)["codec_name"] == expected_codec
    actual, expected = decode_rgba(output_path), decode_rgba(input_path)
    assert np.abs(actual - expected)[..., 3].max() <= 1 and np.abs(actual - expected).mean() < 2


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", None), (".webm", None), (".mov", "h264")])
def test_output_without_alpha_is_refused(tmp_path, suffix, codec):
    input_path = create_video(tmp_path / "input.mov", "-pix_fmt argb -c:v qtrle")
    with pytest.raises(OutputError, match="alpha channel"):
        erase_box(input_path, suffix, codec=codec)


@pytest.mark.parametrize(("name", "arguments"), [("input.gif", ""), ("input.mkv", "-c:v ffv1 -pix_fmt bgr0")])
def test_rgb_input_becomes_h264_in_mp4(tmp_path, name, arguments):
    input_path = create_video(tmp_path / name, arguments)
    assert probe_stream(erase_box(input_path, ".mp4"))["codec_name"] == "h264"


def test_numeric_preset_is_validated_for_the_selected_encoder(tmp_path):
    input_path = create_video(tmp_path / "input.mp4")
    with pytest.raises(UsageError, match="0 to 9 for h264"):
        erase_box(input_path, preset="10")
    assert probe_stream(erase_box(input_path, preset="10", codec="av1"))["codec_name"] == "av1"


@pytest.mark.parametrize("suffix", [".m2ts", ".ts"])
def test_blu_ray_lpcm_audio_is_preserved(tmp_path, suffix):
    input_path = create_video(
        tmp_path / "input.m2ts", "-c:v libx264 -c:a pcm_bluray -mpegts_m2ts_mode 1", audio=True
    )
    output_path = erase_box(input_path, suffix)
    input_audio, output_audio = (
        run_ffmpeg("-i", path, "-vn", "-f", "s16le", "-").stdout for path in (input_path, output_path)
    )
    assert input_audio and output_audio == input_audio


@pytest.mark.parametrize("suffix", [".mpg", ".vob", ".mkv"])
def test_dvd_navigation_packets_are_dropped(tmp_path, suffix):
    input_path = create_video(tmp_path / "input.vob", "-target pal-dvd", audio=True)
    streams = run_ffprobe(erase_box(input_path, suffix), "-count_frames", "-show_streams")["streams"]
    assert [stream["codec_name"] for stream in streams] == ["mpeg2video", "ac3"]
    assert streams[0]["nb_read_frames"] == "10"


@pytest.mark.parametrize("clock_offset", [0, 3000])
@pytest.mark.parametrize(
    ("name", "arguments"), [("input.ts", "-c:v libx264 -g 10 -c:a aac"), ("input.mpg", "-c:v mpeg2video")]
)
def test_concatenated_recordings_stay_synchronized(tmp_path, name, arguments, clock_offset):
    parts = [
        create_video(
            tmp_path / f"part-{name}", f"{arguments} -output_ts_offset {offset}", 2, audio=True
        ).read_bytes()
        for offset in (clock_offset, 0, clock_offset)
    ]
    (input_path := tmp_path / name).write_bytes(b"".join(parts))
    reader = VideoReader(input_path)
    assert reader.duration == pytest.approx(6, abs=0.1)
    assert next(reader.iter_frames(4.5)).start == pytest.approx(4.5, abs=0.04)
    output_path = erase_box(input_path, ".mkv", start=5)
    video_times = probe_frame_times(output_path)
    assert len(video_times) == 150 and np.allclose(np.diff(video_times), 0.04, atol=0.002)
    packets = run_ffprobe(output_path, "-select_streams", "a", "-show_entries", "packet=pts_time")["packets"]
    audio_times = [float(packet["pts_time"]) for packet in packets if packet]
    assert audio_times[-1] == pytest.approx(video_times[-1], abs=0.1) and np.diff(audio_times).max() < 0.06


def concatenate_sizes(directory, durations_and_sizes):
    parts = [
        create_video(directory / "part.h264", "-g 5 -bf 0", duration, size).read_bytes()
        for duration, size in durations_and_sizes
    ]
    (directory / "input.h264").write_bytes(b"".join(parts))
    run_ffmpeg("-r", 25, "-i", directory / "input.h264", "-c", "copy", directory / "input.ts")
    return directory / "input.ts"


def test_varying_frame_size_is_scaled_to_the_largest(tmp_path):
    input_path = concatenate_sizes(tmp_path, [(0.2, "80x48"), (0.2, "320x192"), (1.6, "160x96")])
    frames = run_ffprobe(erase_box(input_path), "-show_entries", "frame=width")["frames"]
    assert [frame["width"] for frame in frames] == [320] * 50


def test_unsampled_size_increase_is_refused(tmp_path):
    input_path = concatenate_sizes(tmp_path, [(0.2, "160x96"), (0.2, "320x192"), (3, "160x96")])
    with pytest.raises(InputError, match="rises from 160×96 to 320×192"):
        erase_box(input_path)


def test_input_that_grows_during_the_job_is_refused(tmp_path):
    input_path = create_video(tmp_path / "input.ts")
    initial_content = input_path.read_bytes()

    def append_to_input(*progress):
        if input_path.stat().st_size == len(initial_content):
            with input_path.open("ab") as file:
                file.write(initial_content)

    with pytest.raises(InputError, match="changed while it was being processed"):
        erase_box(input_path, progress=append_to_input)
    assert not (tmp_path / "output.ts").exists()


def test_x264_output_keeps_static_hdr_and_chroma_location(tmp_path):
    arguments = f"-c:v libx265 -pix_fmt yuv420p10le -color_trc smpte2084 -x265-params log-level=none:chromaloc=2:{HDR_PARAMETERS}"
    input_path = create_video(tmp_path / "input.mp4", arguments)
    reader, output_reader = VideoReader(input_path), VideoReader(erase_box(input_path, ".ts", codec="h264"))
    assert probe_stream(output_reader.path)["chroma_location"] == "topleft"
    assert output_reader.side_data["CONTENT_LIGHT_LEVEL"] == struct.pack("2I", 1000, 400)
    assert (
        output_reader.side_data["MASTERING_DISPLAY_METADATA"]
        == reader.side_data["MASTERING_DISPLAY_METADATA"]
    )


def test_dynamic_hdr_is_dropped_only_on_request(tmp_path):
    stream = create_video(
        tmp_path / "plain.hevc", "-c:v libx265 -x265-params log-level=none:bframes=0"
    ).read_bytes()
    # An ST 2094-40 message with one window: target luminance, MaxSCL and average, and no optional parts.
    bits = "01" + "1" * 27 + "0" + "1" * 68 + "0000" + "1" * 10 + "000"
    payload = bytes.fromhex("b5003c00010401") + int(bits.ljust(120, "0"), 2).to_bytes(15)
    sei_unit = b"\0\0\1\x4e\x01\x04" + bytes([len(payload)]) + payload + b"\x80"
    first_slice = stream.index(b"\0\0\1\x28\x01")
    (tmp_path / "input.hevc").write_bytes(stream[:first_slice] + sei_unit + stream[first_slice:])
    run_ffmpeg("-r", 25, "-i", tmp_path / "input.hevc", "-c", "copy", input_path := tmp_path / "input.mp4")
    with pytest.raises(OutputError, match=r"HDR10\+ metadata.*--drop-dynamic-hdr"):
        erase_box(input_path)
    assert len(probe_frame_times(erase_box(input_path, drop_dynamic_hdr=True))) == 10


@pytest.mark.parametrize(
    ("text", "language_option", "suffix", "expected_language"),
    [
        ("Guten Tag", "de-AT", ".mkv", "ger"),
        ("Guten Tag", "de", ".mp4", "deu"),
        ("今日は晴天", None, ".mp4", "jpn"),
        ("안녕", None, ".webm", "kor"),
    ],
)
def test_embedded_track_has_language(tmp_path, text, language_option, suffix, expected_language):
    output_path = erase_box(
        create_video(tmp_path / "input.mp4"), suffix, text=text, embed=True, lang=language_option
    )
    assert probe_stream(output_path, "s")["tags"]["language"] == expected_language


def test_mov_text_is_not_interpreted_as_ass_markup(tmp_path):
    output_path = erase_box(create_video(tmp_path / "input.mp4"), text=r"{\an8} a\Nb <i>", embed=True)
    converted = run_ffmpeg("-i", output_path, "-map", "0:s", "-f", "ass", "-").stdout.decode()
    assert converted.strip().endswith("｛\\an8｝ a\\\u2060Nb <i>")


@pytest.mark.parametrize(
    ("property_name", "arguments"),
    [
        ("decodable audio", "-an -c copy"),
        ("frame count", "-c copy -frames:v 30"),
        ("frame size", "-c:a copy -s 80x48"),
        ("pixel format", "-c:a copy -pix_fmt yuv444p"),
        ("color range", "-c:a copy -pix_fmt yuvj420p"),
        ("duration", "-c:a copy -vf setpts=2*PTS -fps_mode passthrough"),
    ],
)
def test_output_probe_names_the_mismatched_property(tmp_path, monkeypatch, property_name, arguments):
    input_path = create_video(tmp_path / "input.mp4", duration=2, audio=True)

    def write_faulty_file(writer, path, *unused_arguments):
        run_ffmpeg("-i", input_path, *arguments.split(), "-f", "mp4", path)
        return 50

    monkeypatch.setattr(ContainerWriter, "_mux_streams", write_faulty_file)
    with pytest.raises(OutputError, match=f"its {property_name} is"):
        erase_box(input_path)
    assert not (tmp_path / "output.mp4").exists()


def create_exif(orientation=1):
    exif = Image.Exif()
    exif.update({0x112: orientation, 0x110: "Test camera"})
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    return exif.tobytes()


@pytest.mark.parametrize("output_suffix", [None, ".png"])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tiff"])
def test_image_keeps_icc_profile_and_exif(tmp_path, suffix, output_suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    input_path = tmp_path / f"input{suffix}"
    Image.fromarray(create_gradient_image()).save(
        input_path, icc_profile=profile, exif=create_exif(), quality=95
    )
    with Image.open(erase_box(input_path, output_suffix)) as image:
        assert image.info["icc_profile"] == profile
        assert image.getexif()[0x110] == "Test camera"
        assert image.getexif().get_ifd(0x8769)[0x9003] == "2020:01:02 03:04:05"
        assert np.abs(np.array(image.convert("RGB"), int) - create_gradient_image())[32:].mean() < 2.5


@pytest.mark.parametrize("output_suffix", [".png", ".tiff"])
def test_16_bit_image_with_exif_keeps_its_samples(tmp_path, output_suffix):
    samples, input_path = create_gradient_image(np.uint16), tmp_path / "input.png"
    exif = np.frombuffer(create_exif().removeprefix(b"Exif\0\0"), np.uint8)
    cv2.imwriteWithMetadata(str(input_path), samples, [cv2.IMAGE_METADATA_EXIF], [exif])
    output_path = erase_box(input_path, output_suffix)
    assert Image.open(output_path).getexif()[0x110] == "Test camera"
    assert np.array_equal(cv2.imread(output_path, cv2.IMREAD_UNCHANGED)[40:], samples[40:])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_box_is_erased_at_its_displayed_position(tmp_path, orientation):
    noise = np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8)
    Image.fromarray(noise).save(input_path := tmp_path / "input.png", exif=create_exif(orientation))
    before, after = (
        np.array(ImageOps.exif_transpose(Image.open(path))) for path in (input_path, erase_box(input_path))
    )
    is_changed = (before != after).any(axis=2)
    assert is_changed[8:24, 8:32].mean() > 0.9 and not (is_changed[40:].any() or is_changed[:, 48:].any())
    reader = VideoReader(input_path)
    assert np.abs(next(reader.iter_frames()).read_rgb(reader.rotated_bounds).astype(int) - before).max() <= 2


def test_multi_page_tiff_and_cmyk_are_refused(tmp_path):
    image = Image.fromarray(create_gradient_image())
    image.save(tmp_path / "pages.tiff", save_all=True, append_images=[image, image])
    with pytest.raises(InputError, match="has 3 pages"):
        erase_box(tmp_path / "pages.tiff")
    image.convert("CMYK").save(tmp_path / "print.jpg")
    with pytest.raises(OutputError, match="CMYK"):
        erase_box(tmp_path / "print.jpg")
