"""Positioned image layers that carry their own labels, and their geometry and compositing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from PIL import Image, ImageDraw

from unburn.imaging.operations import Array

type Rect = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class LineLabel:
    """A line of text, an emoji or a logo."""

    corners: Array  # [4, 2], clockwise from the top left
    is_graphic: bool = False

    @classmethod
    def from_rect(cls, rect: Rect, is_graphic: bool = False) -> Self:
        left, top, right, bottom = rect
        return cls(np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float), is_graphic)

    @property
    def rect(self) -> Rect:
        (left, top), (right, bottom) = self.corners.min(0), self.corners.max(0)
        return left, top, right, bottom


@dataclass(frozen=True)
class Graphic:
    """`layer` is float32 [H, W, 5]: premultiplied Y, U and V, alpha, and glyph coverage."""

    left: int
    top: int
    layer: Array
    lines: list[LineLabel] = field(default_factory=list)

    @property
    def rect(self) -> Rect:
        return self.left, self.top, self.left + self.layer.shape[1], self.top + self.layer.shape[0]

    @property
    def center(self) -> tuple[float, float]:
        return self.left + self.layer.shape[1] / 2, self.top + self.layer.shape[0] / 2

    def translate_by(self, dx: float, dy: float) -> Graphic:
        offset = round(dx), round(dy)
        lines = [replace(line, corners=line.corners + offset) for line in self.lines]
        return Graphic(self.left + offset[0], self.top + offset[1], self.layer, lines)

    def align_to(self, x: float, y: float, anchor_x: float = 0.5, anchor_y: float = 0.5) -> Graphic:
        """Move the point at the fractions (`anchor_x`, `anchor_y`) of the layer's size to (`x`, `y`)."""
        height, width = self.layer.shape[:2]
        return self.translate_by(x - anchor_x * width - self.left, y - anchor_y * height - self.top)

    def warp_perspective(self, matrix: Array) -> Graphic:
        """Apply a 3x3 homography between frame coordinates."""

        def map_points(points: Array) -> Array:
            return cv2.perspectiveTransform(points[None], matrix)[0]

        corners = map_points(LineLabel.from_rect(self.rect).corners)
        left, top = np.floor(corners.min(0)).astype(int).tolist()
        width, height = np.clip(np.ceil(corners.max(0)) - (left, top), 1, 2000).astype(int).tolist()
        local = get_translation(-left - 0.5, -top - 0.5) @ matrix
        local = local @ get_translation(self.left + 0.5, self.top + 0.5)
        parts = [
            cv2.warpPerspective(np.ascontiguousarray(part), local, (width, height))
            for part in (self.layer[..., :4], self.layer[..., 4])
        ]
        lines = [replace(line, corners=map_points(line.corners)) for line in self.lines]
        return Graphic(left, top, np.dstack(parts), lines)

    def apply_blur(self, sigma: float) -> Graphic:
        if sigma < 0.3:
            return self
        margin = round(2 * sigma)
        layer = cv2.GaussianBlur(np.pad(self.layer, [(margin, margin)] * 2 + [(0, 0)]), (0, 0), sigma)
        return Graphic(self.left - margin, self.top - margin, layer, self.lines)

    def apply_opacity(self, opacity: float) -> Graphic:
        return self if opacity >= 1 else replace(self, layer=self.layer * np.float32([*[opacity] * 4, 1]))

    def crop_columns(self, left: float, right: float) -> Graphic:
        """Keep the columns between the frame coordinates `left` and `right`, as a wipe does."""
        first, last = (int(np.clip(x - self.left, 0, self.layer.shape[1])) for x in (left, right))
        clipped = [
            replace(line, corners=line.corners.clip([left, -np.inf], [right, np.inf])) for line in self.lines
        ]
        lines = [line for line in clipped if np.ptp(line.corners[:, 0]) > 2]
        return Graphic(self.left + first, self.top, self.layer[:, first:last], lines)

    def get_overlap(self, image: Array) -> tuple[Array, Array]:
        """Return views of the parts of `image` and of the layer that coincide."""
        height, width = self.layer.shape[:2]
        top, left = max(self.top, 0), max(self.left, 0)
        view = image[top : max(self.top + height, 0), left : max(self.left + width, 0)]
        row, column = top - self.top, left - self.left
        return view, self.layer[row : row + view.shape[0], column : column + view.shape[1]]

    def composite_over(self, frame: Array) -> None:
        """Blend into a uint8 YUV frame, in place."""
        view, layer = self.get_overlap(frame)
        if view.size:
            y, u, v, alpha, _ = cv2.split(layer)
            transmitted = view * cv2.merge([1 - alpha] * 3)
            view[:] = cv2.add(transmitted, cv2.merge([y, u, v]), dtype=cv2.CV_8U)


def get_translation(dx: float, dy: float) -> Array:
    return np.array([[1, 0, dx], [0, 1, dy], [0, 0, 1]], float)


def get_similarity(center: tuple[float, float], scale: float = 1, degrees: float = 0) -> Array:
    return np.vstack([cv2.getRotationMatrix2D(center, degrees, scale), [0, 0, 1]])


def pad_rect(rect: Rect, dx: float, dy: float) -> Rect:
    return rect[0] - dx, rect[1] - dy, rect[2] + dx, rect[3] + dy


def unite_rects(rects: Sequence[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def create_layer(alpha: Array, color: Array, is_glyph: bool = False) -> Array:
    """`color` is one YUV color, or an image of them."""
    return cv2.merge([*(alpha * color[..., index] for index in range(3)), alpha, alpha * is_glyph])


def merge_graphics(graphics: Sequence[Graphic]) -> Graphic:
    """Composite `graphics`, bottom first."""
    if len(graphics) == 1:
        return graphics[0]
    left, top, right, bottom = map(int, unite_rects([graphic.rect for graphic in graphics]))
    merged = np.zeros((bottom - top, right - left, 5), np.float32)
    for graphic in graphics:
        view, layer = graphic.translate_by(-left, -top).get_overlap(merged)
        view[:] = view * (1 - layer[..., 3:4]) + layer
    return Graphic(left, top, merged, [line for graphic in graphics for line in graphic.lines])


def draw_boxes(rects: Sequence[Rect], color: Array, radius: float = 0, opacity: float = 1) -> Graphic:
    """Return the union of rounded rectangles in one color."""
    left, top, right, bottom = map(round, pad_rect(unite_rects(rects), 1, 1))
    canvas = Image.new("L", (2 * max(right - left, 1), 2 * max(bottom - top, 1)))
    for rect in rects:
        x0, y0, x1, y1 = (round(2 * value) for value in np.subtract(rect, (left, top, left, top)))
        limit = max(min(round(2 * radius), (x1 - x0) // 2 - 1, (y1 - y0) // 2 - 1), 0)
        ImageDraw.Draw(canvas).rounded_rectangle((x0, y0, max(x0, x1), max(y0, y1)), limit, 255)
    return Graphic(left, top, create_layer(np.asarray(canvas.reduce(2)) * np.float32(opacity / 255), color))
