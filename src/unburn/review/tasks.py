"""Runs a scan or an export in a background thread, with progress and cancellation."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from unburn.errors import UnburnError, UsageError
from unburn.results import ProgressCallback, Result

logger = logging.getLogger(__name__)


class _CancelledError(Exception):
    pass


class TaskRunner:
    """Runs one task at a time. `state` describes the latest task."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {"name": None, "status": "idle"}
        self._thread: threading.Thread | None = None
        self._cancel_event = threading.Event()
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        return bool(self.state["status"] == "running")

    def start_task(self, name: str, run_job: Callable[[ProgressCallback], Result]) -> None:
        with self._lock:
            if self.is_running:
                raise UsageError(f"The {self.state['name']} is still running; wait for it, or cancel it.")
            self._cancel_event.clear()
            self.state = {"name": name, "status": "running", "progress": 0.0}
            self._thread = threading.Thread(target=self._run_task, args=[run_job], daemon=True)
            self._thread.start()

    def cancel_task(self, wait: bool = False) -> None:
        self._cancel_event.set()
        if wait and self._thread:
            self._thread.join()

    def _update_progress(self, stage: str, processed_seconds: float, total_seconds: float) -> None:
        if self._cancel_event.is_set():
            raise _CancelledError
        progress = min(processed_seconds / total_seconds, 1.0) if total_seconds > 0 else 0.0
        self.state = self.state | {"progress": progress}

    def _run_task(self, run_job: Callable[[ProgressCallback], Result]) -> None:
        outcome: dict[str, Any]
        try:
            result = run_job(self._update_progress)
            outcome = {
                "status": "done",
                "outputs": [path.name for path in result.outputs],
                "residual_times": [residual.time for residual in result.residuals],
            }
        except _CancelledError:
            outcome = {"status": "cancelled"}
        except UnburnError as error:
            outputs = [path.name for path in error.result.outputs] if error.result else []
            outcome = {"status": "done" if outputs else "failed", "outputs": outputs, "error": str(error)}
        except Exception as error:  # the page polls until the status changes
            logger.exception("The %s failed", self.state["name"])
            outcome = {
                "status": "failed",
                "error": f"The {self.state['name']} failed unexpectedly: {error!r}.",
            }
        logger.info("The %s ended with status %s", self.state["name"], outcome["status"])
        self.state = self.state | outcome
