"""BVDNet, the network of Kim et al. (2019), and the variants that the paper compares."""

from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, leaky_relu

TemporalKernel = tuple[int, ...]


@dataclass(frozen=True)
class BvdnetConfig:
    """Architecture options. The defaults are the paper's full model."""

    architecture: str = "3d-2d"
    width: float = 1.0
    frames: int = 5
    recurrence: bool = True
    residual: bool = True

    @property
    def window_size(self) -> int:
        """The number of input frames."""
        return 1 if self.architecture == "2d-2d" else self.frames


class _GatedConvolution(nn.Module):
    """A convolution multiplied by a learned sigmoid gate; 3D if `temporal_kernel` is given, otherwise 2D."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        stride: int = 1,
        dilation: int = 1,
        temporal_kernel: TemporalKernel | None = None,
    ) -> None:
        """`temporal_kernel` is the kernel size, stride and padding along the time axis."""
        super().__init__()
        self.conv: nn.Module
        self.norm: nn.Module
        if temporal_kernel:
            size, temporal_stride, padding = temporal_kernel
            self.conv = nn.Conv3d(
                in_channels,
                2 * out_channels,
                (size, 3, 3),
                (temporal_stride, stride, stride),
                (padding, dilation, dilation),
                (1, dilation, dilation),
            )
            self.norm = nn.BatchNorm3d(out_channels)
        else:
            self.conv = nn.Conv2d(in_channels, 2 * out_channels, 3, stride, dilation, dilation)
            self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, inputs: Tensor) -> Tensor:
        features, gate = self.conv(inputs).chunk(2, 1)
        return leaky_relu(self.norm(features), 0.2) * gate.sigmoid()


class BVDNet(nn.Module):
    """Predicts the center frame without captions from a window of frames and the previous output.

    The inputs are RGB in [0, 1], concatenated along channels. Height and width must be multiples of 8.
    """

    def __init__(self, config: BvdnetConfig, base_channels: int) -> None:
        """`base_channels` is the channel count of the first layer: 64 in the paper."""
        super().__init__()
        self.config = config
        channels1, channels2, channels3 = base_channels, 2 * base_channels, 4 * base_channels
        window_size, half_window_size, same_length, half_length = (
            config.window_size,
            (config.window_size + 1) // 2,
            (3, 1, 1),
            (3, 2, 1),
        )
        # Temporal kernels of the three encoder layers, the two skip connections and all later layers.
        layouts: dict[str, list[TemporalKernel | None]] = {
            "3d-2d": [
                same_length,
                half_length,
                (half_window_size, 1, 0),
                (window_size, 1, 0),
                (half_window_size, 1, 0),
                None,
            ],
            "3d-3d": [same_length, half_length, same_length, half_length, same_length, same_length],
            "2d-2d": [None] * 6,
        }
        *encoder_kernels, fine_skip_kernel, coarse_skip_kernel, decoder_kernel = layouts[config.architecture]
        channel_pairs = list(pairwise((3, channels1, channels2, channels3)))
        self.encoder = nn.ModuleList(
            _GatedConvolution(*pair, 2, temporal_kernel=kernel)
            for pair, kernel in zip(channel_pairs, encoder_kernels, strict=True)
        )
        self.skips = nn.ModuleList(
            [
                _GatedConvolution(channels1, channels1, temporal_kernel=fine_skip_kernel),
                _GatedConvolution(channels2, channels2, temporal_kernel=coarse_skip_kernel),
            ]
        )
        self.recurrence = (
            nn.Sequential(*(_GatedConvolution(*pair, 2) for pair in channel_pairs))
            if config.recurrence
            else None
        )
        self.bottleneck = nn.Sequential(
            *(
                _GatedConvolution(channels3, channels3, dilation=dilation, temporal_kernel=decoder_kernel)
                for dilation in (1, 2, 4)
            )
        )
        self.decoder = nn.ModuleList(
            _GatedConvolution(*pair, temporal_kernel=decoder_kernel)
            for pair in (
                (2 * channels3, channels3),
                (channels3 + channels2, channels2),
                (channels2 + channels1, channels1),
            )
        )
        self.head = nn.Conv2d(channels1, 3, 3, padding=1)
        nn.init.normal_(self.head.weight, std=0.01)

    @classmethod
    def from_config(cls, config: BvdnetConfig) -> BVDNet:
        """Build the model, with the channel count whose parameter count is closest to the 3D-2D model's."""

        def count_parameters(config: BvdnetConfig, base_channels: int) -> int:
            with torch.device("meta"):
                return sum(parameter.numel() for parameter in cls(config, base_channels).parameters())

        base_channels = max(2, round(64 * config.width))
        if config.architecture != "3d-2d":
            target_count = count_parameters(replace(config, architecture="3d-2d"), base_channels)
            base_channels = min(
                range(base_channels // 2, 2 * base_channels),
                key=lambda base_channels: abs(count_parameters(config, base_channels) - target_count),
            )
        return cls(config, base_channels)

    def forward(self, inputs: Tensor) -> Tensor:
        *frames, previous = inputs.split(3, 1)
        is_2d_decoder = self.config.architecture != "3d-3d"
        features = (frames[0] if self.config.architecture == "2d-2d" else torch.stack(frames, 2)) * 2 - 1
        levels = []
        for layer in self.encoder:
            levels.append(features := layer(features))
        levels[:2] = [skip(level) for skip, level in zip(self.skips, levels, strict=False)]
        if self.config.architecture == "3d-2d":
            levels = [level[:, :, 0] for level in levels]
        if self.recurrence:
            recurrent_features = self.recurrence(previous * 2 - 1)
            levels[2] = levels[2] + (recurrent_features if is_2d_decoder else recurrent_features[:, :, None])
        features = self.bottleneck(levels[2])
        for layer, level in zip(self.decoder, reversed(levels), strict=True):
            concatenated = torch.cat([features, level], 1)
            features = layer(
                interpolate(concatenated, scale_factor=2.0 if is_2d_decoder else (1.0, 2.0, 2.0))
            )
        image = self.head(features if is_2d_decoder else features[:, :, (self.config.window_size + 1) // 4])
        return image + (frames[len(frames) // 2] if self.config.residual else 0.5)


def create_patch_discriminator(base_channels: int) -> nn.Module:
    """A PatchGAN discriminator: one logit for each overlapping patch of 8×8 pixels."""
    return nn.Sequential(
        nn.Conv2d(3, base_channels, 4, 2),
        nn.LeakyReLU(0.2),
        nn.Conv2d(base_channels, 2 * base_channels, 3),
        nn.LeakyReLU(0.2),
        nn.Conv2d(2 * base_channels, 1, 1),
    )
