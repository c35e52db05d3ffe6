"""The boxes to erase over time, in region groups: chains of boxes that touch in space and time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from unburn.geometry import Box
from unburn.intervals import IntervalIndex, merge_intervals
from unburn.overlays import Kind, Overlay

_TIME_TOLERANCE = 0.0007  # seconds by which a rounded time may miss its frame
_MAX_GROUP_GAP_SECONDS = 0.2
# Margins around a line, along and across it: a multiple of its size, plus pixels.
_MARGIN_ALONG, _MARGIN_ACROSS = (1.3, 16), (0.6, 14)
_ROI_ALIGNMENT = 4
_MAX_MARGIN_SIZE = 160
_VERTICAL_ASPECT_RATIO = 1.5


@dataclass(frozen=True)
class EraseRegion:
    """A box to erase, in the frame's own pixels, from `start` until just before `end`."""

    start: float
    end: float
    box: Box
    is_dynamic: bool
    erase_entire_box: bool
    overlay_id: int
    group: int = 0


def get_context_box(box: Box) -> Box:
    """Return a line's box with room for its background box, shadow and emoji."""
    size = min(box.min_side, _MAX_MARGIN_SIZE)
    along, across = (factor * size + pixels for factor, pixels in (_MARGIN_ALONG, _MARGIN_ACROSS))
    return (
        box.pad(across, along) if box.height > _VERTICAL_ASPECT_RATIO * box.width else box.pad(along, across)
    )


def get_roi(boxes: list[Box], frame_bounds: Box) -> Box:
    return Box.from_union(map(get_context_box, boxes)).align_to_grid(_ROI_ALIGNMENT).intersect(frame_bounds)


def _are_adjacent(box: Box, other: Box) -> bool:
    return bool(get_context_box(box).intersect(other).area or get_context_box(other).intersect(box).area)


def _assign_groups(regions: list[EraseRegion]) -> list[EraseRegion]:
    """Return `regions`, sorted by start time, with the connected components as groups."""
    parents = list(range(len(regions)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    recent: list[int] = []
    for index, region in enumerate(regions):
        recent = [other for other in recent if regions[other].end > region.start - _MAX_GROUP_GAP_SECONDS]
        for other in recent:
            if _are_adjacent(region.box, regions[other].box):
                parents[find_root(other)] = find_root(index)
        recent.append(index)
    return [replace(region, group=find_root(index)) for index, region in enumerate(regions)]


class EraseSchedule:
    def __init__(
        self,
        overlays: list[Overlay],
        to_storage_box: Callable[[Box], Box],
        time_range: tuple[float, float] = (0, math.inf),
        max_extension_seconds: float = 0,
    ) -> None:
        """`to_storage_box` converts displayed pixels to the frame's own.

        While an overlay is still visible, erasing continues for up to `max_extension_seconds` before and
        after its boxes' times, but never outside `time_range`.
        """
        erased, kept = [], []
        for overlay in overlays:
            for timed in overlay.boxes:
                box = to_storage_box(timed.box)
                region = EraseRegion(
                    timed.start, timed.end, box, timed.is_dynamic, timed.erase_entire_box, overlay.id
                )
                if overlay.erase and box.min_side >= 2:
                    erased.append(region)
                elif not overlay.erase and overlay.kind is not Kind.SCENE:
                    kept.append(region)
        erased.sort(key=lambda region: (region.start, region.box))
        self._regions = _assign_groups(erased)
        self._erased, self._kept = IntervalIndex(self._regions), IntervalIndex(kept)
        self.time_range, self.max_extension_seconds = time_range, max_extension_seconds
        self.max_roi_area = max((get_context_box(region.box).area for region in erased), default=0)

    def get_editable_ranges(self) -> list[tuple[float, float]]:
        """Return the sorted, disjoint time ranges outside which no frame is changed."""
        (start, end), margin = self.time_range, self.max_extension_seconds
        return merge_intervals(
            replace(
                region,
                start=min(region.start, max(region.start - margin, start)),
                end=max(region.end, min(region.end + margin, end)),
            )
            for region in self._regions
        )

    def get_active_regions(self, time: float) -> dict[int, list[EraseRegion]]:
        """Return the boxes to erase at `time`, by region group."""
        groups: dict[int, list[EraseRegion]] = {}
        for region in self._erased.find_at_time(time + _TIME_TOLERANCE):
            groups.setdefault(region.group, []).append(region)
        return groups

    def get_protected_boxes(self, time: float) -> list[Box]:
        """Return the boxes of overlays that stay. Their pixels are neither changed nor used as a source."""
        return [region.box for region in self._kept.find_at_time(time + _TIME_TOLERANCE)]
