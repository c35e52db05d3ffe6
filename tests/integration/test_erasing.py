import json
import tracemalloc

import cv2
import numpy as np
import pytest
from clips import (
    BLACK,
    YELLOW,
    CaptionSpec,
    create_background,
    create_cartoon_background,
    create_clip,
    decode_frames,
    draw_caption,
    load_font,
    pan_image,
)
from erasure_metrics import CAPTION_AREA, measure_psnr, measure_residual_text
from helpers import recognize_text
from PIL import Image, ImageDraw

import unburn
from unburn import Options

LOSSLESS = Options(lossless=True)


def erase_clip(tmp_path, captions, options=LOSSLESS, **clip_options):
    clip = create_clip(tmp_path / "clip.mp4", captions, **clip_options)
    return clip, decode_frames(unburn.erase(clip.path, tmp_path / "out.mkv", options).outputs[0])


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"outline": 0},
        {"outline": 1, "shadow": 3, "fill": YELLOW},
        {"outline": 0, "glow": 3},
        {"outline": 0, "box_color": (0, 0, 0, 150)},
        {"outline": 0, "box_color": (255, 255, 255, 255), "fill": BLACK},
        {"fade": 5},
        {"tilt": 7},
        {"speed": (2, 0), "position": (0.45, 0.87)},
    ],
    ids=str,
)
def test_styles_are_erased_without_residual(tmp_path, style):
    clip, result = erase_clip(tmp_path, [CaptionSpec(3, 27, "Nothing to see here", **style)])
    assert measure_residual_text(clip, result) < 0.03
    assert measure_psnr(result, clip.clean) > 30


@pytest.mark.parametrize(
    ("line", "font_name"),
    [
        ("Поезд уходит через час.", "DejaVuSans.ttf"),
        ("기차가 곧 떠납니다.", "NotoSansCJK-Regular.ttc"),
        ("سيغادر القطار قريبا", "DejaVuSans.ttf"),
        ("రైలు త్వరలో బయలుదేరుతుంది", "NotoSansTelugu-Regular.ttf"),
        ("തീവണ്ടി ഉടൻ പുറപ്പെടും", "NotoSansMalayalam-Regular.ttf"),
        ("รถไฟกำลังจะออกแล้ว", "NotoSansThai-Regular.ttf"),
    ],
)
def test_unrecognized_scripts_are_erased(tmp_path, line, font_name):
    assert measure_residual_text(*erase_clip(tmp_path, [CaptionSpec(3, 18, line, font=font_name)])) < 0.03


def test_furigana_and_emoji_are_erased_with_their_caption(tmp_path):
    cjk, smile = "NotoSansCJK-Regular.ttc", Image.new("RGBA", (136, 128))
    ImageDraw.Draw(smile).text((0, 0), "😀", font=load_font("NotoColorEmoji.ttf", 109), embedded_color=True)

    def render_scene(n):
        image = Image.fromarray(pan_image(create_background(0), n))
        if 3 <= n < 18:
            image.paste(small := smile.resize((40, 38)), (450, 295), small)
        return np.array(image)

    captions = [
        CaptionSpec(3, 18, "東京へ行きます", font=cjk, size=36),
        CaptionSpec(3, 18, "とうきょう", font=cjk, size=15, position=(0.36, 0.785), outline=1),
    ]
    clip, result = erase_clip(tmp_path, captions, scene=render_scene)
    clip.clean = [pan_image(create_background(0), n) for n in range(len(result))]
    assert measure_residual_text(clip, result) < 0.03
    assert measure_psnr(result, clip.clean, np.s_[295:335, 450:490]) > 27


def test_animated_captions_are_erased_in_every_frame(tmp_path):
    pop = [
        CaptionSpec(3 + n, 4 + n if size < 44 else 16, "BIG NEWS", size=size, outline=3)
        for n, size in enumerate([30, 35, 40, 44])
    ]
    karaoke = [
        CaptionSpec(16 + 6 * n, 22 + 6 * n, "SING WITH ME", size=32, highlighted_word_index=n)
        for n in range(3)
    ]
    assert measure_residual_text(*erase_clip(tmp_path, pop + karaoke)) < 0.03


def test_pixels_outside_the_caption_are_unchanged(tmp_path):
    handle = CaptionSpec(0, 30, "@trailnotes", position=(0.88, 0.07), size=17, outline=0)
    clip, _ = erase_clip(tmp_path, [CaptionSpec(10, 20, "Only this goes"), handle], frames=30)
    for index, pair in enumerate(
        zip(decode_frames(clip.path, "yuv420p"), decode_frames(tmp_path / "out.mkv", "yuv420p"), strict=True)
    ):
        rows, columns = np.nonzero(pair[0][:360] != pair[1][:360])
        if 10 <= index < 20:
            assert 290 < rows.min() < rows.max() < 340 and 220 < columns.min() < columns.max() < 420
        else:
            assert np.array_equal(*pair)


def test_marks_and_tickers_are_erased_when_selected(tmp_path):
    handle = CaptionSpec(0, 40, "@trailnotes", position=(0.88, 0.07), size=18, outline=1)
    ticker = CaptionSpec(
        0,
        40,
        "Storms close the northern pass. Ferries resume on Monday. Markets end higher.",
        position=(0.02, 0.95),
        anchor="lm",
        size=20,
        outline=1,
        speed=(-4, 0),
    )
    render_scene = lambda n: pan_image(create_background(0), n // 8)  # noqa: E731
    _, result = erase_clip(
        tmp_path, [handle, ticker], Options(kinds=["mark", "ticker"]), frames=40, scene=render_scene
    )
    assert [recognize_text(frame) for frame in result[::13]] == [""] * 4


def test_pixels_are_not_propagated_across_a_cut(tmp_path):
    red, blue = (
        np.clip(create_background(0) // 4 + tint, 0, 255).astype(np.uint8)
        for tint in ([170, 20, 20], [20, 20, 170])
    )
    clip, result = erase_clip(
        tmp_path,
        [CaptionSpec(3, 28, "Across the cut", outline=3)],
        frames=28,
        scene=lambda n: pan_image(red if n < 14 else blue, n, speed=0),
    )
    assert measure_psnr(result[14:], clip.clean[14:]) > 32


@pytest.mark.parametrize("color", [(0, 0, 0), (70, 160, 230)], ids=["black bar", "cartoon sky"])
def test_uniform_background_stays_uniform(tmp_path, color):
    def render_scene(n):
        return cv2.rectangle(pan_image(create_background(0), n), (0, 270), (640, 360), color, -1)

    _, result = erase_clip(
        tmp_path, [CaptionSpec(0, 20, "On a plain background")], frames=20, scene=render_scene
    )
    assert max(np.ptp(cv2.cvtColor(frame[CAPTION_AREA], cv2.COLOR_RGB2GRAY)) for frame in result) <= 6


PALE = CaptionSpec(0, 0, "", size=40, outline_color=(110, 110, 110), font="NotoSansCJK-Regular.ttc")


def test_low_contrast_caption_is_erased_from_changing_line_art(tmp_path):
    text = PALE.replace(start_frame=4, end_frame=44, text="这幅画到底是谁画的呢")
    clip, result = erase_clip(tmp_path, [text], scene=lambda n: create_cartoon_background(max(n - 6, 0) // 2))
    assert measure_residual_text(clip, result) < 0.25  # outlines that no frame shows count too


@pytest.mark.parametrize(("line", "seed"), [("快跑！！！", 2), ("快跑！！！", 4), ("嗯！", 0), ("嗯！", 5)])
def test_short_low_contrast_caption_is_erased_with_its_punctuation(tmp_path, line, seed):
    captions = [
        PALE.replace(start_frame=3, end_frame=18, text="我们已经到车站了"),
        PALE.replace(start_frame=22, end_frame=37, text=line),
    ]
    clip, result = erase_clip(tmp_path, captions, scene=lambda n: create_cartoon_background(seed))
    assert np.count_nonzero(cv2.absdiff(result[30], clip.clean[30]).max(2) > 70) < 40


def test_filled_area_has_the_grain_of_its_surroundings(tmp_path):
    def render_scene(n):
        return (
            (pan_image(create_background(0), 0) + np.random.default_rng(n).normal(0, 7, (360, 640, 1)))
            .clip(0, 255)
            .astype(np.uint8)
        )

    text = CaptionSpec(0, 12, "Shot on film", size=40, fill=BLACK, outline=0, box_color=(255, 255, 255, 255))
    _, result = erase_clip(tmp_path, [text], frames=12, scene=render_scene)
    inside, outside = (
        cv2.Laplacian(result[6][rows, 240:400, 1], cv2.CV_32F).std()
        for rows in (np.s_[300:326], np.s_[240:266])
    )
    assert 0.7 < inside / outside < 1.3


def test_manual_box_is_erased_without_a_detection(tmp_path):
    clean = [pan_image(create_background(0), n) for n in range(20)]
    clip = create_clip(
        tmp_path / "clip.mp4",
        [],
        frames=20,
        scene=lambda n: cv2.circle(clean[n].copy(), (100, 100), 12, (255, 0, 255), -1),
    )
    entry = {"start": 0, "end": 1, "boxes": [{"x": 84, "y": 84, "width": 32, "height": 32}]}
    (tmp_path / "mine.json").write_text(json.dumps({"version": 1, "overlays": [entry]}))
    output = unburn.erase(clip.path, options=Options(overlays=tmp_path / "mine.json")).outputs[0]
    assert measure_psnr(decode_frames(output), clean, np.s_[84:116, 84:116]) > 25


def test_time_range_limits_erasing_but_not_the_output_length(two_cue_video):
    result = decode_frames(unburn.erase(two_cue_video, options=Options(start=0.7)).outputs[0])
    assert len(result) == 36
    assert ("Hello" in recognize_text(result[10]), recognize_text(result[25])) == (True, "")


def test_peak_memory_does_not_grow_with_caption_duration(tmp_path):
    def measure_peak_memory(frames):
        text = CaptionSpec(0, frames, "Staying", size=20, position=(0.5, 0.8))
        clip = create_clip(tmp_path / f"{frames}.mp4", [text], frames=frames, size=(192, 96))
        tracemalloc.start()
        assert unburn.erase(clip.path).overlays[0].erase
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(600) < 1.25 * measure_peak_memory(300)


def test_preview_shows_before_and_after(two_cue_video):
    sheet = np.array(
        Image.open(unburn.preview(two_cue_video, two_cue_video.with_name("sheet.png")).outputs[0])
    )
    before, after = (recognize_text(half) for half in np.array_split(sheet, 2, axis=1))
    assert "Friday" in before and "Friday" not in after and "Hello" not in after
    assert sorted(path.name for path in two_cue_video.parent.iterdir()) == ["sheet.png", "talk.mp4"]


def render_news_frame(index):
    """A red bar with a black panel at its left, over a moving image."""
    image = pan_image(create_background(0), index)
    image[292:334], image[292:334, :150] = (150, 20, 20), (15, 15, 15)
    return image


def test_banner_stays_uniform_and_adjacent_panel_is_unchanged(tmp_path):
    logo = CaptionSpec(0, 50, "NEWS", (0.22, 0.87), anchor="rm", outline=0)
    lines = [
        CaptionSpec(first, first + 20, text, (0.25, 0.87), anchor="lm", outline=0)
        for first, text in ((3, "Storm closes the northern bridge"), (26, "Ferries will run all night long"))
    ]
    clip, result = erase_clip(tmp_path, [logo, *lines], frames=50, scene=render_news_frame)
    assert max(frame[298:328, 158:600].std((0, 1)).max() for frame in result) < 1.5
    assert all(
        (a[:, :146] == b[:, :146]).all() for a, b in zip(result, decode_frames(clip.path), strict=True)
    )


def test_wipe_transition_is_erased_from_its_first_frame(tmp_path):
    text = CaptionSpec(0, 1, "Uncovered from the left")

    def render_scene(index):
        image, edge = pan_image(create_background(0), index), 170 + 40 * max(index - 4, 0)
        image[:, :edge] = draw_caption(image, text)[:, :edge] if index < 32 else image[:, :edge]
        return image

    clip, result = erase_clip(tmp_path, [], frames=36, scene=render_scene)
    clip.clean = [pan_image(create_background(0), index) for index in range(36)]
    assert measure_residual_text(clip, result) < 0.04


def test_thick_outline_is_not_treated_as_a_banner(tmp_path):
    def render_scene(index):
        return pan_image(cv2.GaussianBlur(create_background(0), (0, 0), 6), index, speed=4)

    text = CaptionSpec(3, 27, "THE TENTH THEME", size=34, outline=7, font="DejaVuSans-Bold.ttf")
    clip, result = erase_clip(tmp_path, [text], scene=render_scene)
    assert measure_psnr(result[3:27], clip.clean[3:27]) > 33


def test_typed_headlines_are_erased_and_adjacent_clock_is_unchanged(tmp_path):
    lines = "Storm closes the northern bridge", "Ferries will run all night long", "Schools open late today"

    def render_scene(index):
        image, age = pan_image(create_background(0), index), index % 30
        sheen = 1 - 0.3 * np.exp(-(((np.arange(640) - 6 * index + 60) / 40) ** 2))[:, None]
        image[298:328] = np.where(np.arange(640)[:, None] < 130, (140, 15, 10), 235) * sheen
        clock = CaptionSpec(0, 1, f"07:40:1{index // 25}", (0.195, 0.87), 17, outline=0, anchor="rm")
        image, edge = draw_caption(image, clock), 130 + 30 * age
        line = CaptionSpec(0, 1, lines[index // 30], (0.213, 0.87), 19, BLACK, outline=0, anchor="lm")
        image[:, :edge] = draw_caption(image, line)[:, :edge]
        return image

    clip, result = erase_clip(tmp_path, [], frames=90, scene=render_scene)
    assert max(np.ptp(frame[303:323, 136:600, 1], axis=0).max() for frame in result) < 20
    assert all(
        (a[:, :124] == b[:, :124]).all() for a, b in zip(result, decode_frames(clip.path), strict=True)
    )


def test_upscaled_and_sharpened_caption_leaves_no_halo(tmp_path):
    def upscale_and_sharpen(image):
        large = cv2.resize(image, (960, 540), interpolation=cv2.INTER_LANCZOS4)
        return cv2.addWeighted(large, 1.5, cv2.GaussianBlur(large, (0, 0), 1.2), -0.5, 0)

    background = cv2.GaussianBlur(pan_image(create_background(1), 0), (0, 0), 12)
    first = create_clip(
        tmp_path / "first.mp4",
        [CaptionSpec(0, 12, "Posted again", fill=YELLOW)],
        12,
        scene=lambda n: background,
    )
    frames = decode_frames(first.path)
    _, result = erase_clip(
        tmp_path, [], frames=12, size=(960, 540), scene=lambda n: upscale_and_sharpen(frames[n])
    )
    band = cv2.cvtColor(result[6], cv2.COLOR_RGB2GRAY).astype(np.float32)
    assert np.abs(band - cv2.GaussianBlur(band, (0, 0), 2))[440:500, 350:610].max() < 10


@pytest.mark.parametrize("words", ["The late train to the coast", "The late train to the coast\nhas left"])
def test_translucent_box_is_erased_from_a_uniform_background(tmp_path, words):
    def render_scene(index):
        return pan_image(cv2.GaussianBlur(create_background(0), (0, 0), 9) // 12 + 225, index)

    clip, result = erase_clip(
        tmp_path, [CaptionSpec(3, 15, words, outline=0, box_color=(0, 0, 0, 160))], scene=render_scene
    )
    assert measure_psnr(result, clip.clean) > 35


@pytest.mark.parametrize("level", [15, 120, 215])
def test_fill_does_not_drift_under_a_long_caption(tmp_path, level):
    image = pan_image(create_background(2), 0)[240:, 160:480] // 6 + level
    text = CaptionSpec(0, 120, "Here for a while", position=(0.5, 0.7), outline=1, glow=3)
    _, result = erase_clip(tmp_path, [text], frames=120, size=(320, 120), scene=lambda n: image)
    early, late = (measure_psnr(result[n : n + 1], [image], np.s_[64:104, 60:260]) for n in (0, 112))
    assert late > max(early - 1, 30)


def test_build_up_caption_is_erased(tmp_path):
    stages = (2, 6, "-"), (6, 12, "- Well,"), (12, 14, "- Well, I am"), (14, 26, "- Well, I am ready now")
    captions = [
        CaptionSpec(*stage, position=(0.25, 0.87), anchor="lm", size=32, fill=YELLOW) for stage in stages
    ]
    assert measure_residual_text(*erase_clip(tmp_path, captions)) < 0.02


def test_white_text_is_erased_from_a_nearly_white_background(tmp_path):
    def render_scene(index):
        return pan_image(create_background(0) // 24 + 228, index)

    lines = "Snow as far as we can see", "and nobody in sight"
    captions = [
        CaptionSpec(3 + 20 * n, 21 + 20 * n, line, size=30, outline=0) for n, line in enumerate(lines)
    ]
    clip, result = erase_clip(tmp_path, captions, scene=render_scene)
    assert measure_psnr(result, clip.clean) > measure_psnr(decode_frames(clip.path), clip.clean) + 6
