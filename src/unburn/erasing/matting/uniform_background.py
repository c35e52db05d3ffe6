"""Uniform backgrounds, such as banners, letterboxes and slides, which are rendered instead of inpainted.

On them, even faint ringing is legible, and the occluded pixels are known: each row has one color, which may
vary slowly along the line.
"""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask, resize_image
from unburn.imaging.panel_edges import find_horizontal_edges
from unburn.inference.segmentation import rasterize_boxes

# Pixels from the text at which the background is visible with ringing, and without.
_NEAR_DISTANCE, _CLEAR_DISTANCE = (
    2,
    4,
)
_REDRAW_RADIUS = 7  # pixels around the text that are rendered
_TOLERANCE = 2.5  # levels by which a pixel at _CLEAR_DISTANCE may differ from the model
_RINGING_FRACTION = 0.05  # of the glyphs' contrast; added tolerance for nearer pixels
_MAX_GRAIN = 1.6  # levels; a larger median residual indicates texture
_MAX_SHADING = 4.0  # levels along the line; more indicates a natural scene, unless it is a banner
_MIN_INLIER_FRACTION = 0.85  # of the visible pixels


def _sum_axis(image: Array, axis: int) -> Array:
    return cv2.reduce(image, axis, cv2.REDUCE_SUM)


class _RowColumnModel:
    """A color for each row plus a smooth color for each column, fitted to weighted pixels."""

    def __init__(self, weight: Array, size: int) -> None:
        self._weight, self._smoothing = cv2.merge([weight] * 3), max(0.25 * size, 4)
        rows, height = weight.sum(1), len(weight)
        # A row with few visible pixels is regularized toward its neighbors.
        steps = np.diff(np.eye(height), axis=0)
        self._solver = np.linalg.inv(np.diag(rows + 1e-6) + 2 * steps.T @ steps).astype(np.float32)
        self._columns = self._smooth_columns(_sum_axis(self._weight, 0)) + 0.05

    def _smooth_columns(self, columns: Array) -> Array:
        cells = max(2, round(2 * columns.shape[1] / self._smoothing))
        coarse = cv2.GaussianBlur(cv2.resize(columns, (cells, 1), interpolation=cv2.INTER_AREA), (9, 1), 2)
        return resize_image(coarse, columns.shape[1], 1)

    def __call__(self, image: Array) -> Array:
        weighted, height = image * self._weight, len(image)
        row_totals, column_totals = _sum_axis(weighted, 1)[:, 0], _sum_axis(weighted, 0)
        weight, columns = self._weight[..., 0], np.zeros_like(column_totals)
        for _ in range(3):
            rows = self._solver @ (row_totals - weight @ columns[0])
            columns = self._smooth_columns(column_totals - weight.T @ rows) / self._columns
        return cv2.repeat(columns, height, 1) + cv2.repeat(rows[:, None], 1, image.shape[1])


def _compute_residuals(image: Array, background: Array) -> Array:
    """Return residuals in levels, reduced where a highlight moves along a banner."""
    luma, u, v = cv2.split(cv2.absdiff(image, background))
    middle = background[len(background) // 2, :, 0]
    return np.maximum(luma, 0.5 * (u + v)) / (1 + np.abs(middle - np.median(middle)) / 40)


@dataclass(eq=False)
class UniformBackground:
    box: Box  # in the frame's pixels
    mask: Array  # the part of `box` to render
    columns: slice  # the columns of `box` that the background fills
    model: _RowColumnModel
    visible_mask: Array  # where the background is visible
    tolerance: Array

    @classmethod
    def fit_background(
        cls, line: Box, view: Box, image: Array, distance: Array, others: list[Box]
    ) -> UniformBackground | None:
        """`line` and `others` are relative to `view`; `distance` is each pixel's distance from the text."""
        size, bounds = line.height, view.relative_to(view)
        area = line.pad(0.4 * size + _REDRAW_RADIUS, 0.15 * size + _REDRAW_RADIUS).intersect(bounds)
        image, distance, inner = image[area.slices], distance[area.slices], line.relative_to(area)
        across = slice(inner.left, inner.right)
        near, clear = distance >= _NEAR_DISTANCE, distance >= _CLEAR_DISTANCE
        evaluated_mask = np.zeros_like(near)
        core = inner.pad(0, -0.12 * size)
        dense = near[core.slices].mean() < 0.2  # then the adjacent rows are evaluated too
        evaluated_mask[(inner.pad(0, 1).intersect(area.relative_to(area)) if dense else core).slices] = True
        if (evaluated_mask & near).sum() < 0.03 * line.area or not (distance == 0).any():
            return None
        text_luma, usual = image[distance == 0, 0], np.median(image[evaluated_mask & near, 0])
        has_straight_edge = (find_horizontal_edges(image[:, across]) & (near[:, across].mean(1) > 0.9)).any()
        tolerance_factor = 2 if has_straight_edge else 1  # a straight edge indicates a banner
        tolerance = (
            tolerance_factor * _TOLERANCE
            + _RINGING_FRACTION * np.percentile(np.abs(text_luma - usual), 90) * ~clear
        )
        weight = near * np.where(clear, np.float32(1), np.float32(0.15))
        background = _RowColumnModel(weight * evaluated_mask, size)(image)
        beyond = ~evaluated_mask.any(1)  # rows that may have their own color, as in a gradient
        background[beyond] += np.median(
            (image - background)[beyond, inner.left : inner.right], axis=1, keepdims=True
        )
        fits = _compute_residuals(image, background) < 2 * tolerance
        if fits[evaluated_mask & near].mean() < _MIN_INLIER_FRACTION:
            return None
        # Grow from the line's box over the rows and columns that fit the model.
        rows = _find_inlier_range(fits[:, across], near[:, across], core.top, core.bottom)
        if rows.start > inner.top and rows.stop < inner.bottom:
            return None  # the model fits only the ringing between the glyphs
        columns = _find_inlier_range(fits[rows].T, near[rows].T, inner.left, inner.right)
        uniform = np.zeros_like(near)
        uniform[rows, columns] = True
        model = _RowColumnModel(weight * (fits & uniform), size)
        residuals, visible_mask = _compute_residuals(image, background := model(image)), near & uniform
        if not has_straight_edge and np.ptp(background[core.slices][..., 0]) > _MAX_SHADING:
            return None
        if (residuals < tolerance)[visible_mask].mean() < _MIN_INLIER_FRACTION or not (clear & uniform).any():
            return None
        if np.median(residuals[clear & uniform]) > tolerance_factor * _MAX_GRAIN or _has_outlier_cluster(
            residuals > 3 * tolerance, visible_mask
        ):
            return None
        excluded = rasterize_boxes(
            [other.relative_to(area) for other in others], near.shape
        ) > rasterize_boxes([inner], near.shape)
        # Another line may be on another banner.
        mask = uniform & dilate_mask((distance == 0) & ~excluded, _REDRAW_RADIUS)
        return cls(area.translate(view.left, view.top), mask, columns, model, visible_mask, tolerance)

    def get_column_mask(self, view: Box) -> Array:
        """Return the columns of `view` that the background may fill: all except those past a visible end."""
        at = np.arange(view.left, view.right).clip(self.box.left, self.box.right - 1) - self.box.left
        return (at >= self.columns.start) & (at < self.columns.stop)

    def render_background(self, image: Array) -> Array | None:
        """Return the background of `image`, which covers `box`, or None if it is no longer uniform."""
        background = self.model(image := image.astype(np.float32))
        residuals = _compute_residuals(image, background) / self.tolerance
        uniform = (
            residuals[self.visible_mask] < 1.5
        ).mean() > _MIN_INLIER_FRACTION and not _has_outlier_cluster(residuals > 3, self.visible_mask)
        return background if uniform else None


def _has_outlier_cluster(outlier_mask: Array, visible_mask: Array) -> bool:
    """Return True if the outliers are concentrated at one position along the line."""
    window = np.ones(len(visible_mask))
    wrong, seen = (
        np.convolve(mask.sum(0), window, "same") for mask in (outlier_mask & visible_mask, visible_mask)
    )
    return bool((wrong > 0.1 * seen + 8).any())


def _find_inlier_range(fits: Array, evaluated_mask: Array, first: int, last: int) -> slice:
    """Return the rows from `first` to `last`, extended up to the nearest rows that do not fit."""
    excluded = np.flatnonzero((evaluated_mask & ~fits).sum(1) > 0.35 * evaluated_mask.sum(1) + 1)
    return slice(
        max(excluded[excluded < first], default=-1) + 1,
        min(excluded[excluded >= last], default=len(fits)),
    )


def find_uniform_backgrounds(
    view: Box, images: list[Array], covered: Array, lines: list[Box]
) -> list[UniformBackground]:
    """`covered` is the overlay's mask. A caption may span a cut, so its first and last images are tried."""
    distance = cv2.distanceTransform((~covered).view(np.uint8), cv2.DIST_C, 3)
    ends = [image.astype(np.float32) for image in images[:: max(len(images) - 1, 1)]]
    uniform_backgrounds: list[UniformBackground] = []
    for line in (line for line in lines if line.width > line.height > 4):
        others = [other.pad(0.3 * other.min_side) for other in lines if other != line]
        found = (UniformBackground.fit_background(line, view, image, distance, others) for image in ends)
        uniform_backgrounds += islice(filter(None, found), 1)
    return uniform_backgrounds
