"""Recognizing one line from the mean of its frames."""

import logging
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from itertools import pairwise
from statistics import fmean

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.imaging.operations import Array, crop_with_padding, dilate_mask, to_rgb
from unburn.inference.glyph_extraction import extract_glyphs
from unburn.inference.text_detector import LineDetection
from unburn.recognition.ctc_recognizer import Character, Recognizer
from unburn.recognition.model_selection import RecognizerSet
from unburn.recognition.postprocessing import postprocess_characters
from unburn.recognition.script_selection import select_result
from unburn.text_instances import LineImage, RecognitionResult
from unburn.unicode_scripts import is_right_to_left, is_wide

_logger = logging.getLogger(__name__)

_CROP_HEIGHT, _SIDE_MARGIN = 1.42, 0.3  # in text heights
_MIN_HEIGHT_FRACTION = 0.62  # of the detected size, for a line without ascenders or descenders
_MIN_RESEGMENTED_AREA = 0.88  # a smaller mask has lost a word of another color
_WIDTH_SCALE = 1.15  # the models need room between letters to output spaces
_RETRY_THRESHOLD, _MIN_RETRY_CONFIDENCE = 0.9, 0.6  # of the least confident character; of the line
_MIN_COLUMN_ASPECT_RATIO, _MIN_COLUMN_CONFIDENCE = 8, 0.8
_CHARACTER_RADIUS, _WIDE_CHARACTER_RADIUS = 0.7, 0.85  # text heights within which one accounts for glyphs
_MIN_WORD_GAP = 0.16  # text heights beyond the median gap
_MIN_TEMPORAL_STD = 3  # code values; above it, the mean has a cleaner background than one frame


def _get_text(characters: list[Character]) -> str:
    return "".join(character.text for character in characters)


def _create_result(characters: list[Character], margin: float = 0, coverage: float = 1) -> RecognitionResult:
    """`margin` is the fraction of the image on each side of the glyphs."""
    kept: list[Character] = []
    for character in characters:
        if not character.text.isspace() or (kept and not kept[-1].text.isspace()):
            kept.append(character)
    if kept and kept[-1].text.isspace():
        kept.pop()
    confidences = [character.confidence for character in kept if not character.text.isspace()] or [0.0]
    positions = [round((c.position - margin) / (1 - 2 * margin), 3) for c in kept for _ in c.text]
    return RecognitionResult(
        _get_text(kept), fmean(confidences) * coverage, min(confidences) * coverage, positions
    )


def _compute_glyph_coverage(characters: list[Character], glyphs: Array, text_height: float) -> float:
    """Return the fraction of glyph columns near some character, since models skip unknown ones."""
    columns = np.flatnonzero((glyphs > 0.5).any(0))
    letters = [character for character in characters if character.text != " "]
    if not letters or not len(columns):
        return 0.0
    positions = np.array([letter.position * glyphs.shape[1] for letter in letters])
    radii = np.array(
        [_WIDE_CHARACTER_RADIUS if is_wide(letter.text) else _CHARACTER_RADIUS for letter in letters]
    )
    return float((np.abs(columns[:, None] - positions) < radii * text_height).any(1).mean())


def _recognize_words(
    recognizer: Recognizer, rgb: Array, glyphs: Array, text_height: float
) -> list[Character]:
    """Split a line at its wide gaps, for a model of single words."""
    columns = np.flatnonzero((glyphs > 0.5).any(0))
    gaps = np.diff(columns) - 1
    usual_gap = np.median(gaps[gaps > 0]) if (gaps > 0).sum() > 2 else 0
    word_starts = np.flatnonzero(gaps > usual_gap + _MIN_WORD_GAP * text_height) + 1
    characters = []
    for first, last in pairwise([0, *word_starts, len(columns)] if len(columns) else []):
        word = Box(int(columns[first]), 0, int(columns[last - 1]) + 1, len(rgb)).pad(
            0.2 * text_height, -0.06 * text_height
        )
        for character in (*recognizer(crop_with_padding(rgb, word)), Character(" ", 1.0, 1.0)):
            characters.append(
                replace(character, position=float(word.left + character.position * word.width) / rgb.shape[1])
            )
    return characters


def _binarize_glyphs(glyphs: Array) -> Array:
    return cv2.merge([255 - 255 * glyphs] * 3)


def _suppress_background(rgb: Array, glyphs: Array, text_height: float) -> Array:
    """Return `rgb` with everything but the glyphs blended into the color that borders them."""
    mask = glyphs > 0.3
    border = dilate_mask(mask, 2) & ~dilate_mask(mask, 1)
    if not border.any():
        return rgb
    weight = cv2.GaussianBlur(dilate_mask(mask, max(1, 0.04 * text_height)).astype(np.float32), (0, 0), 1)[
        ..., None
    ]
    return rgb * weight + np.median(rgb[border], axis=0) * (1 - weight)


def _recognize_row(
    rgb: Array, glyphs: Array, box: Box, size: float, recognizers: RecognizerSet
) -> RecognitionResult:
    height = max(box.height, _MIN_HEIGHT_FRACTION * size)
    roi = box.pad(_SIDE_MARGIN * height, (_CROP_HEIGHT * height - box.height) / 2)
    rgb, glyphs = crop_with_padding(rgb, roi), crop_with_padding(glyphs, roi, cv2.BORDER_CONSTANT)

    def run_recognizer(recognizer: Recognizer, image: Array, width_scale: float = 1.0) -> RecognitionResult:
        if recognizer.input_type == "words":
            characters = _recognize_words(recognizer, image, glyphs, height)
        else:
            characters = recognizer(image, width_scale)
        if recognizer.input_type == "lines" and not is_right_to_left(_get_text(characters)):
            characters = postprocess_characters(characters, glyphs)
        characters = recognizers.spell_corrector(characters) if recognizers.spell_corrector else characters
        coverage = _compute_glyph_coverage(characters, glyphs, height)
        return _create_result(characters, (box.left - roi.left) / roi.width, coverage)

    @cache
    def recognize_once(recognizer: Recognizer) -> RecognitionResult:
        return run_recognizer(
            recognizer,
            _binarize_glyphs(glyphs) if recognizer.input_type == "binarized" else rgb,
            _WIDTH_SCALE,
        )

    def recognize_with_retries(recognizer: Recognizer) -> RecognitionResult:
        results = [recognize_once(recognizer)]
        if results[0].min_character_confidence < _RETRY_THRESHOLD:
            results.append(run_recognizer(recognizer, _suppress_background(rgb, glyphs, height)))
            if (
                results[0].text != results[1].text
                and max(r.confidence for r in results) > _MIN_RETRY_CONFIDENCE
            ):
                image = rgb if recognizer.input_type == "binarized" else _binarize_glyphs(glyphs)
                results.append(run_recognizer(recognizer, image, _WIDTH_SCALE))
            _logger.debug("Recognized one line as %s", [result.text for result in results])
        return max(
            results,
            key=lambda a: sum(b.min_character_confidence + b.confidence for b in results if b.text == a.text),
        )

    return select_result(recognizers, recognize_once, recognize_with_retries)


def _get_glyphs(image: LineImage, settings: ComputeSettings) -> Array:
    """Segment the mean anew where a moving background has blurred away in it."""
    if image.temporal_std.mean() <= _MIN_TEMPORAL_STD:
        return image.glyphs
    line = LineDetection(image.box, image.size, image.angle_degrees, image.is_vertical)
    glyphs = extract_glyphs(settings, image.pixels, image.temporal_std, line).coverage
    return glyphs if glyphs.sum() > _MIN_RESEGMENTED_AREA * image.glyphs.sum() else image.glyphs


def recognize_line(image: LineImage, recognizers: RecognizerSet) -> RecognitionResult:
    rgb, glyphs = to_rgb(image.pixels), _get_glyphs(image, recognizers.settings)
    if image.angle_degrees:
        rotation = cv2.getRotationMatrix2D(image.box.center, image.angle_degrees, 1)
        rgb, glyphs = (
            cv2.warpAffine(layer, rotation, glyphs.shape[::-1], flags=cv2.INTER_CUBIC)
            for layer in (rgb, glyphs)
        )
    mask = glyphs > 0.5
    box = Box.from_xywh(*cv2.boundingRect(mask.view(np.uint8)))
    if not box.area:
        return RecognitionResult("", 0, 0, [])
    if 3 * box.width < box.height < 12 * box.width and mask[box.pad(0, -1).slices].mean(1).min() > 0.55:
        return RecognitionResult(
            "I", _RETRY_THRESHOLD, _RETRY_THRESHOLD, [0.5]
        )  # no model reads a bare stroke
    if not image.is_vertical:
        if not image.angle_degrees:  # the detector may have found thin end letters that the mask lacks
            detected = image.box.pad(-0.5 * image.box.height, 0)
            box = box._replace(left=min(box.left, detected.left), right=max(box.right, detected.right))
        return _recognize_row(rgb, glyphs, box, image.size, recognizers)
    rotated = Box(box.top, glyphs.shape[1] - box.right, box.bottom, glyphs.shape[1] - box.left)
    column = _recognize_row(
        np.rot90(rgb), np.rot90(glyphs), rotated, min(image.size, image.box.width), recognizers
    )
    if box.height > _MIN_COLUMN_ASPECT_RATIO * box.width or (
        len(column.text) > 1 and column.confidence > _MIN_COLUMN_CONFIDENCE
    ):
        return column
    character = _recognize_row(rgb, glyphs, box, box.height, recognizers)  # one narrow character
    return max(column, character, key=lambda result: result.confidence)


def recognize_crop(rgb: Array, recognizers: RecognizerSet) -> RecognitionResult:
    """Recognize an image of one line as it is, without a glyph mask."""

    @cache
    def run_recognizer(recognizer: Recognizer) -> RecognitionResult:
        characters = recognizer(rgb)
        return _create_result(
            recognizers.spell_corrector(characters) if recognizers.spell_corrector else characters
        )

    return select_result(recognizers, run_recognizer, run_recognizer)


def join_results(chunks: list[Future[RecognitionResult]]) -> RecognitionResult:
    """Join the results for consecutive chunks of a ticker."""
    results = [result for chunk in chunks if (result := chunk.result()).text]
    if not results:
        return RecognitionResult("", 0, 0, [])
    confidence = fmean([result.confidence for result in results], [len(result.text) for result in results])
    min_confidence = min(result.min_character_confidence for result in results)
    return RecognitionResult(" ".join(result.text for result in results), confidence, min_confidence, [])
