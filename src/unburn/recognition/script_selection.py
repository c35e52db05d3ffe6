"""Chooses among the results of the recognizers for different scripts, per line and per video."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from unburn.recognition.ctc_recognizer import Recognizer
from unburn.recognition.homoglyphs import HOMOGLYPHS, resolve_homoglyphs
from unburn.recognition.model_selection import RecognizerSet
from unburn.text_instances import RecognitionResult, TextInstance
from unburn.unicode_scripts import get_script

type RecognitionFunction = Callable[[Recognizer], RecognitionResult]

_EARLY_EXIT_CONFIDENCE, _EARLY_EXIT_LETTER_COUNT = 0.97, 4
_SCRIPT_PRIOR_BONUS = 0.15  # confidence by which a script that the video is known to use may trail
_MIN_VOTING_CONFIDENCE, _MIN_FALLBACK_CONFIDENCE = 0.85, 0.9
_MIN_SCRIPT_FRACTION = 0.15  # of the video's characters


def _count_distinctive_letters(result: RecognitionResult) -> int:
    """Count the letters of `result.script` that resemble no Latin letter."""
    return sum(get_script(letter) == result.script and letter not in HOMOGLYPHS for letter in result.text)


def _select_best(results: list[RecognitionResult], known_scripts: set[str]) -> RecognitionResult:
    def get_score(result: RecognitionResult) -> float:
        if result.script in known_scripts:
            return result.confidence + _SCRIPT_PRIOR_BONUS
        return result.confidence * (not result.script or _count_distinctive_letters(result) > 0)

    best = max(results, key=get_score)
    return replace(
        best, alternatives=[replace(other, alternatives=[]) for other in results if other is not best]
    )


def select_result(
    recognizers: RecognizerSet,
    recognize_once: RecognitionFunction,
    recognize_with_retries: RecognitionFunction,
) -> RecognitionResult:
    """Return a line's best result, with the alternatives that `resolve_scripts` may still prefer."""
    results = []
    for script, recognizer in recognizers.secondary.items():
        if script in map(get_script, recognize_once(recognizer).text):
            result = replace(recognize_with_retries(recognizer), script=script)
            if (
                result.confidence > _EARLY_EXIT_CONFIDENCE
                and _count_distinctive_letters(result) >= _EARLY_EXIT_LETTER_COUNT
            ):
                return result
            if script in map(get_script, result.text):
                results.append(result)
    known_scripts = set(recognizers.secondary) if recognizers.is_script_specified else set()
    return _select_best([recognize_with_retries(recognizers.primary), *results], known_scripts)


def resolve_scripts(instances: list[TextInstance]) -> None:
    """Give each ambiguous line the script of the others: "ТАК" is Cyrillic among Cyrillic lines."""
    character_counts = Counter[str]()
    for result in (instance.recognition for instance in instances):
        if result and result.confidence > _MIN_VOTING_CONFIDENCE:
            character_counts[result.script] += len(result.text)
    min_count = _MIN_SCRIPT_FRACTION * character_counts.total()
    scripts = {script for script, count in character_counts.items() if script and count > min_count}
    for instance in instances:
        if (result := instance.recognition) and result.alternatives:
            # A lone line in another script is a misrecognition, unless no other model can read it.
            plausible = [
                other
                for other in (result, *result.alternatives)
                if other.script in scripts
                or (not other.script and other.confidence > _MIN_FALLBACK_CONFIDENCE)
            ]
            instance.recognition = _select_best(plausible or [result], scripts)
    resolve_homoglyphs([instance.recognition for instance in instances if instance.recognition])
