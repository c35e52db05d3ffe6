"""The videos under review, and the replacement list that they share."""

import logging
import re
import threading
from pathlib import Path

from unburn.errors import InputError, UsageError
from unburn.file_io import read_text, write_atomically
from unburn.options import Options
from unburn.pipeline.batch import create_plans
from unburn.pipeline.output_plan import OutputPlan
from unburn.recognition.replacements import Replacements
from unburn.review.overlay_store import ConflictError
from unburn.review.video_session import VideoSession

logger = logging.getLogger(__name__)


def _get_natural_sort_key(plan: OutputPlan) -> list[str | int]:
    """Return a key that sorts "ep 2" before "ep 10"."""
    parts = re.split(r"(\d+)", str(plan.input_path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


class ReviewProject:
    def __init__(self, path: Path, overlay_path: Path | None, replacements_path: Path | None) -> None:
        if overlay_path and path.is_dir():
            raise UsageError(f"--overlays describes one video, but {path} is a directory; pass the video.")
        self.directory = path if path.is_dir() else path.parent
        self.replacements_path = replacements_path or self.directory / "unburn-replacements.txt"
        plans = sorted(
            create_plans([path], None, "both", Options(formats=["json"])), key=_get_natural_sort_key
        )
        if not plans:
            raise InputError(f"{path} contains no videos; check the directory name.")
        logger.info("Reviewing %d videos in %s", len(plans), self.directory)
        self.sessions = [VideoSession(plan, overlay_path, self.replacements_path) for plan in plans]
        self._lock = threading.Lock()
        self.load_replacements()  # reports a malformed list at startup
        if not path.is_dir():
            self.sessions[0].validate_files()

    def read_replacements_text(self) -> str:
        return read_text(self.replacements_path) if self.replacements_path.exists() else ""

    def load_replacements(self) -> Replacements:
        return Replacements.parse(self.read_replacements_text(), self.replacements_path.name)

    def save_replacements(self, expected_text: str, new_text: str) -> None:
        """Write `new_text` if it is valid and the file still contains `expected_text`."""
        Replacements.parse(new_text, "the list")
        with self._lock:
            if self.read_replacements_text() != expected_text:
                raise ConflictError(
                    f"{self.replacements_path.name} was changed in another tab or program; "
                    "copy your lines, then choose Discard and open the list again."
                )
            write_atomically(self.replacements_path, new_text.encode())

    def cancel_tasks(self) -> None:
        for session in self.sessions:
            session.task_runner.cancel_task(wait=True)
