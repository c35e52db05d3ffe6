"""Measuring the halo and chroma bleed around an overlay.

Video that was sharpened, upscaled or compressed twice has wider halos than the matting network predicts. They
appear as rings around the mask that differ from the next ring by more than the image does elsewhere.
"""

import cv2
import numpy as np

from unburn.imaging.operations import Array

_RING_COUNT = 4
_REFERENCE_RING = 6  # the ring that represents the undisturbed image


def _compute_ring_residual(image: Array, distance: Array, ring: int, percentile: int) -> Array:
    """Return the difference between `ring` and the pixels just outside it, in luma and in chroma."""
    beyond = ((distance > ring + 1) & (distance <= ring + 3)).astype(np.float32)
    weight = cv2.blur(beyond, (7, 7))
    at = (distance == ring) & (weight > 0.1)
    if at.sum() < 30:
        return np.zeros(2)
    expected = cv2.blur(image * cv2.merge([beyond] * 3), (7, 7))[at] / weight[at, None]
    residual = np.abs(image[at] - expected)
    return np.percentile(
        np.column_stack([residual[:, 0], residual[:, 1] + residual[:, 2]]), percentile, axis=0
    )


def measure_halo_widths(image: Array, inpaint_mask: Array) -> tuple[int, int]:
    """Return the radii around `inpaint_mask`, in pixels, of the luma halo and of the chroma bleed."""
    distance = cv2.distanceTransform((~inpaint_mask).view(np.uint8), cv2.DIST_C, 3)
    rings = np.array(
        [_compute_ring_residual(image, distance, ring, 80) for ring in range(1, _RING_COUNT + 2)]
    )
    baseline = rings.min(0)
    # Chroma bleed can fill all rings.
    baseline[1] = min(
        baseline[1], 2.5 * _compute_ring_residual(image, distance, _REFERENCE_RING, 50)[1] + 0.5
    )
    is_decreasing = rings[:-1] > 1.05 * rings[1:]  # a nearby scene edge raises the outer rings instead
    luma, chroma = np.cumprod(is_decreasing & (rings[:-1] > 1.5 * baseline + (4.5, 1.5)), axis=0).sum(0)
    return min(int(luma), 2), int(chroma)
