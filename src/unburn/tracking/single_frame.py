"""Detecting the text of one frame, without its neighbors."""

from unburn.devices import ComputeSettings
from unburn.geometry import Box
from unburn.inference.detector_input import NEIGHBOR_OFFSETS
from unburn.inference.line_splitting import LineSplitter
from unburn.inference.overlay_detector import FrameDetector
from unburn.media.frames import Frame
from unburn.tracking.frame_buffer import BufferedFrame, get_analysis_bounds
from unburn.tracking.track import Track
from unburn.tracking.tracker import is_in_regions


def detect_in_frame(
    settings: ComputeSettings, source: Frame, regions: list[Box], include_scene_text: bool
) -> list[Track]:
    """Return a one-frame track for each line in `regions`, or in the whole frame if there are none."""
    frame = BufferedFrame(source, 0, get_analysis_bounds(source.bounds))
    detector = FrameDetector(
        settings,
        source,
        frame.pack_with_neighbors([frame] * len(NEIGHBOR_OFFSETS)),
        frame.bounds,
        LineSplitter(),
    )
    lines = detector.detect_lines(frame.bounds, include_scene_text=include_scene_text).lines
    return [Track(line, frame) for line in lines if is_in_regions(line.source_line.box, regions)]
