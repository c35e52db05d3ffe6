"""One video under review: its scan, its overlay file and its exports."""

import logging
from functools import cached_property
from pathlib import Path

from unburn import api
from unburn.devices import ComputeSettings
from unburn.errors import UsageError
from unburn.file_io import get_file_signature
from unburn.formats import FORMATS
from unburn.geometry import Box
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.overlays import Overlay
from unburn.pipeline.output_plan import OutputPlan
from unburn.review.frame_renderer import FrameRenderer
from unburn.review.overlay_store import ConflictError, OverlayStore
from unburn.review.region_recognition import recognize_region
from unburn.review.tasks import TaskRunner

logger = logging.getLogger(__name__)


def _is_unrelated_json(path: Path) -> bool:
    """Return True if `path` exists and is not an overlay file, such as a downloader's metadata."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"overlays"' not in file.read(4096).replace(b"\0", b"").lower()


class VideoSession:
    def __init__(self, plan: OutputPlan, overlay_path: Path | None, replacements_path: Path) -> None:
        self.path, self._plan, self._replacements_path = plan.input_path, plan, replacements_path
        default_path = plan.text_paths["json"]
        self.overlay_path = overlay_path or (
            default_path.with_suffix(".overlays.json") if _is_unrelated_json(default_path) else default_path
        )
        self.task_runner = TaskRunner()
        self.partial_overlays: list[Overlay] = []
        self.export_paths: dict[str, Path] = {}  # by file name
        self._export_signatures: dict[str, object] = {}  # the state of each export's inputs when it started

    @cached_property
    def reader(self) -> VideoReader:
        return VideoReader(self.path)

    @cached_property
    def store(self) -> OverlayStore:
        return OverlayStore(self.overlay_path, self.reader.get_video_info())

    @cached_property
    def renderer(self) -> FrameRenderer:
        return FrameRenderer(self.reader, ComputeSettings(self._plan.options.device))

    def validate_files(self) -> None:
        """Raise if the video or its overlay file cannot be used."""
        if self.overlay_path.suffix.lower() != ".json":
            raise UsageError(f"{self.overlay_path} is not an overlay file; pass a .json file.")
        self.store.read_overlays()

    def start_scan(self) -> None:
        """Start a scan, unless the overlay file exists or a task is running."""
        if self.overlay_path.exists() or self.task_runner.is_running:
            return

        def set_partial_overlays(overlays: list[Overlay]) -> None:
            self.partial_overlays = overlays

        logger.info("Scanning %s", self.path)
        self.task_runner.start_task(
            "scan",
            lambda progress: api.extract(
                self.path, self.overlay_path, progress=progress, found=set_partial_overlays
            ),
        )

    def get_export_path(self, export_format: str) -> Path:
        """`export_format` is "video" or a subtitle format."""
        if export_format == "video" and self._plan.video_path:
            return self._plan.video_path
        if export_format not in FORMATS or export_format == "json":
            raise UsageError(f"{export_format!r} is not an export format.")
        return self._plan.text_paths["json"].with_suffix(f".{export_format}")

    def start_export(self, export_format: str, overwrite: bool) -> None:
        if not self.store.get_revision():
            raise UsageError("The video cannot be exported until the scan has finished.")
        path = self.get_export_path(export_format)
        if path.exists() and not overwrite:
            raise ConflictError(f"{path.name} already exists.")
        replacements_path = self._replacements_path if self._replacements_path.exists() else None
        options = Options(overlays=self.overlay_path, replacements=replacements_path, overwrite=overwrite)
        run_job = api.erase if export_format == "video" else api.extract
        signature = self._get_input_signature(path)
        logger.info("Exporting %s", path)
        self.task_runner.start_task("export", lambda progress: run_job(self.path, path, options, progress))
        self.export_paths[path.name], self._export_signatures[path.name] = path, signature

    def find_outdated_exports(self) -> list[str]:
        """Return the names of the written or running exports whose inputs changed after they started."""
        return [
            name
            for name, path in list(self.export_paths.items())
            if (path.exists() or self.task_runner.is_running)
            and self._export_signatures.get(name) != self._get_input_signature(path)
        ]

    def _get_input_signature(self, export_path: Path) -> object:
        is_video = export_path == self._plan.video_path  # replacements affect subtitles only
        return self.store.get_revision(), None if is_video else get_file_signature(self._replacements_path)

    def create_overlays(self, box: Box, timestamp: float) -> list[Overlay]:
        """Return unsaved overlays for `box`, drawn on the frame at `timestamp`."""
        frame = self.renderer.playback_seeker.get_frame(timestamp)
        return recognize_region(self.path, self.renderer.clip_box(box), frame, self.reader.duration)
