"""The segmentation and matting networks, which predict text, shadow and box maps, and their training."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from unburn.imaging.operations import Array
from unburn.training import matte_data
from unburn.training.batches import compute_weighted_mean, sample_crop, unpack_batch
from unburn.training.layers import UNet
from unburn.training.loop import export_onnx, train_model

_BATCH, _CROP = 8, (96, 128)


class SegmentationNet(nn.Module):
    """Map the mean YUV image and its temporal std, and optionally a box mask, to `SegmentationMaps`."""

    def __init__(self, use_box_input: bool = False) -> None:
        super().__init__()
        self.use_box_input = use_box_input
        self.body = UNet(4 + use_box_input, 8, (16, 32, 48, 64), stem=4)

    def logits(self, inputs: Tensor) -> Tensor:
        luma, chroma, spread = inputs[:, :1], inputs[:, 1:3], inputs[:, 3:4]
        normalized = torch.cat(
            [(luma - 128) / 64, (chroma - 128) / 48, torch.log(1 + spread / 2), inputs[:, 4:]], 1
        )
        return self.body(
            normalized.contiguous(memory_format=torch.channels_last) if self.training else normalized
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return _decode_logits(self.logits(inputs))


def _decode_logits(logits: Tensor) -> Tensor:
    shares, shadow, luma, chroma, expected_error = logits.split([3, 1, 1, 2, 1], 1)
    maps = [
        shares.sigmoid(),
        (shadow - 2).sigmoid(),
        16 + 64 * luma,
        128 + 32 * chroma,
        (expected_error + 1).exp(),
    ]
    return torch.cat(maps, 1)


def _compute_losses(
    model: SegmentationNet, samples: list[Array], rng: np.random.Generator
) -> dict[str, Tensor]:
    chosen = [samples[index] for index in rng.integers(len(samples), size=_BATCH)]
    crops = [s[:, *sample_crop(s.shape, _CROP, rng)][..., :: rng.choice([1, 1, -1])] for s in chosen]
    truth = unpack_batch(crops, matte_data.MATTING_CHANNELS if model.use_box_input else matte_data.CHANNELS)
    occlusion, glyphs, background_box, shadow = (
        truth[name] / 255 for name in ("occlusion", "glyphs", "box", "shadow")
    )
    lines = [truth["lines"] / 255] if model.use_box_input else []
    logits = model.logits(torch.cat([truth["mean"], truth["std"] / 4, *lines], 1))
    _, alpha, color, expected_error = _decode_logits(logits).split([3, 1, 3, 1], 1)
    visible = 1 - occlusion
    with torch.no_grad():
        transmittance = 1 - alpha.clamp(max=0.85)
        restored = (truth["frame"] - (1 - transmittance) * color) / transmittance
        error = (restored - truth["behind"]).abs().mean(1, keepdim=True) * 1.5 + 0.3
        near = (
            max_pool2d(avg_pool2d(occlusion, 4), 3, 1, 1)
            .gt(0)
            .repeat_interleave(4, 2)
            .repeat_interleave(4, 3)
        )
    shadow_error = cross_entropy(logits[:, 3:4] - 2, shadow, reduction="none") + (alpha - shadow).abs()
    return {
        "occlusion": 2 * cross_entropy(logits[:, :1], occlusion),
        "glyphs": cross_entropy(logits[:, 1:2], glyphs),
        "box": 0.5 * cross_entropy(logits[:, 2:3], background_box),
        "shadow": 2 * (shadow_error * visible).mean(),
        "color": 0.02 * ((color - truth["shadow_color"]).abs() * (shadow * visible)).mean(),
        "expected_error": 0.03
        * compute_weighted_mean(error / expected_error + expected_error.log(), visible * (0.2 + near)),
        "_missed": compute_weighted_mean((logits[:, :1] < 0).float(), occlusion),
    }


def train(samples: list[Array], boxed_samples: list[Array], steps: int, directory: Path) -> list[Path]:
    """Train the segmentation network on `samples`, then fine-tune a matting network on `boxed_samples`."""
    torch.manual_seed(0)
    segmentation_net = SegmentationNet()
    train_model(
        segmentation_net,
        partial(_compute_losses, segmentation_net, samples),
        steps,
        4e-3,
        directory / "matte.pt",
    )
    matting_net = _create_matting_net(segmentation_net)
    train_model(
        matting_net,
        partial(_compute_losses, matting_net, boxed_samples),
        steps,
        3e-3,
        directory / "tracer.pt",
    )
    named = {"matte.onnx": segmentation_net, "tracer.onnx": matting_net}
    return [
        export_onnx(model, (1, 4 + model.use_box_input, 64, 96), directory / name)
        for name, model in named.items()
    ]


def _create_matting_net(segmentation_net: SegmentationNet) -> SegmentationNet:
    """Return a matting network with the outputs of `segmentation_net`: its box input has zero weights."""
    matting_net, weights = SegmentationNet(use_box_input=True), segmentation_net.state_dict()
    first = next(iter(weights))
    matting_net.load_state_dict({**weights, first: pad(weights[first], (0, 0, 0, 0, 0, 1))})
    return matting_net
