"""Operations on recognized characters: order, look-alikes, and merging the two CTC heads."""

import string

import pytest

from unburn.recognition.ctc_recognizer import Character, compose_characters
from unburn.recognition.extended_recognizer import merge_recognitions
from unburn.recognition.homoglyphs import resolve_homoglyphs
from unburn.recognition.postprocessing import resolve_confusables
from unburn.recognition.text_order import get_reversed_order
from unburn.text_instances import RecognitionResult


def create_characters(text, confidence=0.98, **alternatives):
    return [
        Character(letter, confidence, index / len(text), 0, alternatives) for index, letter in enumerate(text)
    ]


def join_text(characters):
    return "".join(character.text for character in characters)


def test_right_to_left_line_keeps_the_order_of_numbers():
    visual = "12:30 םולש"
    assert "".join(visual[index] for index in get_reversed_order(visual)) == "שלום 12:30"


def test_combining_marks_are_composed():
    assert join_text(compose_characters(create_characters("e\u0302\u0301t"))) == "ết"


@pytest.mark.parametrize(
    ("recognized", "expected"),
    [("GIobal", "Global"), ("l'm here", "I'm here"), ("LinkedIn MacIntyre", "LinkedIn MacIntyre")],
)
def test_confusables_follow_context_and_model_alternatives(recognized, expected):
    assert join_text(resolve_confusables(create_characters(recognized, 0.7, l=0.2, I=0.1))) == expected


def test_confident_character_is_not_replaced():
    assert join_text(resolve_confusables(create_characters("OpenIntel eXplaIn"))) == "OpenIntel eXplaIn"


def test_homoglyphs_take_the_script_of_their_stream():
    results = [RecognitionResult(text, 1, 1, []) for text in ("Купи мне Pepsi", "TAK")]
    resolve_homoglyphs(results)
    assert [result.text for result in results] == ["Купи мне Pepsi", "\u0422\u0410\u041a"]


@pytest.mark.parametrize(
    ("primary", "extension", "confidence", "expected"),
    [
        ("Cm on ban", "Cảm on bạn", 0.98, "Cảm on bạn"),
        ("Cm on Bill", "Cảm on Bi11", 0.98, "Cảm on Bill"),
        ("Come on", "Cảm on", 0.6, "Come on"),
        ("Hello", "Hel1o", 0.99, "Hello"),
        ("wpa", "ώρα", 0.98, "ώρα"),
    ],
)
def test_extension_head_supplies_only_missing_characters(primary, extension, confidence, expected):
    dictionary = frozenset(string.printable)
    merged = merge_recognitions(
        create_characters(primary), create_characters(extension, confidence), dictionary
    )
    assert join_text(merged) == expected
