"""Each media format goes through the command line, and ffprobe compares the output with the input."""

import io
import shlex
import shutil

import numpy as np
import pysubs2
import pytest
from clips import CaptionSpec, create_clip
from helpers import probe_frame_times, recognize_text, run_cli, run_ffmpeg, run_ffprobe
from PIL import Image

CAPTION_TEXT = "Ready when you are."
X264_ARGUMENTS = "-c:v libx264 -preset veryfast"
HDR_ARGUMENTS = (
    "-vf lutyuv=y=16+(val-16)*0.6 -c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -color_primaries bt2020 "
    "-color_trc smpte2084 -colorspace bt2020nc -x265-params log-level=none:max-cll=1000,400:master-display="
    "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
)
FORMAT_CASES = {
    "plain.mp4": f"{X264_ARGUMENTS} -colorspace bt709 -color_primaries bt709 -color_trc bt709",
    "full-range.mp4": f"{X264_ARGUMENTS} -pix_fmt yuvj420p",
    "deep-422.mkv": f"{X264_ARGUMENTS} -pix_fmt yuv422p10le",
    "hdr.mp4": HDR_ARGUMENTS,
    "hdr.mkv": HDR_ARGUMENTS,
    "vp9.webm": "-c:v libvpx-vp9 -cpu-used 8 -crf 25 -b:v 0 -c:a libopus",
    "odd.webm": "-vf scale=479:269 -c:v libvpx-vp9 -cpu-used 8 -crf 25 -b:v 0 -c:a libopus",
    "av1.mp4": "-c:v libsvtav1 -preset 12 -crf 25",
    "mpeg4.avi": "-c:v mpeg4 -q:v 3 -c:a libmp3lame",
    "h264.avi": f"{X264_ARGUMENTS} -c:a libmp3lame",
    "broadcast.ts": "-vf setfield=tff -c:v mpeg2video -q:v 3 -flags +ildct+ilme -c:a mp2",
    "late-start.ts": f"{X264_ARGUMENTS} -output_ts_offset 600",
    "late-start.mkv": f"{X264_ARGUMENTS} -output_ts_offset 7",
    "bottom-first.mkv": f"-vf scale=480:272,setsar=1,setfield=bff {X264_ARGUMENTS} -flags +ildct+ilme",
    "prores.mov": "-c:v prores_ks -profile:v 2 -c:a pcm_s16le -timecode 01:00:00:00",
    "archive.mkv": "-c:v ffv1 -pix_fmt yuv444p10le -c:a flac",
    "rgb.mkv": "-c:v ffv1 -pix_fmt bgr0",
    "grey.mkv": "-c:v ffv1 -pix_fmt gray",
    "anamorphic.mp4": f"-vf scale=320:270,setsar=3/2 {X264_ARGUMENTS}",
    "anamorphic.mkv": f"-vf scale=320:270,setsar=3/2 {X264_ARGUMENTS}",
    "variable.mkv": f"-vf settb=1/1000,setpts=N*40+mod(N\\,3)*11 -fps_mode passthrough -enc_time_base 1/1000 {X264_ARGUMENTS}",
    "loop.gif": "-an -filter_complex split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none",
}
PRESERVED_STREAM_FIELDS = (
    "codec_type codec_name width height pix_fmt sample_aspect_ratio color_range color_space color_primaries "
    "color_transfer sample_rate channels disposition"
)


@pytest.fixture(scope="module")
def base_video(tmp_path_factory):
    directory = tmp_path_factory.mktemp("base")
    clip = create_clip(
        directory / "silent.mp4", [CaptionSpec(4, 14, CAPTION_TEXT, size=24)], frames=18, size=(480, 270)
    )
    run_ffmpeg(
        "-i",
        clip.path,
        "-f",
        "lavfi",
        "-i",
        "sine=d=0.72:r=48000",
        "-c:v",
        "copy",
        "-c:a",
        "pcm_s16le",
        directory / "base.mkv",
    )
    return directory / "base.mkv"


def probe_metadata(path):
    probe = run_ffprobe(path, "-show_streams", "-show_chapters", "-show_format")
    first_frame = run_ffprobe(path, "-select_streams", "V:0", "-show_frames", "-read_intervals", "%+#5")[
        "frames"
    ][0]
    streams, tags = probe["streams"], ("language", "title", "filename", "timecode")
    return {
        **{
            (stream["index"], key): stream.get(key)
            for stream in streams
            for key in PRESERVED_STREAM_FIELDS.split()
        },
        **{(stream["index"], key): stream.get("tags", {}).get(key) for stream in streams for key in tags},
        (0, "sample_aspect_ratio"): streams[0].get("sample_aspect_ratio", "1:1"),
        "rotation": [
            side_data["rotation"]
            for side_data in streams[0].get("side_data_list", [])
            if "rotation" in side_data
        ],
        "chapters": [
            (chapter["start_time"], chapter["end_time"], chapter["tags"]) for chapter in probe["chapters"]
        ],
        "title": probe["format"].get("tags", {}).get("title"),
        "fields": (first_frame["interlaced_frame"], first_frame["top_field_first"]),
        "hdr": [
            side_data
            for side_data in first_frame.get("side_data_list", [])
            if "metadata" in side_data["side_data_type"]
        ],
    }


def hash_passthrough_packets(path):
    entries = run_ffprobe(
        path, "-show_data_hash", "md5", "-show_entries", "packet=stream_index,pts_time,data_hash"
    )
    return sorted(
        (packet["stream_index"], float(packet.get("pts_time", 0)), packet["data_hash"])
        for packet in entries["packets"]
        if packet["stream_index"]
    )


def decode_displayed_frame(path, frame_index):
    """Return the frame at `frame_index` as a player displays it."""
    arguments = f"-vf select=eq(n\\,{frame_index}),scale=iw*sar:ih -frames:v 1 -f image2pipe -c:v png -pix_fmt rgb24 -"
    return np.array(Image.open(io.BytesIO(run_ffmpeg("-i", f"file:{path}", *arguments.split()).stdout)))


def assert_round_trip(video):
    process = run_cli(video)
    assert process.returncode == 0, process.stderr
    output = video.with_name(f"{video.stem}.clean{video.suffix}")
    assert probe_metadata(output) == probe_metadata(video)
    assert np.allclose(probe_frame_times(output), probe_frame_times(video), atol=1e-4)
    assert hash_passthrough_packets(output) == hash_passthrough_packets(video)
    (cue,) = pysubs2.load(video.with_suffix(".srt"))
    times = np.array(probe_frame_times(video)) - float(
        run_ffprobe(video, "-show_format")["format"]["start_time"]
    )
    assert cue.plaintext == CAPTION_TEXT
    assert np.allclose(
        [cue.start / 1000, cue.end / 1000], times[[4, 14]], atol=0.009 if video.suffix == ".webm" else 0.002
    )  # FFmpeg versions differ on the delay of Opus
    assert (
        recognize_text(decode_displayed_frame(video, 9)),
        recognize_text(decode_displayed_frame(output, 9)),
    ) == (CAPTION_TEXT, "")
    assert (
        np.abs(
            decode_displayed_frame(video, 9)[:150].astype(int) - decode_displayed_frame(output, 9)[:150]
        ).mean()
        < 3
    )


@pytest.mark.parametrize("name", FORMAT_CASES)
def test_round_trip_preserves_format(base_video, tmp_path, name):
    run_ffmpeg("-i", base_video, *FORMAT_CASES[name].split(), tmp_path / name)
    assert_round_trip(tmp_path / name)


@pytest.mark.parametrize(
    ("degrees", "rotation_filter"), [(90, "transpose=1"), (180, "hflip,vflip"), (270, "transpose=2")]
)
def test_rotated_video_is_processed_upright(base_video, tmp_path, degrees, rotation_filter):
    run_ffmpeg("-i", base_video, "-vf", rotation_filter, *X264_ARGUMENTS.split(), tmp_path / "stored.mp4")
    if b"display_rotation" in run_ffmpeg("-h", "full").stdout:
        run_ffmpeg(
            "-display_rotation", degrees, "-i", tmp_path / "stored.mp4", "-c", "copy", tmp_path / "phone.mp4"
        )
    else:
        run_ffmpeg(
            "-i",
            tmp_path / "stored.mp4",
            "-c",
            "copy",
            "-metadata:s:v",
            f"rotate={degrees}",
            tmp_path / "phone.mp4",
        )
    assert_round_trip(tmp_path / "phone.mp4")


def test_edit_list_and_custom_tags_are_preserved(base_video, tmp_path):
    run_ffmpeg(
        "-i",
        base_video,
        *X264_ARGUMENTS.split(),
        "-metadata",
        "project=ferry",
        "-movflags",
        "use_metadata_tags",
        tmp_path / "whole.mp4",
    )
    run_ffmpeg(
        "-ss",
        "0.07",
        "-i",
        tmp_path / "whole.mp4",
        "-c",
        "copy",
        "-movflags",
        "use_metadata_tags",
        tmp_path / "cut.mp4",
    )
    assert run_cli("erase", tmp_path / "cut.mp4").returncode == 0
    assert probe_frame_times(tmp_path / "cut.clean.mp4") == [
        time for time in probe_frame_times(tmp_path / "cut.mp4") if time >= 0
    ]
    assert run_ffprobe(tmp_path / "cut.clean.mp4", "-show_format")["format"]["tags"]["project"] == "ferry"


def test_exif_orientation_and_gif_loop_count_are_preserved(base_video, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(decode_displayed_frame(base_video, 9)).rotate(90, expand=True).save(
        tmp_path / "photo.jpg", exif=exif, quality=92
    )
    run_ffmpeg(
        "-i", base_video, "-an", "-loop", "3", *FORMAT_CASES["loop.gif"].split(), tmp_path / "thrice.gif"
    )
    assert run_cli(tmp_path).returncode == 0
    assert CAPTION_TEXT in (tmp_path / "photo.srt").read_text()
    assert Image.open(tmp_path / "photo.clean.jpg").getexif()[0x112] == 6
    assert Image.open(tmp_path / "thrice.clean.gif").info["loop"] == 3


def create_multistream_video(base_video, video):
    directory = video.parent
    (directory / "own.srt").write_text("1\n00:00:00,100 --> 00:00:00,500\nSchon da\n")
    (directory / "meta.txt").write_text(
        ";FFMETADATA1\ntitle=Test film\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=700\ntitle=Opening\n"
    )
    Image.new("RGB", (64, 64), "teal").save(directory / "cover.png")
    common_arguments = (
        f"-i {base_video} -i own.srt -i meta.txt -i cover.png -map 0:v -map 0:a -map 0:a -map 1 -map_metadata 2 -map_chapters 2 -c:v:0 copy "
        "-c:a aac -metadata:s:a:0 language=jpn -metadata:s:a:1 language=fra -metadata:s:s:0 language=deu "
        "-disposition:a:0 0 -disposition:a:1 default "
    )
    container_arguments = {
        ".mkv": "-disposition:s:0 forced -attach meta.txt -metadata:s:t:0 mimetype=text/plain -attach cover.png -metadata:s:t:1 mimetype=image/png",
        ".mp4": "-c:s mov_text -map 3 -c:v:1 copy -disposition:v:1 attached_pic",
    }
    run_ffmpeg(
        *(
            directory / arg if (directory / arg).is_file() else arg
            for arg in shlex.split(common_arguments + container_arguments[video.suffix])
        ),
        video,
    )
    return video


@pytest.mark.parametrize("name", ["film.mkv", "film.mp4"])
def test_streams_chapters_and_tags_are_preserved(base_video, tmp_path, name):
    assert_round_trip(create_multistream_video(base_video, tmp_path / name))


def test_stream_unsupported_by_container_is_refused(base_video, tmp_path):
    process = run_cli(
        "erase", create_multistream_video(base_video, tmp_path / "film.mkv"), "-o", tmp_path / "out.mp4"
    )
    assert process.returncode == 4 and "subtitle stream 3" in process.stderr and ".mkv" in process.stderr
    assert not (tmp_path / "out.mp4").exists()


@pytest.mark.parametrize("name", ["a b%03d: 映画 é.MP4", "http:evening.mp4"])
def test_file_names_with_special_characters_are_processed(two_cue_video, expected_srt, name):
    shutil.move(two_cue_video, two_cue_video.with_name(name))
    assert run_cli(name, cwd=two_cue_video.parent).returncode == 0
    assert two_cue_video.with_name(name).with_suffix(".srt").read_text() == expected_srt
    assert len(probe_frame_times(two_cue_video.with_name(name[:-4] + ".clean" + name[-4:]))) == 36


@pytest.mark.parametrize("name", ["still.png", "still%d.JPG", "still.webp", "still.bmp", "still.tiff"])
def test_image_is_read_and_erased(base_video, tmp_path, name):
    image_path = tmp_path / name
    Image.fromarray(decode_displayed_frame(base_video, 9)).save(image_path, quality=92)
    assert run_cli(image_path).returncode == 0
    result = np.array(
        Image.open(image_path.with_name(f"{image_path.stem}.clean{image_path.suffix}")).convert("RGB")
    )
    assert CAPTION_TEXT in image_path.with_suffix(".srt").read_text() and recognize_text(result) == ""
    assert np.abs(result[:150].astype(int) - np.array(Image.open(image_path))[:150]).mean() < 2


@pytest.mark.parametrize("name", ["plain.mp4", "deep-422.mkv", "odd.webm", "rgb.mkv", "full-range.mp4"])
def test_lossless_output_is_bit_exact_in_frames_without_text(base_video, tmp_path, name):
    video, output = tmp_path / name, tmp_path / "out.mkv"
    run_ffmpeg("-i", base_video, *FORMAT_CASES[name].split(), video)
    assert run_cli("erase", video, "-o", output, "--lossless").returncode == 0
    before, after = (
        [
            line.split()[-1]
            for line in run_ffmpeg("-i", path, "-an", "-f", "framemd5", "-").stdout.splitlines()
            if line[:1] != b"#"
        ]
        for path in (video, output)
    )
    assert [a == b for a, b in zip(before, after, strict=True)] == [
        not 4 <= index < 14 for index in range(18)
    ]


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".webm"])
def test_embed_adds_a_subtitle_track(two_cue_video, expected_srt, suffix):
    output = two_cue_video.with_name("out" + suffix)
    assert run_cli("erase", two_cue_video, "-o", output, "--embed").returncode == 0
    assert (
        run_ffmpeg("-i", output, "-map", "0:s", "-f", "srt", "-").stdout.decode().replace("\r", "")
        == expected_srt
    )


def test_codec_and_crf_options_are_applied(two_cue_video):
    small, large = two_cue_video.with_name("small.mp4"), two_cue_video.with_name("large.mp4")
    for output, crf in (small, 40), (large, 12):
        assert (
            run_cli(
                "erase",
                two_cue_video,
                "-o",
                output,
                "--codec",
                "H.265",
                "--crf",
                crf,
                "--preset",
                "ultrafast",
            ).returncode
            == 0
        )
    assert probe_metadata(small)[0, "codec_name"] == "hevc"
    assert 3 * small.stat().st_size < large.stat().st_size


def test_video_without_captions_is_stream_copied(tmp_path):
    clip = create_clip(tmp_path / "quiet.mp4", [], frames=20)
    process = run_cli(clip.path)
    assert process.returncode == 0 and "no captions" in process.stderr
    assert (tmp_path / "quiet.srt").read_text() == ""
    hashes = [
        run_ffmpeg("-i", path, "-c", "copy", "-f", "md5", "-").stdout
        for path in (clip.path, tmp_path / "quiet.clean.mp4")
    ]
    assert hashes[0] == hashes[1]
