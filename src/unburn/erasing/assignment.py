"""Assigning a matte and an opacity to every frame that shows an overlay."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice, takewhile

import numpy as np

from unburn.devices import ComputeSettings
from unburn.erasing.layers import Layer, LayeredFrame
from unburn.erasing.matte import Matte
from unburn.erasing.matting.appearance_changes import find_first_change
from unburn.erasing.matting.band_edges import find_band_edges
from unburn.erasing.matting.estimation import estimate_matte, get_text_height
from unburn.erasing.matting.temporal_difference import (
    ReferenceFrame,
    find_missed_pixels,
    find_wipe_edge_pixels,
)
from unburn.erasing.schedule import EraseRegion, EraseSchedule, get_roi
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.segmentation import rasterize_boxes
from unburn.media.frames import Frame

_MIN_EXTENSION_OPACITY = 0.08
_MIN_EXTENSION_SIGNIFICANCE = 20  # standard errors; neighboring edges are far from independent
_MAX_WIPE_RUN_LENGTH = 2  # frames
_MAX_BOX_JITTER = 2  # pixels
_NEXT_LINE_MARGIN = 0.2  # line heights


def _are_same_boxes(boxes: list[Box], others: list[Box]) -> bool:
    return len(boxes) == len(others) and bool(
        np.abs(np.subtract(sorted(boxes), sorted(others))).max() <= _MAX_BOX_JITTER
    )


def _get_overlay_ids(regions: list[EraseRegion]) -> tuple[int, ...]:
    return tuple(sorted({region.overlay_id for region in regions}))


def _overlaps_lines(boxes: Iterable[Box], lines: Iterable[Box]) -> bool:
    boxes = list(boxes)
    return any(box.intersect(line).area for line in lines for box in boxes)


class MatteAssigner:
    """Looks `window_length` frames ahead, and holds back `history_length` frames for backward extension."""

    def __init__(
        self,
        settings: ComputeSettings,
        schedule: EraseSchedule,
        window_length: int,
        history_length: int,
        refine_matte: Callable[[Matte], Matte],
    ) -> None:
        self._settings, self._schedule, self._refine_matte = settings, schedule, refine_matte
        self._window_length, self._history_length = window_length, history_length
        self._pending: deque[LayeredFrame] = deque()
        self._history: deque[LayeredFrame] = deque()
        self._missed_masks: dict[int, Array] = {}  # by group, for a run that continues past the window
        self._steady_mattes: dict[int, Matte] = {}  # by active group

    def assign_mattes(self, frames: Iterable[Frame]) -> Iterator[LayeredFrame]:
        schedule, pending, history = self._schedule, self._pending, self._history
        items = (
            LayeredFrame(
                frame, schedule.get_active_regions(frame.start), schedule.get_protected_boxes(frame.start)
            )
            for frame in frames
        )
        pending.extend(islice(items, self._window_length))
        while pending:
            item = pending[0]
            for group in item.regions:
                if group not in item.layers:
                    self._assign_run(group)
            for group in history[-1].regions.keys() - item.regions.keys() if history else ():
                self._extend_layer(group, history[-1].layers[group].matte, history[-1].frame, is_forward=True)
                self._steady_mattes.pop(group, None)
                self._missed_masks.pop(group, None)
            history.append(pending.popleft())
            pending.extend(islice(items, 1))
            if len(history) > self._history_length:
                yield history.popleft()
        yield from history

    def _assign_run(self, group: int) -> None:
        """Assign one matte to the first pending frames, as far as they show the same overlay in `group`."""
        first = self._pending[0]
        regions = first.regions[group]
        run = list(takewhile(lambda item: item.regions.get(group) == regions, self._pending))
        if any(region.is_dynamic for region in regions):
            run = run[:1]
        roi = get_roi([region.box for region in regions], first.frame.bounds)
        lines = [region.box for region in regions if not region.erase_entire_box]
        matte, opacities = Matte.from_boxes(roi, []), [1.0] * len(run)
        if lines:
            images = [item.frame.read(roi) for item in run]
            del images[find_first_change(images, [line.relative_to(roi) for line in lines]) :]
            matte, opacities = self._estimate_matte(
                group, roi, lines, images, self._read_previous(group, roi, lines)
            )
            if self._history and self._find_extension(group, matte, first.frame, is_forward=False):
                # The previous frame shows the overlay too, so it is no reference.
                matte, opacities = self._estimate_matte(group, roi, lines, images, None)
            if matte.is_faint and (steady_matte := self._find_steady_matte(group, regions)):
                matte = matte.add_mask(steady_matte.crop_to_roi(roi).inpaint_mask)
            matte = self._refine_matte(matte)
        matte = matte.add_boxes([region.box for region in regions if region.erase_entire_box])
        ends = [run[index].frame.read(roi) for index in (0, len(opacities) - 1)]
        band_edges = tuple(roi.top + row for row in find_band_edges(ends, matte.coverage_mask))
        matte = replace(matte, band_edges=band_edges, overlay_ids=_get_overlay_ids(regions))
        if lines and not matte.is_faint and not any(region.is_dynamic for region in regions):
            self._steady_mattes[group] = matte
        if len(opacities) == self._window_length:
            # A run that continues may end in a fade, which the next estimate must see from its start.
            opacities = opacities[: (len(opacities) + 1) // 2]
        else:
            self._missed_masks.pop(group, None)
        for item, opacity in zip(run, opacities, strict=False):
            item.layers[group] = Layer(matte, opacity)
        self._extend_layer(group, matte, first.frame, is_forward=False)

    def _find_steady_matte(self, group: int, regions: list[EraseRegion]) -> Matte | None:
        """Return the matte of the same overlays at full opacity, for faint frames of a slow fade."""
        overlay_ids, known_matte = _get_overlay_ids(regions), self._steady_mattes.get(group)
        if known_matte and known_matte.overlay_ids == overlay_ids:
            return known_matte
        runs = [
            (others, list(items))
            for others, items in groupby(self._pending, lambda item: item.regions.get(group, []))
            if others != regions
            and _get_overlay_ids(others) == overlay_ids
            and not any(other.is_dynamic or other.erase_entire_box for other in others)
        ]
        if not runs:
            return None
        others, items = max(runs, key=lambda run: len(run[1]))
        lines = [other.box for other in others]
        roi = get_roi(lines, items[0].frame.bounds)
        matte, _ = estimate_matte(
            self._settings,
            roi,
            [item.frame.read(roi) for item in items],
            lines,
            None,
            items[0].protected_boxes,
        )
        self._steady_mattes[group] = replace(matte, overlay_ids=overlay_ids)
        return self._steady_mattes[group]

    def _estimate_matte(
        self, group: int, roi: Box, lines: list[Box], images: list[Array], previous: ReferenceFrame | None
    ) -> tuple[Matte, list[float]]:
        """Estimate from `images`, the first pending frames, and add what the adjacent frames reveal."""
        first, size = self._pending[0], max(map(get_text_height, lines))
        before = previous.image if previous else None
        matte, opacities = estimate_matte(self._settings, roi, images, lines, before, first.protected_boxes)
        previous_regions = self._history[-1].regions.get(group, []) if self._history else []
        missed_mask = np.zeros_like(matte.inpaint_mask)
        if previous_regions == first.regions[group]:
            missed_mask = self._missed_masks.get(group, missed_mask)
        steady = [image for image, opacity in zip(images, opacities, strict=True) if opacity == 1]
        for index, reference in (0, previous), (-1, self._read_next(group, roi, len(images))):
            if reference:
                missed_mask = missed_mask | find_missed_pixels(matte, steady[index], reference, size)
        self._missed_masks[group] = missed_mask
        static_boxes = [region.box for region in previous_regions if not region.is_dynamic]
        if len(images) <= _MAX_WIPE_RUN_LENGTH and _are_same_boxes(lines, static_boxes):
            previous_matte = self._history[-1].layers[group].matte.crop_to_roi(roi)
            missed_mask = missed_mask | find_wipe_edge_pixels(matte, previous_matte, size)
        return matte.add_mask(missed_mask), opacities

    def _read_previous(self, group: int, roi: Box, lines: list[Box]) -> ReferenceFrame | None:
        """Return the frame before the pending ones, with its own overlay uncomposited."""
        if not self._history or _overlaps_lines(self._history[-1].protected_boxes, lines):
            return None
        item = self._history[-1]
        layer = item.get_erased_layers().get(group) or Layer(Matte.from_boxes(roi, []))
        box = Box.from_union([roi, layer.matte.box])
        matte = layer.matte.crop_to_roi(box).apply_opacity(layer.opacity)
        patch = matte.uncomposite_image(item.frame.read(box), item.compute_excluded_mask(group, box))
        area = roi.relative_to(box).slices
        return ReferenceFrame(patch.image[area], patch.uncertainty.alignment_weight[area] > 0.5)

    def _read_next(self, group: int, roi: Box, index: int) -> ReferenceFrame | None:
        if index >= len(self._pending):
            return None
        item = self._pending[index]
        boxes = [region.box for region in item.regions.get(group, [])] + item.protected_boxes
        boxes = [box.pad(_NEXT_LINE_MARGIN * box.min_side).relative_to(roi) for box in boxes]
        return ReferenceFrame(item.frame.read(roi), rasterize_boxes(boxes, (roi.height, roi.width)) == 0)

    def _extend_layer(self, group: int, matte: Matte, origin: Frame, is_forward: bool) -> None:
        for item, layer in self._find_extension(group, matte, origin, is_forward):
            item.layers[group] = layer

    def _find_extension(
        self, group: int, matte: Matte, origin: Frame, is_forward: bool
    ) -> list[tuple[LayeredFrame, Layer]]:
        """Return the frames after or before `origin` that show the overlay although no box says so.

        Subtitle times may have been edited, or be a frame short. If the overlay lasts longer than erasing
        may be extended, the last frame that is reached is masked but not erased, so that it is no source.
        """
        steady_matte = self._steady_mattes.get(group)
        if matte.is_faint and steady_matte and steady_matte.overlay_ids == matte.overlay_ids:
            matte = steady_matte
        items = list(self._pending if is_forward else reversed(self._history))
        is_buffer_full = len(items) == (self._window_length if is_forward else self._history_length)
        (start, end), extension = self._schedule.time_range, list[tuple[LayeredFrame, Layer]]()
        for item in items if matte.line_boxes and not matte.is_faint else ():
            other_boxes = (region.box for regions in item.regions.values() for region in regions)
            if (
                group in item.regions
                or group in item.layers
                or _overlaps_lines(other_boxes, matte.line_boxes)
            ):
                break
            opacity, error = matte.measure_opacity(item.frame.read(matte.box))
            if opacity < max(_MIN_EXTENSION_OPACITY, _MIN_EXTENSION_SIGNIFICANCE * error):
                break
            is_erased = (
                abs(item.frame.start - origin.start) <= self._schedule.max_extension_seconds
                and start <= item.frame.start < end
                and not (is_buffer_full and item is items[-1])
                and not _overlaps_lines(item.protected_boxes, matte.line_boxes)
            )
            extension.append((item, Layer(matte, min(opacity, 1), is_erased)))
            if not is_erased:
                break
        return extension
