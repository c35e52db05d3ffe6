"""Training a CRNN recognizer, from scratch or from pretrained weights."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import ctc_loss

from unburn.errors import InputError, UsageError
from unburn.training.loop import export_onnx, select_device, train_model
from unburn.training.networks.crnn import CRNN, HEIGHT
from unburn.training.recognizer_data import LineDataset, WordDataset
from unburn.training.synth.assets import SynthesisAssets
from unburn.training.synth.words import Vocabulary

_BATCH_COLUMNS = 3200
_RATE = 3e-3
_TRANSFERRED_LAYERS = {
    "all": ("convolutions", "first", "last"),
    "last": ("convolutions", "first"),
    "lstms": ("convolutions",),
}
"""The layers that each fine-tuning mode loads. All modes but the first also freeze them."""


@dataclass(frozen=True)
class RecognizerTrainingConfig:
    """The options of `unburn train reader`."""

    samples: str = "lines"
    width: float = 1.0
    steps: int = 20_000
    start: Path | None = None
    tune: str = "all"


def _load_pretrained_layers(model: CRNN, start: Path, tune: str) -> None:
    try:
        saved = torch.load(start, "cpu")["model"]
        for name in _TRANSFERRED_LAYERS[tune]:
            part = model.get_submodule(name)
            part.load_state_dict({key: saved[f"{name}.{key}"] for key in part.state_dict()})
            part.requires_grad_(tune == "all")
    except Exception as error:
        raise InputError(f"{start} is not the reader.pt of a run with this --width; name one.") from error


def _compute_losses(
    model: CRNN, source: LineDataset | WordDataset, rng: np.random.Generator
) -> dict[str, Tensor]:
    crops, texts = source.batch(random.Random(int(rng.integers(2**62))), _BATCH_COLUMNS)
    chances = model.logits(torch.from_numpy(crops).to(select_device())).log_softmax(2)
    labels = torch.tensor([1 + source.alphabet.index(letter) for text in texts for letter in text])
    spans, lengths = torch.full([len(texts)], len(chances)), torch.tensor(list(map(len, texts)))
    total = ctc_loss(chances, labels.to(chances.device), spans, lengths, reduction="sum", zero_infinity=True)
    return {"ctc": total / len(labels)}


def train_reader(
    assets: SynthesisAssets, vocabulary: Vocabulary, recipe: RecognizerTrainingConfig, output_directory: Path
) -> Path:
    """Train into `output_directory`, resuming from its contents. Returns the ONNX file."""
    if recipe.tune != "all" and not recipe.start:
        raise UsageError("--tune says how to fine-tune an earlier reader; name its reader.pt with --from.")
    source = (
        LineDataset(assets, vocabulary)
        if recipe.samples == "lines"
        else WordDataset(assets, vocabulary, plain=recipe.samples == "plain-words")
    )
    torch.manual_seed(0)
    model = CRNN(source.alphabet, recipe.width)
    if recipe.start:
        _load_pretrained_layers(model, recipe.start, recipe.tune)
    train_model(
        model,
        lambda rng: _compute_losses(model, source, rng),
        recipe.steps,
        _RATE,
        output_directory / "reader.pt",
    )
    metadata = {"character": "\n".join(source.alphabet[:-1])}
    shape, free = (1, 1, HEIGHT, source.width or 128), () if source.width else (3,)
    return export_onnx(model, shape, output_directory / "reader.onnx", free, metadata)
