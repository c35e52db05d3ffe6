"""Finding where an overlay changes within one set of boxes, as when a word appears or is highlighted."""

from itertools import pairwise

import cv2
import numpy as np

from unburn.geometry import Box
from unburn.imaging.operations import Array

# Levels between consecutive frames. A fade of four frames or more stays below them.
_LUMA_THRESHOLD, _CHROMA_THRESHOLD = 64, 40
_LINE_MARGIN = 0.3  # line heights; covers a highlight box
_MIN_CHANGED_FRACTION = 0.01
_OUTLIER_RATIO = 5  # to the median change, which is the background's motion
_MIN_STATIC_SURROUNDINGS_RATIO = 3  # a cut changes the surroundings as much as the lines


def find_first_change(images: list[Array], lines: list[Box]) -> int:
    """Return the index of the first image in which `lines` change abruptly, or the number of images."""
    height, width = images[0].shape[:2]
    inside = np.zeros((height, width), bool)
    area = Box.from_union(line.pad(_LINE_MARGIN * line.min_side) for line in lines)
    inside[area.intersect(Box(0, 0, width, height)).slices] = True
    inside = inside[::2, ::2]
    if len(images) < 2 or inside.all() or not inside.any():
        return len(images)
    reduced = (cv2.resize(image, inside.shape[::-1], interpolation=cv2.INTER_NEAREST) for image in images)
    changes = (cv2.split(cv2.absdiff(*pair)) for pair in pairwise(reduced))
    masks = ((luma > _LUMA_THRESHOLD) | (cv2.add(u, v) > _CHROMA_THRESHOLD) for luma, u, v in changes)
    inner, outer = np.array([(mask[inside].mean(), mask[~inside].mean()) for mask in masks]).T
    is_change = inner > _MIN_CHANGED_FRACTION + _OUTLIER_RATIO * np.median(inner)
    is_change &= inner > _MIN_STATIC_SURROUNDINGS_RATIO * outer
    return int(is_change.argmax()) + 1 if is_change.any() else len(images)
