"""Finding lines of text in part of one frame, with the PP-OCR detector."""

from dataclasses import dataclass

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array, pad_to_multiple, rescale_image, to_rgb
from unburn.inference.session import get_ppocr_model_path, load_model
from unburn.media.frames import Frame

MIN_VERTICAL_ASPECT = 1.55

_MIN_CORE_PROBABILITY, _MIN_MEAN_PROBABILITY = 0.3, 0.6
_MIN_CORE_SIDE = 3  # pixels of the model's input
_UNCLIP_RATIO = 1.5  # the model marks a shrunken core of each line
_MIN_ANGLE_DEGREES, _MIN_ROTATED_ASPECT = 3.0, 2.5  # below these, a line is treated as horizontal
_MAX_WORD_GAP, _MAX_ROW_OFFSET, _MIN_SIZE_RATIO = 0.5, 0.2, 0.65  # of the size, for parts of one line


@dataclass(frozen=True)
class LineDetection:
    box: Box
    size: float  # the thickness of the line, perpendicular to its direction
    angle_degrees: float = 0.0  # clockwise
    is_vertical: bool = False

    def get_padded_box(self, parallel: float, perpendicular: float) -> Box:
        return (
            self.box.pad(perpendicular, parallel)
            if self.is_vertical
            else self.box.pad(parallel, perpendicular)
        )


def predict_text_probability(settings: ComputeSettings, image: Array) -> Array:
    """Return, for each pixel of the YUV `image`, the probability that it is in the core of a text line."""
    bgr = pad_to_multiple(to_rgb(image), 32).transpose(2, 0, 1)[::-1] * np.float32(1 / 127.5) - 1
    model = load_model(get_ppocr_model_path("PP-OCRv6_det_small.onnx"), settings.limit_threads(4))
    return model(bgr)[0, : image.shape[0], : image.shape[1]]


def detect_lines(settings: ComputeSettings, frame: Frame, roi: Box, scale: float) -> list[LineDetection]:
    """Return the lines in `roi`, which the model gets at `scale`."""
    probabilities = predict_text_probability(settings, rescale_image(frame.read(roi), scale))
    mask = (probabilities > _MIN_CORE_PROBABILITY).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return _join_rows([line for contour in contours if (line := _parse_contour(contour, probabilities, roi))])


def _parse_contour(contour: Array, probabilities: Array, roi: Box) -> LineDetection | None:
    core = Box.from_xywh(*cv2.boundingRect(contour))
    values = probabilities[core.slices]
    if (
        core.min_side < _MIN_CORE_SIDE
        or values[values > _MIN_CORE_PROBABILITY].mean() < _MIN_MEAN_PROBABILITY
    ):
        return None
    _, (length, thickness), angle = cv2.minAreaRect(contour)
    if length < thickness:
        length, thickness, angle = thickness, length, angle + 90
    angle = (angle + 90) % 180 - 90
    if length < _MIN_ROTATED_ASPECT * thickness or not _MIN_ANGLE_DEGREES < abs(angle) < 45:
        length, thickness, angle = max(core.width, core.height) - 1, core.min_side - 1, 0.0
    margin = _UNCLIP_RATIO * (length + 1) * (thickness + 1) / (2 * (length + thickness + 2))
    scale_x, scale_y = roi.width / probabilities.shape[1], roi.height / probabilities.shape[0]
    box = (
        core.scale(scale_x, scale_y)
        .pad(margin * scale_x, margin * scale_y)
        .translate(roi.left, roi.top)
        .intersect(roi)
    )
    size = min((thickness + 1 + 2 * margin) * scale_y, box.min_side)
    return LineDetection(box, size, angle, box.height > MIN_VERTICAL_ASPECT * box.width)


def _join_rows(lines: list[LineDetection]) -> list[LineDetection]:
    """The model sometimes splits a line at its spaces."""
    joined: list[LineDetection] = []
    for line in sorted(lines, key=lambda line: line.box.left):
        for index, left in enumerate(joined):
            size = max(left.size, line.size)
            if (
                not (left.angle_degrees or line.angle_degrees or left.is_vertical or line.is_vertical)
                and line.box.left - left.box.right < _MAX_WORD_GAP * size
                and abs(line.box.center[1] - left.box.center[1]) < _MAX_ROW_OFFSET * size
                and min(left.size, line.size) > _MIN_SIZE_RATIO * size
            ):
                joined[index] = LineDetection(Box.from_union([left.box, line.box]), size)
                break
        else:
            joined.append(line)
    return joined
