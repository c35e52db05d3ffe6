"""The job and review commands, implemented on the public API."""

import glob
import json
import sys
import threading
import webbrowser
from argparse import Namespace
from contextlib import closing
from dataclasses import fields
from pathlib import Path

from unburn import api
from unburn.cli import console
from unburn.errors import UnburnError, UsageError
from unburn.file_io import read_text
from unburn.options import Options
from unburn.results import Mode, Result

BATCH_FAILURE_EXIT_CODE = 8


def _read_input_list(name: str) -> list[Path]:
    text = read_text(None if name == "-" else Path(name))
    lines = [line for line in text.splitlines() if line.strip()]
    return [Path(line if Path(line).exists() else line.strip().strip('"')) for line in lines]


def expand_wildcards(paths: list[Path]) -> list[Path]:
    """Expand `*` and `?`, which Windows shells pass through. A pattern with no match is kept."""
    expanded_paths = []
    for path in paths:
        pattern = str(path).replace("[", "[[]")  # brackets are ordinary characters in Windows file names
        expanded_paths += sorted(map(Path, glob.glob(pattern))) or [path]  # noqa: PTH207
    return expanded_paths


def run_job_command(mode: Mode, args: Namespace) -> int:
    console.configure_logging(args.verbosity)
    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    inputs = expand_wildcards(args.inputs) if sys.platform == "win32" else args.inputs
    inputs += _read_input_list(args.files_from) if args.files_from else []
    if not inputs:
        raise UsageError("No input was given; run `unburn VIDEO`, or see `unburn --help`.")
    is_batch = len(inputs) > 1 or inputs[0].is_dir() or args.files_from or args.scheduler
    if args.output == "-" and (is_batch or mode != "extract" or args.json or args.split):
        raise UsageError(
            "-o - requires `extract` and one input, and cannot be combined with --json or --split."
        )
    if args.preview and is_batch:
        raise UsageError("--preview requires exactly one input file.")
    with closing(console.ProgressBar(args.quiet)) as progress_bar:
        return (
            _run_batch(mode, inputs, args, options, progress_bar)
            if is_batch
            else _run_single(mode, inputs[0], args, options, progress_bar)
        )


def _run_single(
    mode: Mode, input_path: Path, args: Namespace, options: Options, progress_bar: console.ProgressBar
) -> int:
    from unburn.pipeline.output_plan import select_formats

    format_name, *other_formats = select_formats(options) or ["srt"]
    if args.output == "-" and other_formats:
        raise UsageError("-o - writes a single format; give only one to --format.")
    try:
        if args.preview:
            result = api.preview(input_path, args.preview, options)
        elif args.output == "-":
            result = api.read(input_path, options, progress_bar)
        else:
            api_function = {"both": api.process, "extract": api.extract, "erase": api.erase}[mode]
            result = api_function(input_path, args.output, options, progress_bar)
    except UnburnError as error:
        result = error.result or Result(input_path, error=error)
    progress_bar.close()
    if args.output == "-" and result.video_info and not args.preview:
        console.write_stdout(result.render(format_name))
    if args.json:
        console.write_stdout(json.dumps(result.summary()) + "\n")
    if args.preview and result.outputs and not args.quiet:
        console.print_message(f"Wrote {result.outputs[0]}")
    elif not args.quiet:
        console.print_summary(
            result, options.get_kinds(), mode != "erase" or options.embed, mode != "extract"
        )
    if result.error:
        raise result.error
    return 0


def _run_batch(
    mode: Mode, inputs: list[Path], args: Namespace, options: Options, progress_bar: console.ProgressBar
) -> int:
    summaries = []
    results = api.process_many(
        inputs, args.output, options, progress_bar, mode=mode, jobs=args.jobs, scheduler=args.scheduler
    )
    with closing(results):  # terminates the workers if this loop is interrupted
        for result in results:
            progress_bar.close()
            summaries.append(summary := result.summary())
            if args.json:
                console.write_stdout(json.dumps(summary) + "\n")
            if summary["error"]:
                console.print_message(f"unburn: {summary['error']}")
            elif not args.quiet and sys.stderr.isatty():
                console.print_message(f"{len(summaries)}. {result.input_path}: {summary['status']}")
    if not args.quiet:
        console.print_batch_table(summaries)
    return BATCH_FAILURE_EXIT_CODE if any(summary["exit_code"] for summary in summaries) else 0


def run_review_command(args: Namespace) -> int:
    from unburn.review.server import ReviewServer

    console.configure_logging(args.verbosity)
    server = ReviewServer(args.input, args.port, args.overlays, args.replacements)
    console.write_stdout(server.url + "\n")
    console.print_message("Edits are saved as you make them. Press Ctrl-C to stop.")
    if not args.no_browser:
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    server.serve_forever()
    return 0
