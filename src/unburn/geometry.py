"""Axis-aligned rectangles in integer pixel coordinates."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle whose right and bottom edges are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_union(cls, boxes: Iterable[Box]) -> Box:
        """Return the smallest box that contains all `boxes`."""
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @classmethod
    def from_xywh(cls, left: int, top: int, width: int, height: int) -> Box:
        return cls(int(left), int(top), int(left + width), int(top + height))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def min_side(self) -> int:
        """The length of the shorter side, which is the text height for a line of text."""
        return min(self.width, self.height)

    @property
    def center(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def intersect(self, other: Box) -> Box:
        """Return the intersection with `other`; its area is 0 if the boxes are disjoint."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(left, right), max(top, bottom))

    def intersection_over_area(self, other: Box) -> float:
        """Return the intersection area divided by this box's area."""
        return self.intersect(other).area / max(self.area, 1)

    def intersection_over_smaller(self, other: Box) -> float:
        """Return the intersection area divided by the smaller box's area."""
        return max(self.intersection_over_area(other), other.intersection_over_area(self))

    def pad(self, dx: float, dy: float | None = None) -> Box:
        """Extend the left and right edges by `dx`, and the top and bottom by `dy` (default: `dx`)."""
        x, y = round(dx), round(dx if dy is None else dy)
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y)

    def translate(self, dx: float, dy: float) -> Box:
        x, y = round(dx), round(dy)
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def relative_to(self, outer: Box) -> Box:
        """Return the intersection with `outer`, with the origin at the top left corner of `outer`."""
        return self.intersect(outer).translate(-outer.left, -outer.top)

    def scale(self, scale_x: float, scale_y: float | None = None) -> Box:
        """Multiply the coordinates, rounding outward. `scale_y` defaults to `scale_x`."""
        scale_y = scale_x if scale_y is None else scale_y
        return Box(
            math.floor(self.left * scale_x),
            math.floor(self.top * scale_y),
            math.ceil(self.right * scale_x),
            math.ceil(self.bottom * scale_y),
        )

    def iter_tiles(self, tile_size: int, overlap: int) -> Iterator[tuple[Box, Box]]:
        """Yield each tile of this box with a copy padded by `overlap`; both are clipped to this box."""
        for top in range(self.top, self.bottom, tile_size):
            for left in range(self.left, self.right, tile_size):
                tile = Box.from_xywh(left, top, tile_size, tile_size).intersect(self)
                yield tile, tile.pad(overlap).intersect(self)

    def align_to_grid(self, step: int) -> Box:
        """Return the smallest enclosing box whose coordinates are multiples of `step`."""
        return Box(
            self.left // step * step,
            self.top // step * step,
            -(-self.right // step) * step,
            -(-self.bottom // step) * step,
        )
