"""The `unburn` command."""

import logging
import os
import signal
import sys

from unburn.cli import arguments, commands, console
from unburn.errors import UnburnError

logger = logging.getLogger(__name__)

INTERRUPTED_EXIT_CODE = 130
BROKEN_PIPE_EXIT_CODE = 141


def run_command(argv: list[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        match argv:
            case ["train" | "synth" | "evaluate", *_]:
                from unburn.cli import training_commands

                return training_commands.run_training_command(argv)
            case ["review", *remaining_arguments]:
                return commands.run_review_command(
                    arguments.create_review_parser().parse_args(remaining_arguments)
                )
            case ["extract", *remaining_arguments]:
                return commands.run_job_command(
                    "extract",
                    arguments.create_job_parser("extract").parse_intermixed_args(remaining_arguments),
                )
            case ["erase", *remaining_arguments]:
                return commands.run_job_command(
                    "erase", arguments.create_job_parser("erase").parse_intermixed_args(remaining_arguments)
                )
        return commands.run_job_command(
            "both", arguments.create_job_parser("both").parse_intermixed_args(argv)
        )
    except UnburnError as error:
        logger.debug("The command failed", exc_info=True)
        console.print_message(f"unburn: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        console.print_message("unburn: Interrupted; run the same command to resume.")
        return INTERRUPTED_EXIT_CODE
    except BrokenPipeError:
        return BROKEN_PIPE_EXIT_CODE
    except Exception as error:
        if os.environ.get("UNBURN_DEBUG"):
            raise
        logger.debug("The command failed", exc_info=True)
        console.print_message(
            f"unburn: Unexpected error ({error!r}); set UNBURN_DEBUG=1 to see the traceback."
        )
        return UnburnError.exit_code


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # matrices are small, and idle threads spin
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # the stages already run concurrently
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run_command(sys.argv[1:]))
