"""Recognition metrics on labelled images, with the preprocessing filters of Słucki et al."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from unburn.concurrency import get_cpu_count
from unburn.devices import ComputeSettings
from unburn.errors import InputError
from unburn.file_io import read_text
from unburn.imaging.operations import Array, to_uint8
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.pipeline.keyframes import recognize_frames
from unburn.pipeline.scanning import get_scan_size
from unburn.recognition.ctc_recognizer import Character, Recognizer
from unburn.recognition.line_recognition import recognize_crop
from unburn.recognition.model_selection import RecognizerSet
from unburn.recognition.script_selection import resolve_scripts

LABELS_FILE_NAME = "labels.tsv"


def _binarize_otsu(rgb: Array, blur: bool = False) -> Array:
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.threshold(cv2.GaussianBlur(gray, (5, 5), 0) if blur else gray, 0, 255, cv2.THRESH_OTSU)[1]


_FILTERS: dict[str, Callable[[Array], Array]] = {
    "otsu": _binarize_otsu,
    "blur-otsu": lambda rgb: _binarize_otsu(rgb, blur=True),
    "blur-otsu-opening": lambda rgb: cv2.morphologyEx(
        _binarize_otsu(rgb, blur=True), cv2.MORPH_OPEN, np.ones((2, 2))
    ),
    "max-rgb": lambda rgb: rgb.max(2),
}


class _PreprocessingRecognizer:
    def __init__(self, recognizer: Recognizer, method: str) -> None:
        self.input_type, self._recognizer, self._filter = recognizer.input_type, recognizer, _FILTERS[method]

    def __call__(self, rgb: Array, width_scale: float = 1.0) -> list[Character]:
        return self._recognizer(cv2.merge([self._filter(to_uint8(rgb))] * 3), width_scale)


def _read_labels(dataset_directory: Path) -> list[tuple[Path, str]]:
    """Parse the labels file: each line is an image's file name, a tab and its text."""
    labels_path, labels = dataset_directory / LABELS_FILE_NAME, []
    for line_number, line in enumerate(read_text(labels_path).splitlines(), 1):
        name, tab, text = line.lstrip().partition("\t")
        if line.strip() and not tab:
            raise InputError(
                f"Line {line_number} of {labels_path} has no tab; write NAME, a tab, then the text."
            )
        labels += [(dataset_directory / name.strip(), text)] if tab else []
    if not labels:
        raise InputError(f"{labels_path} is empty; write NAME, a tab, then the text.")
    return labels


def compute_word_metrics(label: str, prediction: str) -> dict[str, float]:
    """Compare two texts, including case and punctuation.

    Precision, recall and F1 match words in any order; `similarity` is a character edit similarity.
    """
    expected, actual = (unicodedata.normalize("NFC", text).split() for text in (label, prediction))
    match_count = (Counter(expected) & Counter(actual)).total()
    return {
        "accuracy": float(expected == actual),
        "precision": match_count / len(actual) if actual else float(not expected),
        "recall": match_count / len(expected) if expected else float(not actual),
        "f1": 2 * match_count / (len(expected) + len(actual)) if expected or actual else 1.0,
        "similarity": Levenshtein.normalized_similarity(" ".join(expected), " ".join(actual)),
    }


def _recognize_frame(video: VideoReader, recognizers: RecognizerSet) -> str:
    frames = islice(video.iter_frames(size=get_scan_size(video.display_bounds)), 1)
    (instances,) = recognize_frames(frames, video, Options(), ComputeSettings(thread_count=1), recognizers)
    resolve_scripts(instances)
    instances.sort(key=lambda instance: (instance.box.center[1], instance.box.left))
    return " ".join(instance.recognition.text for instance in instances if instance.recognition)


def evaluate_recognition(
    dataset_directory: Path, recognizers: RecognizerSet, are_full_frames: bool, preprocessing: str
) -> dict[str, float]:
    """Return the mean metrics of the images: word or line crops, or frames if `are_full_frames`."""
    if preprocessing in _FILTERS:
        secondary: dict[str, Recognizer] = {
            script: _PreprocessingRecognizer(recognizer, preprocessing)
            for script, recognizer in recognizers.secondary.items()
        }
        recognizers = replace(
            recognizers,
            primary=_PreprocessingRecognizer(recognizers.primary, preprocessing),
            secondary=secondary,
        )

    def evaluate_image(path: Path, label: str) -> dict[str, float]:
        video = VideoReader(path)
        if are_full_frames:
            return compute_word_metrics(label, _recognize_frame(video, recognizers))
        frame = next(video.iter_frames())
        return compute_word_metrics(label, recognize_crop(frame.read_rgb(frame.bounds), recognizers).text)

    with ThreadPoolExecutor(get_cpu_count()) as pool:
        image_metrics = list(pool.map(lambda entry: evaluate_image(*entry), _read_labels(dataset_directory)))
    return {"pictures": len(image_metrics)} | {
        name: fmean(metrics[name] for metrics in image_metrics) for name in image_metrics[0]
    }
