"""Saving tensors so that an interrupted run leaves the previous file intact."""

from pathlib import Path

import torch


def save_atomically(value: object, path: Path) -> None:
    torch.save(value, temporary_path := path.with_suffix(".tmp"))
    temporary_path.replace(path)
