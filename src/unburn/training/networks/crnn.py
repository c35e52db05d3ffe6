"""The CRNN of Shi et al., as used by Słucki et al.: seven convolutions, two bidirectional LSTMs and CTC."""

import unicodedata
from typing import Self

import torch
from torch import Tensor, nn

HEIGHT = 32
STRIDE = 4  # input pixels per output time step

_CHANNELS = 64, 128, 256, 256, 512, 512, 512
_POOL_SIZES = (2, 2), (2, 2), None, (2, 1), None, (2, 1), None
_HIDDEN_SIZE = 256


class _CharacterHead(nn.Module):
    """A linear layer in which a Hangul syllable's weights are its own plus those of its jamo.

    Rare syllables thus benefit from the jamo that they share with frequent ones. `own` and `shared`
    are `state_dict` keys of saved checkpoints.
    """

    def __init__(self, in_features: int, alphabet: str) -> None:
        super().__init__()
        decompositions = [unicodedata.normalize("NFD", c) if "가" <= c <= "힣" else "" for c in alphabet]
        jamo = sorted(set("".join(decompositions)))
        self.own = nn.Linear(in_features, 1 + len(alphabet))
        self.shared = nn.Parameter(torch.zeros(len(jamo), in_features))
        jamo_membership = torch.tensor(
            [[float(letter in decomposition) for letter in jamo] for decomposition in ["", *decompositions]]
        )
        self.jamo_membership: Tensor
        self.register_buffer("jamo_membership", jamo_membership, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.linear(
            features, self.own.weight + self.jamo_membership @ self.shared, self.own.bias
        )


class CRNN(nn.Module):
    """Maps grayscale crops (N×1×32×W) to probabilities of the blank and each character (N×W/4×(1+A))."""

    def __init__(self, alphabet: str, width: float = 1.0) -> None:
        super().__init__()
        base_channels = max(2, round(64 * width))
        channels, hidden_size = (
            [1, *(base_channels * c // 64 for c in _CHANNELS)],
            base_channels * _HIDDEN_SIZE // 64,
        )
        layers: list[nn.Module] = []
        for index, pool in enumerate(_POOL_SIZES):
            size, padding = ((3, 3), (1, 1)) if index < 6 else ((2, 3), (0, 1))
            layers.append(nn.Conv2d(channels[index], channels[index + 1], size, 1, padding, bias=False))
            layers += [nn.MaxPool2d(pool)] if pool else []
            layers += [nn.BatchNorm2d(channels[index + 1]), nn.ReLU(inplace=True)]
        self.convolutions = nn.Sequential(*layers)
        self.first = nn.LSTM(channels[-1], hidden_size, bidirectional=True)
        self.last = nn.LSTM(2 * hidden_size, hidden_size, bidirectional=True)
        self.head = _CharacterHead(2 * hidden_size, alphabet)

    def train(self, mode: bool = True) -> Self:
        """Set the training mode; frozen convolutions also keep their batch normalization statistics."""
        super().train(mode)
        self.convolutions.train(mode and next(self.convolutions.parameters()).requires_grad)
        return self

    def logits(self, crops: Tensor) -> Tensor:
        """Return logits with time as the first axis."""
        columns = self.convolutions(crops)[:, :, 0].permute(2, 0, 1)
        context = self.first(columns)[0] + columns
        return self.head(self.last(context)[0] + context)

    def forward(self, crops: Tensor) -> Tensor:
        return self.logits(crops).softmax(2).transpose(0, 1)
