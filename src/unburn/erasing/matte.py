"""An overlay's matte: inverting its compositing, and measuring how strongly it shows in a frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np

from unburn.erasing.inpainting.propagation import MAX_LOG_VARIANCE, Patch, UncertaintyMap, encode_variance
from unburn.erasing.inpainting.push_pull import BandInterpolator
from unburn.erasing.matting.uniform_background import UniformBackground
from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask
from unburn.inference.segmentation import rasterize_boxes

RINGING_RADIUS = 8  # pixels around the overlay that compression disturbs
MIN_ALPHA = 0.03  # below this, a pixel does not count as covered
_MAX_INVERTIBLE_OPACITY = 0.65  # up to this opacity, the background of fading text can be solved for
_MIN_EDGE_FRACTION, _EDGE_PERCENTILE = (
    0.25,
    99,
)  # a template keeps edges above this fraction of this percentile
_MIN_EDGE_STRENGTH = 110  # levels
_IMAGE_FIELDS = (
    "inpaint_mask",
    "alpha",
    "premultiplied_color",
    "expected_error",
    "editable_mask",
    "mean_image",
)


def compute_edges(image: Array) -> Array:
    """Return the horizontal and vertical luma differences of `image`, as [2, H - 2, W - 2]."""
    luma = image[..., 0].astype(np.float32)
    return np.stack([luma[1:-1, 2:] - luma[1:-1, :-2], luma[2:, 1:-1] - luma[:-2, 1:-1]])


@dataclass(eq=False)
class Matte:
    """Outside `inpaint_mask`, a pixel is (1 - `alpha`) times the background, plus `premultiplied_color`."""

    box: Box
    inpaint_mask: Array
    alpha: Array
    premultiplied_color: Array
    expected_error: Array  # in levels, after uncompositing
    editable_mask: Array
    mean_image: Array  # of the frames that show the overlay at full opacity
    chroma_bleed_radius: int = 0  # pixels around `inpaint_mask` whose chroma is partly the overlay's
    uniform_backgrounds: tuple[UniformBackground, ...] = ()
    redrawn_mask: Array | None = None  # where uniform backgrounds were rendered before uncompositing
    band_edges: tuple[int, ...] = ()  # frame rows that inpainting does not cross
    line_boxes: tuple[Box, ...] = ()  # in frame pixels
    overlay_ids: tuple[int, ...] = ()

    @classmethod
    def from_boxes(cls, box: Box, opaque_boxes: list[Box]) -> Matte:
        """Return a matte on `box` that occludes `opaque_boxes` entirely, and nothing else."""
        zero = np.zeros((box.height, box.width), np.float32)
        blank = cv2.merge([zero] * 3)
        return cls(box, zero > 0, zero, blank, zero, zero > 0, blank).add_boxes(opaque_boxes)

    def add_boxes(self, boxes: list[Box]) -> Matte:
        boxes = [box.relative_to(self.box) for box in boxes]
        return self.add_mask(rasterize_boxes(boxes, self.inpaint_mask.shape) > 0)

    def add_mask(self, mask: Array) -> Matte:
        return replace(self, inpaint_mask=self.inpaint_mask | mask, editable_mask=self.editable_mask | mask)

    def crop_to_roi(self, box: Box) -> Matte:
        """Return the same matte on another crop."""
        if box == self.box:
            return self
        shared = box.intersect(self.box)

        def move_image(image: Array) -> Array:
            result = np.zeros((box.height, box.width, *image.shape[2:]), image.dtype)
            result[shared.relative_to(box).slices] = image[shared.relative_to(self.box).slices]
            return result

        matte = replace(self, box=box)
        for name in _IMAGE_FIELDS:
            setattr(matte, name, move_image(getattr(self, name)))
        return matte

    def apply_opacity(self, opacity: float) -> Matte:
        """Return the matte of a frame in which the overlay is faded to `opacity`."""
        if opacity >= 1:
            return self
        mask, alpha, color, error = (
            self.inpaint_mask,
            self.alpha,
            self.premultiplied_color,
            self.expected_error,
        )
        if opacity <= _MAX_INVERTIBLE_OPACITY:
            alpha = np.where(mask, np.float32(1), alpha)
            color = np.where(mask[..., None], self.mean_image, color)
            error = np.where(mask, np.float32((6 + 25 * opacity) / (1 - opacity)), error)
            mask = np.zeros_like(mask)
        return replace(
            self,
            inpaint_mask=mask,
            alpha=alpha * opacity,
            premultiplied_color=color * opacity,
            expected_error=error,
        )

    @cached_property
    def bands(self) -> list[Box]:
        """The parts between `band_edges`, in the pixels of `box`."""
        rows = [row - self.box.top for row in self.band_edges if self.box.top < row < self.box.bottom]
        return [Box(0, top, self.box.width, bottom) for top, bottom in pairwise([0, *rows, self.box.height])]

    @cached_property
    def coverage_mask(self) -> Array:
        return self.inpaint_mask | (self.alpha > MIN_ALPHA)

    @cached_property
    def coverage_box(self) -> Box:
        """The bounds of `coverage_mask`, in frame pixels."""
        bounds = Box.from_xywh(*cv2.boundingRect(self.coverage_mask.view(np.uint8)))
        return bounds.translate(self.box.left, self.box.top)

    @cached_property
    def background_image(self) -> Array:
        """`mean_image` with the overlay uncomposited or interpolated."""
        return self.uncomposite_image(self.mean_image).image

    @cached_property
    def edge_template(self) -> Array:
        """The strong edges that the overlay adds to a frame."""
        edges = compute_edges(self.mean_image - self.background_image)
        if not (strengths := np.abs(edges[edges != 0])).size:
            return edges
        return edges * (np.abs(edges) > _MIN_EDGE_FRACTION * np.percentile(strengths, _EDGE_PERCENTILE))

    @cached_property
    def is_faint(self) -> bool:
        """True if the overlay's edges are so weak that `edge_template` may hold the background's instead."""
        strengths = np.abs(self.edge_template[self.edge_template != 0])
        return not strengths.size or bool(np.percentile(strengths, _EDGE_PERCENTILE) < _MIN_EDGE_STRENGTH)

    def measure_opacity(self, image: Array) -> tuple[float, float]:
        """Regress the edges of `image` on the template. Returns the coefficient and its standard error."""
        template = self.edge_template
        if not (energy := float(np.vdot(template, template))):
            return 0, 0
        edges = compute_edges(image - self.background_image)
        opacity = float(np.vdot(edges, template)) / energy
        return opacity, float(np.linalg.norm((edges - opacity * template) * template)) / energy

    def render_layer(self) -> tuple[Array, Array]:
        """Return alpha [H, W] and straight YUV color [H, W, 3] on `box`."""
        color = self.premultiplied_color / np.maximum(self.alpha, MIN_ALPHA)[..., None]
        mask = self.inpaint_mask
        return np.where(mask, np.float32(1), self.alpha), np.where(mask[..., None], self.mean_image, color)

    @cached_property
    def uncertainty(self) -> UncertaintyMap:
        log_variance = encode_variance(self.expected_error**2) * self.editable_mask
        log_variance = np.where(self.inpaint_mask, np.float32(MAX_LOG_VARIANCE), log_variance)
        changed = self.editable_mask if self.redrawn_mask is None else self.editable_mask | self.redrawn_mask
        return UncertaintyMap(log_variance, self.editable_mask, changed)

    @cached_property
    def _inverse_compositing(self) -> tuple[Array, Array, BandInterpolator]:
        """Gain, offset, and the interpolator for `inpaint_mask`."""
        gain = cv2.merge([1 / (1 - self.alpha)] * 3)
        weight = self.uncertainty.alignment_weight * ~self.inpaint_mask
        return gain, -self.premultiplied_color * gain, BandInterpolator(weight, self.bands)

    @cached_property
    def _chroma_interpolation(self) -> tuple[Array, BandInterpolator]:
        bleed_mask = dilate_mask(self.inpaint_mask, self.chroma_bleed_radius)
        return bleed_mask.view(np.uint8), BandInterpolator(
            self.uncertainty.alignment_weight * ~bleed_mask, self.bands
        )

    @cached_property
    def _remainder_cache(self) -> dict[tuple[UniformBackground, ...], Matte]:
        return {}

    def _subtract_backgrounds(self, backgrounds: tuple[UniformBackground, ...]) -> Matte:
        """Return the part of this matte that is left once `backgrounds` are rendered."""
        if backgrounds not in self._remainder_cache:
            redrawn_mask = np.zeros_like(self.inpaint_mask)
            for background in backgrounds:
                redrawn_mask[background.box.relative_to(self.box).slices] |= background.mask
            remainder = ~redrawn_mask & dilate_mask(self.coverage_mask & ~redrawn_mask, RINGING_RADIUS)
            self._remainder_cache[backgrounds] = replace(
                self,
                inpaint_mask=self.inpaint_mask & remainder,
                alpha=self.alpha * remainder,
                premultiplied_color=self.premultiplied_color * remainder[..., None],
                editable_mask=self.editable_mask & remainder,
                uniform_backgrounds=(),
                redrawn_mask=redrawn_mask,
            )
        return self._remainder_cache[backgrounds]

    def _render_backgrounds(self, image: Array) -> Matte:
        """Redraw the backgrounds that are uniform in the float `image`, in place. Returns the remainder."""
        crops = {item: image[item.box.relative_to(self.box).slices] for item in self.uniform_backgrounds}
        rendered = {
            item: fit for item, crop in crops.items() if (fit := item.render_background(crop)) is not None
        }
        for background, fit in rendered.items():
            cv2.copyTo(fit, background.mask.view(np.uint8), crops[background])
        return self._subtract_backgrounds(tuple(rendered)) if rendered else self

    def _invert_compositing(self, image: Array) -> Array:
        gain, offset, interpolate = self._inverse_compositing
        image = image * gain + offset
        cv2.copyTo(interpolate(image), self.inpaint_mask.view(np.uint8), image)
        if self.chroma_bleed_radius:
            bleed_mask, interpolate = self._chroma_interpolation
            recolored = interpolate(image)
            recolored[..., 0] = image[..., 0]
            cv2.copyTo(recolored, bleed_mask, image)
        return image

    def uncomposite_image(self, image: Array, excluded_mask: Array | None = None) -> Patch:
        """Return `image` without the overlay, in its own dtype, so that 10-bit video keeps its precision.

        The pixels in `excluded_mask` belong to other overlays. They are neither a source nor changed.
        """
        is_8_bit, image = image.dtype == np.uint8, image.astype(np.float32)
        if excluded_mask is not None:
            excluded_mask = excluded_mask & ~self.inpaint_mask
            interpolate = BandInterpolator(~(excluded_mask | self.coverage_mask), self.bands)
            cv2.copyTo(interpolate(image), excluded_mask.view(np.uint8), image)
        matte = self._render_backgrounds(image)
        if matte.uncertainty.area.area:
            image = matte._invert_compositing(image)
        image = cv2.convertScaleAbs(np.maximum(image, 0)) if is_8_bit else image.clip(0, 255)
        uncertainty = (
            matte.uncertainty if excluded_mask is None else matte.uncertainty.exclude_pixels(excluded_mask)
        )
        return Patch(self.box, image, uncertainty, self.bands)
