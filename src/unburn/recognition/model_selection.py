"""Selects the recognizers of a job from its options."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Self

from unburn.devices import ComputeSettings
from unburn.errors import UsageError
from unburn.imaging.operations import Array
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, load_model
from unburn.recognition.ctc_recognizer import Character, CtcRecognizer, InputType, Recognizer
from unburn.recognition.extended_recognizer import ExtendedRecognizer
from unburn.recognition.spelling import SpellCorrector
from unburn.recognition.tesseract import TesseractRecognizer

_PPOCR_SCRIPTS = {"Latn", "Grek", "Hans", "Hant", "Hani", "Jpan"}
_CRNN_SCRIPTS = {"Cyrl": "cyrillic", "Kore": "hangul", "Hang": "hangul"}
_TESSERACT_NAMES = {"Hans": "chi_sim", "Hant": "chi_tra"}


class _LazyRecognizer:
    """Loads its model on first use, which is concurrent with the scan, or never."""

    def __init__(self, load_recognizer: Callable[[], Recognizer]) -> None:
        self.input_type: InputType = "lines"
        self._load_recognizer, self._lock = load_recognizer, Lock()
        self._recognizer: Recognizer | None = None

    def __call__(self, rgb: Array, width_scale: float = 1.0) -> list[Character]:
        with self._lock:
            self._recognizer = self._recognizer or self._load_recognizer()
        return self._recognizer(rgb, width_scale)


def _load_bundled_crnn(name: str, settings: ComputeSettings) -> Recognizer:
    return CtcRecognizer(load_model(BUNDLED_MODEL_DIRECTORY / f"{name}.onnx", settings))


def _parse_language(code: str) -> tuple[str, str, str]:
    """Return the language's two-letter code, its ISO 15924 script, and its name in Tesseract."""
    import langcodes

    try:
        language = langcodes.Language.get(code.strip()).maximize()
        if language.is_valid() and language.language and language.script:
            return (
                language.language,
                language.script,
                _TESSERACT_NAMES.get(language.script) or language.to_alpha3(),
            )
    except ValueError, LookupError:
        pass
    raise UsageError(f"--lang {code!r} is not a language code; use one such as en, ru, ko or ar.")


@dataclass(frozen=True)
class RecognizerSet:
    """The `secondary` recognizers, by script, are tried on every line before `primary`."""

    settings: ComputeSettings
    primary: Recognizer
    secondary: dict[str, Recognizer] = field(default_factory=dict)
    spell_corrector: SpellCorrector | None = None
    is_script_specified: bool = False  # by --lang

    @classmethod
    def from_options(
        cls,
        settings: ComputeSettings,
        lang: str | None = None,
        reader: Path | str | None = None,
        spelling: bool = False,
    ) -> Self:
        code, script, tesseract_name = _parse_language(lang) if lang else ("en", "Latn", "eng")
        if spelling and not lang:
            raise UsageError("--spelling requires the language; set it with --lang, as in --lang en.")
        settings = settings.limit_threads(1)  # lines are recognized in parallel
        corrector = SpellCorrector(code) if spelling else None
        if reader and str(reader).lower() != "tesseract":
            return cls(settings, CtcRecognizer.load_file(Path(reader), settings), {}, corrector)
        if reader or script not in _PPOCR_SCRIPTS.union(_CRNN_SCRIPTS):
            return cls(settings, TesseractRecognizer(tesseract_name), {}, corrector)
        secondary: dict[str, Recognizer] = {
            name: _LazyRecognizer(partial(_load_bundled_crnn, name, settings))
            for tag, name in _CRNN_SCRIPTS.items()
            if not lang or tag == script
        }
        primary = _LazyRecognizer(partial(ExtendedRecognizer, settings))
        return cls(settings, primary, secondary, corrector, bool(lang))
