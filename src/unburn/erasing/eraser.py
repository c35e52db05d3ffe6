"""Erasing a stream of frames within a bounded window."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

import cv2
import numpy as np

from unburn.concurrency import prefetch_items
from unburn.devices import ComputeSettings
from unburn.erasing.assignment import MatteAssigner
from unburn.erasing.fusion import FUSION_MODEL_PATH, FusionInpainter
from unburn.erasing.inpainting.propagation import Patch, PixelPropagator
from unburn.erasing.layers import Layer, LayeredFrame
from unburn.erasing.matte import Matte
from unburn.erasing.schedule import EraseSchedule
from unburn.erasing.verification import ResidualChecker
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.session import load_model
from unburn.media.frames import Frame
from unburn.overlays import Residual

type LayerCallback = Callable[[Frame, list[Layer]], None]

logger = logging.getLogger(__name__)

_BUFFER_BYTES = 360e6  # for the frames held at once, and their patches
_FRAME_BYTES_PER_PIXEL, _PATCH_BYTES_PER_PIXEL = 1.5, 8
_MIN_BUFFER_LENGTH, _MAX_BUFFER_LENGTH = 13, 164
# Fractions of the buffer. The backward pass's block is held twice, so that the forward pass never waits.
_WINDOW_FRACTION, _HISTORY_FRACTION, _BLOCK_FRACTION, _LOOKAHEAD_FRACTION = 0.244, 0.085, 0.244, 0.183
_MIN_STAGE_LENGTH = 3  # frames
_MAX_THREAD_COUNT = 8


@dataclass
class _PatchedFrame:
    """The dictionaries are by region group."""

    frame: Frame
    layers: dict[int, Layer]
    patches: dict[int, Patch]
    futures: dict[int, Array] = field(default_factory=dict)  # predictions from later frames


def _create_patches(items: Iterable[LayeredFrame]) -> Iterator[_PatchedFrame]:
    """Give each frame a patch for every region group that is erased on it or on an adjacent frame."""
    previous = current = None
    previous_patches: dict[int, Patch] = {}
    for following in chain(items, [None]):
        if current:
            boxes: dict[int, list[Box]] = {}
            for item in filter(None, (previous, current, following)):
                for group, layer in item.get_erased_layers().items():
                    boxes.setdefault(group, []).append(layer.matte.box)
            layers, patches = current.get_erased_layers(), {}
            for group in sorted(boxes):
                roi = Box.from_union(boxes[group])
                layer = layers.get(group) or Layer(Matte.from_boxes(roi, []))
                matte = layer.matte.apply_opacity(layer.opacity).crop_to_roi(roi)
                excluded_mask = current.compute_excluded_mask(group, roi)
                patches[group] = matte.uncomposite_image(current.frame.read(roi), excluded_mask)
                if group in previous_patches:
                    patches[group].estimate_flow(previous_patches[group])
            yield _PatchedFrame(current.frame, layers, patches)
            previous_patches = patches
        previous, current = current, following


def _propagate_backward(items: list[_PatchedFrame], count: int) -> None:
    """Set the futures of the first `count` items."""
    propagators = {group: PixelPropagator(forward=False) for item in items[:count] for group in item.layers}
    for index in reversed(range(len(items))):
        for group, patch in items[index].patches.items():
            if group in propagators:
                future = propagators[group].propagate_patch(patch)
                if index < count:
                    is_8_bit = patch.image.dtype == np.uint8
                    items[index].futures[group] = cv2.convertScaleAbs(future) if is_8_bit else future


def _add_futures(
    items: Iterable[_PatchedFrame], block_length: int, lookahead: int
) -> Iterator[_PatchedFrame]:
    """Run the backward pass for `block_length` frames at a time, or up to a frame without an overlay."""
    held: list[_PatchedFrame] = []
    for item in items:
        held.append(item)
        if not item.layers or len(held) == block_length + lookahead:
            count = block_length if item.layers else len(held)
            _propagate_backward(held, count)
            for _ in range(count):
                yield held.pop(0)
    _propagate_backward(held, len(held))
    yield from held


def _allocate_buffer(schedule: EraseSchedule, frame_bounds: Box) -> list[int]:
    """Return the lengths in frames of the matte window, the history, the backward block and its lookahead."""
    patch_bytes = _PATCH_BYTES_PER_PIXEL * min(schedule.max_roi_area, frame_bounds.area)
    length = _BUFFER_BYTES / (_FRAME_BYTES_PER_PIXEL * frame_bounds.area + patch_bytes)
    length = min(max(length, _MIN_BUFFER_LENGTH), _MAX_BUFFER_LENGTH)
    logger.debug("Erasing with a buffer of %.0f frames", length)
    fractions = _WINDOW_FRACTION, _HISTORY_FRACTION, _BLOCK_FRACTION, _LOOKAHEAD_FRACTION
    return [max(round(fraction * length), _MIN_STAGE_LENGTH) for fraction in fractions]


class Eraser:
    """`on_layers` receives each frame before it is changed, with the layers about to be erased from it."""

    def __init__(self, settings: ComputeSettings, on_layers: LayerCallback | None = None) -> None:
        self._settings, self._on_layers, self._checker = settings, on_layers, ResidualChecker(settings)

    def get_residuals(self) -> list[Residual]:
        """Return the overlays that are still visible in the frames erased so far."""
        return self._checker.get_residuals()

    def erase_frames(
        self, frames: Iterable[Frame], schedule: EraseSchedule, frame_bounds: Box
    ) -> Iterator[Frame]:
        """Yield `frames` with the scheduled overlays erased in place."""
        settings = self._settings
        model = load_model(
            FUSION_MODEL_PATH, settings.limit_threads(min(settings.thread_count - 1, _MAX_THREAD_COUNT))
        )
        window_length, history_length, block_length, lookahead = _allocate_buffer(schedule, frame_bounds)
        assigner = MatteAssigner(settings, schedule, window_length, history_length, self._checker.widen_matte)
        patched = _add_futures(_create_patches(assigner.assign_mattes(frames)), block_length, lookahead)
        inpainters: dict[int, FusionInpainter] = {}
        with closing(prefetch_items(patched, block_length)) as items:
            for item in items:
                if self._on_layers:
                    self._on_layers(item.frame, list(item.layers.values()))
                inpainters = {
                    group: inpainters.get(group) or FusionInpainter(model) for group in item.patches
                }
                for group, patch in item.patches.items():
                    image = inpainters[group].inpaint_patch(patch, item.futures.get(group, patch.image))
                    if (area := patch.uncertainty.changed_area).area:
                        box = area.translate(patch.box.left, patch.box.top)
                        item.frame.write(box, image[area.slices], patch.uncertainty.changed[area.slices])
                for layer in item.layers.values():
                    self._checker.check_output(layer.matte, item.frame)
                yield item.frame
