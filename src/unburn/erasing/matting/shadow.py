"""Fitting a shadow or glow to the image, starting from the matting network's estimate.

A shadow is the glyphs, dilated, blurred and offset. Its optical density (the negative logarithm of its
transmittance) is fitted as a sum of such shapes to the image's gradients, in which the background averages
out.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from unburn.imaging.operations import Array, dilate_mask
from unburn.imaging.panel_edges import find_horizontal_edges
from unburn.inference.segmentation import SegmentationMaps

_MAX_PAIR_COUNT = 4000
_DILATIONS = 0.0, 0.05, 0.11  # all in line heights
_BLURS = 0.015, 0.05, 0.1, 0.16, 0.25
_OFFSETS = 0.0, 0.03, 0.06, 0.09, 0.13
_ATOM_COUNT, _SECTION_COUNT = 3, 6
_BLACK = np.array([16, 128, 128], np.float32)


@dataclass
class ShadowLayer:
    alpha: Array
    color: Array
    explained_fraction: float  # of the gradients around the glyphs


def _generate_shadow_shapes(glyphs: Array, size: float) -> list[Array]:
    distance = cv2.distanceTransform((glyphs < 0.5).view(np.uint8), cv2.DIST_L2, 5)
    thickened = [
        np.maximum(glyphs, np.clip(t * size + 1 - distance, 0, 1)) if t else glyphs for t in _DILATIONS
    ]
    return [
        cv2.GaussianBlur(t, (2 * round(2.7 * b * size) + 1,) * 2, b * size) for t in thickened for b in _BLURS
    ]


def _solve_robustly(terms: Array, slopes: Array, weight: Array) -> tuple[Array, Array]:
    """Solve reweighted least squares, with scene edges as outliers. Returns the solution and the weights."""
    robust = weight
    for _ in range(4):
        normal = (terms * robust) @ terms.T
        normal += np.diag(2e-3 * np.diag(normal) + 1e-3)
        solution = np.linalg.solve(normal, (terms * robust) @ slopes)
        residual = np.abs(slopes - solution @ terms) * np.sqrt(weight)
        robust = weight / (1 + residual / (np.median(residual) + 0.3))
    return solution, robust


def fit_shadow(
    maps: SegmentationMaps, inpaint_mask: Array, mean: Array, size: float, force_fit: bool
) -> ShadowLayer:
    """Unless `force_fit`, a shadow is fitted only if the network predicts one."""
    near = cv2.distanceTransform((~inpaint_mask).view(np.uint8), cv2.DIST_L2, 3) <= 0.55 * size
    guess = np.minimum(maps.shadow_alpha, 0.85) * near
    visible_mask = near & ~inpaint_mask
    mass = guess * visible_mask
    color = np.tensordot(mass**2, maps.shadow_color, 2) / ((mass**2).sum() + 1e-6)
    if color[0] < 45:
        color = _BLACK
    no_shadow = ShadowLayer(np.zeros_like(guess), color, 0.0)
    if mass.sum() < 0.012 * visible_mask.sum():
        if not force_fit:
            return no_shadow
        color = _BLACK

    width, step = inpaint_mask.shape[1], max(1, round(size / 20))
    usable = visible_mask.copy()
    usable[-step:] = usable[:, -step:] = False
    has_straight_edge = find_horizontal_edges(mean) & (dilate_mask(inpaint_mask, 1).mean(1) < 0.1)
    usable[dilate_mask(has_straight_edge[:, None], 0, step)[:, 0]] = False  # excludes banner edges
    flat, first = usable.ravel(), np.flatnonzero(usable)
    pairs = np.hstack([np.stack([first, first + d])[:, flat[first + d]] for d in (step, step * width)])
    pairs = pairs[:, :: pairs.shape[1] // _MAX_PAIR_COUNT + 1]
    if pairs.shape[1] < 100:
        return no_shadow
    contrast = np.abs(mean[..., 0] - color[0]).ravel()[pairs] + 1
    slopes, weight = np.log(contrast[0] / contrast[1]), np.minimum(contrast.min(0), 100) ** 2

    def compute_slopes(image: Array, offset: tuple[int, int] = (0, 0)) -> Array:
        values = image.ravel().take(pairs - offset[0] - offset[1] * width, mode="clip")
        return values[1] - values[0]

    shapes = _generate_shadow_shapes(maps.glyph_probability * dilate_mask(inpaint_mask, 1), size)
    offsets = {(side * round(d * size), round(d * size)) for d in _OFFSETS for side in (1, 0, -1)}
    atoms = [(shape, offset) for shape in shapes for offset in sorted(offsets)]
    table = np.stack([compute_slopes(*atom) for atom in atoms])
    layers = [-np.log(1 - guess)]
    terms, left, robust = np.stack([compute_slopes(layers[0])]), slopes, weight
    part = (pairs[0] % width * _SECTION_COUNT // width).astype(np.intp)
    unexplained = np.bincount(part, np.abs(slopes) * np.sqrt(weight))
    fit, depth = 0.0, layers[0]
    for _ in range(_ATOM_COUNT):
        gain = (table @ (left * robust)) ** 2 / ((table * table) @ robust + 1e-3)
        shape, offset = atoms[int(gain.argmax())]
        shape = np.roll(shape, offset, (1, 0))
        layers += [shape, shape**3]
        terms = np.stack([compute_slopes(layer) for layer in layers])
        solution, robust = _solve_robustly(terms, slopes, weight)
        left = slopes - solution @ terms
        explained = unexplained - np.bincount(part, np.abs(left) * np.sqrt(weight))
        # A shadow spans its line. A shape that improves one section and worsens another fits the scene.
        if (explained > -0.1 * unexplained - 0.005 * unexplained.sum()).all():
            fit = explained.sum() / (unexplained.sum() + 1e-3)
            depth = np.tensordot(solution.astype(np.float32), np.stack(layers), 1)
    if fit < 0.045:
        return no_shadow
    alpha = np.minimum(1 - np.exp(-depth.clip(0, 3)), 0.85) * near
    return ShadowLayer(alpha * (alpha > 0.008), color, float(fit))
