"""Exceptions. Each class has an exit code, and each message states the cause and a remedy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unburn.results import Result


class UnburnError(Exception):
    """The base class of every expected failure."""

    exit_code = 1
    status = "failed"
    result: Result | None = None  # set if outputs were written despite the error


class UsageError(UnburnError):
    """An option or argument is invalid."""

    exit_code = 2


class InputError(UnburnError):
    """An input is missing, is malformed, or exceeds a limit."""

    exit_code = 3


class OutputError(UnburnError):
    """An output cannot be written, or would replace a file."""

    exit_code = 4


class UnreadableScriptError(UnburnError):
    """The video has captions in a script that no recognizer supports."""

    exit_code = 5
    status = "unreadable"


class DamagedVideoError(UnburnError):
    """The video is truncated or corrupt. The outputs contain what could be decoded."""

    exit_code = 6
    status = "damaged"


class MissingPartError(UnburnError):
    """An optional package, a model or a device is not installed."""

    exit_code = 7
