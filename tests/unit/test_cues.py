"""Classification and cue building, on text instances that need no video."""

from dataclasses import replace

import numpy as np
import pytest

from unburn.classification.classifier import classify_instances, predict_probabilities
from unburn.classification.relations import iter_relations
from unburn.cues.bilingual import split_by_script
from unburn.cues.builder import build_overlays
from unburn.geometry import Box
from unburn.overlays import Kind, TimedBox
from unburn.text_instances import PROFILE_LENGTH, RecognitionResult, TextInstance, TrackFeatures

BOUNDS = Box(0, 0, 640, 360)
UPPER_ROW, LOWER_ROW = Box(200, 280, 440, 302), Box(200, 310, 440, 332)
CAPTION_FEATURES = TrackFeatures(
    core_logit=2,
    overlay_logit=5,
    mark_logit=-5,
    title_logit=-2,
    graphic_logit=-8,
    occlusion_probability=0.97,
    contrast=130,
    surround_change=0.5,
    entry_opacity=0,
    exit_opacity=0,
)
SIGN_FEATURES = TrackFeatures(overlay_logit=-1.5, graphic_logit=-8, contrast=60, moving_time_fraction=0.5)


def create_instance(text, start, end, box=LOWER_ROW, features=CAPTION_FEATURES, confidence=0.99, **changes):
    profile = np.random.default_rng(list(text.encode())).random(2 * PROFILE_LENGTH).tolist()
    recognition = RecognitionResult(text, confidence, confidence, np.linspace(0, 1, len(text)).tolist())
    timed_boxes = [TimedBox(start, end, box)]
    return TextInstance(
        box, box.height, False, timed_boxes, replace(features, **changes), "#ffffff", profile, [], recognition
    )


def build_cues(*instances):
    return [(overlay.start, overlay.end, overlay.text) for overlay in build_overlays(list(instances))]


def test_caption_mark_and_sign_get_their_kinds():
    instances = [
        create_instance("Good morning.", 1, 3),
        create_instance(
            "@handle", 0, 8, Box(560, 10, 630, 22), mark_logit=3, entry_opacity=None, exit_opacity=None
        ),
        create_instance("BAKERY", 0, 4, Box(60, 120, 160, 140), SIGN_FEATURES),
    ]
    classify_instances(instances, BOUNDS, 8)
    assert [instance.kind for instance in instances] == [Kind.CAPTION, Kind.MARK, Kind.SCENE]
    assert all(0.5 < instance.kind_confidence <= 1 for instance in instances)


def test_related_captions_raise_the_probability_of_a_weak_line():
    weak = create_instance("and then", 1, 3, UPPER_ROW, overlay_logit=0, mark_logit=-1)
    alone = predict_probabilities([weak], BOUNDS, 8)
    in_cue = predict_probabilities([weak, create_instance("we left.", 1, 3)], BOUNDS, 8)
    assert in_cue.sum(1) == pytest.approx(1)
    assert in_cue[0, 1] > alone[0, 1] + 0.2


def test_wide_track_that_ppocr_never_found_is_not_a_caption():
    instances = [create_instance("D.O", 1, 1.3, overlay_logit=2, confirmed_fraction=0)]
    classify_instances(instances, BOUNDS, 8)
    assert instances[0].kind is Kind.SCENE


def test_relations_separate_cue_stream_and_unrelated_lines():
    instances = [
        create_instance("One", 1, 3),
        create_instance("Two", 1, 3, UPPER_ROW),
        create_instance("Three", 3, 5),
        create_instance("Four", 0, 8, Box(10, 10, 90, 30)),
    ]
    relations = next(iter_relations(instances))
    assert relations.indices[relations.is_same_cue].tolist() == [1]
    assert relations.indices[relations.is_same_stream].tolist() == [2]


def test_line_that_was_lost_without_disappearing_is_one_cue():
    first = create_instance("Good morning.", 1, 2, exit_opacity=1)
    second = create_instance("Good morning.", 2.5, 4, entry_opacity=1)
    assert build_cues(first, second) == [(1, 4, "Good morning.")]


def test_wider_word_does_not_extend_a_different_word():
    first = create_instance("go", 1, 2, Box(300, 310, 340, 332), exit_opacity=1)
    assert build_cues(first, create_instance("back", 2, 3)) == [(1, 2, "go"), (2, 3, "back")]


def test_illegible_fragment_does_not_discard_its_cue():
    fragment = create_instance("2", 1, 3, Box(450, 310, 460, 332), confidence=0.3)
    ((*_, text),) = build_cues(create_instance("See you tomorrow", 1, 3), fragment)
    assert text.startswith("See you tomorrow")


def test_bilingual_stream_is_split_by_script():
    instances = [create_instance("明天见", 1, 3, UPPER_ROW), create_instance("See you", 1, 3)]
    streams = split_by_script(build_overlays(instances))
    assert [[cue.text for cue in stream] for stream in streams] == [["明天见"], ["See you"]]


def test_words_repeated_in_successive_cues_are_not_a_mark():
    left, right = Box(200, 310, 270, 332), Box(280, 310, 440, 332)
    instances = [create_instance("This is", start, start + 1, left) for start in (1, 2.2, 3.4)]
    instances += [create_instance(f"line {start}", start, start + 1, right) for start in (1, 2.2, 3.4)]
    classify_instances(instances, BOUNDS, 8)
    assert {instance.kind for instance in instances} == {Kind.CAPTION}
