"""Training the recognizer's extension head, on cached features of PP-OCRv6's encoder."""

import logging
import random
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from unburn.devices import ComputeSettings
from unburn.recognition.extended_recognizer import ENCODER_OUTPUT, load_ppocr_recognizer
from unburn.training.checkpoints import save_atomically
from unburn.training.networks.recognizer import ExtensionHead, pool_features
from unburn.training.optimizer import MuonOptimizer
from unburn.training.synthesis.line_samples import LineSampleGenerator
from unburn.training.synthesis.video.assets import VideoAssets

WEIGHTS_NAME = "extension.pt"

_logger = logging.getLogger(__name__)
_SHARD_LINE_COUNT, _BATCH_SIZE = 500, 24
_PEAK_LEARNING_RATE, _WARMUP_STEPS, _CHECKPOINT_STEPS = 4e-3, 40, 200

type EncodedLine = tuple[Tensor, str]  # float16 [columns, features], and the label


def load_or_encode_lines(
    assets: VideoAssets, alphabet: str, directory: Path, count: int, settings: ComputeSettings
) -> list[EncodedLine]:
    """Return `count` lines, which are cached in `directory` so that an interrupted run resumes."""
    directory.mkdir(parents=True, exist_ok=True)
    generator, encoder = LineSampleGenerator(assets, alphabet), load_ppocr_recognizer(settings)
    lines: list[EncodedLine] = []
    for first_index in range(0, count, _SHARD_LINE_COUNT):
        if not (path := directory / f"{first_index}.pt").exists():
            rng, shard = random.Random(first_index), []
            for _ in range(min(_SHARD_LINE_COUNT, count - first_index)):
                image, label = generator.render_sample(rng)
                inputs = image.transpose(2, 0, 1)[::-1] / 127.5 - 1
                inputs = np.pad(inputs, [(0, 0), (0, 0), (0, -image.shape[1] % 8 + 8)])
                features = torch.from_numpy(encoder.run({"x": inputs[None]})[ENCODER_OUTPUT])
                shard.append((pool_features(features)[0].half().contiguous(), label))
            save_atomically(shard, path)
        lines += torch.load(path)
    return lines


def train_extension_head(
    lines: list[EncodedLine], alphabet: str, output_directory: Path, step_count: int
) -> Path:
    """Train up to step `step_count`, from the checkpoint in `output_directory`. Returns its path."""
    path, model, first_step = output_directory / WEIGHTS_NAME, ExtensionHead(alphabet), 0
    if path.exists():
        checkpoint = torch.load(path)
        model.load_state_dict(checkpoint["model"])
        first_step = checkpoint["step"]
    optimizer, rng, losses = MuonOptimizer(model), random.Random(first_step), []
    class_indices = {character: index for index, character in enumerate(alphabet + " ", 1)}
    lines = sorted(lines, key=lambda line: len(line[0]))  # so that a batch needs little padding
    for step in range(first_step + 1, step_count + 1):
        start = rng.randrange(len(lines))
        window = lines[max(start - len(lines) // 20, 0) : start + len(lines) // 20 + 1]
        features, labels = zip(*rng.choices(window, k=_BATCH_SIZE), strict=True)
        logits = model(pad_sequence(list(features), batch_first=True).float())
        loss = F.ctc_loss(
            logits.log_softmax(2).transpose(0, 1),
            torch.tensor([class_indices[character] for label in labels for character in label]),
            torch.tensor(list(map(len, features))),
            torch.tensor(list(map(len, labels))),
            zero_infinity=True,
        )
        model.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step(_PEAK_LEARNING_RATE * min(step / _WARMUP_STEPS, 1.01 - step / step_count))
        losses.append(loss.item())
        if step % _CHECKPOINT_STEPS == 0 or step == step_count:
            _logger.info("Step %d: loss %.4f per character", step, sum(losses) / len(losses))
            save_atomically({"model": model.state_dict(), "alphabet": alphabet, "step": step}, path)
            losses = []
    return path
