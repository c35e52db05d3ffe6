"""The U-Net that the segmentation, matting and fusion networks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (size - 1) // 2
    filters = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(filters, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = conv(width, width, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv(features)


class UNet(nn.Module):
    """Runs at half resolution and below, and unpacks its output to full resolution.

    Both sides of the input must be multiples of 2 to the power of the number of widths.
    """

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...], stem: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(inputs, widths[0], stem, 2), conv(widths[0], widths[0]))
        self.down = nn.ModuleList(
            nn.Sequential(conv(fine, coarse, stride=2), _Residual(coarse))
            for fine, coarse in pairwise(widths)
        )
        self.middle = _Residual(widths[-1], dilation=2)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(conv(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(2 * widths[0], 4 * outputs, 1)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, inputs: Tensor) -> Tensor:
        skips = [self.stem(inputs)]
        for down in self.down:
            skips.append(down(skips[-1]))
        features = self.middle(skips[-1])
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.up[level](skips[level] + coarse)
        return functional.pixel_shuffle(self.head(torch.cat([features, skips[0]], 1)).contiguous(), 2)
