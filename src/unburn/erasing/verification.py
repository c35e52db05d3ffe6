"""Finding text that erasing leaves, with a text detector and by correlation with the overlay's own edges."""

import logging
import math
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.erasing.matte import Matte, compute_edges
from unburn.erasing.matting.estimation import get_network_scale
from unburn.imaging.operations import Array, dilate_mask, rescale_image, resize_image
from unburn.inference.segmentation import predict_matte, rasterize_boxes
from unburn.inference.text_detector import predict_text_probability
from unburn.media.frames import Frame
from unburn.overlays import Residual

logger = logging.getLogger(__name__)

_DETECTOR_LINE_HEIGHT = 24  # pixels
_MIN_TEXT_PROBABILITY = 0.5
_MIN_TEXT_AREA = 0.15  # in squared line heights; the detector marks only the core of a line
_MIN_GLYPH_FRACTION = 0.1  # of the detected area
_MAX_CORRELATION = 0.35  # fraction of the overlay's edge strength that a glyph-sized tile may keep
_MIN_TILE_ENERGY = 0.3  # fraction of the strongest tile's, below which a tile has too few edges to judge
_RETRY_DILATION, _RETRY_BOX_MARGIN = 0.08, 0.15  # line heights
_CHECK_INTERVAL_SECONDS = 2.0


def _get_line_height(matte: Matte) -> float:
    return float(np.median([box.min_side for box in matte.line_boxes]))


def _rasterize_lines(matte: Matte, margin: float = 0) -> Array:
    boxes = [box.pad(margin * box.min_side).relative_to(matte.box) for box in matte.line_boxes]
    return rasterize_boxes(boxes, matte.alpha.shape) > 0


def measure_edge_correlation(matte: Matte, image: Array) -> float:
    """Return the largest fraction of the overlay's edges that any glyph-sized tile of `image` keeps."""
    if matte.is_faint:
        return 0
    template, tile_size = matte.edge_template, (round(1.5 * _get_line_height(matte)),) * 2
    products, energy = (
        cv2.blur((edges * template).sum(0), tile_size, borderType=cv2.BORDER_CONSTANT)
        for edges in (compute_edges(image), template)
    )
    has_edges = energy > _MIN_TILE_ENERGY * energy.max()
    return float((products[has_edges] / energy[has_edges]).max(initial=0))


class ResidualChecker:
    """`widen_matte` runs before inpainting and `check_output` after it, on different threads."""

    def __init__(self, settings: ComputeSettings) -> None:
        self._settings = settings.limit_threads(1)
        self._check_times: WeakKeyDictionary[Matte, float] = WeakKeyDictionary()
        self._residuals: dict[int, Residual] = {}

    def get_residuals(self) -> list[Residual]:
        return list(self._residuals.values())

    def find_text(self, matte: Matte, image: Array) -> Array:
        """Return the mask of pixels in the matte's line boxes where the detector finds text in `image`."""
        line_height = _get_line_height(matte)
        reduced = rescale_image(image, min(_DETECTOR_LINE_HEIGHT / line_height, 1))
        probability = predict_text_probability(self._settings, reduced)
        mask = resize_image(probability, matte.box.width, matte.box.height) > _MIN_TEXT_PROBABILITY
        mask &= _rasterize_lines(matte)
        if np.count_nonzero(mask) < _MIN_TEXT_AREA * line_height**2:
            return np.zeros_like(mask)
        # The detector also responds to hands and folds, in which the matting network finds no glyphs.
        lines = [box.relative_to(matte.box) for box in matte.line_boxes]
        std, scale = np.zeros(mask.shape, np.float32), get_network_scale(line_height)
        glyph_probability = predict_matte(
            self._settings, image.astype(np.float32), std, lines, scale
        ).glyph_probability
        glyph_area = np.count_nonzero(mask & (glyph_probability > _MIN_TEXT_PROBABILITY))
        return mask & (glyph_area > _MIN_GLYPH_FRACTION * np.count_nonzero(mask))

    def widen_matte(self, matte: Matte) -> Matte:
        """Return `matte`, or a wider one if text is still visible once the overlay is uncomposited."""
        if not (text_mask := self.find_text(matte, matte.background_image)).any():
            return matte
        line_height = _get_line_height(matte)
        dilated = dilate_mask(matte.inpaint_mask, max(_RETRY_DILATION * line_height, 1))
        wider = matte.add_mask(dilated & dilate_mask(text_mask, line_height))
        if (text_mask := self.find_text(wider, wider.background_image)).any():
            wider = wider.add_mask(
                dilate_mask(text_mask, line_height) & _rasterize_lines(matte, _RETRY_BOX_MARGIN)
            )
        logger.debug("Widened the matte at %s%s", matte.box, " to its line boxes" * bool(text_mask.any()))
        return wider

    def check_output(self, matte: Matte, frame: Frame) -> None:
        """Check the first frame that a matte was erased from, then one every _CHECK_INTERVAL_SECONDS."""
        is_recent = frame.start - self._check_times.get(matte, -math.inf) < _CHECK_INTERVAL_SECONDS
        if is_recent or not matte.line_boxes or self._residuals.keys() >= set(matte.overlay_ids):
            return
        self._check_times[matte] = frame.start
        image = frame.read(matte.box)
        correlation, has_text = measure_edge_correlation(matte, image), self.find_text(matte, image).any()
        if correlation > _MAX_CORRELATION or has_text:
            logger.debug(
                "Residual at %.3f s: correlation %.2f, detected %s", frame.start, correlation, has_text
            )
            for overlay_id in matte.overlay_ids:
                self._residuals.setdefault(overlay_id, Residual(overlay_id, frame.start))
