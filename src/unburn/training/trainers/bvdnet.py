"""Training BVDNet on paired clips with the paper's losses."""

import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unburn.concurrency import get_cpu_count
from unburn.erasing.bvdnet import get_window_indices
from unburn.errors import InputError, UsageError
from unburn.imaging.operations import Array
from unburn.training import losses
from unburn.training.batches import compute_weighted_mean, unpack_batch
from unburn.training.data.paired_clips import OcclusionAwareFlow, find_pairs, load_clip
from unburn.training.loop import export_onnx, train_model
from unburn.training.networks.bvdnet import BVDNet, BvdnetConfig, create_patch_discriminator

LOSS_NAMES = "l1", "gradient", "ssim", "warp", "gan"

_SEQUENCE_LENGTH = 5
_EPOCH_COUNT = 200
_ADAM_LEARNING_RATE, _MUON_LEARNING_RATE = 1e-3, 6e-3
_WARP_WEIGHT, _GAN_WEIGHT = 2.0, 0.01
_CLIP_CACHE_BYTES = 3e9


@dataclass(frozen=True)
class BvdnetTrainingConfig:
    """Training options. The defaults are the paper's."""

    losses: tuple[str, ...] = LOSS_NAMES[:4]
    batch: int = 128
    steps: int | None = None  # None: 200 epochs
    crop: int | None = None  # None: full frames
    muon: bool = False
    seed: int = 0


def _sample_crop(pair: Array, crop_size: int | None, rng: np.random.Generator) -> tuple[slice, slice]:
    """Choose a square crop of a captioned and clean frame pair, on a caption pixel with probability 0.8."""
    height, width = pair.shape[1:3]
    if crop_size is None:
        return np.s_[: height // 8 * 8, : width // 8 * 8]
    if crop_size > min(height, width):
        raise UsageError(f"--crop {crop_size} is larger than the clips, which are {width}×{height}.")
    changed_pixels = np.flatnonzero(cv2.absdiff(pair[0], pair[1])[..., 1] > 40)
    pixel_index = (
        rng.choice(changed_pixels)
        if len(changed_pixels) and rng.random() < 0.8
        else rng.integers(height * width)
    )
    top, left = (
        int(np.clip(center - rng.integers(crop_size // 4, crop_size * 3 // 4), 0, length - crop_size))
        for center, length in zip(divmod(pixel_index, width), (height, width), strict=True)
    )
    return np.s_[top : top + crop_size, left : left + crop_size]


def _sample_color_jitter(rng: np.random.Generator) -> Array:
    """Return a random 3×4 color matrix that changes saturation, contrast and brightness."""
    saturation, contrast, brightness = rng.uniform(0.8, 1.2, 3)
    linear = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    return brightness * np.column_stack([contrast * linear, np.full(3, 128 * (1 - contrast))])


def _sample_sequence(
    pair: Array, window_size: int, training_config: BvdnetTrainingConfig, rng: np.random.Generator
) -> Array:
    """Sample consecutive frames as a T×C×H×W array.

    The channels are the input window, the target, the warped previous target and its visibility mask.
    """
    length = pair.shape[1]
    if length < _SEQUENCE_LENGTH:
        raise InputError(f"A clip has only {length} frames; training requires at least {_SEQUENCE_LENGTH}.")
    frame_indices = rng.integers(length - _SEQUENCE_LENGTH + 1) + np.arange(_SEQUENCE_LENGTH)
    roi, flip_step, color_matrix = (
        _sample_crop(pair[:, frame_indices[2]], training_config.crop, rng),
        rng.choice([1, -1]),
        _sample_color_jitter(rng),
    )

    def load_augmented_frame(clip_index: int, frame_index: int) -> Array:
        return cv2.transform(pair[clip_index, frame_index][roi][:, ::flip_step], color_matrix)

    targets = [load_augmented_frame(1, frame_index) for frame_index in frame_indices]
    warped = [np.zeros((*targets[0].shape[:2], 4), np.uint8)] * _SEQUENCE_LENGTH
    for step, (previous, current) in enumerate(
        pairwise(targets) if "warp" in training_config.losses else (), 1
    ):
        flow = OcclusionAwareFlow(previous, current)
        warped[step] = np.dstack([flow.warp(previous), flow.visible])
    frames = [
        np.dstack(
            [
                *(
                    load_augmented_frame(0, input_index)
                    for input_index in get_window_indices(frame_index, window_size, length)
                ),
                target,
                warped_previous,
            ]
        )
        for frame_index, target, warped_previous in zip(frame_indices, targets, warped, strict=True)
    ]
    return np.stack(frames).transpose(0, 3, 1, 2)


class _TrainingModule(nn.Module):
    """The generator and its optional discriminator (the checkpoint key `critic`), trained together."""

    def __init__(self, model_config: BvdnetConfig, training_config: BvdnetTrainingConfig) -> None:
        super().__init__()
        self.network, self._training_config = BVDNet.from_config(model_config), training_config
        self.critic = (
            create_patch_discriminator(self.network.head.in_channels)
            if "gan" in training_config.losses
            else None
        )

    def _compute_frame_losses(self, prediction: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        target, full_mask = batch["target"], torch.ones_like(batch["visible"])
        terms: dict[str, Callable[[], Tensor]] = {
            "l1": lambda: (prediction - target).abs().mean() / 255,
            "gradient": lambda: losses.compute_gradient_loss(prediction - target, full_mask) / 255,
            "ssim": lambda: losses.compute_ssim_loss(prediction, target, full_mask, cell=1),
            "warp": lambda: (
                _WARP_WEIGHT
                * compute_weighted_mean((prediction - batch["warped"]).abs(), batch["visible"])
                / 255
            ),
        }
        selected = {name: term() for name, term in terms.items() if name in self._training_config.losses}
        if self.critic:
            real, fake = target / 128 - 1, prediction / 128 - 1
            frozen_parameters = {name: weight.detach() for name, weight in self.critic.named_parameters()}
            selected["gan"] = (
                _GAN_WEIGHT
                * softplus(-torch.func.functional_call(self.critic, frozen_parameters, fake)).mean()
            )
            discriminator_loss = softplus(-self.critic(real)) + softplus(self.critic(fake.detach()))
            selected["critic"] = _GAN_WEIGHT * discriminator_loss.mean()
        return selected

    def compute_losses(self, sequences: list[Array]) -> dict[str, Tensor]:
        window_size = self.network.config.window_size
        layout = {"frames": 3 * window_size, "target": 3, "warped": 3, "visible": 1}
        totals: dict[str, list[Tensor]] = defaultdict(list)
        previous = None
        for step in range(_SEQUENCE_LENGTH):
            batch = unpack_batch([sequence[step] for sequence in sequences], layout)
            frames = batch["frames"] / 255
            center_frame = frames[:, 3 * (window_size // 2) :][:, :3]
            previous = self.network(torch.cat([frames, center_frame if previous is None else previous], 1))
            for name, term in self._compute_frame_losses(255 * previous, batch).items():
                totals[name].append(term)
        return {name: torch.stack(terms).mean() for name, terms in totals.items()}


def train_bvdnet(
    dataset_directory: Path,
    model_config: BvdnetConfig,
    training_config: BvdnetTrainingConfig,
    output_directory: Path,
) -> Path:
    """Train BVDNet, resuming from a checkpoint in `output_directory`, and return the ONNX file's path."""
    if not training_config.losses or set(training_config.losses).difference(LOSS_NAMES):
        raise UsageError(
            f"--losses cannot be {','.join(training_config.losses)!r}; choose among {', '.join(LOSS_NAMES)}."
        )
    if training_config.crop and (training_config.crop % 8 or training_config.crop < 32):
        raise UsageError(f"--crop ({training_config.crop}) must be a multiple of 8 and at least 32.")
    pairs = find_pairs(dataset_directory, "train")
    load_cached_clip = lru_cache(int(_CLIP_CACHE_BYTES / load_clip(*pairs[0]).nbytes))(load_clip)
    torch.manual_seed(training_config.seed)
    module = _TrainingModule(model_config, training_config)

    def sample_sequence(rng: np.random.Generator) -> Array:
        return _sample_sequence(
            load_cached_clip(*pairs[rng.integers(len(pairs))]), model_config.window_size, training_config, rng
        )

    steps = training_config.steps or math.ceil(_EPOCH_COUNT * len(pairs) / training_config.batch)
    with ThreadPoolExecutor(get_cpu_count()) as pool:

        def compute_step_losses(rng: np.random.Generator) -> dict[str, Tensor]:
            seeds = rng.integers(2**62, size=training_config.batch) + training_config.seed
            return module.compute_losses(list(pool.map(sample_sequence, map(np.random.default_rng, seeds))))

        learning_rate = _MUON_LEARNING_RATE if training_config.muon else _ADAM_LEARNING_RATE
        train_model(
            module,
            compute_step_losses,
            steps,
            learning_rate,
            output_directory / "bvdnet.pt",
            plain=not training_config.muon,
        )
    shape, metadata = (
        (1, 3 * model_config.window_size + 3, 64, 96),
        {"bvdnet_frames": str(model_config.window_size)},
    )
    return export_onnx(module.network, shape, output_directory / "bvdnet.onnx", metadata=metadata)
