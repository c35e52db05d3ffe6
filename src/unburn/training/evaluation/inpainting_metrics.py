"""Inpainting metrics on paired clips, as defined by the ChaLearn challenge and Kim et al."""

import logging
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from skimage.metrics import structural_similarity

from unburn import api
from unburn.imaging.operations import Array
from unburn.options import Options
from unburn.training.data.paired_clips import OcclusionAwareFlow, find_pairs, load_clip

logger = logging.getLogger(__name__)

_MIN_MSE = 1e-6  # caps the PSNR of a frame at 60 dB


def compute_clip_metrics(prediction: Array, target: Array) -> dict[str, float]:
    """Return per-frame metrics, averaged over two uint8 RGB clips that are scaled to [0, 1]."""
    normalized = prediction.astype(np.float32) / 255
    frame_mse = np.square(normalized - target / np.float32(255)).mean((1, 2, 3))
    ssim = fmean(
        structural_similarity(
            *frames, win_size=3, data_range=255, channel_axis=2, use_sample_covariance=False
        )
        for frames in zip(prediction, target, strict=True)
    )
    warping_errors = []
    for index in range(1, len(target)):
        if (flow := OcclusionAwareFlow(target[index - 1], target[index])).visible.any():
            warping_errors.append(
                np.square(normalized[index] - flow.warp(normalized[index - 1])).sum(2)[flow.visible].mean()
            )
    return {
        "mse": float(frame_mse.mean()),
        "psnr": float(-10 * np.log10(np.maximum(frame_mse, _MIN_MSE)).mean()),
        "dssim": (1 - ssim) / 2,
        "warping_error": fmean(warping_errors or [0]),
    }


def evaluate_inpainting(
    dataset_directory: Path, bvdnet_path: Path | None, skip_erasing: bool
) -> dict[str, float]:
    """Erase each clip and return the mean metrics.

    `bvdnet_path` replaces the default eraser. With `skip_erasing`, the captioned clips are measured.
    """
    pairs, clip_metrics = find_pairs(dataset_directory, "dev"), []
    with TemporaryDirectory() as temporary_directory:
        for captioned, clean in pairs:
            erased = captioned if skip_erasing else Path(temporary_directory) / "erased.mp4"
            if not skip_erasing:
                api.erase(captioned, erased, Options(eraser=bvdnet_path, lossless=True, overwrite=True))
            clip_metrics.append(compute_clip_metrics(*load_clip(erased, clean)))
            logger.info("%s: %.2f dB", captioned.name, clip_metrics[-1]["psnr"])
    return {"clips": len(clip_metrics)} | {
        name: fmean(metrics[name] for metrics in clip_metrics) for name in clip_metrics[0]
    }
