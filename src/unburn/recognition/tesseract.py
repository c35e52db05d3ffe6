"""Recognition by an installed Tesseract, for scripts that the bundled models lack."""

import os
import subprocess

import cv2

from unburn.errors import MissingPartError, UnburnError
from unburn.imaging.operations import Array, to_uint8
from unburn.recognition.ctc_recognizer import Character, InputType, resize_line
from unburn.unicode_scripts import is_right_to_left

_HEIGHT = 56


def _run_tesseract(*arguments: str, data: bytes = b"") -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # its threads only slow one line down
    process = subprocess.run(["tesseract", *arguments], input=data, capture_output=True, env=environment)
    if process.returncode:
        raise UnburnError(
            f"Tesseract failed ({process.stderr.decode(errors='replace').strip()}); reinstall it."
        )
    return process.stdout.decode()


class TesseractRecognizer:
    def __init__(self, language: str) -> None:
        """`language` is Tesseract's own name for it."""
        self.input_type: InputType = "binarized"
        self._language = language
        try:
            installed = _run_tesseract("--list-langs").split()
        except FileNotFoundError:
            installed = []
        if language not in installed:
            raise MissingPartError(
                f"This needs Tesseract with its {language!r} data; install "
                f"tesseract-ocr and tesseract-ocr-{language.replace('_', '-')} (in Homebrew, tesseract-lang)."
            )

    def __call__(self, rgb: Array, width_scale: float = 1.0) -> list[Character]:
        width = max(8, round(rgb.shape[1] * _HEIGHT / rgb.shape[0]))
        _, image = cv2.imencode(".png", to_uint8(resize_line(rgb, width, _HEIGHT))[..., ::-1])
        table = _run_tesseract(
            "stdin", "stdout", "-l", self._language, "--psm", "7", "tsv", data=image.tobytes()
        )
        characters = []
        for row in table.split("\n")[1:-1]:
            left, _, length, _, percent, word = row.split("\t", 11)[6:]
            word = word.strip().strip("\u200e\u200f")
            confidence = (
                0.65 + 0.35 * float(percent) / 100
            )  # on the CTC models' scale, where nonsense gets 0.7
            fractions = [(index + 0.5) / len(word) for index in range(len(word))]
            for letter, fraction in zip(word, fractions[:: -1 if is_right_to_left(word) else 1], strict=True):
                characters.append(Character(letter, confidence, (int(left) + fraction * int(length)) / width))
            characters += [Character(" ", 1.0, characters[-1].position)] if word else []
        return characters[:-1]
