"""The fusion network, which blends a patch with pixels propagated from other frames, and its training."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, softsign

from unburn.erasing.fusion import damp_feedback
from unburn.erasing.inpainting.propagation import warp_state
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.training import fusion_data, losses
from unburn.training.batches import compute_weighted_mean, sample_crop, unpack_batch
from unburn.training.layers import UNet
from unburn.training.loop import export_onnx, train_model

_BATCH, _CROP = 6, (80, 128)  # in a narrower crop, the deepest layers see only padding to one side
_ROLLOUT_POOL_SIZE = 192  # batches sample from this many rollouts in progress, for diversity
# Short rollouts teach the most per step; long ones expose errors that accumulate.
_ROLLOUT_LENGTHS = (8,) * 6 + (40,)
_FEEDBACK_DAMPING = 0.4
_LAYOUT = {
    "sources": 16,
    "truth": 3,
    "before": 3,  # warped from the previous frame: result luma, true luma, and log variance
    "editable": 1,
}


class FusionNet(nn.Module):
    """Maps four states of Y, U, V and log variance to an image: a learned blend, plus a residual.

    The states are the patch itself, the past, the future and the previous result.
    """

    def __init__(self) -> None:
        super().__init__()
        self.body = UNet(18, 7, (24, 48, 64, 80), stem=2)

    def forward(self, inputs: Tensor) -> Tensor:
        images = [inputs[:, at : at + 3] for at in (0, 4, 8, 12)]
        log_variances = inputs[:, 3::4]
        # The prior weights each source by its precision, and gives the previous result almost no weight.
        prior = torch.cat([log_variances[:, :3].clamp(max=200), log_variances[:, 3:] + 160], 1) / -25
        start = _blend_images(images, prior)
        luma = start[:, :1]
        detail = luma - interpolate(avg_pool2d(luma, 8), scale_factor=8.0, mode="bilinear")
        offsets = softsign(torch.cat([*(image - start for image in images), detail], 1) / 16)
        features = torch.cat([3 * offsets, log_variances / 80 - 1, luma / 64 - 2], 1)
        output = self.body(
            features.contiguous(memory_format=torch.channels_last) if self.training else features
        )
        return _blend_images(images, prior + 2 * output[:, :4]) + 8 * output[:, 4:]


def _blend_images(images: list[Tensor], logits: Tensor) -> Tensor:
    weights = logits.clamp(-30, 30).exp().split(1, 1)
    a, b, c, d = (image * weight for image, weight in zip(images, weights, strict=True))
    return (a + b + c + d) / (weights[0] + weights[1] + weights[2] + weights[3])


@dataclass
class _Rollout:
    """A sample played forward and backward, so that each frame receives the network's previous result."""

    frames: Array
    mirror: tuple[int, int]
    negated: Array
    luma_offset: float  # levels; without it, bright scenes are biased toward mid-gray
    step: int
    rollout_length: int
    result: Array | None = None

    @classmethod
    def draw(cls, samples: list[Array], rng: np.random.Generator) -> _Rollout:
        sample = samples[rng.integers(len(samples))]
        mirror = int(rng.choice([1, -1])), int(rng.choice([1, 1, -1]))
        frames = sample[..., *sample_crop(sample.shape, _CROP, rng)][..., :: mirror[1], :: mirror[0]]
        negated = rng.random(3) < (0.1, 0.3, 0.3)
        level = float(frames[0, 12].mean())
        luma_offset = (rng.uniform(25, 230) - (255 - level if negated[0] else level)) * (rng.random() < 0.3)
        return cls(
            frames,
            mirror,
            negated,
            luma_offset,
            int(rng.choice([0, 0, 0, 2, 4])),
            int(rng.choice(_ROLLOUT_LENGTHS)),
        )

    def _get_frame_index(self, age: int) -> int:
        last = len(self.frames) - 1
        return last - abs(age % (2 * last) - last)

    def inputs(self) -> Array:
        now, last = self._get_frame_index(self.step), self._get_frame_index(self.step - 1)
        frame = self.frames[now].astype(np.float32)
        for first in (0, 4, 8, 12):
            frame[first : first + 3][self.negated] = 255 - frame[first : first + 3][self.negated]
            frame[first] += self.luma_offset
        truth, previous = frame[12:15], np.concatenate([frame[4:8], np.full_like(frame[:3], 255)])
        coded = self.frames[max(now, last)][16:20].astype(np.float32)
        flow = (coded[:2] * 256 + coded[2:] - 2**15) / fusion_data.FLOW_STEPS
        if self.result is not None and flow.max() < 250:
            box = Box(0, 0, *_CROP[::-1])
            flow = cv2.merge(list(flow)) * np.array(self.mirror, np.float32) * (now - last)
            states = (cv2.merge([*image, np.zeros(_CROP, np.float32)]) for image in self.result)
            result, truth_before = (warp_state(state, box, box, flow, box) for state in states)
            damped = damp_feedback(result, cv2.merge(list(frame[4:8])), _FEEDBACK_DAMPING)
            before = np.concatenate([cv2.split(result)[:1], cv2.split(truth_before)[::3]])
            previous = np.concatenate([cv2.split(damped), before])
        return np.concatenate([frame[:12], previous[:4], truth, previous[4:], frame[15:16]])


def _compute_losses(
    model: FusionNet,
    samples: list[Array],
    freeze_batch_norm: bool,
    clips: dict[int, _Rollout],
    rng: np.random.Generator,
) -> dict[str, Tensor]:
    model.body.train(not freeze_batch_norm)
    slots = rng.choice(_ROLLOUT_POOL_SIZE, _BATCH, replace=False).tolist()
    for slot in slots:
        if slot not in clips or clips[slot].step == clips[slot].rollout_length:
            clips[slot] = _Rollout.draw(samples, rng)
    batch = unpack_batch([clips[slot].inputs() for slot in slots], _LAYOUT)
    sources, truth, before, mask = batch.values()
    result = torch.lerp(sources[:, :3], model(sources), mask)
    for slot, pair in zip(slots, torch.stack([result.detach(), truth], 1).cpu().numpy(), strict=True):
        clips[slot].step, clips[slot].result = clips[slot].step + 1, pair

    error, luma, true_luma = result - truth, result[:, :1], truth[:, :1]
    # Warping loss: along the flow, the result should change as the ground truth does.
    followed = (before[:, 2:] < 1) * torch.exp(-(true_luma - before[:, 1:2]).square() / 400)
    flicker = (error[:, :1] - (before[:, :1] - before[:, 1:2])).abs()
    return {
        "l1": 0.1 * compute_weighted_mean(error.abs(), mask),
        "rms": 0.15 * losses.compute_rms_error(error, mask),
        "gradient": 0.02 * losses.compute_gradient_loss(error[:, :1], mask),
        "texture": 0.035 * losses.compute_texture_loss(luma, true_luma, mask),
        "traces": 0.12 * losses.compute_flat_region_loss(error, true_luma, mask),
        "ssim": losses.compute_ssim_loss(luma, true_luma, mask),
        "warp": 0.05 * compute_weighted_mean(flicker * followed, mask),
    }


def train(samples: list[Array], steps: int, directory: Path) -> Path:
    torch.manual_seed(0)
    model = FusionNet()
    train_model(
        model,
        partial(_compute_losses, model, samples, False, {}),
        steps * 3 // 5,
        2e-3,
        directory / "fusion-short.pt",
    )
    # Batch statistics cancel a bias that would accumulate at inference, so they are frozen from here on.
    train_model(
        model,
        partial(_compute_losses, model, samples, True, {}),
        -(-steps * 2 // 5),
        6e-4,
        directory / "fusion.pt",
    )
    return export_onnx(model, (1, 16, 64, 96), directory / "fusion.onnx")
