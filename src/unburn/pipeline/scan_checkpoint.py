"""The saved state from which an interrupted scan resumes."""

import json
from dataclasses import asdict, replace
from typing import Any

from unburn.file_io import write_atomically
from unburn.geometry import Box
from unburn.media.video_reader import VideoReader
from unburn.overlays import Kind, TimedBox
from unburn.pipeline.work_directory import WorkDirectory
from unburn.text_instances import RecognitionResult, TextInstance, TrackFeatures


def _deserialize_recognition(fields: dict[str, Any]) -> RecognitionResult:
    return replace(
        RecognitionResult(**fields), alternatives=list(map(_deserialize_recognition, fields["alternatives"]))
    )


def _deserialize_instance(fields: dict[str, Any]) -> TextInstance:
    nested: dict[str, Any] = {
        "box": Box(*fields["box"]),
        "features": TrackFeatures(**fields["features"]),
        "kind": Kind(fields["kind"]),
        "timed_boxes": [TimedBox(**item | {"box": Box(*item["box"])}) for item in fields["timed_boxes"]],
        "recognition": fields["recognition"] and _deserialize_recognition(fields["recognition"]),
    }
    return TextInstance(**fields | nested)


class ScanCheckpoint:
    """Without a work directory, nothing is saved or loaded."""

    def __init__(self, work_directory: WorkDirectory | None, reader: VideoReader) -> None:
        self._path, self._reader = work_directory.directory / "scan.json" if work_directory else None, reader

    def load_state(self, start: float) -> tuple[list[TextInstance], float]:
        """Return the saved instances and the time to resume at, which is `start` if nothing is saved."""
        if not (self._path and self._path.exists()):
            return [], start
        state = json.loads(self._path.read_bytes())
        self._reader.decode_error = state["decode_error"]
        return list(map(_deserialize_instance, state["instances"])), state["resume_time"]

    def save_state(self, instances: list[TextInstance], resume_time: float) -> None:
        if self._path:
            state = {"resume_time": resume_time, "decode_error": self._reader.decode_error}
            content = json.dumps(
                state | {"instances": list(map(asdict, instances))}, default=lambda value: value.item()
            )
            write_atomically(self._path, content.encode())
