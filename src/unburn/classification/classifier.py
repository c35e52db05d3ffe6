"""Predicts each tracked line's kind, with its probability."""

from functools import cache

import numpy as np

from unburn.classification.features import compute_feature_matrix
from unburn.classification.relations import iter_relations
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.overlay_network import compute_sigmoid
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY
from unburn.overlays import Kind
from unburn.text_instances import TextInstance

CLASSES = Kind.SCENE, Kind.CAPTION, Kind.TITLE, Kind.MARK

_MIN_VIDEO_SECONDS = 0.15  # a shorter input has no temporal features
_STREAM_WEIGHT, _CUE_WEIGHT = 0.5, 1.5  # of a related line's logits, relative to a line's own
# Nobody can read a shorter line, unless it is one of a sequence.
_MIN_ISOLATED_SECONDS, _MIN_NEIGHBOR_WEIGHT, _ISOLATED_SCENE_LOGIT = 0.2, 0.25, 3.0
_PERSISTENT_MARK_LOGIT = 6.0
_UNCONFIRMED_SCENE_LOGIT, _MAX_CHARACTER_ASPECT = 6.0, 2.5
# Real video has more scene text per caption than the training videos, and erasing it is the worse error.
_PRIOR_LOGITS = np.array([0, -0.8, -1.6, 0], np.float32)


@cache
def _load_weights() -> dict[str, Array]:
    return dict(np.load(BUNDLED_MODEL_DIRECTORY / "classifier.npz"))


def _is_unconfirmed_word(instance: TextInstance) -> bool:
    """PP-OCR misses single characters, but hardly ever a word; such a track is a row of lights or similar."""
    features, box = instance.features, instance.box
    is_wide = box.width > _MAX_CHARACTER_ASPECT * box.height
    return is_wide and not (features.confirmed_fraction or features.is_graphic)


def predict_probabilities(instances: list[TextInstance], bounds: Box, scanned_duration: float) -> Array:
    """Return one row per instance, with a column for each of CLASSES.

    The logits of a linear model are averaged over related lines, so that a cue or a stream gets one kind.
    """
    relations, weights = list(iter_relations(instances)), _load_weights()
    own_logits = compute_feature_matrix(instances, relations, bounds, scanned_duration) @ weights["weight"]
    logits = own_logits.copy()
    for index, related in enumerate(relations):
        is_same_overlay = related.is_same_line | related.is_same_cue | related.is_same_paragraph
        links = related.weights * (
            _STREAM_WEIGHT * (related.is_same_stream | related.is_same_page) + _CUE_WEIGHT * is_same_overlay
        )
        logits[index] = (own_logits[index] + links @ own_logits[related.indices]) / (1 + links.sum())
        has_neighbor = (
            (related.is_successive | is_same_overlay) * related.weights
        ).sum() > _MIN_NEIGHBOR_WEIGHT
        if instances[index].duration < _MIN_ISOLATED_SECONDS and not has_neighbor:
            logits[index, CLASSES.index(Kind.SCENE)] += _ISOLATED_SCENE_LOGIT
        logits[index, CLASSES.index(Kind.MARK)] += _PERSISTENT_MARK_LOGIT * related.outlasts_row_neighbors
        logits[index, CLASSES.index(Kind.SCENE)] += _UNCONFIRMED_SCENE_LOGIT * _is_unconfirmed_word(
            instances[index]
        )
    logits += weights["bias"] + _PRIOR_LOGITS
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def _set_kinds(instances: list[TextInstance], probabilities: Array, title_odds: float = 1) -> None:
    """Captions and titles are treated alike by default, so they are one class until the last step."""
    for instance, (scene, caption, title, mark) in zip(instances, probabilities.tolist(), strict=True):
        choices = {
            Kind.SCENE: scene,
            Kind.MARK: mark,
            Kind.TITLE if title * title_odds > caption else Kind.CAPTION: caption + title,
        }
        instance.kind = (
            Kind.TICKER if instance.features.is_scrolling else max(choices, key=choices.__getitem__)
        )
        instance.kind_confidence = round(choices.get(instance.kind, 1.0), 3)


def classify_by_appearance(instances: list[TextInstance]) -> None:
    """Set each instance's kind from the detector's output alone, as for a single frame."""
    logits = [(i.features.overlay_logit, i.features.mark_logit, i.features.title_logit) for i in instances]
    overlay, mark, title = compute_sigmoid(np.reshape(logits, (-1, 3))).T
    text = overlay * (1 - mark)
    _set_kinds(instances, np.column_stack([1 - overlay, text * (1 - title), text * title, overlay * mark]))


def classify_instances(instances: list[TextInstance], bounds: Box, scanned_duration: float) -> None:
    """Set each instance's kind and its probability. `bounds` is the displayed frame."""
    if scanned_duration < _MIN_VIDEO_SECONDS or not instances:
        classify_by_appearance(instances)
    else:
        title_odds = float(np.exp(_PRIOR_LOGITS[1] - _PRIOR_LOGITS[2]))  # cancels the prior between the two
        _set_kinds(instances, predict_probabilities(instances, bounds, scanned_duration), title_odds)
