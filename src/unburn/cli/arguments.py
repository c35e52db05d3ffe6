"""Argument parsers for the job and review commands."""

import argparse
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from unburn.errors import UsageError
from unburn.options import Options

_DESCRIPTIONS = {
    "both": "Read the text burned into a video into NAME.srt, and erase it into NAME.clean.EXT.",
    "extract": "Read the text burned into a video into a subtitle file.",
    "erase": "Erase the text burned into a video.",
}
_OUTPUT_HELP = {
    "both": "the output video, or a directory (default: beside the input)",
    "extract": "a .srt, .vtt, .ass, .txt or .json file, a directory, or - for stdout (default: NAME.srt)",
    "erase": "the output video, or a directory (default: NAME.clean.EXT)",
}
_COMMAND_LIST = """other commands, each with its own --help:
  unburn extract VIDEO    only write subtitles
  unburn erase VIDEO      only erase
  unburn review VIDEO     proofread, correct and export in a browser
  unburn train MODEL      train an eraser, a recognizer or BVDNet
  unburn synth            generate a labelled data set from clean footage
  unburn evaluate DIR     score an eraser or a recognizer on such a data set"""

type AddArgument = Callable[..., object]


class UsageErrorParser(argparse.ArgumentParser):
    """A parser that raises UsageError instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


def add_recognition_options(add: AddArgument) -> None:
    add("--lang", metavar="CODE", help="the language of the text, such as ru or ar (default: detected)")
    add("--reader", metavar="FILE", help="recognize text with this ONNX model, or with `tesseract`")
    add("--spelling", action="store_true", help="correct low-confidence words with a dictionary for --lang")


def _add_verbosity_option(add: AddArgument) -> None:
    add("-v", "--verbose", action="count", default=0, dest="verbosity", help="log stages; -vv adds details")


def _add_general_options(add: AddArgument, mode: str) -> None:
    add("inputs", nargs="*", type=Path, metavar="VIDEO", help="videos, images or directories")
    add("-o", "--output", metavar="OUT", help=_OUTPUT_HELP[mode])
    add("--overwrite", action="store_true", help="replace existing outputs")
    add("-q", "--quiet", action="store_true", help="print only errors")
    _add_verbosity_option(add)
    add("--debug-dir", type=Path, dest="debug_directory", metavar="DIR", help="write diagnostic files here")
    add("--json", action="store_true", help="print one line of JSON per input file")
    add("--device", type=str.lower, help="run the networks on cpu (default), cuda, coreml or directml")
    add("--version", action="version", version=f"unburn {version('unburn')}")


def _add_selection_options(add: AddArgument) -> None:
    add(
        "--kinds", action="append", help="caption, title, ticker, mark, scene or all (default: caption,title)"
    )
    add(
        "--region",
        action="append",
        dest="regions",
        metavar="X,Y,W,H",
        help="process only this region, in pixels or %%; repeatable",
    )
    add("--start", metavar="TIME", help="process from this timestamp, such as 90 or 1:30")
    add("--end", metavar="TIME", help="process up to this timestamp")
    add("--overlays", type=Path, metavar="FILE", help="use this overlay file instead of scanning")


def _add_subtitle_options(add: AddArgument, mode: str) -> None:
    add("--format", action="append", dest="formats", metavar="LIST", help="any of srt, vtt, ass, txt, json")
    add("--replacements", type=Path, metavar="FILE", help="apply this file's `wrong => right` lines")
    add("--split", action="store_true", help="write each stream of captions to its own file")
    add_recognition_options(add)
    if mode == "extract":
        add("--keyframes", action="store_true", help="decode only key frames; faster, but misses short cues")


def _add_video_options(add: AddArgument, mode: str) -> None:
    add("--preview", type=Path, metavar="OUT.png", help="write only a sheet of before and after crops")
    add("--embed", action="store_true", help="add the text as a subtitle track")
    add("--lossless", action="store_true", help="encode losslessly, in the input's pixel format")
    add("--codec", help="h264, hevc, vp9, av1, mpeg2, mpeg4, prores or ffv1 (default: the input's)")
    add("--crf", type=float, help="quality; lower is better (default: matches the input's bit rate)")
    add("--preset", help="encoder speed, from ultrafast to veryslow")
    add("--drop-dynamic-hdr", action="store_true", help="allow loss of Dolby Vision and HDR10+ metadata")
    if mode == "erase":
        add("--eraser", type=Path, metavar="FILE", help="run this BVDNet on every frame instead of scanning")


def _add_batch_options(add: AddArgument) -> None:
    add("--files-from", metavar="LIST", help="a text file with one input per line, or - for standard input")
    add("--jobs", type=int, default=1, metavar="N", help="number of files to process at a time (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def create_job_parser(mode: str) -> UsageErrorParser:
    parser = UsageErrorParser(
        prog="unburn" if mode == "both" else f"unburn {mode}",
        usage="%(prog)s VIDEO... [options]",
        description=_DESCRIPTIONS[mode],
        epilog=_COMMAND_LIST if mode == "both" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(**asdict(Options()) | {"formats": [], "regions": [], "preview": None})
    _add_general_options(parser.add_argument, mode)
    _add_selection_options(parser.add_argument_group("selection").add_argument)
    if mode != "erase":
        _add_subtitle_options(parser.add_argument_group("subtitles").add_argument, mode)
    if mode != "extract":
        _add_video_options(parser.add_argument_group("video").add_argument, mode)
    _add_batch_options(parser.add_argument_group("batches").add_argument)
    return parser


def create_review_parser() -> UsageErrorParser:
    parser = UsageErrorParser(prog="unburn review", description="Proofread, correct and export in a browser.")
    add = parser.add_argument
    add("input", type=Path, metavar="VIDEO", help="a video, or a directory of videos")
    add("--port", type=int, default=0, help="the local port (default: any free port)")
    add("--no-browser", action="store_true", help="print the URL without opening a browser")
    add("--overlays", type=Path, metavar="FILE", help="the overlay file to edit (default: NAME.json)")
    add(
        "--replacements",
        type=Path,
        metavar="FILE",
        help="replacement list (default: unburn-replacements.txt)",
    )
    _add_verbosity_option(add)
    return parser
