"""Estimating an overlay's opacity in each frame of a run."""

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array


def estimate_opacities(images: list[Array], lines: list[Box]) -> list[float]:
    """Return 1 for every image, except for those that fade in at the start or out at the end."""
    opacities = [1.0] * len(images)
    if len(images) < 4:
        return opacities
    area = Box.from_union(lines).slices
    edges = np.stack(
        [cv2.Sobel(p[area][..., 0].astype(np.float32), -1, 1, 0, ksize=1).ravel() for p in images]
    )
    pattern = edges.mean(0)
    pattern *= np.abs(pattern) > 0.5 * np.percentile(np.abs(pattern), 99)
    pattern *= np.ptp(edges, axis=0) > 0.3 * np.abs(pattern)  # excludes static background edges
    if np.count_nonzero(pattern) < 0.01 * len(pattern):
        return opacities
    strength = edges @ pattern
    for order in (range(len(images)), range(len(images) - 1, -1, -1)):
        values = strength[order]
        rise = 0
        while rise + 1 < len(values) and values[rise + 1] > values[rise] + 0.015 * strength.max():
            rise += 1
        ramp = values[: rise + 1] / max(values[rise], 1e-3)
        if rise >= 2 and ramp[0] < 0.5 and np.diff(ramp).max() < 0.6:
            for index, opacity in zip(order, ramp, strict=False):
                opacities[index] = 1.0 if opacity > 0.95 else max(float(opacity), 0.0)
    return opacities if 1.0 in opacities else [1.0] * len(images)
