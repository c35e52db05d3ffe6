"""Optical flow that ignores occluded pixels, and continues the motion behind them.

General-purpose flow tracks the overlay, which is static. This is coarse-to-fine Lucas-Kanade in which only
pixels visible in both frames contribute, and wider windows dominate where few do.
"""

import cv2
import numpy as np

from unburn.imaging.operations import Array

_MIN_LEVEL_SIZE = 8  # pixels on the shorter side
_REGULARIZATION = 0.1  # weight of the coarser level's flow in textureless areas
_OUTLIER_SCALE = 8.0  # levels of mismatch at which a pixel's weight is halved


def flow_to_grid(flow: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the x and y to which `flow`, of any resolution, maps each pixel of an image of `shape`."""
    x, y = (cv2.resize(part, shape[1::-1]) for part in cv2.split(flow))
    return x + np.arange(shape[1], dtype=np.float32), y + np.arange(shape[0], dtype=np.float32)[:, None]


def warp_image(image: Array, x: Array, y: Array) -> Array:
    """Resample `image`; the first channel uses a filter that neither blurs nor rings when repeated."""
    soft = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    sharp = cv2.remap(cv2.extractChannel(image, 0), x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    soft[..., 0] = cv2.addWeighted(sharp, 0.75, cv2.extractChannel(soft, 0), 0.25, 0)
    return soft


def _build_pyramid(luma: Array, visible: Array) -> list[Array]:
    """Return levels from coarse to half size, each with luma, its two gradients, and visibility."""
    levels: list[Array] = []
    while not levels or min(luma.shape) >= 2 * _MIN_LEVEL_SIZE:
        size = (luma.shape[1] + 1) // 2, (luma.shape[0] + 1) // 2
        luma, visible = (cv2.resize(cv2.GaussianBlur(a, (3, 3), 0), size) for a in (luma, visible))
        slopes = [cv2.Sobel(luma, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]
        levels.insert(0, cv2.merge([luma, *slopes, visible * visible * visible]))
    return levels


def _refine_flow(current: Array, previous: Array, flow: Array) -> tuple[Array, float]:
    """Return `flow` after one least-squares step on cells of 2×2 pixels, and the mean mismatch."""
    height, width = current.shape[:2]
    u, v = (cv2.resize(part, (width, height)) for part in cv2.split(flow))
    x, y = u + np.arange(width, dtype=np.float32), v + np.arange(height, dtype=np.float32)[:, None]
    a, ax, ay, a_visibility = cv2.split(current)
    b, bx, by, b_visibility = cv2.split(cv2.remap(previous, x, y, cv2.INTER_LINEAR))
    gx, gy, change = (ax + bx) * 0.5, (ay + by) * 0.5, a - b
    visibility = a_visibility * b_visibility * b_visibility * b_visibility
    weight = visibility / (1 + (change * change + 0.1 * (gx * gx + gy * gy)) * _OUTLIER_SCALE**-2)
    target, wx, wy = change + gx * u + gy * v, weight * gx, weight * gy
    cells = max(width // 2, 1), max(height // 2, 1)
    sums = cv2.merge([cv2.resize(p, cells) for p in (wx * gx, wx * gy, wy * gy, wx * target, wy * target)])
    near = cv2.GaussianBlur(sums, (11, 11), 2)
    wide = cv2.blur(near, (7, 7))
    xx, xy, yy, xt, yt = cv2.split(near + 0.3 * wide + 0.05 * cv2.blur(wide, (21, 21)))
    u, v = cv2.split(cv2.blur(cv2.resize(flow, cells), (3, 3)) * _REGULARIZATION)
    xx, yy, xt, yt = xx + _REGULARIZATION, yy + _REGULARIZATION, xt + u, yt + v
    determinant = np.maximum(xx * yy - xy * xy, _REGULARIZATION**2)
    solved = cv2.merge([(yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant])
    return solved, float(np.vdot(np.abs(change), visibility) / (visibility.sum() + 1e-3))


def estimate_masked_flow(
    current: Array, current_weight: Array, previous: Array, previous_weight: Array
) -> tuple[Array, float]:
    """Return the quarter-size flow from float luma `current` to `previous`, and the remaining mismatch."""
    flow, mismatch = np.zeros((1, 1, 2), np.float32), 0.0
    for a, b in zip(
        _build_pyramid(current, current_weight), _build_pyramid(previous, previous_weight), strict=True
    ):
        flow, mismatch = _refine_flow(a, b, _refine_flow(a, b, flow * 2)[0])
    return flow * 2, mismatch


def invert_flow(flow: Array) -> Array:
    """Return the inverse of a quarter-size flow."""
    x, y = flow_to_grid(flow / -4, flow.shape)
    return -cv2.remap(flow, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
