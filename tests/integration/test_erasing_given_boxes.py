"""Erasing with boxes from an overlay file, so that the results do not depend on detection."""

import json

import av
import cv2
import numpy as np
import pytest
from clips import (
    BLACK,
    FPS,
    SIZE,
    CaptionSpec,
    create_background,
    create_clip,
    decode_frames,
    draw_caption,
    pan_image,
)
from erasure_metrics import measure_psnr, measure_residual_text
from helpers import run_cli

import unburn
from unburn import Options
from unburn.cli.console import print_summary
from unburn.timecode import format_timecode

CAPTION = CaptionSpec(4, 20, "Nothing to see here")


def create_entry(caption, size=SIZE, **fields):
    """Return an overlay file entry whose box fits the glyphs of `caption`."""
    glyphs = caption.replace(fill=(255, 255, 255), outline=0, box_color=None, opacity=1, fade=0)
    x, y, width, height = cv2.boundingRect(draw_caption(np.zeros((*size[::-1], 3), np.uint8), glyphs)[..., 0])
    box = {"x": x - 3, "y": y - 3, "width": width + 6, "height": height + 6, "matte": "ink"}
    return {"start": caption.start_frame / FPS, "end": caption.end_frame / FPS, "boxes": [box]} | fields


def write_overlay_file(directory, entries):
    (directory / "overlays.json").write_text(json.dumps({"version": 1, "overlays": entries}))
    return directory / "overlays.json"


def erase_entries(path, entries, layout="rgb24"):
    options = Options(overlays=write_overlay_file(path.parent, entries), lossless=True)
    return decode_frames(unburn.erase(path, path.with_name("out.mkv"), options).outputs[0], layout)


def erase_caption(tmp_path, caption, **clip_options):
    clip = create_clip(tmp_path / "clip.mp4", [caption], **clip_options)
    return clip, erase_entries(clip.path, [create_entry(caption)])


def render_static_scene(index):
    return pan_image(create_background(0), 0)


def test_kept_overlay_is_unchanged_and_never_a_source(tmp_path):
    kept, erased = (
        CAPTION.replace(start_frame=0, end_frame=8, text="This one stays as it is"),
        CAPTION.replace(start_frame=8),
    )
    clip = create_clip(tmp_path / "clip.mp4", [kept, erased], frames=20, scene=render_static_scene)
    result = erase_entries(clip.path, [create_entry(kept, erase=False), create_entry(erased)])
    assert np.array_equal(result[:8], decode_frames(clip.path)[:8])
    assert measure_psnr(result[8:], clip.clean[8:]) > 30


@pytest.mark.parametrize(
    "listed", [CAPTION.replace(end_frame=18), CAPTION.replace(start_frame=6)], ids=["end", "start"]
)
def test_erased_interval_follows_the_video_when_the_cue_is_shortened(tmp_path, listed):
    clip = create_clip(tmp_path / "clip.mp4", [CAPTION], scene=render_static_scene)
    result, original = erase_entries(clip.path, [create_entry(listed)]), decode_frames(clip.path)
    assert measure_residual_text(clip, result) < 0.03
    assert np.array_equal(result[:4] + result[20:], original[:4] + original[20:])


def test_text_that_outlasts_its_entry_is_never_a_source(tmp_path):
    clip = create_clip(
        tmp_path / "clip.mp4",
        [CAPTION.replace(start_frame=0, end_frame=30)],
        frames=30,
        scene=render_static_scene,
    )
    result = erase_entries(clip.path, [create_entry(CAPTION.replace(start_frame=0, end_frame=8))])
    assert measure_residual_text(clip, result, range(20)) < 0.05
    assert np.array_equal(result[22:], decode_frames(clip.path)[22:])


@pytest.mark.parametrize("size", [90, 190])
def test_large_bold_title_is_erased(tmp_path, size):
    title = CaptionSpec(2, 12, "TALK", (0.5, 0.5), size, outline=0, font="DejaVuSans-Bold.ttf")
    clip, result = erase_caption(tmp_path, title)
    assert measure_residual_text(clip, result) < 0.05
    assert measure_psnr(result[2:12], clip.clean[2:12], np.s_[110:250, 180:460]) > 26


@pytest.mark.parametrize("box_color", [None, (255, 255, 255, 255)], ids=["outline", "box"])
def test_letterbox_edge_continues_through_the_hole(tmp_path, box_color):
    def render_scene(index):
        return cv2.rectangle(pan_image(create_background(0), index), (0, 312), SIZE, BLACK, -1)

    caption = CAPTION.replace(start_frame=0, end_frame=10, box_color=box_color, fill=(200, 30, 30))
    _, result = erase_caption(tmp_path, caption, frames=10, scene=render_scene)
    assert np.percentile(result[5][318:335, 220:420], 99) < 20
    assert np.percentile(result[5][296:306, 220:420].max(2), 1) > 35


def test_line_art_continues_through_the_hole(tmp_path):
    image = np.full((*SIZE[::-1], 3), 250, np.uint8)
    for x in range(200, 460, 45):
        cv2.line(image, (x, 250), (x + 25, 359), BLACK, 3, cv2.LINE_AA)
    caption = CAPTION.replace(start_frame=0, end_frame=8)
    _, result = erase_caption(tmp_path, caption, frames=8, scene=lambda index: image)
    glyph_rows = np.s_[304:322, 210:430]
    is_line = image[glyph_rows][..., 0] < 60
    assert (result[4][glyph_rows][is_line] < 150).mean() > 0.7
    assert (
        result[4][glyph_rows][~cv2.dilate(is_line.view(np.uint8), np.ones((7, 7))).view(bool)] < 200
    ).mean() < 0.02


def test_moving_highlight_box_is_erased_in_every_frame(tmp_path):
    caption = CAPTION.replace(start_frame=0, end_frame=18)

    def render_scene(index):
        left = 205 + 75 * (index // 6)
        return cv2.rectangle(
            pan_image(create_background(0), index), (left, 296), (left + 75, 330), (230, 30, 200), -1
        )

    clip, result = erase_caption(tmp_path, caption, frames=18, scene=render_scene)
    clip.clean = [pan_image(create_background(0), index) for index in range(18)]
    assert min(measure_psnr([frame], [clean]) for frame, clean in zip(result, clip.clean, strict=True)) > 27


def test_white_text_is_erased_from_a_partly_white_background(tmp_path):
    def render_scene(index):
        return cv2.rectangle(
            pan_image(create_background(0), index), (280, 0), (360, 360), (244, 244, 244), -1
        )

    clip, result = erase_caption(tmp_path, CAPTION.replace(outline=0), scene=render_scene)
    assert measure_residual_text(clip, result) < 0.03
    assert measure_psnr(result, clip.clean, np.s_[300:328, 290:350]) > 40


def test_unseen_area_gets_texture_that_is_stable_over_time(tmp_path):
    image = (128 + np.random.default_rng(0).normal(0, 7, (*SIZE[::-1], 1))).repeat(3, 2).astype(np.uint8)
    caption = CaptionSpec(
        0, 12, "Never uncovered", size=40, fill=BLACK, outline=0, box_color=(255, 255, 255, 255)
    )
    _, result = erase_caption(tmp_path, caption, frames=12, scene=lambda index: image)
    inside, later, outside = (
        cv2.Laplacian(result[index][rows, 240:400, 1], cv2.CV_32F)
        for index, rows in ((6, np.s_[300:326]), (9, np.s_[300:326]), (6, np.s_[240:266]))
    )
    assert 0.4 < inside.std() / outside.std() < 1.2
    assert np.corrcoef(inside.ravel(), later.ravel())[0, 1] > 0.7


def test_10_bit_video_is_filled_at_10_bit_precision(tmp_path):
    ramp = np.tile(np.linspace(400, 440, SIZE[0]), (SIZE[1], 1))
    alpha = draw_caption(np.zeros((*SIZE[::-1], 3), np.uint8), CAPTION.replace(outline=0))[..., 0] / 255
    with av.open(tmp_path / "clip.mkv", "w") as container:
        stream = container.add_stream("ffv1", FPS, width=SIZE[0], height=SIZE[1], pix_fmt="yuv420p10le")
        for index in range(24):
            frame = av.VideoFrame(*SIZE, "yuv420p10le")
            luma = ramp + alpha * (940 - ramp) * (4 <= index < 20)
            for plane, values in zip(frame.planes, [np.rint(luma), 512, 512], strict=True):
                np.frombuffer(plane, "<u2").reshape(plane.height, -1)[:, : plane.width] = values
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    erase_entries(tmp_path / "clip.mkv", [create_entry(CAPTION)])
    with av.open(tmp_path / "out.mkv") as container:
        plane = list(container.decode(video=0))[10].planes[0]
    filled = np.frombuffer(plane, "<u2").reshape(plane.height, -1)[:, : SIZE[0]][alpha > 0.5]
    assert np.abs(filled - ramp[alpha > 0.5]).mean() < 3
    assert np.bincount(filled % 4, minlength=4).min() > 0.1 * len(filled)


def test_distant_regions_are_erased_independently(tmp_path):
    captions = [CAPTION, CaptionSpec(8, 16, "Top left", (0.15, 0.1))]
    clip = create_clip(tmp_path / "clip.mp4", captions)
    result = erase_entries(clip.path, list(map(create_entry, captions)))
    assert measure_residual_text(clip, result) < 0.03
    assert np.array_equal(np.array(result)[:, 70:270], np.array(decode_frames(clip.path))[:, 70:270])


def test_residual_text_is_reported_with_its_time(tmp_path, monkeypatch, capsys):
    clip = create_clip(tmp_path / "clip.mp4", [CAPTION])
    options = Options(overlays=write_overlay_file(tmp_path, [create_entry(CAPTION, id=5)]), overwrite=True)
    assert unburn.erase(clip.path, options=options).summary()["residual_text"] == []
    monkeypatch.setattr("unburn.media.frames.Frame.write", lambda *arguments: None)
    result = unburn.erase(clip.path, options=options)
    assert result.summary()["residual_text"] == [{"id": 5, "time": 0.16}]
    print_summary(result, frozenset(), was_read=False, was_erased=True)
    assert (
        f"Text may remain from 1 overlay; check the output at {format_timecode(0.16)}."
        in capsys.readouterr().err
    )


def test_debug_directory_gets_a_matte_per_overlay(tmp_path):
    clip = create_clip(tmp_path / "clip.mp4", [CAPTION])
    overlay_file = write_overlay_file(tmp_path, [create_entry(CAPTION, id=5)])
    assert (
        run_cli("erase", clip.path, "--overlays", overlay_file, "--debug-dir", tmp_path / "debug").returncode
        == 0
    )
    (path,) = (tmp_path / "debug").rglob("matte-5.png")
    alpha = np.array_split(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), 3)[1]
    assert 0.05 < (alpha > 128).mean() < 0.4
