"""The initial estimate of occluded pixels, from the visible ones around them."""

from collections.abc import Sequence

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array


class PushPullInterpolator:
    """Push-pull interpolation. The work that depends only on `weight` is done once."""

    def __init__(self, weight: Array) -> None:
        self._weight = weight = weight.astype(np.float32)
        self._levels: list[tuple[Array, Array]] = []  # inverse weight and blend weight
        while min(weight.shape) > 1 and weight.min() < 0.5:
            weight = cv2.pyrDown(weight)
            self._levels.append((1 / (weight[..., None] + 1e-6), np.minimum(2 * weight, 1)))

    def __call__(self, image: Array) -> Array:
        """Return the multichannel float `image`, kept where the weight is 1 and filled where it is 0."""
        if not self._levels:
            return image
        sums = [image * cv2.merge([self._weight] * image.shape[2])]
        for _ in self._levels:
            sums.append(cv2.pyrDown(sums[-1]))
        total_weight = (1 / self._levels[-1][0]).sum()
        filled = np.zeros_like(sums[-1]) + (sums[-1].sum((0, 1)) / total_weight)
        for total, (inverse, blend_weight) in zip(sums[:0:-1], self._levels[::-1], strict=True):
            coarse = cv2.resize(filled, blend_weight.shape[::-1])
            filled = cv2.blendLinear(total * inverse, coarse, blend_weight, 1 - blend_weight)
        return cv2.blendLinear(image, cv2.resize(filled, image.shape[1::-1]), self._weight, 1 - self._weight)


class BandInterpolator:
    """Interpolates each of `bands`, which are stacked and cover the image, from its own pixels."""

    def __init__(self, weight: Array, bands: Sequence[Box]) -> None:
        self._bands = [(band, PushPullInterpolator(weight[band.slices])) for band in bands]

    def __call__(self, image: Array) -> Array:
        return np.vstack([interpolate(image[band.slices]) for band, interpolate in self._bands])
