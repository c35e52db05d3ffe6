"""PP-OCRv6, with a second CTC head that supplies the characters missing from its dictionary."""

from statistics import fmean

from rapidfuzz.distance import Levenshtein

from unburn.devices import ComputeSettings
from unburn.imaging.operations import Array
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, OnnxModel, get_ppocr_model_path, load_model
from unburn.recognition.ctc_recognizer import Character, CtcRecognizer, decode_greedily
from unburn.recognition.text_order import UNKNOWN_SCRIPT_TOKEN
from unburn.unicode_scripts import get_script, is_wide

ENCODER_OUTPUT = "p2o.pd_op.add.64.0"  # [N, 384, 3, width / 4], before PP-OCR's pooling

_MIN_LINE_CONFIDENCE = 0.8  # of the head, for any of its characters to be used
_MIN_MISSING_CONFIDENCE = 0.9  # for a line to count as having characters that PP-OCR lacks
_MIN_GREEK_FRACTION = 0.5


def load_ppocr_recognizer(settings: ComputeSettings) -> OnnxModel:
    return load_model(get_ppocr_model_path("PP-OCRv6_rec_small.onnx"), settings, ENCODER_OUTPUT)


def merge_recognitions(
    primary: list[Character], extension: list[Character], dictionary: frozenset[str]
) -> list[Character]:
    """Return `primary`, with each span replaced in which `extension` has a character not in `dictionary`.

    PP-OCR is the more accurate model on the characters that it has, except in Greek text.
    """

    def is_missing(character: Character) -> bool:
        return character.text not in dictionary and character.text != UNKNOWN_SCRIPT_TOKEN

    confidences = [character.confidence for character in extension if character.text != UNKNOWN_SCRIPT_TOKEN]
    if not confidences or fmean(confidences) < _MIN_LINE_CONFIDENCE:
        return primary
    if not any(is_missing(c) and c.confidence > _MIN_MISSING_CONFIDENCE for c in extension):
        return primary
    scripts = [get_script(c.text) for c in extension if c.text.isalpha() or c.text == UNKNOWN_SCRIPT_TOKEN]
    if scripts.count("greek") > _MIN_GREEK_FRACTION * len(scripts):
        return extension
    if any(c.text == UNKNOWN_SCRIPT_TOKEN for c in extension) or any(is_wide(c.text) for c in primary):
        return primary
    merged: list[Character] = []
    pending: tuple[list[Character], list[Character]] = [], []  # the spans since the last equal character
    for operation in Levenshtein.opcodes([c.text for c in primary], [c.text for c in extension]):
        own = primary[operation.src_start : operation.src_end]
        if operation.tag == "equal":
            merged += pending[any(map(is_missing, pending[1]))] + own
            pending = [], []
        else:
            pending = pending[0] + own, pending[1] + extension[operation.dest_start : operation.dest_end]
    return merged + pending[any(map(is_missing, pending[1]))]


class ExtendedRecognizer(CtcRecognizer):
    """Both heads share one run of the encoder."""

    def __init__(self, settings: ComputeSettings) -> None:
        super().__init__(load_ppocr_recognizer(settings))
        self._head = load_model(BUNDLED_MODEL_DIRECTORY / "extension.onnx", settings)
        self._head_alphabet = ["", *self._head.metadata["character"].splitlines(), " "]
        self._dictionary = frozenset(self._alphabet)

    def _predict_characters(self, inputs: Array, padding_ratio: float) -> list[Character]:
        probabilities, features = (output[0] for output in self._model.run({"x": inputs[None]}).values())
        return merge_recognitions(
            decode_greedily(probabilities, self._alphabet, padding_ratio),
            decode_greedily(self._head(features), self._head_alphabet, padding_ratio),
            self._dictionary,
        )
