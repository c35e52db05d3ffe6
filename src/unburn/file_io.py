"""Text input and atomic file output."""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from unburn.errors import InputError, OutputError

MAX_TEXT_FILE_BYTES = 64 * 2**20

# ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION: MoveFileEx cannot replace a file that is open.
_WINDOWS_FILE_IN_USE_CODES = (5, 32)


def read_text(path: Path | None) -> str:
    """Read a UTF-8 file, or standard input if `path` is None."""
    name = path or "Standard input"
    try:
        with path.open("rb") if path else sys.stdin.buffer as file:
            content = file.read(MAX_TEXT_FILE_BYTES + 1)
        if len(content) > MAX_TEXT_FILE_BYTES:
            raise InputError(
                f"{name} is over {MAX_TEXT_FILE_BYTES >> 20} MB; check that it is the right file."
            )
        if b"\0" in content:
            raise UnicodeError
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}; check the name.") from error
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8.") from None


def get_file_signature(path: Path) -> list[int] | None:
    """Return the size and modification time of `path`, or None if it is not a file."""
    if not path.is_file():
        return None
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def commit_file(temporary_path: Path, output_path: Path) -> None:
    """Flush `temporary_path` to disk and rename it to `output_path`."""
    with temporary_path.open("rb+") as file:
        os.fsync(file.fileno())
    try:
        temporary_path.replace(output_path)
    except PermissionError as error:
        if getattr(error, "winerror", None) not in _WINDOWS_FILE_IN_USE_CODES:
            raise
        raise OutputError(
            f"Cannot replace {output_path}: it is open in another program, or is read-only; "
            "close it and run the same command again."
        ) from error


def write_atomically(output_path: Path, content: bytes) -> None:
    """Write `content` so that `output_path` never holds a partial file."""
    temporary_path = output_path.with_name(f".unburn-{secrets.token_hex(6)}.part")
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_bytes(content)
        commit_file(temporary_path, output_path)
    except OSError as error:
        raise OutputError(
            f"Cannot write {output_path}: {error.strerror}; check free disk space and permissions."
        ) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
