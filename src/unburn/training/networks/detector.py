"""The overlay detector: finds lines of text and logos, and tells overlays from scene text."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unburn.training.networks.unet import UNet

ATTRIBUTE_COUNT = 5


class DetectorNet(nn.Module):
    """Takes the output of `pack_input`, as floats.

    Returns full-size logits (line core, glyph) and quarter-size attributes: log thickness, then the
    logits of overlay, of mark given overlay, of title given neither, and of graphic.
    """

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(
            48, 32 + ATTRIBUTE_COUNT, (32, 64, 96, 160), (1, 2, 2, 2), (1, 1, 1), attention_count=1
        )

    def forward(self, packed: Tensor) -> tuple[Tensor, Tensor]:
        image, neighbors, position = ((packed - 128) / 64).split([6, 4, 2], 1)
        change = 1.5 * F.softsign(8 * (neighbors - image[:, :4].mean(1, keepdim=True)))
        position = F.avg_pool2d(position, 2)
        coarse = [F.avg_pool2d(change.abs(), 2), position, position.square()]
        output = self.unet(torch.cat([F.pixel_unshuffle(torch.cat([image, change], 1), 2), *coarse], 1))[0]
        return 2 * F.pixel_shuffle(output[:, :32], 4) - 4, torch.cat(
            [output[:, 32:33] + 2.6, 2 * output[:, 33:]], 1
        )
