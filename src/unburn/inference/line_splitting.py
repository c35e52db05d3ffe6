"""Splits a detected line that spans two panels of a graphic, such as a logo and a headline."""

from collections import deque
from itertools import pairwise

import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array
from unburn.imaging.panel_edges import find_panel_boundaries
from unburn.inference.text_detector import LineDetection

_MIN_PANEL_MARGIN = 0.3  # of the line's size, between the glyphs of two panels
_EDGE_WIDTH = 2  # pixels on each side of a boundary, which can be mistaken for a stroke
_MAX_BOUNDARY_COUNT, _MIN_BOUNDARY_OVERLAP = 16, 0.6


class LineSplitter:
    """Keeps the boundaries that it finds, since an animated gradient can hide a panel's uniform color."""

    def __init__(self) -> None:
        self._boundaries: deque[Box] = deque(maxlen=_MAX_BOUNDARY_COUNT)

    def find_panels(self, roi: Box, image: Array, coverage: Array, line: LineDetection) -> list[Box]:
        """Split `roi` into panels. `image` and the glyph `coverage` are crops of it."""
        if line.is_vertical or line.angle_degrees:
            return [roi]
        strip = line.box.pad(roi.width, -0.05 * line.size).intersect(roi)
        known = [
            b.left - roi.left
            for b in self._boundaries
            if b.intersection_over_area(strip) > _MIN_BOUNDARY_OVERLAP
        ]
        columns = np.concatenate([[-roi.width], np.flatnonzero((coverage > 0.5).any(0)), [2 * roi.width]])
        offsets = [
            x
            for x in find_panel_boundaries(image[strip.relative_to(roi).slices], line.size, known)
            if x in known
            or columns[columns > x + _EDGE_WIDTH].min() - columns[columns < x - _EDGE_WIDTH].max()
            > _MIN_PANEL_MARGIN * line.size
        ]
        self._boundaries += (
            Box.from_xywh(roi.left + x, strip.top, 1, strip.height) for x in offsets if x not in known
        )
        return [
            roi._replace(left=roi.left + left + _EDGE_WIDTH, right=roi.left + right - _EDGE_WIDTH)
            for left, right in pairwise([-_EDGE_WIDTH, *offsets, roi.width + _EDGE_WIDTH])
            if right - left > 2 * _EDGE_WIDTH
        ]
