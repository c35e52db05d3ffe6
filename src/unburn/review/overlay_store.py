"""An overlay file under edit. Every change is written to the file before it is acknowledged."""

import logging
import threading
from pathlib import Path
from typing import Any

from unburn.errors import UnburnError
from unburn.file_io import write_atomically
from unburn.formats import overlay_file
from unburn.overlays import Overlay, VideoInfo

logger = logging.getLogger(__name__)


class ConflictError(UnburnError):
    """The request does not apply to the current state of a file, so repeating it cannot succeed."""


class OverlayStore:
    def __init__(self, path: Path, video_info: VideoInfo) -> None:
        self._path, self._video_info = path, video_info
        self._overlays: dict[int, Overlay] = {}
        self._loaded_revision = ""
        self._max_id = 0  # never decreases, so the ID of a deleted overlay is not reused
        self._lock = threading.RLock()

    def get_revision(self) -> str:
        """Return a string that changes whenever the file does, or "" if the file does not exist."""
        if not self._path.exists():
            return ""
        stat = self._path.stat()
        return f"{stat.st_ino}-{stat.st_mtime_ns}-{stat.st_size}"

    def read_overlays(self) -> tuple[list[Overlay], str]:
        """Return the overlays, with unique IDs, and their revision."""
        with self._lock:
            if (revision := self.get_revision()) != self._loaded_revision:
                overlays = overlay_file.load_overlay_file(self._path, self._video_info)
                logger.info("Loaded %d overlays from %s", len(overlays), self._path)
                self._max_id = max([self._max_id, *(overlay.id for overlay in overlays)])
                self._overlays, self._loaded_revision = {}, revision
                for overlay in overlays:
                    if overlay.id in self._overlays:  # an entry was duplicated in a text editor
                        overlay.id = self._max_id = self._max_id + 1
                    self._overlays[overlay.id] = overlay
            return list(self._overlays.values()), revision

    def reserve_id(self) -> int:
        """Return an overlay ID that is not in the file and has not been returned before."""
        with self._lock:
            self.read_overlays()
            self._max_id += 1
            return self._max_id

    def apply_changes(self, changes: list[tuple[int, Any, Any]]) -> tuple[list[Overlay], str, str]:
        """Atomically apply (ID, expected entry, new entry) triples, where None means no entry.

        The call is idempotent, so a client may repeat it if the response is lost. Returns the overlays that
        were written, the previous revision and the new revision.
        """
        with self._lock:
            _, previous_revision = self.read_overlays()
            overlays = dict(self._overlays)
            for overlay_id, expected_entry, new_entry in changes:
                current = overlays.pop(overlay_id, None)
                updated = None if new_entry is None else self._parse_entry(overlay_id, new_entry)
                if (
                    current and overlay_file.serialize_overlay(current)
                ) != expected_entry and current != updated:
                    logger.info("Rejected a change to overlay %d of %s", overlay_id, self._path)
                    action = "changed" if current else "merged or deleted"
                    raise ConflictError(f"The cue was {action} in another tab or program.")
                if updated:
                    overlays[overlay_id] = updated
            self._write_file(overlays)
            written = [overlays[overlay_id] for overlay_id, *_ in changes if overlay_id in overlays]
            return written, previous_revision, self._loaded_revision

    def _write_file(self, overlays: dict[int, Overlay]) -> None:
        ordered = sorted(overlays.values(), key=lambda overlay: (overlay.start, overlay.id))
        write_atomically(self._path, overlay_file.serialize_overlay_file(ordered, self._video_info).encode())
        self._overlays, self._loaded_revision = overlays, self.get_revision()
        self._max_id = max([self._max_id, *overlays])

    def _parse_entry(self, overlay_id: int, entry: Any) -> Overlay:
        try:
            overlay = overlay_file.parse_overlay(entry, overlay_id, self._video_info)
        except ValueError as error:
            raise ConflictError(f"The edit is invalid: {error}.") from error
        overlay.id = overlay_id
        return overlay
