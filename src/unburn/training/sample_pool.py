"""A ring buffer of synthetic samples on the training device, which worker processes refill."""

import logging
import mmap
import multiprocessing
import os
import random
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from unburn.imaging.operations import Array

type FillSample = Callable[[Array, random.Random], None]

_logger = logging.getLogger(__name__)
_SLOTS_PER_WORKER = 16
_MAX_CONSECUTIVE_FAILURES = 100


def _fill_with_retries(fill_sample: FillSample, sample: Array, rng: random.Random) -> None:
    """Retry with other random draws, since some fonts fail on some glyphs and sizes."""
    for _ in range(_MAX_CONSECUTIVE_FAILURES):
        try:
            return fill_sample(sample, rng)
        except Exception as error:
            _logger.warning("Sample synthesis failed: %r", error)
    return fill_sample(sample, rng)


def _run_worker(fill_sample: FillSample, slots: Array, is_ready: Array, parent_id: int) -> None:
    rng = random.Random()
    while os.getppid() == parent_id:
        if is_ready.all():
            time.sleep(0.01)
        else:
            index = int(is_ready.argmin())
            _fill_with_retries(fill_sample, slots[index], rng)
            is_ready[index] = 1


class SamplePool:
    """Create it before CUDA is initialized, because it forks. Without workers, it synthesizes inline."""

    def __init__(
        self, fill_sample: FillSample, dtype: np.dtype[np.void], worker_count: int, capacity: int, device: str
    ) -> None:
        shape = max(worker_count, 1), _SLOTS_PER_WORKER
        self._fill_sample, self._rng = fill_sample, random.Random()
        self._slots: Array = np.ndarray(shape, dtype, mmap.mmap(-1, dtype.itemsize * shape[0] * shape[1]))
        self._is_ready: Array = np.ndarray(shape, np.uint8, mmap.mmap(-1, shape[0] * shape[1]))
        self._workers = [
            multiprocessing.get_context("fork").Process(
                target=_run_worker,
                args=(fill_sample, self._slots[index], self._is_ready[index], os.getpid()),
                daemon=True,
            )
            for index in range(worker_count)
        ]
        for worker in self._workers:
            worker.start()
        self._storage = torch.empty((capacity, dtype.itemsize), dtype=torch.uint8, device=device)
        self.sample_count = 0

    def collect_samples(self) -> None:
        """Move finished samples to the device, replacing the oldest."""
        if not self._workers:
            _fill_with_retries(self._fill_sample, self._slots[0, 0], self._rng)
            self._is_ready[0, 0] = 1
        elif not any(worker.is_alive() for worker in self._workers):
            raise RuntimeError("All sample synthesis workers have exited.")
        for worker, index in np.argwhere(self._is_ready):
            record = torch.from_numpy(self._slots[worker, index : index + 1].view(np.uint8))
            self._storage[self.sample_count % len(self._storage)].copy_(record)
            self._is_ready[worker, index], self.sample_count = 0, self.sample_count + 1

    def sample_records(self, output: Tensor) -> None:
        """Fill the uint8 tensor `output` [batch, record size] with random samples."""
        for row in output:
            row.copy_(self._storage[self._rng.randrange(min(self.sample_count, len(self._storage)))])


def split_fields(records: Tensor, dtype: np.dtype[np.void]) -> dict[str, Tensor]:
    """Return a view of the uint8 tensor `records` [batch, record size] for each field of `dtype`."""
    views = {}
    for name, (kind, offset, *_) in (dtype.fields or {}).items():
        values = records[:, offset : offset + kind.itemsize].view(getattr(torch, kind.base.name))
        views[name] = values.unflatten(1, kind.shape)
    return views
