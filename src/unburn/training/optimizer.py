"""Muon for matrices and Adam for the rest, on float32 copies of reduced-precision parameters."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.03


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Apply five Newton-Schulz iterations toward the nearest semi-orthogonal matrices."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    result = matrices.mT if is_tall else matrices
    result = result / (result.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.baddbmm(result, polynomial, result, beta=3.4445)
    return result.mT if is_tall else result


@dataclass
class _ParameterGroup:
    """Parameters of one shape, stacked along a new first dimension."""

    parameters: list[Tensor]
    use_muon: bool
    master: Tensor
    momentum: Tensor
    variance: Tensor

    def stack_gradients(self) -> Tensor:
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        return torch.stack(gradients).float().contiguous()


class MuonOptimizer:
    """Has no host synchronization, so that a step can be captured in a CUDA graph.

    Create it while `module` is float32 on its final device; cast the module afterwards. Parameters with
    one dimension, or with "head." in their name, use Adam. A learning rate near 0.002 suits both.
    """

    def __init__(self, module: nn.Module) -> None:
        by_shape: dict[tuple[torch.Size, bool], list[Tensor]] = defaultdict(list)
        for name, parameter in module.named_parameters():
            by_shape[parameter.shape, parameter.ndim > 1 and "head." not in name].append(parameter)
        self._groups = []
        for (_, use_muon), parameters in by_shape.items():
            master = torch.stack([parameter.detach().float() for parameter in parameters]).contiguous()
            momentum, variance = torch.zeros_like(master), torch.full_like(master, 1e-6)
            self._groups.append(_ParameterGroup(parameters, use_muon, master, momentum, variance))

    @torch.no_grad()
    def step(self, learning_rate: Tensor | float) -> Tensor:
        """Apply the gradient scaled to unit norm, or a zero gradient if it overflowed. Returns its norm."""
        gradients = [group.stack_gradients() for group in self._groups]
        norm = torch.stack(torch._foreach_norm(gradients)).norm()
        for group, gradient in zip(self._groups, gradients, strict=True):
            gradient = torch.nan_to_num(gradient / norm, 0, 0, 0)
            if group.use_muon:
                group.momentum.lerp_(gradient, 0.05)
                matrices = gradient.lerp(group.momentum, 0.95).flatten(2)
                update = orthogonalize_matrices(matrices).reshape(gradient.shape)
                update = update * (0.2 * max(matrices.shape[1:]) ** 0.5) + _WEIGHT_DECAY * group.master
            else:
                group.momentum.lerp_(gradient, 0.1)
                update = 0.5 * group.momentum / (group.variance.lerp_(gradient.square(), 0.01).sqrt() + 1e-8)
            group.master.sub_(update * learning_rate)
            torch._foreach_copy_(group.parameters, group.master.unbind())
        return norm
