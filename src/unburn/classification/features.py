"""The classifier's input: each line's own measurements, and those of the lines related to it."""

import math

import numpy as np

from unburn.classification.relations import Relations
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.text_instances import TextInstance

_LOGIT_SCALE, _MAX_LOGIT = 4.0, 10.0
_MAX_DURATION_SECONDS = 8.0  # the length of the training videos; longer tracks are treated alike


def _get_logits(instance: TextInstance) -> list[float]:
    features = instance.features
    logits = features.overlay_logit, features.mark_logit, features.title_logit, features.graphic_logit
    return [max(min(logit, _MAX_LOGIT), -_MAX_LOGIT) / _LOGIT_SCALE for logit in logits]


def _describe_line(instance: TextInstance, bounds: Box, scanned_duration: float) -> list[float]:
    features, box, duration = instance.features, instance.box, max(instance.duration, 0.02)
    x, y = box.center[0] / bounds.width - 0.5, box.center[1] / bounds.height - 0.5
    boundaries = []
    for opacity, change in (
        (features.entry_opacity, features.entry_change),
        (features.exit_opacity, features.exit_change),
    ):
        absence = 0.0 if opacity is None else float(np.clip(1 - opacity, 0, 1))
        boundaries += [opacity is None, absence, change**0.5, absence * math.exp(-8 * change)]
    return [
        *_get_logits(instance),
        *boundaries,
        min(features.core_logit, _MAX_LOGIT) / _LOGIT_SCALE,
        features.confirmed_fraction,
        -math.log(1.005 - features.occlusion_probability) / 3,
        features.contrast / 100,
        features.surround_change**0.5,
        features.max_frame_change**0.5,
        features.moving_time_fraction,
        math.log1p(min((features.detection_count - 1) / duration, 25)) / 2,
        math.log1p(features.scene_line_count) / 2,
        min(abs(features.angle_degrees) / 5, 1),
        math.log(min(duration, _MAX_DURATION_SECONDS)) / 2,
        min(duration / max(min(scanned_duration, _MAX_DURATION_SECONDS), 0.02), 1),
        math.log(instance.text_height / bounds.area**0.5 * 30),
        math.log(max(box.width, box.height) / instance.text_height) / 2,
        box.width / bounds.width,
        2 * y,
        2 * abs(y),
        2 * abs(x),
        math.exp(-40 * abs(x)),
    ]


def _summarize_group(logits: Array, weights: Array, own_logits: Array) -> list[float]:
    """Return the group's size, and its weighted mean logits, with the line itself as a weak prior."""
    total = float(weights.sum())
    means = (weights @ logits[:, :3] + 0.3 * own_logits[:3]) / (total + 0.3)
    return [math.log1p(min(total, 8)), *means.tolist()]


def _describe_context(relations: Relations, rows: Array, own_row: Array) -> list[float]:
    groups = (
        relations.is_same_stream,
        relations.is_same_line,
        relations.is_same_cue,
        relations.is_same_graphic,
    )
    logits = rows[relations.indices, :4]
    return [
        *(
            value
            for group in groups
            for value in _summarize_group(logits, relations.weights * group, own_row)
        ),
        min(relations.is_successive.sum(), 2),
        math.log1p(min(relations.is_synchronous_elsewhere.sum(), 10)),
    ]


def compute_feature_matrix(
    instances: list[TextInstance], relations: list[Relations], bounds: Box, scanned_duration: float
) -> Array:
    """Return one row per instance. Its first four columns are the detector's scaled logits."""
    rows = np.array(
        [_describe_line(instance, bounds, scanned_duration) for instance in instances], np.float32
    )
    context = [_describe_context(related, rows, row) for related, row in zip(relations, rows, strict=True)]
    return np.hstack([rows, np.array(context, np.float32)])
