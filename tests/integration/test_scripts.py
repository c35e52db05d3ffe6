"""Recognition of scripts other than PP-OCR's, and model selection."""

import shutil

import pytest
from clips import CaptionSpec, create_clip, get_actual_cues, get_expected_cues
from rapidfuzz.distance import Levenshtein

import unburn
from unburn import Options
from unburn.devices import ComputeSettings
from unburn.errors import InputError, MissingPartError, UnreadableScriptError, UsageError
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, get_ppocr_model_path
from unburn.recognition.ctc_recognizer import Character
from unburn.recognition.model_selection import RecognizerSet

CJK, SANS = "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf"
requires_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")


def create_dialogue(tmp_path, lines, font):
    texts = [CaptionSpec(3 + 14 * n, 14 + 14 * n, line, font=font) for n, line in enumerate(lines)]
    return create_clip(tmp_path / "clip.mp4", texts).path, get_expected_cues(texts)


@pytest.mark.parametrize(
    ("lang", "font", "lines"),
    [
        ("Ru", SANS, ["Поезд уходит через час.", "ТАК", "Купи мне Pepsi за 45!"]),
        ("uk-UA", SANS, ["Потяг їде до Києва."]),
        ("kor", CJK, ["기차가 곧 떠납니다.", "내일 3시에 TV를 봐요?"]),
    ],
)
def test_secondary_recognizer_is_detected_or_specified(tmp_path, lang, font, lines):
    video, cues = create_dialogue(tmp_path, lines, font)
    assert get_actual_cues(unburn.read(video)) == cues
    assert get_actual_cues(unburn.read(video, Options(lang=lang))) == cues


@pytest.mark.parametrize(
    "lines",
    [
        ["Anh sẽ đến gặp bạn vào buổi tối.", "Cảm ơn rất nhiều!"],
        ["Το τρένο φεύγει σε μία ώρα.", "¡Hola, amigo!"],
    ],
    ids=["vietnamese", "greek"],
)
def test_letters_missing_from_the_ppocr_dictionary(tmp_path, lines):
    video, cues = create_dialogue(tmp_path, lines, SANS)
    assert get_actual_cues(unburn.read(video)) == cues


def test_unread_cue_is_listed_in_the_subtitles_and_the_error(tmp_path):
    lines = ["The train leaves at noon.", "הרכבת יוצאת בקרוב", "Bring a warm coat!", "See you there."]
    video, _ = create_dialogue(tmp_path, lines, SANS)
    with pytest.raises(UnreadableScriptError, match="1 of the captions"):
        unburn.extract(video, options=Options(formats=["txt"]))
    assert (tmp_path / "clip.txt").read_text().splitlines() == [lines[0], "[unreadable]", *lines[2:]]


def test_recognizer_is_selected_per_line(tmp_path):
    text = CaptionSpec(3, 20, "Где мы встретимся?\nWhere shall we meet?", (0.5, 0.83), font=SANS)
    assert get_actual_cues(unburn.read(create_clip(tmp_path / "clip.mp4", [text]).path)) == get_expected_cues(
        [text]
    )


@pytest.mark.parametrize(
    ("line", "font"),
    [
        ("سيغادر القطار قريبا", SANS),
        ("הרכבת יוצאת בקרוב", SANS),
        ("รถไฟจะออกเร็วนี้", "NotoSansThai-Regular.ttf"),
    ],
)
def test_unknown_script_writes_no_subtitles(tmp_path, line, font):
    video, _ = create_dialogue(tmp_path, [line], font)
    with pytest.raises(UnreadableScriptError, match="--lang") as error_info:
        unburn.process(video)
    assert [path.name for path in error_info.value.result.outputs] == ["clip.clean.mp4"]
    assert not (tmp_path / "clip.srt").exists()


@requires_tesseract
def test_other_scripts_use_tesseract(tmp_path):
    video, cues = create_dialogue(tmp_path, ["سيغادر القطار قريبا"], "NotoSansArabic-Regular.ttf")
    ((first, stop, text),) = get_actual_cues(unburn.read(video, Options(lang="ar")))
    assert (first, stop) == cues[0][:2] and Levenshtein.distance(text, cues[0][2]) <= 2


def test_a_missing_tesseract_names_the_package(two_cue_video, monkeypatch):
    monkeypatch.setenv("PATH", str(two_cue_video.parent))
    with pytest.raises(MissingPartError, match="tesseract-ocr-tel"):
        unburn.extract(two_cue_video, options=Options(lang="te"))
    assert [path.name for path in two_cue_video.parent.iterdir()] == ["talk.mp4"]


@pytest.mark.parametrize("code", ["klingonese", "x y", "qq"])
def test_invalid_language_code(code):
    with pytest.raises(UsageError, match="language code"):
        RecognizerSet.from_options(ComputeSettings(), code)


@pytest.mark.parametrize(
    "model", [get_ppocr_model_path("PP-OCRv6_rec_small.onnx"), BUNDLED_MODEL_DIRECTORY / "cyrillic.onnx"]
)
def test_custom_recognizer(two_cue_video, expected_srt, model):
    assert unburn.read(two_cue_video, Options(reader=model)).render() == expected_srt


def test_custom_recognizer_with_dictionary_file(two_cue_video, expected_srt):
    onnx = pytest.importorskip("onnx")
    model, path = (
        onnx.load(get_ppocr_model_path("PP-OCRv6_rec_small.onnx")),
        two_cue_video.with_name("bare.onnx"),
    )
    dictionary = next(entry.value for entry in model.metadata_props if entry.key == "character")
    del model.metadata_props[:]
    onnx.save(model, path)
    with pytest.raises(InputError, match=r"bare\.txt"):
        unburn.read(two_cue_video, Options(reader=path))
    path.with_suffix(".txt").write_text(dictionary + "\n", "utf-8-sig", newline="\r\n")
    assert unburn.read(two_cue_video, Options(reader=path)).render() == expected_srt


@pytest.mark.parametrize(
    "model",
    [
        "talk.mp4",
        "missing.onnx",
        BUNDLED_MODEL_DIRECTORY / "detector.onnx",
        BUNDLED_MODEL_DIRECTORY / "matte.onnx",
    ],
)
def test_invalid_recognizer_file(two_cue_video, model):
    with pytest.raises(InputError):
        unburn.read(two_cue_video, Options(reader=two_cue_video.parent / model))


def create_characters(text, confidence=0.6):
    return [Character(letter, confidence, index / len(text)) for index, letter in enumerate(text)]


@pytest.mark.parametrize(
    ("recognized", "confidence", "corrected"),
    [
        ("the statlon KITCHFN, tomorow", 0.6, "the station KITCHEN, tomorrow"),
        ("Jonnie paid 45th @statlon r2d2x", 0.6, "Jonnie paid 45th @statlon r2d2x"),
        ("the statlon", 0.99, "the statlon"),
    ],
)
def test_spelling_skips_names_numbers_and_confident_words(recognized, confidence, corrected):
    pytest.importorskip("spellchecker")
    corrector = RecognizerSet.from_options(ComputeSettings(), "en", spelling=True).spell_corrector
    assert "".join(c.text for c in corrector(create_characters(recognized, confidence))) == corrected
