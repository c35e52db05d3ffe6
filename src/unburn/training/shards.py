"""Training samples on disk, generated in shards so that an interrupted run keeps finished ones."""

import io
import logging
import multiprocessing
import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from unburn.file_io import write_atomically
from unburn.imaging.operations import Array
from unburn.training.synth.assets import SynthesisAssets
from unburn.training.synth.backgrounds import BackgroundSampler

log = logging.getLogger(__name__)

SampleGenerator = Callable[[SynthesisAssets, BackgroundSampler, random.Random], Array]
_SHARD = 200


def _generate_shard(maker: SampleGenerator, assets: SynthesisAssets, count: int, path: Path) -> Path:
    cv2.setNumThreads(1)
    rng = random.Random(f"{path.parent.name}/{path.name}")
    sampler, buffer = BackgroundSampler(assets.footage, rng), io.BytesIO()
    np.save(buffer, np.stack([maker(assets, sampler, rng) for _ in range(count)]))
    write_atomically(path, buffer.getvalue())
    return path


def load_or_generate_samples(
    maker: SampleGenerator, assets: SynthesisAssets, count: int, directory: Path, workers: int
) -> list[Array]:
    """Return at least `count` samples, memory-mapped from `directory`; missing ones are generated."""
    paths = [directory / f"{index:04}.npy" for index in range(-(-count // _SHARD))]
    make = partial(_generate_shard, maker, assets, min(count, _SHARD))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for path in pool.map(make, [path for path in paths if not path.exists()]):
            log.info("%s: made shard %d of %d", directory.name, paths.index(path) + 1, len(paths))
    return [sample for path in paths for sample in np.asarray(np.load(path, mmap_mode="r"))]
