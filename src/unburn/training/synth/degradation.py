"""Degradations after captioning: resizing, sharpening and a second compression.

Each of them spreads the text past its mask, as halos and chroma bleed.
"""

import random
from collections.abc import Callable

import cv2

from unburn.imaging.operations import Array
from unburn.training.synth.assets import apply_compression


def _create_resize_filter(size: tuple[int, int], rng: random.Random) -> Callable[[Array], Array]:
    kernel = rng.choice([cv2.INTER_CUBIC, cv2.INTER_LANCZOS4, cv2.INTER_LINEAR])
    return lambda image: cv2.resize(image.astype("float32"), size, interpolation=kernel)


def _create_sharpen_filter(rng: random.Random) -> Callable[[Array], Array]:
    """Return a filter that sharpens luma, and blurs and shifts chroma."""
    amount, radius = rng.uniform(0.15, 0.9) * (rng.random() < 0.6), rng.uniform(0.6, 1.6)
    smear, slip = rng.uniform(0.5, 2.5) if rng.random() < 0.4 else 0.1, rng.choice([0, 0, 1, 2])

    def sharpen_image(image: Array) -> Array:
        luma, *chroma = cv2.split(image)
        luma = luma + amount * (luma - cv2.GaussianBlur(luma, (0, 0), radius))
        soft = (cv2.GaussianBlur(plane, (0, 0), smear) for plane in chroma)
        moved = (cv2.copyMakeBorder(plane, 0, 0, slip, 0, cv2.BORDER_REPLICATE) for plane in soft)
        return cv2.merge([luma, *(plane[:, : luma.shape[1]] for plane in moved)])

    return sharpen_image


def apply_degradations(
    burned: list[Array], clean: list[Array], rng: random.Random
) -> tuple[list[Array], list[Array]]:
    """Return the captioned images after a second encoding, and the clean ones with the same filters only."""
    height, width = clean[0].shape[:2]
    scale = rng.choice([1, 1, rng.uniform(0.5, 0.9)])
    shrink = _create_resize_filter((4 * round(width * scale / 4), 4 * round(height * scale / 4)), rng)
    enlarge, sharpen_image = _create_resize_filter((width, height), rng), _create_sharpen_filter(rng)
    first = apply_compression([shrink(image) for image in burned], rng)
    return (
        apply_compression([sharpen_image(enlarge(image)) for image in first], rng),
        [sharpen_image(enlarge(shrink(image))) for image in clean],
    )
