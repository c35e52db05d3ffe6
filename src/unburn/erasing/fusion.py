"""The fusion network, which reconstructs occluded pixels from a patch and its propagated neighbors."""

import cv2
import numpy as np

from unburn.erasing.inpainting.grain import NoiseSynthesizer, sharpen_fill
from unburn.erasing.inpainting.propagation import MAX_LOG_VARIANCE, Patch, PixelPropagator, warp_state
from unburn.erasing.inpainting.uniform_color import snap_to_uniform_color
from unburn.geometry import Box
from unburn.imaging.operations import Array, pad_to_multiple
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, OnnxModel

FUSION_MODEL_PATH = BUNDLED_MODEL_DIRECTORY / "fusion.onnx"

_FEEDBACK_DAMPING = 0.55  # higher than in training, where the network learns to compensate for it
_CONTEXT_MARGIN = 8  # pixels around the editable area that the network sees
_TILE_SIZE, _TILE_OVERLAP = 1024, 64  # larger areas are tiled, to bound the network's memory


def damp_feedback(previous: Array, past: Array, damping: float) -> Array:
    """Blend the previous result with propagated pixels. Undamped, its errors grow over a long caption."""
    mixed = cv2.addWeighted(previous, 1 - damping, past, damping, 0)
    mixed[..., 3] = previous[..., 3]
    return mixed


class FusionInpainter:
    """Inpaints one region's patches in order, each from itself, the past, the future and the last result."""

    def __init__(self, network: OnnxModel) -> None:
        self._network, self._propagator, self._noise = (
            network,
            PixelPropagator(forward=True),
            NoiseSynthesizer(),
        )
        self._last: tuple[Box, Array] | None = None

    def inpaint_patch(self, patch: Patch, future: Array) -> Array:
        """Return the patch's image with every editable pixel restored."""
        past, result, uncertainty = (
            self._propagator.propagate_patch(patch),
            patch.to_state_array(),
            patch.uncertainty,
        )
        if uncertainty.area.area:
            previous = past
            if patch.flow_pair and self._last:
                last_box, last_result = self._last
                previous = warp_state(
                    last_result,
                    last_box,
                    patch.flow_pair.box,
                    patch.flow_pair.backward,
                    patch.box,
                    patch.bands,
                )
                previous = damp_feedback(previous, past, _FEEDBACK_DAMPING)
            sources = [result.copy(), past, future, previous]
            for band in patch.bands:
                if (area := uncertainty.area.intersect(band)).area:
                    self._inpaint_area(sources, result, uncertainty.editable, area, band)
                    snap_to_uniform_color(result[band.slices], uncertainty.editable[band.slices])
        result[..., 3] = 0
        self._last = patch.box, result
        image = cv2.cvtColor(result, cv2.COLOR_RGBA2RGB)
        if uncertainty.area.area:
            inpaint_mask = (uncertainty.log_variance >= MAX_LOG_VARIANCE) & uncertainty.editable
            for band in patch.bands:
                sharpen_fill(image[band.slices], inpaint_mask[band.slices])
            self._noise.add_noise(image, patch, past, future, inpaint_mask)
        return image

    def _inpaint_area(
        self, sources: list[Array], result: Array, editable_mask: Array, area: Box, band: Box
    ) -> None:
        """Write the editable pixels of `area` into `result`. The network sees nothing outside `band`."""
        for tile, padded_tile in area.iter_tiles(_TILE_SIZE, _TILE_OVERLAP):
            crop = padded_tile.pad(_CONTEXT_MARGIN).align_to_grid(2).intersect(band)
            fused = self._run_network([source[crop.slices] for source in sources])[
                tile.relative_to(crop).slices
            ]
            mask = editable_mask[tile.slices].view(np.uint8)
            cv2.copyTo(cv2.cvtColor(fused, cv2.COLOR_RGB2RGBA), mask, result[tile.slices])

    def _run_network(self, sources: list[Array]) -> Array:
        padded = [pad_to_multiple(source, 16).transpose(2, 0, 1) for source in sources]
        planes = np.empty((16, *padded[0].shape[1:]), np.float32)
        return cv2.merge(list(self._network(np.concatenate(padded, out=planes))))
