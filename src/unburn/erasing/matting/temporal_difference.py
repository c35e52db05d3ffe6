"""Overlay pixels that the matting network missed, found by comparison with adjacent frames."""

from dataclasses import dataclass

import cv2
import numpy as np

from unburn.erasing.matte import Matte
from unburn.imaging.operations import Array, dilate_mask

_CHANGE_THRESHOLD = 24  # levels, beyond the matte's expected error
_MAX_CHANGED_FRACTION = 0.02  # of the nearby pixels, for the background to count as static


@dataclass
class ReferenceFrame:
    """A frame adjacent to those of an overlay."""

    image: Array
    valid_mask: Array  # where it has no overlay


def find_missed_pixels(matte: Matte, image: Array, reference: ReferenceFrame, size: int) -> Array:
    """Return pixels near the mask that differ from `reference`, where pixels further out do not."""
    uncomposited = (image[..., 0] - matte.premultiplied_color[..., 0]) / (1 - matte.alpha)
    change = np.abs(uncomposited - reference.image[..., 0]) - 2 * matte.expected_error
    near = dilate_mask(matte.inpaint_mask, size / 8)
    candidate_mask = (change > _CHANGE_THRESHOLD) & reference.valid_mask & near & ~matte.inpaint_mask
    if not candidate_mask.any():
        return candidate_mask
    around, window = dilate_mask(near, size / 2) & ~near & reference.valid_mask, (2 * size, 2 * size)
    seen, moved = (
        cv2.blur(mask.astype(np.float32), window)
        for mask in (around, around & (change > _CHANGE_THRESHOLD / 3))
    )
    return dilate_mask(candidate_mask & (seen > 0.1) & (moved < _MAX_CHANGED_FRACTION * seen), 1)


def find_wipe_edge_pixels(matte: Matte, previous: Matte, size: int) -> Array:
    """Return glyphs at the soft edge of a wipe, too faint for the network, from the previous frame's mask."""
    return (
        previous.inpaint_mask
        & dilate_mask(matte.inpaint_mask, 1.5 * size, 0)
        & ~dilate_mask(matte.inpaint_mask, 0, size / 2)
    )
