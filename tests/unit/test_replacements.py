import pytest

from unburn.errors import InputError
from unburn.recognition.replacements import Replacements


def test_whole_words_in_one_pass(tmp_path):
    (tmp_path / "list.txt").write_bytes(
        "\ufeff# names\r\n lan=>Ian \r\n\r\nIan => Jan\r\nNew Yorh => New York\r\n小黒 => 小黑\r\nAl => AI".encode()
    )
    fix = Replacements.load(tmp_path / "list.txt")
    assert fix("lan plans for Ian in New\nYorh") == "Ian plans for Jan in New York"
    assert fix("是小黒吗，用Al做") == "是小黑吗，用AI做"


@pytest.mark.parametrize("text", ["a => b\nno arrow", "a => b\n=> c", "a => b\na => c"])
def test_a_bad_line_is_named(text):
    with pytest.raises(InputError, match="Line 2"):
        Replacements.parse(text, "the list")
