import pytest
from hypothesis import given
from hypothesis import strategies as st

from unburn import Kind, Options
from unburn.errors import UsageError
from unburn.geometry import Box
from unburn.options import parse_region
from unburn.timecode import parse_time

FRAME = Box(0, 0, 1280, 720)


@pytest.mark.parametrize(
    "text", ["90.5", "1:30.5", "00:01:30,500", " 1m30.5s ", "1 MIN 30,5 s", "90500ms", "0h1m30s500ms"]
)
def test_parse_time_accepts_equivalent_formats(text):
    assert parse_time(text) == pytest.approx(90.5)


@pytest.mark.parametrize("text", ["", "-3", "1:75", "1:2:3:4", "nan", "1 30", "soon", "1.2.3"])
def test_parse_time_rejects_invalid_text(text):
    with pytest.raises(ValueError, match="not a time"):
        parse_time(text)


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59), st.integers(0, 999), st.sampled_from(".,"))
def test_parse_time_accepts_timecodes(hours, minutes, seconds, thousandths, decimal_separator):
    text = f"{hours}:{minutes:02}:{seconds:02}{decimal_separator}{thousandths:03}"
    assert parse_time(text) == pytest.approx(3600 * hours + 60 * minutes + seconds + thousandths / 1000)


@given(st.text("0123456789:.,hms -e"))
def test_parse_time_returns_valid_value_or_raises(text):
    try:
        assert 0 <= parse_time(text) < 1e9
    except ValueError as error:
        assert "not a time" in str(error)


@pytest.mark.parametrize(
    "region", ["0,540,1280,180", "0, 75%, 100 %, 25%", "0 540px 5000 5000", (0, 540, 1280, 180)]
)
def test_parse_region_accepts_equivalent_formats(region):
    assert parse_region(region, FRAME) == Box(0, 540, 1280, 720)


@given(st.lists(st.text("0123456789.%-", max_size=5), min_size=3, max_size=5).map(",".join))
def test_parse_region_returns_box_inside_frame_or_raises(text):
    try:
        assert parse_region(text, FRAME).intersection_over_area(FRAME) == 1
    except UsageError as error:
        assert "X,Y,WIDTH,HEIGHT" in str(error)


def test_kind_names_are_normalized():
    assert Options(kinds=["Captions, MARK"]).get_kinds() == {Kind.CAPTION, Kind.MARK}
    assert Options(kinds=["all"]).get_kinds() == set(Kind)


@pytest.mark.parametrize(
    "fields", [{"kinds": ["logo"]}, {"start": 5, "end": 3}, {"crf": 99}, {"lossless": True, "crf": 18}]
)
def test_invalid_options_raise_usage_error(fields):
    with pytest.raises(UsageError):
        Options(**fields)
