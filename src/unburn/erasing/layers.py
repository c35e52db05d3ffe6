"""A matte on one frame, and the frames that carry such layers between the eraser's stages."""

from dataclasses import dataclass, field

import numpy as np

from unburn.erasing.matte import Matte
from unburn.erasing.schedule import EraseRegion
from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.inference.segmentation import rasterize_boxes
from unburn.media.frames import Frame

_PROTECTED_MARGIN = 0.25  # line heights around a kept overlay's box; covers its outline and shadow
_LINE_MARGIN = 2  # pixels


@dataclass(frozen=True)
class Layer:
    """A layer that is not erased only keeps its pixels from being a source."""

    matte: Matte
    opacity: float = 1
    is_erased: bool = True


@dataclass
class LayeredFrame:
    frame: Frame
    regions: dict[int, list[EraseRegion]]  # by region group
    protected_boxes: list[Box]
    layers: dict[int, Layer] = field(default_factory=dict)  # by region group

    def get_erased_layers(self) -> dict[int, Layer]:
        return {group: layer for group, layer in self.layers.items() if layer.is_erased}

    def compute_excluded_mask(self, group: int, roi: Box) -> Array | None:
        """Return the pixels of `roi` that belong to overlays other than the one erased in `group`, if any."""
        own_layer = self.get_erased_layers().get(group)
        boxes = [box.pad(_PROTECTED_MARGIN * box.min_side) for box in self.protected_boxes]
        boxes += [layer.matte.coverage_box for layer in self.layers.values() if layer is not own_layer]
        if not (boxes := [box.relative_to(roi) for box in boxes if box.intersect(roi).area]):
            return None
        own_boxes = [
            box.pad(_LINE_MARGIN).relative_to(roi)
            for box in (own_layer.matte.line_boxes if own_layer else ())
        ]
        shape = roi.height, roi.width
        return np.greater(rasterize_boxes(boxes, shape), rasterize_boxes(own_boxes, shape))
