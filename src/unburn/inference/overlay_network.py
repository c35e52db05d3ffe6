"""Runs the temporal overlay network, which proposes lines and scores how likely each is an overlay."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.detector_input import ATTRIBUTE_STRIDE, CORE_MARGIN, SIZE_MULTIPLE
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, load_model

_MAX_THREAD_COUNT = 4
_MIN_CORE_LOGIT, _MIN_CORE_AREA = -1.4, 4  # the area is in pixels


class NetworkScores(NamedTuple):
    """Mean logits over a line's core."""

    core: float  # that there is a line at all
    overlay: float  # as opposed to scene text
    mark: float  # given an overlay
    title: float  # given an overlay that is not a mark
    graphic: float  # an emoji or a logo, as opposed to text


class Proposal(NamedTuple):
    box: Box
    thickness: float
    scores: NetworkScores


def compute_sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


@dataclass(frozen=True)
class OverlayMaps:
    """The network's output for the full-width rows of `roi`. Boxes are in frame coordinates."""

    roi: Box
    core_logits: Array
    glyph_logits: Array
    attributes: Array  # log thickness, then the logits after `core` in NetworkScores

    def _average_attributes(self, box: Box, weights: Array) -> tuple[float, NetworkScores]:
        local = box.relative_to(self.roi)
        rows, columns = np.mgrid[local.slices] // ATTRIBUTE_STRIDE
        values = np.concatenate([self.core_logits[None, *local.slices], self.attributes[:, rows, columns]])
        core, log_thickness, *logits = ((values * weights).sum((1, 2)) / weights.sum()).tolist()
        return math.exp(log_thickness), NetworkScores(core, *logits)

    def score_line(self, box: Box) -> NetworkScores:
        """Score a line that another model has located, mostly by the pixels that this one responds to."""
        box = box.intersect(self.roi)
        weights = compute_sigmoid(self.core_logits[box.relative_to(self.roi).slices]) + 1e-4
        return self._average_attributes(box, weights)[1]

    def find_proposals(self) -> list[Proposal]:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            (self.core_logits > _MIN_CORE_LOGIT).view(np.uint8)
        )
        proposals = []
        for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _MIN_CORE_AREA) + 1:
            local = Box.from_xywh(*stats[label, :4])
            core = local.translate(0, self.roi.top)
            thickness, scores = self._average_attributes(core, labels[local.slices] == label)
            proposals.append(
                Proposal(core.pad(CORE_MARGIN * thickness).intersect(self.roi), thickness, scores)
            )
        return proposals


def run_overlay_network(settings: ComputeSettings, packed: Array, bounds: Box, roi: Box) -> OverlayMaps:
    """`packed` is the input for the whole frame, of size `bounds`; only the rows of `roi` are processed."""
    model = load_model(BUNDLED_MODEL_DIRECTORY / "detector.onnx", settings.limit_threads(_MAX_THREAD_COUNT))
    _, top, _, bottom = roi.intersect(bounds).align_to_grid(SIZE_MULTIPLE)
    maps, attributes = (
        output[0] for output in model.run({"packed": packed[None, :, top // 2 : bottom // 2]}).values()
    )
    rows = Box(0, top, bounds.right, min(bottom, bounds.bottom))
    core_logits, glyph_logits = maps[:, : rows.height, : rows.width]
    return OverlayMaps(rows, core_logits, glyph_logits, attributes)
