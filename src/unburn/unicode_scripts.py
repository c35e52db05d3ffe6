"""Unicode properties that determine spacing and writing direction."""

import unicodedata


def is_wide(text: str) -> bool:
    """Return True if the first character of `text` has East Asian width W or F."""
    return unicodedata.east_asian_width(text[0]) in "WF"


def is_right_to_left(text: str) -> bool:
    """Return True if `text` contains a character with strong right-to-left direction."""
    return any(unicodedata.bidirectional(character) in ("R", "AL") for character in text)


def get_script(character: str) -> str:
    """Return the first word of the character's Unicode name, such as "latin" or "hangul"."""
    return unicodedata.name(character, "").partition(" ")[0].lower()
