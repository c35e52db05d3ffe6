"""Matte estimation, given the line boxes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from clips import BLACK, WHITE, CaptionSpec, create_background, draw_caption, pan_image

from unburn.devices import ComputeSettings
from unburn.erasing.matting.appearance_changes import find_first_change
from unburn.erasing.matting.band_edges import find_band_edges
from unburn.erasing.matting.estimation import estimate_matte
from unburn.erasing.matting.opacity import estimate_opacities
from unburn.erasing.matting.temporal_difference import ReferenceFrame, find_missed_pixels
from unburn.erasing.verification import ResidualChecker
from unburn.geometry import Box
from unburn.imaging.operations import dilate_mask, erode_mask

VIEW = Box(120, 232, 520, 360)
ROWS = (
    CaptionSpec(0, 1, "Sure?", (0.5, 0.78), outline=0),
    CaptionSpec(0, 1, "Quite sure, thank you.", (0.5, 0.87), outline=0),
)


def crop_to_yuv(rgb):
    luma, v, u = cv2.split(cv2.cvtColor(rgb[VIEW.slices], cv2.COLOR_RGB2YCrCb))
    return cv2.merge([cv2.convertScaleAbs(luma, alpha=219 / 255, beta=16), u, v])


def get_line_box(text):
    glyph_mask = draw_caption(np.zeros((360, 640, 3), np.uint8), text.replace(fill=WHITE))[..., 0] > 100
    return Box.from_xywh(*cv2.boundingRect(glyph_mask.view(np.uint8))).pad(3)


def render_grid(index):
    image = np.full((360, 640, 3), 50, np.uint8)
    image[8::24], image[9::24], image[:, 5::24], image[:, 6::24] = (200,) * 4
    return image


def create_box_case(scene, boxes, color, opacity):
    """Return the matte, the true mask of `boxes`, and the first image with its clean copy."""
    mask = np.zeros((360, 640), bool)
    for box in boxes:
        mask[box.slices] = True
    images = []
    for index in range(4):
        image = scene(index).copy()
        image[mask] = image[mask] * (1 - opacity) + np.multiply(color, opacity)
        for row in ROWS:
            image = draw_caption(image, row.replace(fill=BLACK if color == WHITE else WHITE))
        images.append(crop_to_yuv(image))
    return (
        estimate_matte(ComputeSettings(), VIEW, images, list(map(get_line_box, ROWS)))[0],
        mask[VIEW.slices],
        images[0],
        crop_to_yuv(scene(0)),
    )


def render_moving_scene(index):
    return pan_image(create_background(1), index)


@pytest.mark.parametrize("scene", [render_moving_scene, render_grid])
def test_translucent_box_around_unequal_lines_is_uncomposited(scene):
    matte, mask, image, clean = create_box_case(
        scene, [Box.from_union(map(get_line_box, ROWS)).pad(6)], BLACK, 0.55
    )
    visible_mask = erode_mask(mask, 3) & ~matte.inpaint_mask
    assert visible_mask.sum() > 0.4 * mask.sum()
    assert np.percentile(cv2.absdiff(matte.uncomposite_image(image).image, clean)[visible_mask, 0], 95) < 12


@pytest.mark.parametrize("is_one_box", [True, False])
def test_opaque_boxes_are_masked_and_their_surroundings_are_not(is_one_box):
    boxes = [get_line_box(row).pad(6) for row in ROWS]
    matte, mask, *_ = create_box_case(
        render_moving_scene, [Box.from_union(boxes)] if is_one_box else boxes, WHITE, 1
    )
    assert matte.inpaint_mask[mask].all()
    assert not matte.inpaint_mask[~dilate_mask(mask, 5)].any()


def test_banner_is_not_treated_as_a_background_box():
    banner = Box.from_union(map(get_line_box, ROWS)).pad(6)._replace(left=0, right=640)
    matte, *_ = create_box_case(render_moving_scene, [banner], BLACK, 0.55)
    assert not (matte.inpaint_mask | (matte.alpha > 0.1))[:, :40].any()
    assert np.median(matte.alpha[banner.relative_to(VIEW).slices[0]]) == 0


@pytest.mark.parametrize(("shift", "found"), [(0, True), (30, False)], ids=["static", "moving"])
def test_reference_frame_extends_mask_only_when_background_is_static(shift, found):
    line, image = get_line_box(ROWS[1]), crop_to_yuv(draw_caption(render_moving_scene(0), ROWS[1]))
    matte = estimate_matte(ComputeSettings(), VIEW, [image], [line])[0]
    y = line.relative_to(VIEW).top + 12
    missed_pixel = y, np.flatnonzero(matte.inpaint_mask[y]).max() + 2
    image[missed_pixel] = 255, 128, 128
    reference = ReferenceFrame(crop_to_yuv(render_moving_scene(shift)), np.ones_like(matte.inpaint_mask))
    assert not matte.inpaint_mask[missed_pixel]
    assert find_missed_pixels(matte, image, reference, line.height)[missed_pixel] == found


def test_fade_opacity_ignores_static_background_edges():
    levels = [0.1, 0.3, 0.5, 0.7, 1, 1, 1, 1]
    images = [
        crop_to_yuv(draw_caption(render_grid(0), ROWS[1].replace(opacity=level, outline=1, size=18)))
        for level in levels
    ]
    assert estimate_opacities(images, [get_line_box(ROWS[1]).relative_to(VIEW)]) == pytest.approx(
        levels, abs=0.08
    )


def test_run_is_split_where_the_text_changes_but_not_at_a_cut():
    line = get_line_box(ROWS[1]).relative_to(VIEW)
    captions = [ROWS[1]] * 5 + [ROWS[1].replace(highlighted_word_index=2)] * 5
    images = [
        crop_to_yuv(draw_caption(render_moving_scene(index), caption))
        for index, caption in enumerate(captions)
    ]
    assert find_first_change(images, [line]) == 5
    after_cut = [crop_to_yuv(draw_caption(255 - render_moving_scene(index), ROWS[1])) for index in range(5)]
    assert find_first_change(images[:5] + after_cut, [line]) == 10


@pytest.mark.parametrize(
    ("edge_rows", "expected"), [((300, 300), [300 - VIEW.top]), ((300, 310), []), ((360, 360), [])]
)
def test_band_edges_are_static_edges_of_a_uniform_area(edge_rows, expected):
    images = [
        crop_to_yuv(cv2.rectangle(render_moving_scene(0), (0, row), (640, 360), BLACK, -1))
        for row in edge_rows
    ]
    coverage_mask = np.zeros(images[0].shape[:2], bool)
    coverage_mask[50:90, 80:320] = True
    assert find_band_edges(images, coverage_mask) == expected


def test_matte_that_leaves_text_is_widened():
    image = crop_to_yuv(draw_caption(render_moving_scene(0), ROWS[1].replace(outline=2)))
    matte = estimate_matte(ComputeSettings(), VIEW, [image], [get_line_box(ROWS[1])])[0]
    checker = ResidualChecker(ComputeSettings())
    assert checker.widen_matte(matte) is matte
    is_left_half = np.arange(VIEW.width) < VIEW.width // 2
    partial = replace(matte, inpaint_mask=matte.inpaint_mask & is_left_half)
    assert checker.find_text(partial, partial.background_image).any()
    assert checker.widen_matte(partial).inpaint_mask[matte.inpaint_mask].mean() > 0.95
