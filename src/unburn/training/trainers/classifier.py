"""Fitting the track classifier, on the tracks that the real tracker finds in synthetic videos."""

import logging
import multiprocessing
import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import numpy as np
import torch
import torch.nn.functional as F

from unburn.classification.classifier import CLASSES
from unburn.classification.features import compute_feature_matrix
from unburn.classification.relations import iter_relations
from unburn.devices import ComputeSettings
from unburn.file_io import write_atomically
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.media.frames import Frame
from unburn.options import Options
from unburn.overlays import Kind
from unburn.pipeline.recognition_queue import RecognitionQueue
from unburn.text_instances import TextInstance
from unburn.tracking.tracker import TextTracker
from unburn.training.synthesis.video.assets import VideoAssets
from unburn.training.synthesis.video.composition import SyntheticVideo
from unburn.training.synthesis.video.detector_samples import degrade_frames, sample_frame_size

_logger = logging.getLogger(__name__)
_FRAME_RATE = 15
_STEP_COUNT, _WEIGHT_DECAY = 150, 8e-3


@dataclass(frozen=True)
class LabelledVideo:
    """Each label is the true kind of one instance."""

    bounds: Box
    duration: float
    instances: list[TextInstance]
    labels: list[Kind]


def _label_instance(instance: TextInstance, lines_by_frame: list[list[tuple[Kind, Box]]]) -> Kind:
    """Return the kind of the topmost labelled line that most of the instance's boxes coincide with."""
    votes = Counter[Kind]()
    for timed_box in instance.timed_boxes:
        index = min(int((timed_box.start + timed_box.end) / 2 * _FRAME_RATE), len(lines_by_frame) - 1)
        matches = (
            kind
            for kind, box in reversed(lines_by_frame[index])
            if timed_box.box.intersection_over_area(box.pad(0.2 * box.min_side + 2)) > 0.6
        )
        votes[next(matches, Kind.SCENE)] += round((timed_box.end - timed_box.start) * _FRAME_RATE)
    kind = votes.most_common(1)[0][0]
    return Kind.MARK if kind is Kind.TICKER else kind


def track_synthetic_video(assets: VideoAssets, seed: int) -> LabelledVideo:
    rng = random.Random(seed)
    size, duration = sample_frame_size(rng, is_portrait=rng.random() < 0.33), rng.choice([2, 4, 6, 8, 8])
    video, bounds = SyntheticVideo(assets, rng, size, duration), Box(0, 0, *size)
    images, lines_by_frame = [], []
    for index in range(duration * _FRAME_RATE):
        image, graphics = video.render_frame(index / _FRAME_RATE)
        images.append(image)
        lines_by_frame.append(
            [(kind, Box(*map(round, line.rect))) for kind, graphic in graphics for line in graphic.lines]
        )
    frames = (
        Frame(av.VideoFrame.from_ndarray(planes, "yuv420p"), index / _FRAME_RATE, (index + 1) / _FRAME_RATE)
        for index, planes in enumerate(degrade_frames(images, rng))
    )
    with ThreadPoolExecutor(1) as executor:
        queue = RecognitionQueue(bounds, executor, None, Options())
        TextTracker(frames, bounds, [], ComputeSettings(thread_count=1), queue).track_frames(
            lambda time: None
        )
    instances = [instance for instance in queue.get_instances() if not instance.features.is_scrolling]
    return LabelledVideo(bounds, duration, instances, [_label_instance(i, lines_by_frame) for i in instances])


def _write_videos(assets: VideoAssets, paths: dict[int, Path]) -> None:
    for seed, path in paths.items():
        write_atomically(path, pickle.dumps(track_synthetic_video(assets, seed)))


def load_or_track_videos(
    assets: VideoAssets, directory: Path, count: int, worker_count: int
) -> list[LabelledVideo]:
    """Return `count` tracked videos, which are cached in `directory` so that an interrupted run resumes."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = {seed: directory / f"{seed}.pickle" for seed in range(count)}
    missing = [(seed, path) for seed, path in paths.items() if not path.exists()]
    create_process = partial(multiprocessing.get_context("fork").Process, target=_write_videos)
    workers = [
        create_process(args=(assets, dict(missing[index::worker_count]))) for index in range(worker_count)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return [pickle.loads(path.read_bytes()) for path in paths.values() if path.exists()]


def fit_classifier(videos: list[LabelledVideo]) -> dict[str, Array]:
    """Fit a multinomial logistic regression. Returns the contents of classifier.npz.

    A hidden layer fits the synthetic videos better, but is less accurate on real ones.
    """
    videos = [video for video in videos if video.instances]
    matrices = [
        compute_feature_matrix(v.instances, list(iter_relations(v.instances)), v.bounds, v.duration)
        for v in videos
    ]
    features = torch.from_numpy(np.vstack(matrices))
    labels = torch.tensor([CLASSES.index(kind) for video in videos for kind in video.labels])
    # A video with hundreds of tracks must not outweigh the others.
    sample_weights = torch.tensor(
        [max(len(video.labels), 10) ** -0.5 for video in videos for _ in video.labels]
    )
    weight = torch.zeros(features.shape[1], len(CLASSES), requires_grad=True)
    bias = torch.zeros(len(CLASSES), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_STEP_COUNT, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        losses = F.cross_entropy(features @ weight + bias, labels, reduction="none")
        loss = losses @ sample_weights / sample_weights.sum() + _WEIGHT_DECAY * weight.square().sum()
        torch.autograd.backward(loss)
        return loss

    optimizer.step(compute_loss)
    _logger.info("Fitted the classifier on %d tracks: loss %.3f", len(labels), compute_loss().item())
    return {"weight": weight.detach().numpy(), "bias": bias.detach().numpy()}
