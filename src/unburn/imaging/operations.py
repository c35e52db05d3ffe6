"""Image operations shared by the stages.

Images are H×W×3 arrays of limited-range Y, U and V on an 8-bit scale, whatever the video's pixel format.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unburn.geometry import Box

Array = NDArray[Any]

_FROM_RGB = np.array([[0.1826, 0.6142, 0.0620], [-0.1006, -0.3386, 0.4392], [0.4392, -0.3989, -0.0403]])
_OFFSET = np.array([16.0, 128.0, 128.0])
_TO_YUV = np.column_stack([_FROM_RGB, _OFFSET])
_TO_RGB = np.column_stack([np.linalg.inv(_FROM_RGB), -np.linalg.inv(_FROM_RGB) @ _OFFSET])


def to_yuv(rgb: Array) -> Array:
    return cv2.transform(rgb, _TO_YUV)


def to_rgb(yuv: Array) -> Array:
    return cv2.transform(yuv, _TO_RGB)


def to_uint8(image: Array) -> Array:
    return np.rint(image).clip(0, 255).astype(np.uint8)


def resize_image(image: Array, width: int, height: int) -> Array:
    """Resize bilinearly, halving first to limit aliasing: INTER_AREA is fast only at integer ratios."""
    width, height = max(width, 1), max(height, 1)
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half_size = image.shape[1] // 2, image.shape[0] // 2
        image = cv2.resize(image, half_size, interpolation=cv2.INTER_LINEAR)
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def rescale_image(image: Array, factor: float) -> Array:
    return resize_image(image, round(image.shape[1] * factor), round(image.shape[0] * factor))


def dilate_mask(mask: Array, radius_x: float, radius_y: float | None = None) -> Array:
    """Dilate a boolean mask with a rectangular kernel. `radius_y` defaults to `radius_x`."""
    size = 2 * round(radius_x if radius_y is None else radius_y) + 1, 2 * round(radius_x) + 1
    return cv2.dilate(mask.astype(np.uint8), np.ones(size, np.uint8)).view(bool)


def erode_mask(mask: Array, radius: float) -> Array:
    return ~dilate_mask(~mask, radius)


def pad_to_multiple(image: Array, step: int) -> Array:
    """Replicate the last row and column until the height and width are multiples of `step`."""
    pad_rows, pad_columns = -image.shape[0] % step, -image.shape[1] % step
    if not (pad_rows or pad_columns):
        return image
    return cv2.copyMakeBorder(image, 0, pad_rows, 0, pad_columns, cv2.BORDER_REPLICATE)


def crop_with_padding(image: Array, roi: Box, border: int = cv2.BORDER_REPLICATE) -> Array:
    """Crop `roi`, filling the part outside `image` with the OpenCV border mode `border`."""
    inside = roi.intersect(Box(0, 0, *image.shape[1::-1]))
    top, bottom = inside.top - roi.top, roi.bottom - inside.bottom
    left, right = inside.left - roi.left, roi.right - inside.right
    return cv2.copyMakeBorder(image[inside.slices], top, bottom, left, right, border)


def compute_mean_and_std(images: list[Array]) -> tuple[Array, Array]:
    """Return the per-pixel mean of `images` and the root of their variance summed over channels."""
    total, squared_total = np.zeros(images[0].shape, np.float32), np.zeros(images[0].shape, np.float32)
    for image in images:
        cv2.accumulate(image, total)
        cv2.accumulateSquare(image, squared_total)
    mean = total / len(images)
    variance = cv2.transform(squared_total / len(images) - mean * mean, np.ones((1, 3)))
    return mean, np.sqrt(np.maximum(variance, 0))
