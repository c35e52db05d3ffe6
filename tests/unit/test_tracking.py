"""Templates, glyph comparison, transitions and scheduling, on glyph masks that need no model."""

import av
import cv2
import numpy as np
import pytest
from clips import FPS, SIZE, CaptionSpec, create_background, draw_caption, pan_image

from unburn.geometry import Box
from unburn.inference.overlay_detector import DetectedLine, GlyphMask, LineScores
from unburn.inference.text_detector import LineDetection
from unburn.media.frames import Frame
from unburn.tracking.detection_scheduler import DetectionScheduler
from unburn.tracking.frame_buffer import BufferedFrame, FrameBuffer
from unburn.tracking.glyph_comparison import has_same_glyphs, is_explained_by
from unburn.tracking.track import Track
from unburn.tracking.transitions import absorb_transients

BOUNDS = Box(0, 0, *SIZE)
CAPTION = CaptionSpec(0, 1, "Stay here.", size=30)


def create_line(caption):
    image = draw_caption(np.zeros((*SIZE[::-1], 3), np.uint8), caption, caption.start_frame)
    box = Box.from_xywh(*cv2.boundingRect((image[..., 0] > 127).view(np.uint8)))
    glyphs = GlyphMask(box.pad(5), image[*box.pad(5).slices, 0].astype(np.float32) / 255)
    scores = LineScores(2, 5, -5, -5, -5, 1, 1, 0.5)
    return DetectedLine(box, box.height, glyphs, scores, LineDetection(box, box.height), glyphs)


def create_source_frame(index, caption=None, speed=1.5):
    image = pan_image(create_background(0), index, speed=speed)
    image = draw_caption(image, caption) if caption else image
    planes = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv420p")
    return Frame(planes, index / FPS, (index + 1) / FPS)


def create_frame(index, caption=None):
    return BufferedFrame(create_source_frame(index, caption), index, BOUNDS)


def create_track(caption, first_index, end_index):
    track = Track(create_line(caption), create_frame(first_index, caption))
    for index in range(first_index + 1, end_index):
        assert track.follow_template(create_frame(index, caption), 1)
    return track


@pytest.mark.parametrize(
    ("caption", "is_present"),
    [
        (CAPTION, True),
        (CAPTION.replace(opacity=0.4), True),
        (CAPTION.replace(position=(0.51, 0.85)), True),
        (CAPTION.replace(text="Stay hare."), False),
        (None, False),
    ],
    ids=["unchanged", "faded", "moved", "one letter changed", "absent"],
)
def test_template_follows_only_the_same_text(caption, is_present):
    track = create_track(CAPTION, 0, 3)
    assert track.follow_template(create_frame(3, caption), 1) is is_present
    assert track.end == pytest.approx((3 + is_present) / FPS)


def test_track_extends_backward_and_is_truncated():
    track = create_track(CAPTION, 5, 9)
    assert track.follow_template(create_frame(4, CAPTION), -1)
    track.truncate_from(create_frame(7))
    assert (track.get_end_index(-1), track.get_end_index(1)) == (4, 6)


def test_glyphs_match_at_another_scale():
    assert has_same_glyphs(create_line(CAPTION), create_line(CAPTION.replace(size=42)))


def test_heavy_words_of_similar_width_differ():
    style = CAPTION.replace(size=40, outline=3, outline_color=(255, 255, 255))
    first, second = style.replace(text="number"), style.replace(text="remove", size=44)
    assert not has_same_glyphs(create_line(first), create_line(second))


def test_longer_line_explains_its_prefix():
    style = CAPTION.replace(anchor="lm")
    prefix, complete = create_line(style.replace(text="Stay")), create_line(style)
    assert is_explained_by(prefix, [complete])
    assert not is_explained_by(complete, [prefix])


def test_animation_frames_join_the_word_that_they_show():
    first, second = CAPTION.replace(text="WHEN", size=40), CAPTION.replace(text="TOMORROW", size=40)
    steady_tracks = [create_track(first, 0, 5), create_track(second, 8, 13)]
    animation = [first.replace(size=32), second.replace(size=24), second.replace(size=34)]
    transients = [create_track(caption, index, index + 1) for index, caption in enumerate(animation, 5)]
    assert absorb_transients(steady_tracks, transients) == []
    assert [(track.get_end_index(-1), track.get_end_index(1)) for track in steady_tracks] == [(0, 5), (6, 12)]


def test_detector_runs_on_the_first_frame_and_when_text_appears():
    frames = (create_source_frame(index, CAPTION if index >= 30 else None, speed=0) for index in range(60))
    buffer, detected_indices = FrameBuffer(frames, BOUNDS), []
    scheduler = DetectionScheduler(buffer)
    for frame in buffer:
        if scheduler.is_detection_due(frame, []):
            scheduler.record_detection(frame)
            detected_indices.append(frame.index)
    assert detected_indices == [0, pytest.approx(31, abs=1)]
