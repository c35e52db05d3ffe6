"""A job's hidden work directory: its lock, temporary outputs, checkpoints and commit journal."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from unburn.errors import OutputError, UnburnError
from unburn.file_io import commit_file, get_file_signature, write_atomically

logger = logging.getLogger(__name__)

_RESUMABLE_MARKER = "resumable"
_LOCK_NAME = "lock"
_JOURNAL_NAME = "commit.json"


class WorkDirectory:
    def __init__(self, directory: Path) -> None:
        self.directory, self._is_resumable = directory, False

    def mark_resumable(self) -> None:
        """Keep the directory if the job is interrupted, because it holds a checkpoint."""
        if not self._is_resumable:
            (self.directory / _RESUMABLE_MARKER).touch()
        self._is_resumable = True

    def commit_outputs(
        self, input_path: Path, temporary_paths: dict[Path, Path], replaceable_paths: frozenset[Path]
    ) -> None:
        """Rename each value of `temporary_paths` to its key.

        Several renames are not atomic, so a journal first records the files that a repeated run may
        replace: the new outputs and `replaceable_paths`.
        """
        current_paths = [*temporary_paths.items(), *((path, path) for path in replaceable_paths)]
        files = [(path.name, get_file_signature(current_path)) for path, current_path in current_paths]
        journal = {"input": str(input_path.resolve()), "files": files}
        write_atomically(self.directory / _JOURNAL_NAME, json.dumps(journal).encode())
        # The video is last in the mapping. It goes first, as the file most likely to be open in a player.
        for output_path, temporary_path in reversed(temporary_paths.items()):
            commit_file(temporary_path, output_path)


def _get_work_directory_path(output_path: Path) -> Path:
    return output_path.with_name(f".unburn-{hashlib.sha256(os.fsencode(output_path.name)).hexdigest()[:12]}")


def find_interrupted_outputs(output_path: Path, input_path: Path) -> frozenset[Path]:
    """Return the unmodified files that an interrupted commit for `input_path` left beside `output_path`."""
    try:
        journal = json.loads((_get_work_directory_path(output_path) / _JOURNAL_NAME).read_bytes())
    except OSError, ValueError:
        return frozenset()
    if journal["input"] != str(input_path.resolve()):
        return frozenset()
    return frozenset(
        path
        for name, signature in journal["files"]
        if signature and get_file_signature(path := output_path.with_name(name)) == signature
    )


@contextmanager
def open_work_directory(output_path: Path, job_key: str) -> Iterator[WorkDirectory]:
    """Lock the work directory of `output_path`, discarding checkpoints whose key is not `job_key`."""
    directory = _get_work_directory_path(output_path)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / _LOCK_NAME)
        lock.acquire(timeout=2)
    except Timeout:
        raise OutputError(
            f"Another unburn process is writing {output_path}; wait for it, or set another output with -o."
        ) from None
    except OSError as error:
        raise OutputError(
            f"Cannot write in {output_path.parent}: {error.strerror}; set another output directory with -o."
        ) from error
    is_finished = False
    try:
        if (directory / f"job-{job_key}").exists():
            logger.info("Resuming from %s", directory)
        else:
            for stale_path in directory.iterdir():
                if stale_path.name not in (_LOCK_NAME, _JOURNAL_NAME):
                    stale_path.unlink()
            (directory / f"job-{job_key}").touch()
        yield WorkDirectory(directory)
        is_finished = True
    except OSError as error:
        raise OutputError(
            f"Cannot write {output_path}: {error.strerror}; free some space or set another output with -o."
        ) from error
    except UnburnError as error:
        is_finished = not (isinstance(error, OutputError) or (directory / _JOURNAL_NAME).exists())
        raise
    finally:
        lock.release()
        if is_finished or not any((directory / name).exists() for name in (_RESUMABLE_MARKER, _JOURNAL_NAME)):
            shutil.rmtree(directory, ignore_errors=True)
        else:
            for temporary_path in directory.glob("draft-*"):
                with suppress(OSError):
                    temporary_path.unlink()
