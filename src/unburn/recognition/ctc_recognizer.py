"""CTC recognition models, PP-OCR's and unburn's: from the image of one line to its characters."""

import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, Protocol, Self

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.errors import InputError
from unburn.file_io import read_text
from unburn.imaging.operations import Array, resize_image
from unburn.inference.session import OnnxModel, load_user_model
from unburn.recognition.text_order import UNKNOWN_SCRIPT_TOKEN, get_reversed_order

type InputType = Literal["lines", "words", "binarized"]

_DEFAULT_HEIGHT, _MIN_WIDTH, _MAX_WORD_WIDTH = 48, 64, 200  # pixels of the model's input
_MIN_ALTERNATIVE_PROBABILITY = 0.002


@dataclass
class Character:
    text: str
    confidence: float
    position: float  # along the image, from 0 to 1
    space_probability: float = 0.0  # the highest probability of a space since the previous character
    alternatives: dict[str, float] = field(default_factory=dict)  # other characters, with their probabilities


class Recognizer(Hashable, Protocol):
    input_type: InputType

    def __call__(self, rgb: Array, width_scale: float = 1.0) -> list[Character]:
        """Recognize an image, stretched horizontally by `width_scale`. Returns logical order."""


def resize_line(image: Array, width: int, height: int) -> Array:
    if image.shape[0] < height:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
    return resize_image(image, width, height)


def standardize_image(gray: Array) -> Array:
    """Return a gray crop as a CRNN takes it: with zero mean and unit variance."""
    mean, deviation = cv2.meanStdDev(gray)
    return (gray.astype(np.float32) - mean.item()) / (deviation.item() + 2)


def compose_characters(characters: list[Character]) -> list[Character]:
    """Convert to NFC, which also joins Hangul jamo into syllables."""
    composed: list[Character] = []
    for character in characters:
        if composed and len(text := unicodedata.normalize("NFC", composed[-1].text + character.text)) == 1:
            confidence = min(composed[-1].confidence, character.confidence)
            composed[-1] = replace(composed[-1], text=text, confidence=confidence, alternatives={})
        else:
            composed.append(character)
    return composed


def decode_greedily(probabilities: Array, alphabet: list[str], padding_ratio: float) -> list[Character]:
    """Return the characters from left to right. `padding_ratio` is the input's width over the line's."""
    classes = probabilities.argmax(1)
    run_starts = np.flatnonzero(np.diff(classes, prepend=-1))
    characters, previous_end = [], 0
    for start, end in (run for run in pairwise([*run_starts, len(classes)]) if classes[run[0]]):
        column = probabilities[start + probabilities[start:end, classes[start]].argmax()]
        candidates = {
            alphabet[i]: float(column[i]) for i in np.flatnonzero(column > _MIN_ALTERNATIVE_PROBABILITY)
        }
        text = alphabet[classes[start]]
        confidence = candidates.pop(text, 0.0) * (text != UNKNOWN_SCRIPT_TOKEN)
        position = float((start + end) / 2 * padding_ratio / len(classes))
        space_probability = float(probabilities[previous_end : start + 1, -1].max())
        characters.append(Character(text, confidence, position, space_probability, candidates))
        previous_end = end - 1
    return characters


class CtcRecognizer:
    """A model in PP-OCR's form. Its classes are the blank, the characters that it lists, and the space."""

    def __init__(self, model: OnnxModel, characters: list[str] | None = None) -> None:
        self._model = model
        self._alphabet = ["", *(characters or model.metadata["character"].splitlines()), " "]
        self._channel_count, height, self._width = model.shape
        self._height = height or _DEFAULT_HEIGHT
        self.input_type: InputType = "words" if self._width and self._width < _MAX_WORD_WIDTH else "lines"

    @classmethod
    def load_file(cls, path: Path, settings: ComputeSettings) -> Self:
        """Load a user's model. If it does not list its characters, they are read from NAME.txt."""
        model, dictionary_path = load_user_model(path, settings), path.with_suffix(".txt")
        message = f"{path} is not a recognition model; use one of PP-OCR or of `unburn train reader`."
        if len(model.shape) != 3 or model.shape[0] not in (1, 3):
            raise InputError(message)
        blank = np.zeros((model.shape[0], model.shape[1] or _DEFAULT_HEIGHT, model.shape[2] or _MIN_WIDTH))
        try:
            _, class_count = model(blank).shape
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise InputError(message) from error
        if "character" in model.metadata:
            characters = model.metadata["character"].splitlines()
        elif dictionary_path.exists():
            characters = [line.strip() or " " for line in read_text(dictionary_path).rstrip().splitlines()]
        else:
            raise InputError(f"{path} does not list its characters; put its dictionary in {dictionary_path}.")
        if class_count - len(characters) not in (1, 2):
            raise InputError(
                f"{path} has {class_count} classes, but its dictionary lists {len(characters)} characters."
            )
        return cls(model, characters)

    def __call__(self, rgb: Array, width_scale: float = 1.0) -> list[Character]:
        width = max(8, round(rgb.shape[1] * self._height / rgb.shape[0] * width_scale))
        width = self._width if self._width and (self.input_type == "words" or width > self._width) else width
        shape = self._channel_count or 3, self._height, self._width or max(width + -width % 8 + 8, _MIN_WIDTH)
        inputs = np.zeros(shape, np.float32)
        if self._channel_count == 1:
            inputs[..., :width] = standardize_image(
                resize_line(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), width, self._height)
            )
        else:
            inputs[..., :width] = (
                resize_line(rgb, width, self._height).transpose(2, 0, 1)[::-1].clip(0, 255) / 127.5 - 1
            )
        characters = self._predict_characters(inputs, inputs.shape[2] / width)
        order = get_reversed_order("".join(character.text[0] for character in characters))
        return compose_characters([characters[index] for index in order])

    def _predict_characters(self, inputs: Array, padding_ratio: float) -> list[Character]:
        return decode_greedily(self._model(inputs), self._alphabet, padding_ratio)
