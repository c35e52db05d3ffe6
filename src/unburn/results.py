"""The result of a job, and the types of its callbacks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from unburn.errors import UnburnError
from unburn.intervals import get_covered_duration
from unburn.overlays import Kind, Overlay, Residual, VideoInfo

ProgressCallback = Callable[[str, float, float], None]
"""Called with the stage ("scanning" or "erasing"), the seconds of video processed, and the total."""

PartialResultCallback = Callable[[list[Overlay]], None]
"""Called periodically during a scan with the overlays detected so far, which may still change."""

Mode = Literal["both", "extract", "erase"]


@dataclass
class Result:
    """`overlays` holds every detected overlay, and `cues` those that go into subtitle files."""

    input_path: Path
    video_info: VideoInfo | None = None
    overlays: list[Overlay] = field(default_factory=list)
    cues: list[Overlay] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)
    error: UnburnError | None = None
    residuals: list[Residual] = field(default_factory=list)  # erased overlays that are still visible
    cached_summary: dict[str, Any] | None = None  # the summary of the earlier run, if this one was skipped

    def render(self, name: str = "srt") -> str:
        """Return the content of a file in the format "srt", "vtt", "ass", "txt" or "json"."""
        from unburn.formats import parse_format_name, render_format

        if self.video_info is None:
            raise UnburnError(f"{self.input_path} was not scanned, so there is nothing to render.")
        return render_format(parse_format_name(name), self.cues, self.overlays, self.video_info)

    def summary(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        if self.cached_summary:
            return self.cached_summary | {"status": "skipped"}
        composited_overlays = [overlay for overlay in self.overlays if overlay.kind is not Kind.SCENE]
        duration = self.video_info.duration if self.video_info else 0
        return {
            "input": str(self.input_path),
            "status": self.error.status if self.error else "done",
            "exit_code": self.error.exit_code if self.error else 0,
            "error": str(self.error) if self.error else None,
            "outputs": list(map(str, self.outputs)),
            "cues": len(self.cues),
            "kinds": {
                kind.value: count
                for kind in Kind
                if (count := sum(overlay.kind is kind for overlay in self.overlays))
            },
            "text_share": round(min(get_covered_duration(composited_overlays) / duration, 1), 3)
            if duration
            else float(bool(composited_overlays)),
            "residual_text": [
                {"id": item.overlay_id, "time": round(item.time, 3)} for item in self.residuals
            ],
            "lowest_confidence": min(
                (cue.confidence for cue in self.cues if cue.confidence is not None), default=None
            ),
        }
