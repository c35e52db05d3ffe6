"""Random colors in limited-range BT.709 YUV, the color space of all synthetic clips."""

import colorsys
import random

import numpy as np

from unburn.imaging.operations import Array

RGB_TO_YUV = np.array(
    [[0.1826, 0.6142, 0.062, 16], [-0.1006, -0.3386, 0.4392, 128], [0.4392, -0.3989, -0.0403, 128]]
)
BLACK = 16, 128, 128


def sample_color(rng: random.Random, white: float, black: float) -> Array:
    """Return a float32 YUV color; `white` and `black` are the probabilities of light and dark gray."""
    draw = rng.random()
    if draw < white:
        rgb = (rng.choice([1, 1, rng.uniform(0.65, 1)]),) * 3
    elif draw < white + black:
        rgb = (rng.choice([0, 0, rng.uniform(0, 0.3)]),) * 3
    else:
        hue = rng.choice([rng.uniform(0.11, 0.17), rng.random(), rng.random()])
        saturation, value = rng.choice([1, rng.uniform(0.2, 1)]), rng.choice([1, 1, rng.uniform(0.3, 1)])
        rgb = colorsys.hsv_to_rgb(hue, saturation, value)
    return (RGB_TO_YUV @ [*(255 * channel for channel in rgb), 1]).astype(np.float32)
