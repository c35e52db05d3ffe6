"""Training and exporting the models that learn from an asset directory: see docs/model-card.md."""

import io
from pathlib import Path

import numpy as np

from unburn.concurrency import get_cpu_count
from unburn.devices import ComputeSettings
from unburn.file_io import write_atomically
from unburn.training.loop import select_device
from unburn.training.model_export import export_detector, export_extension_head
from unburn.training.synthesis.sentences import build_alphabet
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.trainers.classifier import fit_classifier, load_or_track_videos
from unburn.training.trainers.detector import train_detector
from unburn.training.trainers.recognizer import load_or_encode_lines, train_extension_head


def build_detector(assets: VideoAssets, output_directory: Path, seconds: float) -> Path:
    worker_count = max(get_cpu_count() - 1, 1)
    weights_path = train_detector(assets, output_directory, seconds, str(select_device()), worker_count)
    return export_detector(weights_path, output_directory)


def build_classifier(assets: VideoAssets, output_directory: Path, video_count: int) -> Path:
    """The tracks come from the bundled detector."""
    videos = load_or_track_videos(assets, output_directory / "videos", video_count, get_cpu_count())
    weights, archive = fit_classifier(videos), io.BytesIO()
    np.savez(archive, weight=weights["weight"], bias=weights["bias"])
    write_atomically(path := output_directory / "classifier.npz", archive.getvalue())
    return path


def build_extension_head(
    assets: VideoAssets, output_directory: Path, line_count: int, step_count: int
) -> Path:
    alphabet = build_alphabet(assets.words)
    lines = load_or_encode_lines(assets, alphabet, output_directory / "lines", line_count, ComputeSettings())
    return export_extension_head(
        train_extension_head(lines, alphabet, output_directory, step_count), output_directory
    )
