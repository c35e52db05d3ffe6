"""Batches for the CRNN: whole lines for the bundled recognizers, and single words as in the paper."""

import random
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from unburn.errors import InputError
from unburn.imaging.operations import Array
from unburn.recognition.ctc_recognizer import resize_line, standardize_image
from unburn.recognition.text_order import UNKNOWN_SCRIPT_TOKEN
from unburn.training.networks.crnn import HEIGHT
from unburn.training.synth.assets import SynthesisAssets
from unburn.training.synth.crops import TextCropGenerator
from unburn.training.synth.fonts import SCRIPTS, characters
from unburn.training.synth.text_rendering import Typeface, iter_random_words, measure_text_width
from unburn.training.synth.words import (
    ALPHANUMERIC,
    PUNCTUATION,
    Vocabulary,
    add_punctuation,
    iter_subtitle_words,
    number,
)

WORD_WIDTH = 100

Sample = tuple[Array, str]
"""An RGB crop and its text."""

_OTHER_SCRIPT_FRACTION = 0.06  # lines in other scripts, which the recognizer must learn to reject
_CURLED = str.maketrans("'\"", "’”")


def _to_gray(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def _fill_line(face: Typeface, words: Iterator[str], width: float) -> str:
    """Return words that the font covers, up to about `width` pixels."""
    chosen, has = list[str](), characters(face.file)
    for word in islice(words, 200):
        if has.issuperset(word := word.upper() if face.capitals else word):
            length = measure_text_width(face, word + " ")
            if length > width + face.size:
                chosen.append(word[: max(int(len(word) * width / length), not chosen)])
                break
            chosen.append(word)
            if (width := width - length) < 0:
                break
    return " ".join(chosen).strip()


class LineDataset:
    """Lines of subtitles in one script."""

    width = None

    def __init__(self, assets: SynthesisAssets, vocabulary: Vocabulary) -> None:
        if not assets.fonts.find_families(vocabulary.script.required_characters):
            raise InputError(
                f"No font has {vocabulary.script.required_characters[:5]!r}; name a folder with --fonts."
            )
        self._cropper, self._own, self._latin = (
            TextCropGenerator(assets),
            vocabulary,
            Vocabulary.from_languages(["en"]),
        )
        self._strange = [
            script
            for script in assets.fonts.scripts
            if script != SCRIPTS["latin"] and not set(script.required_characters) & set(vocabulary.letters)
        ]
        letters = sorted({*vocabulary.alphabet(), *ALPHANUMERIC, *PUNCTUATION, UNKNOWN_SCRIPT_TOKEN})
        self.alphabet = "".join(letters) + " "

    def sample(self, rng: random.Random, ems: float) -> Sample:
        while True:
            strange = self._strange and rng.random() < _OTHER_SCRIPT_FRACTION
            style = self._cropper.style(rng.choice(self._strange) if strange else self._own.script, rng)
            words = (
                iter_random_words(style.face, rng)
                if strange
                else iter_subtitle_words(self._own, self._latin, rng)
            )
            text = _fill_line(style.face, words, ems * style.face.size)
            curled = text.translate(_CURLED)
            drawn = curled if rng.random() < 0.3 and characters(style.face.file).issuperset(curled) else text
            if text and (crop := self._cropper.crop(style, drawn, rng)) is not None:
                return crop, UNKNOWN_SCRIPT_TOKEN if strange else text

    def batch(self, rng: random.Random, pixels: int) -> tuple[Array, list[str]]:
        """Return a batch with about `pixels` columns in total."""
        ems = rng.choice([2, 3.5, 5, 5, 7, 7, 9, 12])
        width = 8 * round((ems + 0.6) * 3.3)
        crops, texts = np.zeros((max(2, pixels // width), 1, HEIGHT, width), np.float32), []
        for crop in crops:
            rgb, text = self.sample(rng, ems)
            natural = round(rgb.shape[1] * HEIGHT / rgb.shape[0] * rng.uniform(0.85, 1.2))
            line = standardize_image(resize_line(_to_gray(rgb), min(natural, width), HEIGHT))
            crop[0, :, : line.shape[1]] = line
            texts.append(text)
        return crops, texts


class WordDataset:
    """Single words: if `plain`, letters and digits without effects; otherwise styled as overlays."""

    width = WORD_WIDTH

    def __init__(self, assets: SynthesisAssets, vocabulary: Vocabulary, plain: bool) -> None:
        self._cropper, self._vocabulary, self._plain = TextCropGenerator(assets), vocabulary, plain
        letters = {*vocabulary.alphabet(), *ALPHANUMERIC, *("" if plain else PUNCTUATION)}
        self.alphabet = "".join(sorted(letters)) + " "

    def text(self, rng: random.Random) -> str:
        word = number(rng) if rng.random() < 0.05 else self._vocabulary.word(rng, invented=0.05)
        word = rng.choices([word, word.capitalize(), word.upper()], [55, 20, 25])[0]
        return "".join(filter(str.isalnum, word)) if self._plain else add_punctuation(word, rng)

    def sample(self, rng: random.Random) -> Sample:
        while True:
            style, text = self._cropper.style(self._vocabulary.script, rng, self._plain), self.text(rng)
            fits = len(text) < 16 and characters(style.face.file).issuperset(text)
            if fits and (crop := self._cropper.crop(style, text, rng, self._plain)) is not None:
                return crop, text

    def batch(self, rng: random.Random, pixels: int) -> tuple[Array, list[str]]:
        samples = [self.sample(rng) for _ in range(max(2, pixels // WORD_WIDTH))]
        crops = [
            standardize_image(resize_line(_to_gray(rgb), WORD_WIDTH, HEIGHT))[None] for rgb, _ in samples
        ]
        return np.stack(crops), [text for _, text in samples]
