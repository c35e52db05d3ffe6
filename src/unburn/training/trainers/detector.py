"""Training the overlay detector, for a fixed wall-clock duration."""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from unburn.inference.detector_input import ATTRIBUTE_STRIDE, INPUT_CHANNELS
from unburn.overlays import Kind
from unburn.training.checkpoints import save_atomically
from unburn.training.networks.detector import DetectorNet
from unburn.training.optimizer import MuonOptimizer
from unburn.training.sample_pool import SamplePool, split_fields
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.synthesis.video.detector_samples import (
    GRAPHIC_FLAG,
    IS_PORTRAIT,
    KIND_CODES,
    LOG_THICKNESS_SCALE,
    LONG_SIDE,
    SAMPLE_DTYPE,
    SHORT_SIDE,
    fill_sample,
)

WEIGHTS_NAME = "detector.pt"

_logger = logging.getLogger(__name__)
_WARMUP_STEPS, _REPORT_INTERVAL_SECONDS = 150, 20
_REFERENCE_THICKNESS = 14  # pixels; thicker lines get less weight per pixel

type Losses = dict[str, Tensor]


def _augment_input(packed: Tensor) -> Tensor:
    """Vary brightness, contrast, hue and the direction of time; none of them changes a label."""

    def sample_uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(packed), 1, 1, 1, device=packed.device)

    luma, u, v, neighbors, position = packed.float().split([4, 1, 1, 4, 2], 1)
    strength = (sample_uniform(0, 1) > 0.4).float()
    gain, pivot = 1 + strength * sample_uniform(-0.22, 0.12), sample_uniform(16, 235)
    angle, saturation = strength * sample_uniform(-0.7, 0.7), 1 + strength * sample_uniform(-0.35, 0.2)
    cos, sin, u, v = saturation * angle.cos(), saturation * angle.sin(), u - 128, v - 128
    neighbors = torch.where(sample_uniform(0, 1) > 0.8, neighbors.flip(1), neighbors)
    luma, neighbors = ((pivot + gain * (plane - pivot)).clamp(0, 255) for plane in (luma, neighbors))
    return torch.cat([luma, 128 + cos * u - sin * v, 128 + sin * u + cos * v, neighbors, position], 1)


def _compute_losses(model: DetectorNet, batch: dict[str, Tensor], shape: tuple[int, int]) -> Losses:
    """Each loss is a sum over pixels, divided by a constant near the mean total weight of a frame."""
    height, width = shape
    packed = batch["packed"].view(-1, INPUT_CHANNELS, height // 2, width // 2)
    maps, attributes = model(_augment_input(packed))
    targets = torch.stack([batch["core"], batch["glyphs"]], 1).view(-1, 2, height, width) / 255
    code, log_thickness, is_ignored = (
        batch[name].view(-1, 1, height // ATTRIBUTE_STRIDE, width // ATTRIBUTE_STRIDE)
        for name in ("kind", "log_thickness", "is_ignored")
    )
    kind, log_thickness = code % GRAPHIC_FLAG, log_thickness / LOG_THICKNESS_SCALE
    is_overlay, is_mark = kind > KIND_CODES[Kind.SCENE], kind == KIND_CODES[Kind.MARK]
    is_valid = (is_ignored == 0) | (kind > 0)
    line_weight = (_REFERENCE_THICKNESS / log_thickness.exp()).clamp(0.35, 1.5) * (0.4 + 0.9 * is_overlay)
    weight = torch.where(kind > 0, line_weight, 0.8) * is_valid
    entropy = F.avg_pool2d(
        F.binary_cross_entropy_with_logits(maps, targets, reduction="none"), ATTRIBUTE_STRIDE
    )
    losses = {"core": (entropy[:, :1] * weight).sum(), "glyphs": 0.6 * (entropy[:, 1:] * weight).sum()}

    core = F.avg_pool2d(targets[:, :1], ATTRIBUTE_STRIDE) * (kind > 0) * line_weight
    # Whatever is detected outside the labelled lines is real scene text or no text at all.
    detected = F.avg_pool2d(maps[:, :1].detach().sigmoid(), ATTRIBUTE_STRIDE) * (kind == 0) * is_valid
    losses["thickness"] = ((attributes[:, :1] - log_thickness).abs() * core).sum()
    for index, (name, target, class_weight) in enumerate(
        [
            ("overlay", is_overlay, 1.5 * core + 0.5 * detected),
            ("mark", is_mark, 0.7 * core * is_overlay),
            ("title", kind == KIND_CODES[Kind.TITLE], 0.2 * core * is_overlay * ~is_mark),
            ("graphic", code >= GRAPHIC_FLAG, 0.5 * core),
        ],
        start=1,
    ):
        logits = attributes[:, index : index + 1]
        losses[name] = F.binary_cross_entropy_with_logits(
            logits, target.float(), class_weight, reduction="sum"
        )
    return {name: loss / 150 for name, loss in losses.items()}


def _capture_graph(run_step: Callable[[], Losses]) -> Callable[[], Losses]:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(2):
            run_step()
    with torch.cuda.graph(graph, stream=stream):
        losses = run_step()
    torch.cuda.synchronize()

    def replay_step() -> Losses:
        graph.replay()
        return losses

    return replay_step


def train_detector(
    assets: VideoAssets,
    output_directory: Path,
    seconds: float,
    device: str,
    worker_count: int,
    peak_learning_rate: float = 2e-3,
) -> Path:
    """Train for `seconds`, from the weights in `output_directory` if it has them. Returns their path."""
    deadline, weights_path = time.monotonic() + seconds, output_directory / WEIGHTS_NAME
    batch_size, capacity = (8, 7000) if device == "cuda" else (1, 300)
    pool = SamplePool(partial(fill_sample, assets), SAMPLE_DTYPE, worker_count, capacity, device)
    torch.backends.cudnn.benchmark = True
    model = DetectorNet().to(device)
    if weights_path.exists():
        model.load_state_dict(torch.load(weights_path))
    optimizer, learning_rate = MuonOptimizer(model), torch.zeros((), device=device)
    if device == "cuda":
        model.to(torch.bfloat16, memory_format=torch.channels_last)  # type: ignore[call-overload]
    records = torch.empty((batch_size, SAMPLE_DTYPE.itemsize), dtype=torch.uint8, device=device)
    fields, landscape_count = split_fields(records, SAMPLE_DTYPE), IS_PORTRAIT.count(False)

    def run_step() -> Losses:
        model.zero_grad()
        landscape, portrait = (
            _compute_losses(
                model,
                {name: field[:, part].flatten(0, 1).contiguous() for name, field in fields.items()},
                shape,
            )
            for part, shape in [
                (slice(landscape_count), (SHORT_SIDE, LONG_SIDE)),
                (slice(landscape_count, None), (LONG_SIDE, SHORT_SIDE)),
            ]
        )
        losses = {
            name: (landscape[name] + portrait[name]) / (batch_size * len(IS_PORTRAIT)) for name in landscape
        }
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step(learning_rate)
        return {name: loss.detach() for name, loss in losses.items()}

    def save_weights() -> None:
        weights = {
            name: value.detach().half().cpu().contiguous() for name, value in model.state_dict().items()
        }
        save_atomically(weights, weights_path)

    while pool.sample_count < 4 * batch_size:
        pool.collect_samples()
        time.sleep(0.01)
    pool.sample_records(records)
    step = _capture_graph(run_step) if device == "cuda" else run_step
    start_time = report_time = time.monotonic()
    step_count, history = 0, []
    while (now := time.monotonic()) < deadline:
        step_count += 1
        remaining = (deadline - now) / (deadline - start_time)
        learning_rate.fill_(peak_learning_rate * min(step_count / _WARMUP_STEPS, 1, 1.4 * remaining + 0.01))
        pool.collect_samples()
        pool.sample_records(records)
        losses = step()
        history.append(torch.stack(list(losses.values())).cpu())
        if now - report_time > _REPORT_INTERVAL_SECONDS:
            means = zip(losses, torch.stack(history).mean(0).tolist(), strict=True)
            terms = " ".join(f"{name} {mean:.4f}" for name, mean in means)
            _logger.info("Step %d, %d samples: %s", step_count, pool.sample_count, terms)
            save_weights()
            report_time, history = now, []
    save_weights()
    return weights_path
