"""A second CTC head for PP-OCRv6's frozen encoder, with the letters that its dictionary lacks."""

import torch.nn.functional as F
from torch import Tensor, nn

FEATURE_CHANNELS, FEATURE_ROWS = 384, 3

_WIDTH, _DEPTH, _KERNEL_SIZE, _DROPOUT = 160, 2, 3, 0.1


def pool_features(features: Tensor) -> Tensor:
    """Convert the encoder's [1, channels, rows, W] to [1, W / 2, channels × rows], PP-OCR's own columns."""
    return F.avg_pool2d(features, (1, 2)).reshape(1, FEATURE_CHANNELS * FEATURE_ROWS, -1).transpose(1, 2)


class ExtensionHead(nn.Module):
    """Returns logits [N, columns, classes]: the CTC blank, the alphabet, then the space."""

    def __init__(self, alphabet: str) -> None:
        super().__init__()
        feature_count = FEATURE_CHANNELS * FEATURE_ROWS
        self.normalization = nn.BatchNorm1d(feature_count, affine=False)
        self.projection, self.dropout = nn.Linear(feature_count, _WIDTH), nn.Dropout(_DROPOUT)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(_WIDTH),
                nn.GELU(),
                nn.Dropout(_DROPOUT),
                nn.Conv1d(_WIDTH, _WIDTH, _KERNEL_SIZE, padding=_KERNEL_SIZE // 2),
            )
            for _ in range(_DEPTH)
        )
        self.output_normalization, self.head = nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, len(alphabet) + 2)

    def forward(self, columns: Tensor) -> Tensor:
        normalized = self.normalization(columns.transpose(1, 2)).transpose(1, 2)
        hidden = self.projection(normalized).transpose(1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.head(self.dropout(F.gelu(self.output_normalization(hidden.transpose(1, 2)))))
