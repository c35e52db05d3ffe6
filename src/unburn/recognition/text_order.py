"""Conversion between the order in which text is stored and the order in which a recognizer sees it."""

import re

from unburn.unicode_scripts import is_right_to_left

UNKNOWN_SCRIPT_TOKEN = "\ufffd"  # stands for a character of a script that the model cannot read

_LEFT_TO_RIGHT_RUN = re.compile(r"\d+(?:[.,:/]\d+)+|[A-Za-z]+(?:[ .'-]*[A-Za-z\d]+)*|\d+")


def get_reversed_order(text: str) -> list[int]:
    """Return the indices of `text` in the other order: logical to visual, or visual to logical.

    In a right-to-left line, only Latin words and numbers keep their direction.
    """
    indices = list(range(len(text)))
    if not is_right_to_left(text):
        return indices
    for run in _LEFT_TO_RIGHT_RUN.finditer(text):
        indices[run.start() : run.end()] = reversed(range(run.start(), run.end()))
    return indices[::-1]
