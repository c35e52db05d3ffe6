"""A line's appearance in one frame, compared with other frames at a small fraction of the detector's cost."""

from dataclasses import dataclass

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.overlay_detector import DetectedLine
from unburn.tracking.frame_buffer import BufferedFrame

_TILE_THICKNESSES, _MIN_TILE_LENGTH = 0.6, 5  # a tile is about one character long
_MIN_TILE_ENERGY = 0.2  # of the mean; weaker tiles are spaces
_UNCHANGED_LUMA = 7  # mean difference in code values, below which a tile's glyphs are still there
_SEARCH_THICKNESSES, _MIN_SEARCH_RADIUS = 0.8, 6
_MIN_SEARCH_CORRELATION = 0.7


@dataclass(frozen=True)
class TemplateMatch:
    """The arrays have one value per tile."""

    opacity: float  # the least-squares gain of the glyph edges, relative to the template's frame
    correlations: Array  # of the luma gradients at the glyph edges, whatever their sign
    opacities: Array
    colors: Array  # [3, tile count]: mean Y, U and V of the glyphs


def get_tile_length(thickness: float) -> int:
    return max(round(_TILE_THICKNESSES * thickness), _MIN_TILE_LENGTH)


def sum_tiles(images: Array, tile_length: int, is_vertical: bool) -> Array:
    """Sum [..., H, W] over tiles along the line, which overlap by half."""
    profile = images.sum(-1 if is_vertical else -2)
    halves = np.add.reduceat(profile, np.arange(0, profile.shape[-1], -(-tile_length // 2)), axis=-1)
    return halves[..., 1:] + halves[..., :-1] if halves.shape[-1] > 1 else halves


def _compute_gradients(luma: Array) -> Array:
    """Return [2, H, W]."""
    return np.array(cv2.spatialGradient(luma), np.float32)


class GlyphTemplate:
    def __init__(self, line: DetectedLine, frame: BufferedFrame) -> None:
        self.line, self._roi = line, line.glyphs.roi
        self._tile_length = get_tile_length(line.thickness)
        self._luma = frame.luma[self._roi.slices].copy()
        self._weights = cv2.dilate(line.glyphs.values, np.ones((3, 3), np.uint8)) ** 2
        self._glyph_weights = line.glyphs.values**4
        gradients = _compute_gradients(self._luma)
        self._weighted_gradients = gradients * self._weights
        energy, area = self._sum_tiles(
            np.array([(self._weighted_gradients * gradients).sum(0), self._glyph_weights])
        )
        self.has_glyphs = energy >= _MIN_TILE_ENERGY * energy.mean()  # by tile
        self._energy, self._area = energy[self.has_glyphs] + 1, area[self.has_glyphs] + 1e-6

    def _sum_tiles(self, images: Array) -> Array:
        return sum_tiles(images, self._tile_length, self.line.is_vertical)

    def match_frame(self, frame: BufferedFrame, offset: tuple[int, int] = (0, 0)) -> TemplateMatch:
        """Compare with `frame`, `offset` pixels from the template's position."""
        roi = self._roi.translate(*offset)
        luma = frame.luma[roi.slices]
        gradients, half = _compute_gradients(luma), roi.scale(0.5)
        chroma = (cv2.resize(plane[half.slices], (roi.width, roi.height)) for plane in frame.chroma)
        terms = np.empty((6, roi.height, roi.width), np.float32)
        np.einsum("cyx,cyx->yx", self._weighted_gradients, gradients, out=terms[0])
        terms[1] = np.einsum("cyx,cyx->yx", gradients, gradients) * self._weights
        np.multiply([cv2.absdiff(luma, self._luma), luma, *chroma], self._glyph_weights, out=terms[2:])
        sums = self._sum_tiles(terms)[:, self.has_glyphs]
        product, energy, means = np.abs(sums[0]), sums[1], sums[2:] / self._area
        # White glyphs on a background that has turned white have no edges, but keep their luma.
        is_unchanged = means[0] < _UNCHANGED_LUMA
        correlations = np.maximum(product / np.sqrt(self._energy * energy + 1), is_unchanged)
        opacity = float(sums[0].sum() / self._energy.sum())
        return TemplateMatch(
            opacity, correlations, np.maximum(product / self._energy, is_unchanged), means[1:]
        )

    def search_frame(self, frame: BufferedFrame, offset: tuple[int, int]) -> tuple[int, int] | None:
        """Return the offset, near `offset`, at which the glyph edges match `frame` best."""
        radius = _SEARCH_THICKNESSES * self.line.thickness + _MIN_SEARCH_RADIUS
        window: Box = self._roi.translate(*offset).pad(radius).intersect(frame.bounds)
        gradients = _compute_gradients(frame.luma[window.slices])
        product = cv2.matchTemplate(
            cv2.merge(list(gradients)), cv2.merge(list(self._weighted_gradients)), cv2.TM_CCORR
        )
        _, peak, _, (x, y) = cv2.minMaxLoc(product)
        energy = np.square(gradients[:, y : y + self._roi.height, x : x + self._roi.width]).sum(0)
        # Tiles overlap by half, so their energies count each pixel twice.
        if peak < _MIN_SEARCH_CORRELATION * np.sqrt(
            float((energy * self._weights).sum()) * self._energy.sum() / 2
        ):
            return None
        return window.left + x - self._roi.left, window.top + y - self._roi.top
