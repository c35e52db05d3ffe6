import html
import unicodedata

import numpy as np
import pysubs2
import pytest
from helpers import run_ffmpeg

from unburn.formats import render_format
from unburn.geometry import Box
from unburn.overlays import Kind, Overlay, TimedBox, VideoInfo

VIDEO = VideoInfo("film.mp4", 1280, 720, 60.0, "abc")
MARKUP = r"<i>a</i> {\an8} b --> c\N d &amp; {e} 00:00:01,000 --> 00:00:02,000"


def create_cue(text, start=1.0, end=2.5, **fields):
    return Overlay(
        1, Kind.CAPTION, start, end, [TimedBox(start, end, Box(400, 630, 880, 670))], text=text, **fields
    )


def render_cues(format_name, *cues):
    return render_format(format_name, list(cues), list(cues), VIDEO)


def test_srt_and_vtt_round_times_down():
    cue = create_cue("Two\nlines", 0.0417, 3725.9999)
    assert render_cues("srt", cue) == "1\n00:00:00,041 --> 01:02:05,999\nTwo\nlines\n\n"
    assert render_cues("vtt", cue) == "WEBVTT\n\n1\n00:00:00.041 --> 01:02:05.999\nTwo\nlines\n\n"


def test_ass_preserves_position_size_and_color():
    subtitle_file = pysubs2.SSAFile.from_string(render_cues("ass", create_cue("Hi", colour="#ffe040")))
    assert (subtitle_file.info["PlayResX"], subtitle_file.info["PlayResY"]) == ("1280", "720")
    assert subtitle_file[0].text == r"{\pos(640,650)\c&H40E0FF&}Hi"
    assert 40 <= subtitle_file.styles[subtitle_file[0].style].fontsize <= 46


def test_transcript_omits_repeated_roll_up_lines():
    cues = create_cue("one\ntwo", 0, 1), create_cue("two\nthree", 1, 2), create_cue("three", 9, 10)
    assert render_cues("txt", *cues) == "one two\nthree\nthree\n"


@pytest.mark.parametrize("format_name", ["srt", "vtt", "ass"])
def test_markup_is_escaped(format_name):
    (event,) = pysubs2.SSAFile.from_string(
        render_cues(format_name, create_cue(MARKUP + "\n\nend")), format_name
    )
    text = html.unescape(event.plaintext) if format_name == "vtt" else event.plaintext
    assert unicodedata.normalize("NFKC", text).replace("\u2060", "") == MARKUP + "\nend"


def render_with_libass(directory, format_name, text):
    """Return the 1280×720 luma image that FFmpeg's subtitle filter draws for one cue."""
    subtitle_path = directory / f"cue.{format_name}"
    subtitle_path.write_text(render_cues(format_name, create_cue(text, 0, 1)), "utf-8")
    input_arguments = ["-f", "lavfi", "-i", "color=black:1280x720", "-vf", f"subtitles={subtitle_path}"]
    pixels = run_ffmpeg(*input_arguments, "-frames:v", "1", "-pix_fmt", "gray", "-f", "rawvideo", "-").stdout
    return np.frombuffer(pixels, np.uint8).reshape(720, 1280)


@pytest.mark.parametrize("format_name", ["srt", "vtt", "ass"])
def test_markup_does_not_move_rendered_text(tmp_path, format_name):
    image = render_with_libass(tmp_path, format_name, r"{\an8}{\pos(9,9)} up")
    assert image[:360].max() == 0 and image[360:].max() > 200


@pytest.mark.parametrize("format_name", ["srt", "vtt", "ass"])
@pytest.mark.parametrize("word", ["שלום", "ابدال"])
def test_final_punctuation_of_right_to_left_line_is_rendered_on_left(tmp_path, format_name, word):
    text_mask = render_with_libass(tmp_path, format_name, word + "." * 12) > 128
    columns = np.flatnonzero(text_mask.any(axis=0))
    left_height, right_height = (
        text_mask[:, part].any(axis=1).sum() for part in np.array_split(columns, 3)[::2]
    )
    assert left_height < right_height / 2


@pytest.mark.parametrize("text", ["He said שלום to me.", "שלום עולם", "12:30!"])
def test_direction_marks_are_omitted_when_not_needed(text):
    assert f"\n{text}\n" in render_cues("srt", create_cue(text))
