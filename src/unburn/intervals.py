"""Time intervals: lookup and merging."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

_BUCKET_SECONDS = 2.0


class Interval(Protocol):
    @property
    def start(self) -> float: ...

    @property
    def end(self) -> float: ...


def _get_bucket_range(start: float, end: float) -> range:
    return range(int(start // _BUCKET_SECONDS), int(end // _BUCKET_SECONDS) + 1)


class IntervalIndex[T: Interval]:
    """Finds the intervals that overlap a time range, using fixed-length buckets."""

    def __init__(self, intervals: Iterable[T]) -> None:
        self._buckets: dict[int, list[T]] = defaultdict(list)
        for interval in intervals:
            for bucket in _get_bucket_range(interval.start, interval.end):
                self._buckets[bucket].append(interval)

    def find_overlapping(self, start: float, end: float) -> list[T]:
        candidates = {
            id(interval): interval
            for bucket in _get_bucket_range(start, end)
            for interval in self._buckets.get(bucket, ())
        }
        return [
            interval for interval in candidates.values() if interval.start <= end and interval.end > start
        ]

    def find_at_time(self, time: float) -> list[T]:
        return self.find_overlapping(time, time)


def merge_intervals(intervals: Iterable[Interval], gap: float = 0.0) -> list[tuple[float, float]]:
    """Return the union of `intervals` as sorted (start, end) pairs, bridging gaps up to `gap` seconds."""
    merged: list[tuple[float, float]] = []
    for start, end in sorted((interval.start, interval.end) for interval in intervals):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def get_covered_duration(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in merge_intervals(intervals))
