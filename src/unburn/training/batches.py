"""Turning stored samples into batches."""

import numpy as np
import torch
from torch import Tensor

from unburn.imaging.operations import Array
from unburn.training.loop import select_device


def sample_crop(
    shape: tuple[int, ...], size: tuple[int, int], rng: np.random.Generator
) -> tuple[slice, slice]:
    """A random crop that keeps the 4:2:0 chroma grid."""
    top, left = (
        2 * int(rng.integers((full - part) // 2 + 1)) for full, part in zip(shape[-2:], size, strict=True)
    )
    return slice(top, top + size[0]), slice(left, left + size[1])


def get_channel_offset(channels: dict[str, int], name: str) -> int:
    """Return the index of the first channel of the field `name`."""
    return sum(list(channels.values())[: list(channels).index(name)])


def unpack_batch(crops: list[Array], channels: dict[str, int]) -> dict[str, Tensor]:
    """Stack crops on the training device, and split their channels by name."""
    batch = torch.from_numpy(np.stack(crops)).to(select_device()).float()
    return dict(zip(channels, batch.split(list(channels.values()), 1), strict=True))


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).mean() / (weights.mean() + 1e-4)
