import cv2
import numpy as np
import pytest
from clips import (
    BLACK,
    SIZE,
    YELLOW,
    CaptionSpec,
    create_background,
    create_clip,
    draw_caption,
    get_actual_cues,
    get_expected_cues,
    pan_image,
)
from helpers import run_cli

import unburn
from unburn import Kind, Options

DIALOGUE = [CaptionSpec(5, 25, "Welcome back."), CaptionSpec(30, 55, "Let us begin.")]
HANDLE = CaptionSpec(0, 60, "@trailnotes", position=(0.88, 0.07), size=17, outline=0, opacity=0.8)


def get_overlay_kinds(result):
    return {(overlay.kind, overlay.text) for overlay in result.overlays if overlay.kind is not Kind.SCENE}


def draw_sign(image, text="HARBOUR CAFE", position=(0.35, 0.4)):
    """Filmed text is a little soft, dull and askew."""
    sign = CaptionSpec(
        0,
        1,
        text,
        position=position,
        size=34,
        fill=(215, 205, 180),
        outline=0,
        box_color=(70, 50, 45, 255),
        tilt=2,
    )
    return cv2.GaussianBlur(draw_caption(image, sign), (0, 0), 0.9)


def test_mark_is_kept_and_reported(tmp_path):
    clip = create_clip(tmp_path / "clip.mp4", [*DIALOGUE, HANDLE], frames=60)
    completed = run_cli("extract", clip.path, "-o", "-")
    assert "trailnotes" not in completed.stdout and "Let us begin." in completed.stdout
    assert "1 mark" in completed.stderr and "--kinds caption,title,mark" in completed.stderr
    assert get_actual_cues(unburn.read(clip.path, Options(kinds=["mark"]))) == get_expected_cues([HANDLE])


def test_captions_continue_over_a_blank_frame(tmp_path):
    words = ["THAT WAS", "THE LAST", "WE SAW", "OF THE", "OLD", "LIGHTHOUSE"]
    texts = [CaptionSpec(3 + 10 * n, 13 + 10 * n, w, (0.5, 0.5), 36, YELLOW) for n, w in enumerate(words)]
    clip = create_clip(
        tmp_path / "clip.mp4", texts, scene=lambda n: pan_image(create_background(0), n) * (n < 38)
    )
    assert get_actual_cues(unburn.read(clip.path)) == get_expected_cues(texts)


def test_a_clock_is_one_mark(tmp_path):
    ticks = [
        CaptionSpec(25 * n, 25 * n + 25, f"10:42:0{n}", position=(0.1, 0.07), size=18, outline=1)
        for n in range(3)
    ]
    result = unburn.read(create_clip(tmp_path / "clip.mp4", DIALOGUE + ticks, frames=75).path)
    assert get_actual_cues(result) == get_expected_cues(DIALOGUE)
    assert sum(overlay.kind is Kind.MARK for overlay in result.overlays) == 1


def test_title_has_its_own_stream(tmp_path):
    title = CaptionSpec(10, 58, "DAY TWO", position=(0.5, 0.15), size=44, fill=YELLOW)
    result = unburn.extract(
        create_clip(tmp_path / "clip.mp4", [*DIALOGUE, title]).path, options=Options(split=True)
    )
    assert get_overlay_kinds(result) == {
        (Kind.TITLE, "DAY TWO"),
        *((Kind.CAPTION, text.text) for text in DIALOGUE),
    }
    captions, titles = (path.read_text() for path in result.outputs)
    assert [path.name for path in result.outputs] == ["clip.1.srt", "clip.2.srt"]
    assert "Welcome" in captions and "DAY" not in captions and "DAY TWO" in titles and "Welcome" not in titles


@pytest.mark.parametrize(
    "text",
    [
        CaptionSpec(0, 50, "This never changes."),
        CaptionSpec(0, 50, "BIG NEWS TODAY", position=(0.5, 0.14), size=44),
    ],
)
def test_text_lasting_a_whole_short_clip_is_not_a_mark(tmp_path, text):
    assert get_actual_cues(
        unburn.read(create_clip(tmp_path / "clip.mp4", [text], frames=50).path)
    ) == get_expected_cues([text])


def test_ticker_is_recognized_once_and_only_on_request(tmp_path):
    news = "Storms close the northern pass. Ferries resume on Monday. Markets end the week higher. Schools stay open."
    bar = CaptionSpec(0, 130, " " * 200, position=(0.5, 0.95), size=20, box_color=(20, 30, 90, 255))
    ticker = CaptionSpec(0, 130, news, position=(0.1, 0.95), anchor="lm", size=20, outline=0, speed=(-4, 0))

    def render_background(n):
        return cv2.rectangle(
            pan_image(create_background(0), n // 8), (0, 326), (640, 360), bar.box_color[:3], -1
        )

    clip = create_clip(
        tmp_path / "clip.mp4",
        [ticker, CaptionSpec(10, 50, "Good evening.", position=(0.5, 0.75))],
        frames=130,
        scene=render_background,
    )
    assert [cue.text for cue in unburn.read(clip.path).cues] == ["Good evening."]
    assert [cue.text for cue in unburn.read(clip.path, Options(kinds=["ticker"])).cues] == [news]


@pytest.mark.parametrize("speed", [0, 1.5], ids=["still shot", "pan"])
def test_signs_are_scene(tmp_path, speed):
    street = draw_sign(create_background(2))
    result = unburn.read(
        create_clip(tmp_path / "clip.mp4", DIALOGUE, scene=lambda n: pan_image(street, n, speed=speed)).path
    )
    assert get_actual_cues(result) == get_expected_cues(DIALOGUE)
    assert any(overlay.kind is Kind.SCENE for overlay in result.overlays)


def test_lettering_on_a_shirt_is_scene(tmp_path):
    def render_background(n):
        image = pan_image(create_background(1), 0)
        cv2.ellipse(image, (320, 250), (130, 170), 0, 0, 360, (150, 30, 40), -1)
        image = cv2.GaussianBlur(
            draw_caption(
                image, CaptionSpec(0, 1, "SURF CLUB", position=(0.5, 0.55), outline=0, fill=(225, 220, 215))
            ),
            (0, 0),
            0.8,
        )
        sway = np.array([[1, 0, 6 * np.sin(n / 6)], [0, 1, 2 * np.sin(n / 4)]])
        return cv2.warpAffine(image, sway, SIZE, borderMode=cv2.BORDER_REFLECT)

    assert get_actual_cues(
        unburn.read(create_clip(tmp_path / "clip.mp4", DIALOGUE, scene=render_background).path)
    ) == get_expected_cues(DIALOGUE)


def create_lines(start_frame, end_frame, texts, top, step, **style):
    return [
        CaptionSpec(
            start_frame, end_frame, text, position=(0.08, top + n * step), anchor="lm", outline=0, **style
        )
        for n, text in enumerate(texts)
    ]


PAGES = {
    "slides": (
        250,
        [
            *create_lines(0, 30, ["Quarterly results"], 0.15, 0, size=36, fill=BLACK),
            *create_lines(
                0, 30, ["Sales grew in every region", "Costs held steady"], 0.38, 0.13, size=22, fill=BLACK
            ),
            *create_lines(30, 60, ["Next steps"], 0.15, 0, size=36, fill=BLACK),
            *create_lines(42, 60, ["Hire two engineers"], 0.38, 0, size=22, fill=BLACK),
        ],
    ),
    "document": (
        245,
        create_lines(
            0,
            60,
            [f"Clause {n} of the agreement binds both parties equally." for n in range(8)],
            0.08,
            0.08,
            size=17,
            fill=BLACK,
        ),
    ),
    "screen": (
        25,
        [
            t
            for n in range(6)
            for t in create_lines(
                8 * n, 60, [f"build step {n} finished without errors"], 0.1 + 0.08 * n, 0, size=17
            )
        ],
    ),
    "credits": (
        0,
        [
            CaptionSpec(0, 60, name, position=(0.5, 0.2 + 0.12 * n), outline=0, size=20, speed=(0, -1))
            for n, name in enumerate(
                ["Directed by", "Second Unit", "Sound and Music", "Catering", "Transport"]
            )
        ],
    ),
}


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("subtitles", [[], DIALOGUE], ids=["alone", "subtitled"])
def test_slides_and_documents_are_scene_text(tmp_path, name, subtitles):
    level, page = PAGES[name]
    clip = create_clip(
        tmp_path / "clip.mp4",
        page + subtitles,
        frames=60,
        scene=lambda n: np.full((360, 640, 3), level, np.uint8),
    )
    result = unburn.read(clip.path)
    assert get_overlay_kinds(result) == {(Kind.CAPTION, text.text) for text in subtitles}
    assert any(overlay.kind is Kind.SCENE for overlay in result.overlays)
