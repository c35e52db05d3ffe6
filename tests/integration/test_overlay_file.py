import json
from pathlib import Path

import pytest
from clips import create_clip, decode_frames
from helpers import recognize_text, run_cli
from hypothesis import given
from hypothesis import strategies as st

from unburn.errors import InputError
from unburn.formats import overlay_file
from unburn.geometry import Box
from unburn.overlays import Kind, Overlay, TimedBox, VideoInfo, Word

VIDEO = VideoInfo("film.mp4", 1280, 720, 600.0, "0123456789abcdef")
BOX = {"x": 10, "y": 20, "width": 100, "height": 30}
TEXT = st.text(st.characters(exclude_categories=["Cc", "Cs"]))


def parse_entries(*entries, **document_fields):
    return overlay_file.parse_overlay_file(
        json.dumps({"version": 1, "overlays": list(entries)} | document_fields).encode(), VIDEO
    )


@st.composite
def overlays(draw):
    start, middle, end = sorted(draw(st.sets(st.floats(0, 600), min_size=3, max_size=3)))
    box = Box.from_xywh(*(draw(st.integers(1, 300)) for _ in range(4)))
    boxes = [
        TimedBox(start, middle, box, is_dynamic=draw(st.booleans())),
        TimedBox(middle, end, box, erase_entire_box=True),
    ]
    kind, words = draw(st.sampled_from(Kind)), [Word(draw(TEXT), start, middle)]
    return Overlay(
        1, kind, start, end, boxes, 2, draw(st.none() | TEXT), 0.5, draw(st.booleans()), words, "#00ff00"
    )


@given(overlays())
def test_round_trip(overlay):
    assert overlay_file.parse_overlay_file(
        overlay_file.serialize_overlay_file([overlay], VIDEO).encode(), VIDEO
    ) == [overlay]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*BOX, "start", "end", "text"]), inner)
    ),
)


@given(
    st.sampled_from(
        ["id", "kind", "stream", "start", "end", "text", "confidence", "erase", "colour", "boxes", "words"]
    ),
    JSON,
)
def test_any_value_is_accepted_or_rejected_with_its_location(key, value):
    try:
        (overlay,) = parse_entries({"start": 1, "end": 2, "boxes": [BOX], key: value})
    except ValueError as error:
        assert "overlay 1" in str(error)
    else:
        assert overlay.start < overlay.end


def test_released_version_1_file_loads():
    (caption, mark) = overlay_file.load_overlay_file(
        Path(__file__).parents[1] / "data/overlays-v1.json", VIDEO
    )
    assert (caption.text, caption.words[1], caption.boxes[0].end) == (
        "Big news",
        Word("news", 1.5, 2.0),
        1.08,
    )
    assert (mark.kind, mark.erase, mark.boxes[0].box) == (Kind.MARK, False, Box(1100, 24, 1250, 48))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_alternative_encodings_and_spellings_are_accepted(encoding):
    typed = {
        "Version": "1",
        "overlays": [
            {
                "Kind": " Title",
                "start": "0:01,5",
                "END": "2s",
                "erase": "False",
                "color": "FFE040",
                "boxes": [BOX | {"x": "10"}],
            }
        ],
    }
    clean = {"kind": "title", "start": 1.5, "end": 2, "erase": False, "colour": "#ffe040", "boxes": [BOX]}
    assert overlay_file.parse_overlay_file(
        json.dumps(typed, indent=1).replace("\n", "\r\n").encode(encoding), VIDEO
    ) == parse_entries(clean)


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"end": 0.5}, r"overlay 2 \(id 7\) ends before it starts"),
        ({"erease": False}, "unknown key 'erease'"),
        ({"kind": "logo"}, "'logo' is not one of caption"),
        ({"start": 61000, "end": 62000}, "after the video ends"),
        ({"boxes": [BOX, BOX | {"x": 2000}]}, "box 2 of overlay 2"),
    ],
)
def test_error_identifies_malformed_entry(change, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        parse_entries({"start": 1, "end": 2}, {"id": 7, "start": 1, "end": 2} | change)


def test_oversized_file_and_later_version_are_rejected(tmp_path):
    with pytest.raises(ValueError, match="upgrade"):
        parse_entries(version=2)
    with pytest.raises(ValueError, match="over 500,000"):
        parse_entries(*[{}] * 500_001)
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(overlay_file.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over 256 MB"):
        overlay_file.load_overlay_file(tmp_path / "big.json", VIDEO)


def test_edited_overlay_file_controls_outputs(two_cue_video):
    saved = two_cue_video.with_suffix(".json")
    assert run_cli("extract", two_cue_video, "--format", "json").returncode == 0
    document = json.loads(saved.read_text())
    next(o for o in document["overlays"] if o["kind"] == "caption").update(text="Hello, dear.", erase=False)
    saved.write_text(json.dumps(document))
    assert run_cli(two_cue_video, "--overlays", saved).returncode == 0
    assert "Hello, dear." in two_cue_video.with_suffix(".srt").read_text()
    frames = decode_frames(two_cue_video.with_name("talk.clean.mp4"))
    assert (recognize_text(frames[10]), recognize_text(frames[25])) == ("Hello there.", "")

    refused = run_cli(
        "extract", create_clip(two_cue_video.with_name("other.mp4"), [], frames=36).path, "--overlays", saved
    )
    assert refused.returncode == 3 and "another video" in refused.stderr
