"""Keeping uniform areas uniform: on a banner, a slide or a cartoon sky, any residual is visible."""

import cv2
import numpy as np

from unburn.imaging.operations import Array

_CELL_SIZE = 4
_MAX_UNIFORM_STD = 1.2  # levels; surroundings with less variation are uniform
_RESIDUAL_SCALE = 8.0  # levels; smaller differences are residuals, larger ones are background


def snap_to_uniform_color(result: Array, editable: Array) -> None:
    """Where the surroundings of `editable` have one color, pull similar pixels toward it, in place.

    `result` has a fourth channel, whose values are not preserved.
    """
    height, width = editable.shape
    cells = max(width // _CELL_SIZE, 1), max(height // _CELL_SIZE, 1)
    image = cv2.resize(result, cells, interpolation=cv2.INTER_NEAREST)[..., :3]
    inside = cv2.resize(editable.view(np.uint8), cells, interpolation=cv2.INTER_NEAREST)
    # Closes gaps between glyphs.
    inside = cv2.morphologyEx(inside, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # The surrounding ring.
    outside = (cv2.dilate(inside, np.ones((3, 3), np.uint8)) - inside).astype(np.float32)
    # The window must extend past the overlay on both sides.
    extent = 2 * int(cv2.distanceTransform(inside, cv2.DIST_C, 3).max()) + 9
    if extent > 4 * max(cells):
        return

    def blur_locally(image: Array) -> Array:
        return cv2.blur(image, (extent, extent), borderType=cv2.BORDER_CONSTANT)

    weight, centered = np.maximum(blur_locally(outside), 1e-4), image - image[0, 0]
    mean = blur_locally(centered * outside[..., None]) / weight[..., None]
    variance = blur_locally((centered * centered).sum(2) * outside) / weight - (mean * mean).sum(2)
    uniform = np.clip(2 - variance / _MAX_UNIFORM_STD**2, 0, 1) * (weight > 0.02)
    if not (uniform * inside).any():
        return
    residual = result - cv2.resize(cv2.cvtColor(mean + image[0, 0], cv2.COLOR_RGB2RGBA), (width, height))
    size = (
        cv2.blur(cv2.transform(residual * residual, np.array([[1, 1, 1, 0.0]])), (7, 7))
        / (2 * _RESIDUAL_SCALE) ** 2
    )
    result -= residual * cv2.merge([cv2.resize(uniform, (width, height)) * editable / (1 + size * size)] * 4)
