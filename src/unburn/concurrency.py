"""CPU count, thread priority and background prefetching."""

import os
import sys
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import islice

from unburn.cpu_quota import read_cpu_quota


@cache
def get_cpu_count() -> int:
    """Return the number of logical CPUs that this process may use, given its affinity and cgroup quota."""
    cpu_count = os.process_cpu_count() or 1
    return min(cpu_count, read_cpu_quota() or cpu_count)


def lower_thread_priority() -> None:
    """Raise the calling thread's nice value. Only Linux applies nice values per thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)


def prefetch_items[T](items: Iterable[T], depth: int) -> Generator[T]:
    """Yield `items`, computing up to `depth` of them in advance on a background thread."""
    iterator = iter(items)
    pool = ThreadPoolExecutor(1)

    def fetch_next() -> list[T]:
        return list(islice(iterator, 1))

    try:
        pending = deque(pool.submit(fetch_next) for _ in range(depth))
        while fetched := pending.popleft().result():
            pending.append(pool.submit(fetch_next))
            yield fetched[0]
    finally:
        pool.shutdown(cancel_futures=True)
