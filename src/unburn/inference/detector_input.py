"""The input format of the overlay detector, shared by inference and training."""

from collections.abc import Sequence

import numpy as np

from unburn.imaging.operations import Array

INPUT_CHANNELS = 12
NEIGHBOR_OFFSETS = -1.0, -0.16, 0.16, 1.0  # seconds from the analyzed frame
CORE_MARGIN = 0.27  # of a line's thickness, removed from each side of its box to give its core
ATTRIBUTE_STRIDE = 4
SIZE_MULTIPLE = 32

_PADDING = np.array([16] * 4 + [128] * 2 + [16] * 4 + [0] * 2, np.uint8)[:, None, None]


def pack_input(
    luma: Array, chroma: Sequence[Array], neighbors: Sequence[Array], shape: tuple[int, int]
) -> Array:
    """Return uint8 [12, H/2, W/2] for a padded `shape` of (H, W).

    The channels are the four phases of `luma`, U and V, the half-size luma of the frames at
    NEIGHBOR_OFFSETS, and each pixel's position in the frame.
    """
    packed = np.empty((INPUT_CHANNELS, shape[0] // 2, shape[1] // 2), np.uint8)
    packed[:] = _PADDING
    height, width = chroma[0].shape
    phases = [luma[row::2, column::2] for row in (0, 1) for column in (0, 1)]
    positions = np.linspace(28, 228, width), np.linspace(28, 228, height)[:, None]
    for plane, values in zip(
        packed[:, :height, :width], [*phases, *chroma, *neighbors, *positions], strict=True
    ):
        plane[:] = values
    return packed
