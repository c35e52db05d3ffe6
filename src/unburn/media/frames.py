"""A decoded frame, read and edited in display orientation, in its native planes."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from unburn.geometry import Box
from unburn.imaging.operations import Array, to_rgb, to_uint8, to_yuv

_TO_LIMITED_RANGE = np.array([[219 / 255, 0, 0, 16], [0, 224 / 255, 0, 15.56], [0, 0, 224 / 255, 15.56]])
_TO_FULL_RANGE = np.linalg.inv(np.vstack([_TO_LIMITED_RANGE, [0, 0, 0, 1]]))[:3]


def get_bit_depth(pixel_format: av.VideoFormat) -> int:
    return max(component.bits for component in pixel_format.components)


def has_alpha(pixel_format: av.VideoFormat) -> bool:
    """Return True if `pixel_format` can represent transparency."""
    return pixel_format.has_palette or len(pixel_format.components) in (2, 4)


def is_yuv(pixel_format: av.VideoFormat) -> bool:
    return len(pixel_format.components) >= 3 and not pixel_format.is_rgb


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))


def get_planar_format_name(pixel_format: av.VideoFormat) -> str:
    """Return the planar little-endian format that holds the same samples as `pixel_format`."""
    bit_depth = get_bit_depth(pixel_format)
    depth = f"{next((bits for bits in (9, 10, 12, 14) if bit_depth <= bits), 16)}le" if bit_depth > 8 else ""
    alpha = "a" if has_alpha(pixel_format) else ""
    if pixel_format.is_rgb or pixel_format.has_palette or len(pixel_format.components) == 2:
        return f"gbr{alpha}p{depth}"
    if len(pixel_format.components) == 1:
        return f"gray{depth}"
    if pixel_format.name.startswith("yuv") and pixel_format.is_planar and not pixel_format.is_big_endian:
        return pixel_format.name
    chroma_size = pixel_format.chroma_width(4), pixel_format.chroma_height(4)
    subsampling = {(4, 4): "444", (2, 4): "422", (1, 4): "411"}.get(chroma_size, "420")
    return f"yuv{alpha}{subsampling}p{depth}"


class Orientation(NamedTuple):
    """The transform from stored to displayed pixels: a horizontal flip, then counterclockwise rotation."""

    quarter_turns: int = 0
    is_mirrored: bool = False

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int] | None) -> Self:
        if matrix is None:
            return cls()
        is_mirrored = matrix[0] * matrix[4] < matrix[1] * matrix[3]
        sign = -1 if is_mirrored else 1
        angle = math.atan2(-sign * matrix[1], sign * matrix[0])
        return cls(round(angle / (math.pi / 2)) % 4, is_mirrored)

    def orient_size(self, width: int, height: int) -> tuple[int, int]:
        """Convert a size in either direction."""
        return (height, width) if self.quarter_turns % 2 else (width, height)

    def to_display(self, image: Array) -> Array:
        return np.rot90(image[:, ::-1] if self.is_mirrored else image, self.quarter_turns)

    def to_storage(self, image: Array) -> Array:
        image = np.rot90(image, -self.quarter_turns)
        return image[:, ::-1] if self.is_mirrored else image

    def to_storage_box(self, box: Box, display_bounds: Box) -> Box:
        width, height = display_bounds[2:]
        for _ in range(self.quarter_turns):
            box = Box(height - box.bottom, box.left, height - box.top, box.right)
            width, height = height, width
        return Box(width - box.right, box.top, width - box.left, box.bottom) if self.is_mirrored else box


_IDENTITY = Orientation()


class Frame:
    """Boxes are in oriented pixels. `start` and `end` are in seconds."""

    def __init__(
        self, raw: av.VideoFrame, start: float, end: float, orientation: Orientation = _IDENTITY
    ) -> None:
        planar_format = get_planar_format_name(raw.format)
        self.raw = raw if raw.format.name == planar_format else raw.reformat(format=planar_format)
        self.start, self.end, self._orientation = start, end, orientation
        self._is_rgb = self.raw.format.is_rgb
        self._sample_scale = 2 ** (get_bit_depth(self.raw.format) - 8)
        self._is_full_range = is_full_range(raw) or planar_format.startswith("gray")
        self._is_writable = False

    @cached_property
    def _planes(self) -> list[Array]:
        dtype = np.dtype(np.uint8 if self._sample_scale == 1 else "<u2")
        return [
            np.ndarray(
                (plane.height, plane.width), dtype, memoryview(plane), 0, (plane.line_size, dtype.itemsize)
            )
            for plane in self.raw.planes[:3]
        ]

    @cached_property
    def bounds(self) -> Box:
        return Box(0, 0, *self._orientation.orient_size(self.raw.width, self.raw.height))

    @cached_property
    def luma(self) -> Array:
        """The first plane in display orientation. Callers must not modify it."""
        return self._orient_plane(self._planes[0])

    @cached_property
    def chroma(self) -> list[Array]:
        """The U and V planes of a YUV frame in display orientation, at their subsampled size."""
        return [self._orient_plane(plane) for plane in self._planes[1:]]

    def _orient_plane(self, plane: Array) -> Array:
        if self._orientation == _IDENTITY:
            return plane
        return np.ascontiguousarray(self._orientation.to_display(plane))

    def _get_plane_views(self, box: Box) -> tuple[list[tuple[Array, int, int]], tuple[slice, slice]]:
        """Return each plane's view around `box` with its subsampling factors, and the box's slices in it."""
        storage_box = self._orientation.to_storage_box(box, self.bounds)
        aligned_box, views = storage_box.align_to_grid(4), []
        for plane in self._planes:
            factor_x, factor_y = (
                round(self.raw.width / plane.shape[1]),
                round(self.raw.height / plane.shape[0]),
            )
            views.append((plane[aligned_box.scale(1 / factor_x, 1 / factor_y).slices], factor_x, factor_y))
        return views, storage_box.relative_to(aligned_box).slices

    def read(self, box: Box) -> Array:
        """Return `box` as a limited-range YUV image: uint8 if the video is stored so, and otherwise float."""
        views, slices = self._get_plane_views(box)
        planes = [
            view[slices] if factor_x == factor_y == 1 else _upsample_plane(view, factor_x, factor_y)[slices]
            for view, factor_x, factor_y in views
        ]
        if len(planes) == 1:
            planes += [np.full_like(planes[0], 128 * self._sample_scale)] * 2
        image = cv2.merge([planes[2], planes[0], planes[1]] if self._is_rgb else planes)
        if self._is_rgb or self._is_full_range or self._sample_scale > 1:
            image = image.astype(np.float32) / self._sample_scale
            if self._is_rgb:
                image = to_yuv(image)
            elif self._is_full_range:
                image = cv2.transform(image, _TO_LIMITED_RANGE)
        return np.ascontiguousarray(self._orientation.to_display(image))

    def write(self, box: Box, image: Array, mask: Array) -> None:
        """Replace the pixels of `box` under `mask` with those of the float YUV `image`."""
        if not self._is_writable:
            self.raw.make_writable()  # the decoder still uses this buffer as a reference frame
            self._is_writable = True
            self.__dict__.pop("_planes", None)
        image, mask = (np.ascontiguousarray(self._orientation.to_storage(array)) for array in (image, mask))
        if self._is_rgb:
            image = np.roll(to_rgb(image), -1, axis=2)
        elif self._is_full_range:
            image = cv2.transform(image, _TO_FULL_RANGE)
        views, slices = self._get_plane_views(box)
        for (view, factor_x, factor_y), values in zip(views, cv2.split(image), strict=False):
            upsampled = _upsample_plane(view, factor_x, factor_y).astype(np.float32)
            np.copyto(upsampled[slices], values * self._sample_scale, where=mask)
            downsampled = cv2.resize(upsampled, view.shape[::-1], interpolation=cv2.INTER_AREA)
            view[:] = np.rint(downsampled).clip(0, 256 * self._sample_scale - 1)

    def read_rgb(self, box: Box) -> Array:
        return to_uint8(to_rgb(self.read(box).astype(np.float32)))


def _upsample_plane(plane: Array, factor_x: int, factor_y: int) -> Array:
    return cv2.resize(plane, None, fx=factor_x, fy=factor_y, interpolation=cv2.INTER_NEAREST)
