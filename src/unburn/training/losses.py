"""Losses for image restoration. Images are N×C×H×W on an 8-bit scale, and masks N×1×H×W."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from unburn.training.batches import compute_weighted_mean


def _compute_gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    corner = image[..., :-1, :-1]
    return image[..., :-1, 1:] - corner, image[..., 1:, :-1] - corner


def compute_rms_error(error: Tensor, mask: Tensor) -> Tensor:
    """Computed per image, as PSNR is."""
    squares = (error.square() * mask).mean((1, 2, 3)) / (mask.mean((1, 2, 3)) + 0.02)
    return (squares + 0.1).sqrt().mean()


def compute_gradient_loss(error: Tensor, mask: Tensor) -> Tensor:
    across, down = _compute_gradients(error)
    return compute_weighted_mean(across.abs() + down.abs(), mask[..., :-1, :-1])


def compute_texture_loss(result: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Return the difference in local gradient energy from `truth`, which penalizes blur.

    It is computed at half size; otherwise a one-pixel checkerboard would minimize it.
    """
    result, truth, mask = (avg_pool2d(image, 2) for image in (result, truth, mask))
    actual, want = (avg_pool2d(x.abs() + y.abs(), 4) for x, y in map(_compute_gradients, (result, truth)))
    return compute_weighted_mean((actual - want).abs(), avg_pool2d(mask[..., :-1, :-1], 4))


def compute_flat_region_loss(error: Tensor, true_luma: Tensor, mask: Tensor) -> Tensor:
    """Return the error and its gradients, weighted up where the background is uniform."""
    across, down = _compute_gradients(true_luma)
    busy = avg_pool2d(pad(across.abs() + down.abs(), (0, 1, 0, 1), "replicate"), 8)
    plain = interpolate(3 / (busy + 2), scale_factor=4.0, mode="bilinear") * avg_pool2d(mask, 2)
    small = avg_pool2d(error, 2)
    across, down = _compute_gradients(small)
    seen = small[..., :-1, :-1].abs() + 2 * (across.abs() + down.abs())
    return (torch.log1p(seen / 8) * 8 * plain[..., :-1, :-1]).mean() / (mask.mean() + 1e-4)


def compute_ssim_loss(result: Tensor, truth: Tensor, mask: Tensor, cell: int = 2) -> Tensor:
    """1 - SSIM, over windows of 3×3 cells."""

    def pool_locally(image: Tensor) -> Tensor:
        cells = avg_pool2d(image, cell) if cell > 1 else image
        rows = cells[..., :-2, :] + cells[..., 1:-1, :] + cells[..., 2:, :]  # much faster than pooling
        return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9

    a, b = pool_locally(result), pool_locally(truth)
    spread = pool_locally(result.square() + truth.square()) - a * a - b * b
    shared = pool_locally(result * truth) - a * b
    similarity = (2 * a * b + 6.5) * (2 * shared + 58.5) / ((a * a + b * b + 6.5) * (spread + 58.5))
    return compute_weighted_mean(1 - similarity, pool_locally(mask))
