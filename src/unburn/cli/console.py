"""Console output: logs, progress and summaries on standard error, data on standard output."""

import logging
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from unburn.errors import OutputError
from unburn.overlays import DEFAULT_KINDS, Kind
from unburn.results import Result
from unburn.timecode import format_timecode

_MAX_LISTED_TIMES = 10

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def print_message(line: str) -> None:
    """Write `line` to standard error, replacing control characters from file names and captions."""
    try:
        tqdm.write(_CONTROL_CHARACTERS.sub("?", line), sys.stderr)
    except OSError:  # there is nowhere to report this, and the exit code must still describe the job
        _discard_output(sys.stderr)


class _ConsoleHandler(logging.Handler):
    """Prints log records without corrupting the progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).split("\n"):
            print_message(line)


def configure_logging(verbosity: int) -> None:
    """Log warnings by default, INFO with `verbosity` 1, and DEBUG from 2."""
    handler = _ConsoleHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%H:%M:%S"))
    package_logger = logging.getLogger("unburn")
    package_logger.handlers = [handler]
    package_logger.setLevel(max(logging.WARNING - 10 * verbosity, logging.DEBUG))


def write_stdout(text: str) -> None:
    """Write `text` to standard output as UTF-8. Raises OutputError, or BrokenPipeError for a closed pipe."""
    if sys.stdout is None:
        raise OutputError("Cannot write to standard output: it is closed.")
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except OSError as error:
        _discard_output(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise OutputError(f"Cannot write to standard output: {error.strerror}.") from error


def _discard_output(stream: TextIO) -> None:
    """Redirect `stream` to the null device, so that the flush at exit does not change the exit code."""
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


def _pluralize(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


class ProgressBar:
    """A progress bar for each stage, on a terminal only."""

    def __init__(self, quiet: bool) -> None:
        self._is_hidden = quiet or not sys.stderr.isatty()
        self._bar: tqdm[Any] | None = None

    def __call__(self, stage: str, done: float, total: float) -> None:
        if self._is_hidden:
            return
        if self._bar is None or self._bar.desc != stage or done < self._bar.n:
            self.close()
            bar_format = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
            size = shutil.get_terminal_size()
            self._bar = tqdm(
                desc=stage,
                total=max(total, 0.01),
                initial=done,
                leave=False,
                bar_format=bar_format,
                ncols=min(size.columns - 1, 80),
                nrows=size.lines,
            )
        self._bar.update(min(done, self._bar.total or 0) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


def print_summary(result: Result, kinds: frozenset[Kind], was_read: bool, was_erased: bool) -> None:
    erased_overlays = [overlay for overlay in result.overlays if overlay.erase] if was_erased else []
    actions = [f"read {_pluralize(len(result.cues), 'cue')}"] if was_read and result.cues else []
    actions += [f"erased {_pluralize(len(erased_overlays), 'overlay')}"] if erased_overlays else []
    if actions or not result.error:
        print_message(f"{result.input_path.name}: {' and '.join(actions) or 'no captions found'}.")
    kept_counts = Counter(
        overlay.kind
        for overlay in result.overlays
        if overlay.kind in {Kind.TICKER, Kind.MARK} - kinds and not overlay.erase
    )
    if kept_counts:
        description = " and ".join(_pluralize(count, kind) for kind, count in kept_counts.items())
        suggested_kinds = ",".join(
            kind for kind in Kind if kind in (kinds or DEFAULT_KINDS) or kind in kept_counts
        )
        pronoun = "it" if kept_counts.total() == 1 else "them"
        print_message(f"Kept {description}; use --kinds {suggested_kinds} to include {pronoun}.")
    if result.residuals:
        times = [format_timecode(residual.time) for residual in result.residuals[:_MAX_LISTED_TIMES]]
        times += ["..."] * (len(result.residuals) > len(times))
        count = _pluralize(len(result.residuals), "overlay")
        print_message(f"Text may remain from {count}; check the output at {', '.join(times)}.")
    for path in result.outputs:
        print_message(f"Wrote {path}")


def print_batch_table(summaries: list[dict[str, Any]]) -> None:
    print_message(f"{'status':<11}{'cues':>5}{'residual':>10}  file")
    for summary in sorted(summaries, key=lambda summary: summary["input"]):
        residual_count = len(summary.get("residual_text", ()))  # absent from manifests of version 0.4.0
        print_message(f"{summary['status']:<11}{summary['cues']:>5}{residual_count:>10}  {summary['input']}")
    print_message(
        ", ".join(
            f"{count} {status}"
            for status, count in Counter(summary["status"] for summary in summaries).items()
        )
        + "."
    )
