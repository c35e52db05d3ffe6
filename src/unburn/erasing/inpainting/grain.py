"""Giving a filled area the sharpness, grain and texture of its surroundings."""

import cv2
import numpy as np

from unburn.erasing.inpainting.propagation import Patch
from unburn.imaging.operations import Array, erode_mask

_MIN_NOISE_STD = 0.7  # levels; weaker noise does not survive encoding
_SHARPENING = 0.2
_MAX_SAMPLE_COUNT = 1500
_MAX_SEEN_LOG_VARIANCE = 150  # above this, a propagated pixel says little about the background
_FRAME_DIFFERENCE_GAIN = 1.2  # of grain's standard deviation, in the difference from the warped past
_TEXTURE_GAIN = 0.7
_TEXTURE_DEPTH = 7  # pixels into a hole; the fill of a narrower one has its neighbors' texture
_NOISE_TILE_SIZE, _NOISE_BLUR_SIGMA = 256, 0.55


def _apply_high_pass(luma: Array) -> Array:
    return luma - cv2.blur(luma, (3, 3))


def _estimate_robust_std(values: Array) -> float:
    """Estimate the standard deviation from the median absolute value, which edges do not affect."""
    samples = values[:: len(values) // _MAX_SAMPLE_COUNT + 1]
    return 1.48 * float(np.median(np.abs(samples))) if len(values) else 0.0


def sharpen_fill(result: Array, inpaint_mask: Array) -> None:
    """Offset, in place, the blur that warping and blending add inside `inpaint_mask`."""
    luma = cv2.extractChannel(result, 0)
    strength = cv2.blur(inpaint_mask * np.float32(_SHARPENING), (3, 3))
    result[..., 0] += strength * (luma - cv2.GaussianBlur(luma, (7, 7), 1.3))


class NoiseSynthesizer:
    """Adds noise to one region's patches, in order, up to the level of fine detail around the fill.

    Grain, which the aligned past does not predict, is new in each frame. Texture is added only where no
    frame shows the background; it is constant, and moves with the image.
    """

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        noise = self._rng.standard_normal((_NOISE_TILE_SIZE, _NOISE_TILE_SIZE), np.float32)
        tile = cv2.GaussianBlur(noise, (3, 3), _NOISE_BLUR_SIGMA)
        self._tile = tile / _apply_high_pass(tile).std()
        self._offset = np.zeros(2)  # the accumulated mean flow, as x and y

    def _sample_noise(self, origin: Array, shape: tuple[int, ...]) -> Array:
        x, y = np.rint(origin).astype(int)
        return self._tile.take(y + np.arange(shape[0]), 0, mode="wrap").take(
            x + np.arange(shape[1]), 1, mode="wrap"
        )

    def add_noise(self, result: Array, patch: Patch, past: Array, future: Array, inpaint_mask: Array) -> None:
        """Add to `result`, in place. `past` and `future` are the states propagated to `patch`."""
        if patch.flow_pair:
            self._offset += cv2.mean(patch.flow_pair.backward)[:2]
        for band in patch.bands:
            rows, mask = band.slices, inpaint_mask[band.slices]
            if not mask.any():
                continue
            luma, is_visible = cv2.extractChannel(result[rows], 0), ~patch.uncertainty.editable[rows]
            detail = _apply_high_pass(luma)
            if (expected_std := _estimate_robust_std(detail[is_visible])) < _MIN_NOISE_STD:
                continue
            is_tracked = is_visible & (past[rows][..., 3] < _MAX_SEEN_LOG_VARIANCE)
            change = _apply_high_pass(luma - cv2.extractChannel(past[rows], 0))
            grain_std = min(expected_std, _estimate_robust_std(change[is_tracked]) / _FRAME_DIFFERENCE_GAIN)
            fill_std = _estimate_robust_std(detail[mask])
            if (variance := grain_std**2 - fill_std**2) > _MIN_NOISE_STD**2:
                noise = self._sample_noise(self._rng.uniform(0, _NOISE_TILE_SIZE, 2), mask.shape)
                result[rows][..., 0] += variance**0.5 * noise * cv2.blur(mask.astype(np.float32), (3, 3))
            variance = _TEXTURE_GAIN**2 * (expected_std**2 - max(grain_std, fill_std) ** 2)
            if variance > _MIN_NOISE_STD**2:
                is_unseen = np.minimum(past[rows][..., 3], future[rows][..., 3]) > _MAX_SEEN_LOG_VARIANCE
                core = (erode_mask(mask, _TEXTURE_DEPTH) & is_unseen).astype(np.float32)
                weight = np.minimum(2 * cv2.blur(core, (2 * _TEXTURE_DEPTH + 1,) * 2), 1)
                noise = self._sample_noise(
                    np.add(self._offset, (patch.box.left, patch.box.top + band.top)), mask.shape
                )
                result[rows][..., 0] += variance**0.5 * noise * weight
