import numpy as np
import pytest
from clips import (
    BLACK,
    FPS,
    YELLOW,
    CaptionSpec,
    create_background,
    create_clip,
    draw_caption,
    get_actual_cues,
    get_expected_cues,
    pan_image,
)

import unburn

CJK = "NotoSansCJK-Regular.ttc"


def recognize_clip(tmp_path, captions, options=None, **clip):
    return unburn.read(create_clip(tmp_path / "clip.mp4", captions, **clip).path, options or unburn.Options())


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"outline": 0},
        {"outline": 0, "shadow": 2, "fill": YELLOW},
        {"outline": 0, "glow": 3},
        {"outline": 0, "box_color": (0, 0, 0, 150)},
        {"outline": 0, "box_color": (255, 255, 255, 255), "fill": BLACK},
        {"slant": 0.2},
        {"tilt": 8, "position": (0.5, 0.7)},
        {"position": (0.06, 0.12), "anchor": "lm"},
    ],
    ids=str,
)
def test_styles(tmp_path, style):
    captions = [
        CaptionSpec(3, 20, "The boat leaves at 6:40.", **style),
        CaptionSpec(20, 40, "Bring a warm coat!", **style),
    ]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


@pytest.mark.parametrize(
    ("size", "font_size"), [((426, 240), 16), ((360, 640), 26), ((900, 70), 30), ((3840, 2160), 130)]
)
def test_frame_shapes(tmp_path, size, font_size):
    captions = [
        CaptionSpec(
            2,
            10,
            "Mind the gap, please.",
            size=font_size,
            position=(0.5, 0.5 if size[1] < 100 else 0.85),
            outline=font_size // 14,
        )
    ]
    assert get_actual_cues(recognize_clip(tmp_path, captions, size=size, frames=12)) == get_expected_cues(
        captions
    )


def test_fades_are_part_of_the_cue(tmp_path):
    captions = [CaptionSpec(3, 30, "Slowly in and out.", fade=6), CaptionSpec(30, 44, "Again?", fade=6)]
    actual = get_actual_cues(recognize_clip(tmp_path, captions))
    assert [text for *_, text in actual] == [text.text for text in captions]
    assert np.abs(np.subtract([cue[:2] for cue in actual], [(3, 30), (30, 44)])).max() <= 1


def test_similar_consecutive_cues_are_not_merged(tmp_path):
    lines = ["I know.", "I knew.", "Stay here.", "Stay here!", "Room 101", "Room 110"]
    captions = [CaptionSpec(2 + 12 * n, 14 + 12 * n, line) for n, line in enumerate(lines)]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


def test_repeated_line_is_two_cues(tmp_path):
    captions = [CaptionSpec(2, 14, "Come back!"), CaptionSpec(16, 30, "Come back!")]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


@pytest.mark.parametrize("outline", [0, 2])
def test_cue_continues_across_cuts(tmp_path, outline):
    captions = [CaptionSpec(3, 50, "One line over three shots.", outline=outline)]
    assert get_actual_cues(recognize_clip(tmp_path, captions, cuts=(15, 32))) == get_expected_cues(captions)


def test_short_cues_and_single_characters(tmp_path):
    captions = [
        CaptionSpec(3, 8, "Go!"),
        CaptionSpec(8, 11, "Now"),
        CaptionSpec(20, 30, "A", size=34),
        CaptionSpec(36, 48, "I", size=34),
        CaptionSpec(54, 64, "7", size=34),
    ]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


def test_spaces_and_lookalike_strokes(tmp_path):
    lines = ["TRY IT IF I LET YOU", "I'll fill it at 11.", "It is all I will tell Bill."]
    captions = [CaptionSpec(2 + 10 * n, 12 + 10 * n, line, outline=3) for n, line in enumerate(lines)]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


def test_busy_background_adds_no_characters(tmp_path):
    bars = create_background(3).copy()
    bars[:, ::23], bars[:, 1::23], bars[::31] = 240, 240, 15
    captions = [CaptionSpec(3, 28, "Behind the fence")]
    assert get_actual_cues(
        recognize_clip(tmp_path, captions, scene=lambda n: pan_image(bars, n, speed=2.5))
    ) == get_expected_cues(captions)


def test_line_breaks_and_accents(tmp_path):
    captions = [
        CaptionSpec(
            3, 20, "Où est le café, Noël ?\nGrößer als früher.", font="DejaVuSans.ttf", position=(0.5, 0.82)
        )
    ]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


def test_variable_rate_and_late_start(tmp_path):
    stamps = (7000 + np.cumsum([0] + [20, 60, 33, 120] * 10)).tolist()
    result = recognize_clip(
        tmp_path,
        [CaptionSpec(5, 17, "First of all."), CaptionSpec(26, 38, "And at last.")],
        frames=41,
        stamps=stamps,
    )
    times = [(stamps[first] / 1000 - 7, stamps[stop] / 1000 - 7) for first, stop in ((5, 17), (26, 38))]
    assert np.allclose([(cue.start, cue.end) for cue in result.cues], times, atol=0.001)


def test_karaoke_is_one_cue_with_word_times(tmp_path):
    line = CaptionSpec(0, 0, "SING ALONG WITH ME", size=32)
    (cue,) = recognize_clip(
        tmp_path,
        [
            line.replace(start_frame=3 + 8 * n, end_frame=11 + 8 * n, highlighted_word_index=n)
            for n in range(4)
        ],
    ).cues
    assert (cue.text, round(cue.start * FPS), round(cue.end * FPS)) == (line.text, 3, 35)
    assert [(w.text, round(w.start * FPS)) for w in cue.words] == [
        ("SING", 3),
        ("ALONG", 11),
        ("WITH", 19),
        ("ME", 27),
    ]


@pytest.mark.parametrize("placement", [{"anchor": "lm", "position": (0.1, 0.8)}, {}], ids=["left", "centred"])
def test_words_that_build_up_are_one_cue(tmp_path, placement):
    stages = ["Three", "Three good", "Three good reasons"]
    captions = [CaptionSpec(3 + 8 * n, 11 + 8 * n, stage, **placement) for n, stage in enumerate(stages)]
    result = recognize_clip(tmp_path, [*captions, CaptionSpec(27, 40, "Number one", **placement)])
    assert get_actual_cues(result) == [(3, 27, stages[-1]), (27, 40, "Number one")]
    assert [round(word.start * FPS) for word in result.cues[0].words] == [3, 11, 19]


def test_words_that_pop_in_or_slide(tmp_path):
    pop = [
        CaptionSpec(3 + n, 4 + n if size < 44 else 20, "BIG NEWS", size=size, outline=3)
        for n, size in enumerate([30, 35, 40, 44])
    ]
    slide = [
        CaptionSpec(24, 29, "FROM THE SIDE", position=(0.5 - 60 / 640, 0.87), speed=(12, 0)),
        CaptionSpec(29, 45, "FROM THE SIDE"),
    ]
    assert get_actual_cues(recognize_clip(tmp_path, pop + slide)) == [
        (3, 20, "BIG NEWS"),
        (24, 45, "FROM THE SIDE"),
    ]


def test_synchronous_lines_in_two_languages_are_one_cue(tmp_path):
    captions = [
        CaptionSpec(3, 25, "明天见", font=CJK, position=(0.5, 0.8)),
        CaptionSpec(3, 25, "See you tomorrow", size=19, position=(0.5, 0.9)),
    ]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == [(3, 25, "明天见\nSee you tomorrow")]


def test_a_line_that_stays_is_in_both_cues(tmp_path):
    captions = [
        CaptionSpec(3, 40, "When you get there,", position=(0.5, 0.78)),
        CaptionSpec(3, 20, "turn left."),
        CaptionSpec(20, 40, "call me."),
    ]
    assert [cue.text for cue in recognize_clip(tmp_path, captions).cues] == [
        "When you get there,\nturn left.",
        "When you get there,\ncall me.",
    ]


def test_vertical_japanese(tmp_path):
    columns = [
        CaptionSpec(3, 25, "\n".join(text), font=CJK, position=(x, 0.45))
        for text, x in (("山の上に雪", 0.9), ("春はまだ先", 0.84))
    ]
    assert get_actual_cues(recognize_clip(tmp_path, columns)) == [(3, 25, "山の上に雪\n春はまだ先")]


def test_furigana_is_stored_separately(tmp_path):
    captions = [
        CaptionSpec(3, 25, "東京へ行きます", font=CJK, size=36),
        CaptionSpec(3, 25, "とうきょう", font=CJK, size=15, position=(0.36, 0.785), outline=1),
    ]
    result = recognize_clip(tmp_path, captions)
    assert get_actual_cues(result) == [(3, 25, "東京へ行きます")]
    assert result.cues[0].furigana == "とうきょう"


def test_regions_and_time_range_filter_cues(tmp_path):
    captions = [
        CaptionSpec(0, 60, "Up here", position=(0.5, 0.15)),
        CaptionSpec(3, 15, "Too early."),
        CaptionSpec(25, 40, "Just right."),
        CaptionSpec(52, 60, "Too late."),
    ]
    options = unburn.Options(regions=["0,70%,100%,30%"], start=0.8, end="0:02")
    assert get_actual_cues(recognize_clip(tmp_path, captions, options)) == [(25, 40, "Just right.")]


def test_still_image(tmp_path):
    from PIL import Image

    Image.fromarray(
        draw_caption(pan_image(create_background(1), 0), CaptionSpec(0, 1, "Wish you were here"))
    ).save(tmp_path / "card.png")
    assert [cue.text for cue in unburn.read(tmp_path / "card.png").cues] == ["Wish you were here"]


def test_deferred_line_is_recognized_after_classification(tmp_path, monkeypatch):
    monkeypatch.setattr("unburn.pipeline.recognition_queue._MIN_IMMEDIATE_LOGIT", 100)
    captions = [CaptionSpec(3, 20, "The boat leaves at noon."), CaptionSpec(20, 40, "Bring a warm coat!")]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)


def test_single_letter_of_two_frames_between_words(tmp_path):
    spans = (2, 12, "MAYBE"), (12, 14, "I"), (14, 24, "SHOULD"), (24, 34, "LEAVE")
    captions = [CaptionSpec(*span, position=(0.5, 0.5), size=56, outline=4, fill=YELLOW) for span in spans]
    assert get_actual_cues(recognize_clip(tmp_path, captions)) == get_expected_cues(captions)
