"""A resumable training loop for any device, and ONNX export."""

import copy
import io
import logging
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from unburn.file_io import write_atomically

log = logging.getLogger(__name__)

Losses = Callable[[np.random.Generator], dict[str, Tensor]]
"""Samples a batch and returns the loss terms. Terms whose names start with `_` are only logged."""

_SAVE_SECONDS = 60
_WARM_UP_STEPS = 150


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _get_lr_multiplier(step: int, steps: int) -> float:
    """Warm up, hold, then decay to zero. `steps` can be changed until the decay begins."""
    falling = max(0.0, (step / steps - 0.4) / 0.6)
    return min(1.0, (step + 1) / _WARM_UP_STEPS) * (1 - math.sqrt(falling))


def _orthogonalize_update(update: Tensor) -> Tensor:
    """Equalize the singular values of a convolution's update by Newton-Schulz iteration."""
    flat = update.flatten(1)
    matrix = (flat.T if flat.shape[0] > flat.shape[1] else flat) / (flat.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    matrix = matrix.T if flat.shape[0] > flat.shape[1] else matrix
    return matrix.reshape(update.shape) * 0.2 * math.sqrt(max(flat.shape))


class _Muon(torch.optim.Optimizer):
    """The Muon optimizer for convolution weights, which torch's own does not accept."""

    def __init__(self, filters: list[nn.Parameter], rate: float) -> None:
        super().__init__([{"params": filters}], {"lr": rate})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                weight.mul_(1 - 0.05 * group["lr"])
                weight.sub_(_orthogonalize_update(weight.grad.lerp(momentum, 0.95)), alpha=group["lr"])


def train_model(
    model: nn.Module, losses: Losses, steps: int, rate: float, checkpoint: Path, plain: bool = False
) -> None:
    """Train until `steps`, going on from `checkpoint` if it exists.

    Hidden layers learn by Muon on a schedule; if `plain`, everything learns by Adam at a steady rate.
    """
    model.to(select_device()).train()
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)
    learning = {name: p for name, p in model.named_parameters() if p.requires_grad}
    hidden = {name: p for name, p in learning.items() if p.ndim > 1 and "head" not in name and not plain}
    optimisers = [
        _Muon(list(hidden.values()), rate),
        torch.optim.Adam([p for name, p in learning.items() if name not in hidden], rate),
    ]
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, select_device())
        model.load_state_dict(saved["model"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        first = saved["step"]
        log.info("%s: resuming at step %d", checkpoint.stem, first)
    saved_at, history = time.monotonic(), defaultdict(list)
    for step in range(first, steps):
        terms = losses(np.random.default_rng(step))
        model.zero_grad()
        torch.stack([term for name, term in terms.items() if name[0] != "_"]).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate if plain else rate * _get_lr_multiplier(step, steps)
            optimiser.step()
        for name, term in terms.items():
            history[name.lstrip("_")].append(term.item())
        if step in (first, steps - 1) or time.monotonic() - saved_at > _SAVE_SECONDS:
            buffer, states = io.BytesIO(), [optimiser.state_dict() for optimiser in optimisers]
            torch.save({"model": model.state_dict(), "optimisers": states, "step": step + 1}, buffer)
            write_atomically(checkpoint, buffer.getvalue())
            means = "  ".join(f"{name} {fmean(values):.4f}" for name, values in history.items())
            log.info("%s: step %d of %d  %s", checkpoint.stem, step + 1, steps, means)
            saved_at, history = time.monotonic(), defaultdict(list)


def export_onnx(
    model: nn.Module,
    shape: tuple[int, ...],
    target: Path,
    dynamic_axes: tuple[int, ...] = (2, 3),
    metadata: dict[str, str] | None = None,
) -> Path:
    """Write `model` as ONNX. Its input has `shape`, except that the `dynamic_axes` take any size."""
    model, buffer = copy.deepcopy(model).cpu().eval(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (torch.zeros(shape),),
            buffer,  # type: ignore[arg-type]
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {axis: f"side{axis}" for axis in dynamic_axes}},
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    graph.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.helper.set_model_props(graph, metadata or {})
    write_atomically(target, graph.SerializeToString())
    return target
