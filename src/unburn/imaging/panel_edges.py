"""Finds the boundaries between the panels of a graphic, as between a logo, a clock and a headline."""

from collections.abc import Sequence

import cv2
import numpy as np

from unburn.imaging.operations import Array

_MIN_PANEL_DISTANCE = 45  # the sum of the differences in Y, U and V between two panels
_MAX_FLAT_DIFFERENCE = 2  # levels between pixels two apart on a panel; a filmed surface has more texture
_EDGE_RADIUS = 2  # pixels either side of an edge


def find_horizontal_edges(image: Array) -> Array:
    """Return a mask of the rows that lie on an edge across the whole width, as of a banner."""
    steps = np.abs(image[2:, ::4].astype(np.float32) - image[:-2, ::4]).sum(2)
    return np.pad(np.percentile(steps, 12, axis=1) > 12, 1)


def _is_panel_edge(own: Array, other: Array) -> bool:
    """Return True if one uniform color surrounds the glyphs in `own`, and is absent from `other`."""
    background = np.median(own[:, :2], axis=(0, 1))
    own_matches, other_matches = (
        np.abs(side - background).sum(2) < 0.5 * _MIN_PANEL_DISTANCE for side in (own, other)
    )
    is_flat = (
        np.abs(own[:, 2:, 0] - own[:, :-2, 0])[own_matches[:, 2:] & own_matches[:, :-2]]
        <= _MAX_FLAT_DIFFERENCE
    ).sum() > 0.45 * own_matches.sum()
    return bool(
        is_flat
        and own_matches[:, 0].mean() > 0.7
        and own_matches.mean(1).max() > 0.9
        and own_matches.mean() > 0.3 > 5 * other_matches.mean()
    )


def find_panel_boundaries(image: Array, size: float, known: Sequence[int] = ()) -> list[int]:
    """Return the columns of a line's image at which the background color changes in every row.

    At a `known` boundary, the change is enough.
    """
    if image.shape[1] < 3 * size or len(image) < 6:
        return []
    image = image.astype(np.float32)
    steps = image[:, 2 * _EDGE_RADIUS :] - image[:, : -2 * _EDGE_RADIUS]
    strength = np.percentile(cv2.transform(np.abs(steps), np.ones((1, 3))), 25, axis=0)
    radius, boundaries = max(round(1.1 * size), 3 * _EDGE_RADIUS), list[int]()
    for known_x in known:
        is_present = (
            strength[max(known_x - _EDGE_RADIUS - 1, 0) : known_x].max(initial=0) > _MIN_PANEL_DISTANCE
        )
        boundaries += [known_x] * bool(
            is_present and all(abs(known_x - boundary) > 2 * _EDGE_RADIUS for boundary in boundaries)
        )
    for x in sorted(
        np.flatnonzero(strength > _MIN_PANEL_DISTANCE) + _EDGE_RADIUS,
        key=lambda x: -strength[x - _EDGE_RADIUS],
    ):
        if radius < x < image.shape[1] - radius and all(
            abs(x - boundary) > radius for boundary in boundaries
        ):
            left, right = (
                image[:, x - _EDGE_RADIUS : x - radius : -1],
                image[:, x + _EDGE_RADIUS : x + radius],
            )
            boundaries += [int(x)] * (_is_panel_edge(left, right) or _is_panel_edge(right, left))
    return sorted(boundaries)
