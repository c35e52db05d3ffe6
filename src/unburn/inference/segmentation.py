"""The segmentation and matting networks, which mark glyphs, background boxes and shadows in a crop.

The segmentation network serves the scan. The matting network serves the eraser, and gets the line boxes.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array, dilate_mask, pad_to_multiple, rescale_image, resize_image
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, load_model

MATTING_MODEL_PATH = BUNDLED_MODEL_DIRECTORY / "tracer.onnx"

_MIN_WHITE_LUMA, _LOW_CONTRAST = 228, 50  # code values


@dataclass
class SegmentationMaps:
    """Each map has the size of the crop. The first three are probabilities."""

    occlusion_probability: Array  # that an overlay covers the pixel
    glyph_probability: Array  # of a glyph's fill, in an overlay or in scene text
    box_probability: Array  # a box or bar behind the text
    shadow_alpha: Array  # opacity of shadow and glow
    shadow_color: Array
    expected_error: Array  # expected error, in code values, after the shadow is uncomposited


def segment_text(
    settings: ComputeSettings, mean: Array, temporal_std: Array | None = None, scale: float = 1.0
) -> SegmentationMaps:
    """Segment one frame's crop, or the mean of several, resized by `scale` for the network."""
    temporal_std = np.zeros(mean.shape[:2], np.float32) if temporal_std is None else temporal_std
    return _predict_maps(
        settings,
        BUNDLED_MODEL_DIRECTORY / "matte.onnx",
        _stretch_contrast(np.dstack([mean, temporal_std])),
        scale,
    )


def _stretch_contrast(layers: Array) -> Array:
    """Raise the contrast of white glyphs on a nearly white background to what the network expects."""
    low, high = np.percentile(layers[::3, ::3, 0], [5, 99])
    if high > _MIN_WHITE_LUMA and 4 < high - low < _LOW_CONTRAST:
        gain = min(2.5 * _LOW_CONTRAST / (high - low), 6)
        layers[..., 0] = (high + gain * (layers[..., 0] - high)).clip(16, 255)
        layers[..., 3] *= gain
    return layers


def predict_matte(
    settings: ComputeSettings,
    mean: Array,
    temporal_std: Array,
    lines: list[Box],
    scale: float,
    model: Path = MATTING_MODEL_PATH,
) -> SegmentationMaps:
    """Predict the maps for the overlay in the boxes `lines`."""
    return _predict_maps(
        settings, model, np.dstack([mean, temporal_std, rasterize_boxes(lines, temporal_std.shape)]), scale
    )


def rasterize_boxes(lines: list[Box], shape: tuple[int, ...]) -> Array:
    """Return the mask of `lines`, which is the matting network's last input channel."""
    mask = np.zeros(shape, np.float32)
    for line in lines:
        mask[line.intersect(Box(0, 0, shape[1], shape[0])).slices] = 1
    return mask


def _predict_maps(settings: ComputeSettings, model: Path, layers: Array, scale: float) -> SegmentationMaps:
    height, width = layers.shape[:2]
    scaled = rescale_image(layers, scale)
    maps = load_model(model, settings.limit_threads(1))(pad_to_multiple(scaled, 16).transpose(2, 0, 1))[
        :, : scaled.shape[0], : scaled.shape[1]
    ]
    occlusion, glyphs, box_probability, shadow_alpha, y, u, v, expected_error = (
        resize_image(layer, width, height) for layer in maps
    )
    return SegmentationMaps(
        occlusion, glyphs, box_probability, shadow_alpha, cv2.merge([y, u, v]), expected_error
    )


def select_connected_components(mask: Array, boxes: list[Box], max_gap_x: float, max_gap_y: float) -> Array:
    """Return the components of `mask` that touch a box, where gaps up to the given sizes are bridged."""
    count, components = cv2.connectedComponents(
        dilate_mask(mask, max_gap_x / 2, max_gap_y / 2).view(np.uint8)
    )
    is_selected, labels = np.zeros(count, bool), np.asarray(components, np.int32)
    for box in boxes:
        is_selected[labels[box.slices][mask[box.slices]]] = True
    return mask & is_selected[labels]
