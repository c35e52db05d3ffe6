"""The `train`, `synth` and `evaluate` commands. Their optional dependencies are imported lazily."""

import json
import logging
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unburn.cli import console
from unburn.cli.arguments import UsageErrorParser, add_recognition_options
from unburn.concurrency import get_cpu_count
from unburn.devices import ComputeSettings
from unburn.errors import MissingPartError
from unburn.options import parse_name_list

if TYPE_CHECKING:
    from unburn.training.synth.assets import SynthesisAssets


def _require_positive(convert: Callable[[str], float]) -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        if not 0 < (value := convert(text)) < math.inf:
            raise ArgumentTypeError(f"must be greater than 0, not {text}")
        return value

    return parse_number


def _add_command(
    group: Any, name: str, action: Callable[[Namespace], None], description: str
) -> ArgumentParser:
    parser = group.add_parser(
        name, help=description, description=f"{description[0].upper()}{description[1:]}."
    )
    parser.set_defaults(action=action)
    return parser


def _add_asset_arguments(parser: ArgumentParser) -> None:
    directory_options: dict[str, Any] = {"type": Path, "action": "append", "metavar": "DIR"}
    parser.add_argument(
        "--footage", required=True, help="videos and images without overlays; repeatable", **directory_options
    )
    parser.add_argument(
        "--fonts", default=[], help="font files; repeatable (default: system fonts)", **directory_options
    )


def _add_output_argument(parser: ArgumentParser, default: str, contents: str) -> None:
    description = f"{contents} (default: {default})"
    parser.add_argument("-o", "--output", type=Path, default=Path(default), metavar="DIR", help=description)


def _open_assets(args: Namespace) -> SynthesisAssets:
    from unburn.training.synth.assets import SynthesisAssets

    return SynthesisAssets.open(args.footage, args.fonts)


def _build_config[T](config_type: type[T], args: Namespace) -> T:
    """Build a dataclass from the options of the same names; omitted options keep its defaults."""
    values = {field.name: getattr(args, field.name) for field in fields(config_type)}  # type: ignore[arg-type]
    return config_type(**{name: value for name, value in values.items() if value is not None})


def _train_eraser(args: Namespace) -> None:
    from unburn.training.eraser import train_eraser

    for path in train_eraser(_open_assets(args), args.output, args.budget):
        console.print_message(f"Wrote {path}")


def _train_recognizer(args: Namespace) -> None:
    from unburn.training.recognizer import RecognizerTrainingConfig, train_reader
    from unburn.training.synth.words import Vocabulary

    vocabulary = (
        Vocabulary.from_file(args.words)
        if args.words
        else Vocabulary.from_languages(parse_name_list(args.lang))
    )
    path = train_reader(
        _open_assets(args), vocabulary, _build_config(RecognizerTrainingConfig, args), args.output
    )
    console.print_message(f"Wrote {path}")


def _train_bvdnet(args: Namespace) -> None:
    from unburn.training.networks.bvdnet import BvdnetConfig
    from unburn.training.trainers.bvdnet import BvdnetTrainingConfig, train_bvdnet

    path = train_bvdnet(
        args.data, _build_config(BvdnetConfig, args), _build_config(BvdnetTrainingConfig, args), args.output
    )
    console.print_message(f"Wrote {path}")


def _train_video_model(args: Namespace) -> None:
    from unburn.training import video_models
    from unburn.training.synthesis.video.assets import VideoAssets

    assets = VideoAssets.load_directory(args.assets, get_cpu_count())
    args.output.mkdir(parents=True, exist_ok=True)
    match args.model:
        case "detector":
            path = video_models.build_detector(assets, args.output, 60 * args.minutes)
        case "classifier":
            path = video_models.build_classifier(assets, args.output, args.videos)
        case _:
            path = video_models.build_extension_head(assets, args.output, args.lines, args.steps)
    console.print_message(f"Wrote {path}")


def _add_video_model_commands(models: Any) -> None:
    def add_parser(name: str, description: str, **defaults: float) -> None:
        parser = _add_command(models, name, _train_video_model, description)
        parser.set_defaults(model=name)
        parser.add_argument("assets", type=Path, metavar="DIR", help="footage, fonts and word lists")
        _add_output_argument(parser, f"runs/{name}", "samples, the checkpoint and the model")
        for option, default in defaults.items():
            description = f"number of {option} (default: {default:g})"
            parser.add_argument(
                f"--{option}", type=_require_positive(type(default)), default=default, help=description
            )

    add_parser("detector", "train the overlay detector", minutes=60.0)
    add_parser("classifier", "fit the track classifier on synthetic videos", videos=200)
    add_parser("extension", "train the head for letters that PP-OCR lacks", lines=20_000, steps=3000)


def _add_training_commands(models: Any) -> None:
    _add_video_model_commands(models)
    parser = _add_command(models, "eraser", _train_eraser, "train the default eraser's three networks")
    _add_asset_arguments(parser)
    _add_output_argument(parser, "runs/eraser", "samples, checkpoints and models")
    description = "scale factor for the sample and step counts of the bundled models (default: 1)"
    parser.add_argument("--budget", type=_require_positive(float), default=1.0, help=description)

    parser = _add_command(models, "reader", _train_recognizer, "train a CRNN recognizer for a script")
    _add_asset_arguments(parser)
    _add_output_argument(parser, "runs/reader", "the checkpoint and the model")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--lang", metavar="LIST", help="sample words from these wordfreq languages, such as ru,uk")
    add("--words", type=Path, metavar="FILE", help="sample words from this text file")
    add = parser.add_argument
    add("--samples", choices=["lines", "plain-words", "overlay-words"], help="sample type (default: lines)")
    add("--width", type=_require_positive(float), help="channel count relative to the paper's (default: 1)")
    add("--steps", type=_require_positive(int), help="training steps (default: 20000)")
    add("--from", type=Path, dest="start", metavar="FILE", help="fine-tune this reader.pt")
    add(
        "--tune",
        choices=["all", "last", "lstms"],
        help="train all layers, or reinitialize and train the last or both LSTMs (default: all)",
    )

    parser = _add_command(models, "bvdnet", _train_bvdnet, "train BVDNet; the defaults are the paper's")
    add = parser.add_argument
    add("data", type=Path, metavar="DIR", help="paired clips in the ChaLearn layout")
    _add_output_argument(parser, "runs/bvdnet", "the checkpoint and the model")
    add("--width", type=_require_positive(float), help="channel count relative to the paper's (default: 1)")
    add("--architecture", choices=["3d-2d", "3d-3d", "2d-2d"], help="encoder and decoder (default: 3d-2d)")
    add("--frames", type=int, choices=[3, 5, 7, 9], help="input frame count (default: 5)")
    add(
        "--no-recurrence",
        action="store_false",
        dest="recurrence",
        help="do not feed back the previous output",
    )
    add("--no-residual", action="store_false", dest="residual", help="predict the frame, not a residual")
    description = "any of l1, gradient, ssim, warp, gan (default: all but gan)"
    add("--losses", type=lambda text: tuple(parse_name_list(text)), metavar="LIST", help=description)
    add("--batch", type=_require_positive(int), help="clips per step (default: 128)")
    add("--steps", type=_require_positive(int), help="training steps (default: 200 epochs)")
    add("--crop", type=_require_positive(int), metavar="SIDE", help="train on square crops of this size")
    add("--muon", action="store_true", help="use Muon with learning rate decay, for short runs")
    add("--seed", type=int, choices=range(1000), metavar="N", help="random seed (default: 0)")


def _synthesize_dataset(args: Namespace) -> None:
    from unburn.training.synthesis import datasets

    if args.kind == "clips":
        datasets.write_clip_dataset(_open_assets(args), args.output, args.count, args.length)
    else:
        (datasets.write_crop_dataset if args.kind == "crops" else datasets.write_frame_dataset)(
            _open_assets(args), args.output, args.count
        )
    console.print_message(f"Wrote {args.count} {args.kind} to {args.output}")


def _evaluate_dataset(args: Namespace) -> None:
    if args.eraser or args.untouched or any((args.directory / name).is_dir() for name in ("X", "dev")):
        from unburn.training.evaluation.inpainting_metrics import evaluate_inpainting

        metrics = evaluate_inpainting(args.directory, args.eraser, args.untouched)
    else:
        from unburn.recognition.model_selection import RecognizerSet
        from unburn.training.evaluation.recognition_metrics import evaluate_recognition

        recognizers = RecognizerSet.from_options(ComputeSettings(), args.lang, args.reader, args.spelling)
        metrics = evaluate_recognition(args.directory, recognizers, args.frames, args.preprocess)
    console.write_stdout(json.dumps({name: round(value, 6) for name, value in metrics.items()}) + "\n")


def _add_dataset_commands(commands: Any) -> None:
    parser = _add_command(
        commands, "synth", _synthesize_dataset, "create a labelled dataset from clean footage"
    )
    description = "paired clips for erasers, or word crops or frames for recognizers (default: clips)"
    parser.add_argument(
        "kind", nargs="?", choices=["clips", "crops", "frames"], default="clips", help=description
    )
    _add_asset_arguments(parser)
    _add_output_argument(parser, "data/train", "a new directory")
    parser.add_argument(
        "--count", type=_require_positive(int), default=100, help="sample count (default: 100)"
    )
    parser.add_argument(
        "--length", type=_require_positive(int), default=125, help="frames per clip (default: 125)"
    )

    parser = _add_command(
        commands, "evaluate", _evaluate_dataset, "evaluate an eraser or recognizer on a dataset"
    )
    parser.add_argument(
        "directory", type=Path, metavar="DIR", help="paired clips, or images and a labels.tsv"
    )
    add = parser.add_argument_group("clips").add_mutually_exclusive_group().add_argument
    add("--eraser", type=Path, metavar="FILE", help="evaluate this BVDNet instead of the default eraser")
    add("--untouched", action="store_true", help="evaluate the captioned clips without erasing")
    add = parser.add_argument_group("images").add_argument
    add("--frames", action="store_true", help="the images are full frames: run detection first")
    add_recognition_options(add)
    choices = "none", "otsu", "blur-otsu", "blur-otsu-opening", "max-rgb"
    add("--preprocess", choices=choices, default="none", help="filter applied to each crop")


def create_parser() -> UsageErrorParser:
    root = UsageErrorParser(prog="unburn")
    commands = root.add_subparsers(required=True)
    train = commands.add_parser("train", description="Train a model, and export it as ONNX.")
    _add_training_commands(train.add_subparsers(required=True))
    _add_dataset_commands(commands)
    return root


def run_training_command(argv: list[str]) -> int:
    args = create_parser().parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("unburn").setLevel(logging.INFO)
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    try:
        args.action(args)
    except ModuleNotFoundError as error:
        raise MissingPartError(
            f"This command requires {error.name}; install unburn with its `train` extra."
        ) from error
    return 0
