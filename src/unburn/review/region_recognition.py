"""Creates an overlay from a box that a user drew on one frame."""

import logging
from dataclasses import replace
from pathlib import Path

from unburn import api
from unburn.errors import UnburnError
from unburn.geometry import Box
from unburn.media.frames import Frame
from unburn.options import Options
from unburn.overlays import Kind, Overlay, TimedBox

logger = logging.getLogger(__name__)

_SEARCH_RADII_SECONDS = 3.0, 20.0  # the second is used if the text outlasts the first


def _scan_region(path: Path, box: Box, start: float, end: float) -> list[Overlay]:
    options = Options(
        kinds=["all"], regions=[(box.left, box.top, box.width, box.height)], start=start, end=end
    )
    try:
        return api.read(path, options).overlays
    except UnburnError as error:
        if error.result is None:
            raise
        return error.result.overlays


def recognize_region(path: Path, box: Box, frame: Frame, video_duration: float) -> list[Overlay]:
    """Return a caption for the text in `box` on `frame`, or a mark if `box` holds a logo.

    A mark erases the entire box until the end of the video, because a logo may have parts that are not text.
    A second mark, which is not erased, covers the earlier frames. Without it, the eraser would take them for
    background and copy the logo from them.
    """
    timestamp, video_end = (frame.start + frame.end) / 2, max(video_duration, frame.end)
    for radius in _SEARCH_RADII_SECONDS:
        search_start, search_end = max(timestamp - radius, 0), timestamp + radius
        overlays = _scan_region(path, box, search_start, search_end)
        visible = [overlay for overlay in overlays if overlay.start <= timestamp < overlay.end]
        if not any(0 < search_start >= overlay.start or overlay.end >= search_end for overlay in visible):
            break
    logger.info("Found %d overlays in %s at %.3f s", len(visible), box, frame.start)
    visible.sort(key=lambda overlay: overlay.box.top)
    text = "\n".join(overlay.text for overlay in visible if overlay.text) or None
    start = min((overlay.start for overlay in visible), default=frame.start)
    end = max((overlay.end for overlay in visible), default=video_end)
    is_mark = any(overlay.kind is Kind.MARK or overlay.end >= search_end for overlay in visible) or (
        text is None and end > video_end - (frame.end - frame.start)
    )
    if is_mark:
        timed_box = TimedBox(start, video_end, box, erase_entire_box=True)
        mark = Overlay(0, Kind.MARK, start, video_end, [timed_box], text=text)
        retained_mark = replace(
            mark, start=0, end=start, boxes=[replace(timed_box, start=0, end=start)], erase=False
        )
        return [mark, retained_mark] if start > 0 else [mark]
    boxes = [timed_box for overlay in visible for timed_box in overlay.boxes]
    caption = replace(visible[0], kind=Kind.CAPTION, stream=1, erase=True)
    return [replace(caption, start=start, end=end, boxes=boxes, text=text)]
