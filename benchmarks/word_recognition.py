"""Repeat Tables 1 and 2 of Słucki et al. on synthetic overlays. See docs/crnn.md.

python benchmarks/word_recognition.py TRAINING_FOOTAGE EVALUATION_FOOTAGE OUTPUT_DIRECTORY
"""

import argparse
import re
from pathlib import Path

from command import run_unburn

from unburn.training.synth.fonts import SCRIPTS, FontLibrary, get_font_family, get_system_font_directories

WIDTH, PRETRAINING_STEPS, TUNING_STEPS = 0.25, 2000, 800
PREPROCESSING = "none", "blur-otsu", "blur-otsu-opening", "otsu", "max-rgb"
TUNING_MODES = {"all": "all parameters", "last": "last LSTM", "lstms": "both LSTMs"}


def split_fonts(output_directory: Path) -> None:
    """Hold every fourth font name, such as Lato or Noto, out of training with all its families."""
    fonts = [
        font
        for family in FontLibrary(get_system_font_directories()).find_families(
            SCRIPTS["latin"].required_characters
        )
        for font in family
    ]
    names = {font: re.sub(r"(?<=[a-z])[A-Z].*|[ -].*", "", get_font_family(font)) for font in fonts}
    held_out = sorted(set(names.values()))[3::4]
    for font, name in names.items():
        link = output_directory / ("fonts-scoring" if name in held_out else "fonts-training") / font.name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(font)


def train_recognizers(footage: Path, output_directory: Path) -> None:
    common = (
        "train",
        "reader",
        "--footage",
        footage,
        "--fonts",
        output_directory / "fonts-training",
        "--lang",
        "en",
    )
    common += "--width", WIDTH
    run_unburn(
        *common,
        "--samples",
        "plain-words",
        "--steps",
        PRETRAINING_STEPS,
        "-o",
        output_directory / "pretrained",
    )
    for mode in TUNING_MODES:
        tuning = "--from", output_directory / "pretrained/reader.pt", "--tune", mode, "--steps", TUNING_STEPS
        run_unburn(*common, "--samples", "overlay-words", *tuning, "-o", output_directory / mode)


def print_tables(footage: Path, output_directory: Path) -> None:
    for kind, count in ("crops", 500), ("frames", 100):
        if not (output_directory / kind).exists():
            asset_arguments = "--footage", footage, "--fonts", output_directory / "fonts-scoring"
            run_unburn("synth", kind, *asset_arguments, "--count", count, "-o", output_directory / kind)
    recognizers = {
        "Tesseract": ["--reader", "tesseract"],
        "CRNN, pretrained": ["--reader", output_directory / "pretrained/reader.onnx"],
        **{
            f"CRNN, {name} tuned": ["--reader", output_directory / mode / "reader.onnx"]
            for mode, name in TUNING_MODES.items()
        },
        "Default recognizer": [],
    }
    print("| Recognizer |", " | ".join(PREPROCESSING), "|\n|---" + "|---" * len(PREPROCESSING) + "|")
    for name, recognizer_arguments in recognizers.items():
        results = [
            run_unburn("evaluate", output_directory / "crops", *recognizer_arguments, "--preprocess", p)
            for p in PREPROCESSING
        ]
        print(f"| {name} |", " | ".join(f"{metrics['accuracy']:.1%}" for metrics in results), "|", flush=True)
    print("\n| Recognizer | Precision | Recall | F1 | Similarity |\n|---|---|---|---|---|")
    for name, recognizer_arguments in recognizers.items():
        metrics = run_unburn("evaluate", "--frames", output_directory / "frames", *recognizer_arguments)
        cells = (f"{metrics[key]:.3f}" for key in ("precision", "recall", "f1", "similarity"))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    for name in "CRNN, all parameters tuned", "Default recognizer":
        metrics = run_unburn(
            "evaluate", output_directory / "crops", *recognizers[name], "--lang", "en", "--spelling"
        )
        print(f"{name}, with spelling: {metrics['accuracy']:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "training_footage", "evaluation_footage", "output_directory":
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    split_fonts(args.output_directory)
    train_recognizers(args.training_footage, args.output_directory)
    print_tables(args.evaluation_footage, args.output_directory)
