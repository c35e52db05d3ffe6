"""A contact sheet of before and after crops sampled across a video."""

from pathlib import Path

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.erasing.schedule import get_context_box
from unburn.errors import UsageError
from unburn.file_io import write_atomically
from unburn.geometry import Box
from unburn.imaging.operations import Array, resize_image
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.overlays import Overlay
from unburn.pipeline.diagnostics import select_debug_subdirectory
from unburn.pipeline.erasing import erase_single_frame
from unburn.pipeline.job import open_video
from unburn.pipeline.output_plan import OutputPlan
from unburn.pipeline.scanning import assemble_overlays, find_overlays, scan_time_range
from unburn.results import Result
from unburn.timecode import format_timecode

_ROW_COUNT = 6
_SAMPLE_SECONDS = 1.5  # duration of each scanned sample
_MAX_SAMPLE_COUNT = 24
_CONTEXT_SECONDS = 0.5  # erased on each side of a displayed frame
_COLUMN_WIDTH, _GAP = 720, 8
_BACKGROUND_GRAY = 32


def _sample_overlays(settings: ComputeSettings, reader: VideoReader, options: Options) -> list[Overlay]:
    """Scan short samples of the video, adding samples until enough overlays are found."""
    start, end = options.get_time_range()
    duration = min(end, reader.duration) - start
    if options.overlays or duration < 1.5 * _ROW_COUNT * _SAMPLE_SECONDS:
        return find_overlays(reader, options, settings, recognizers=None)
    sample_count = min(_MAX_SAMPLE_COUNT, int(duration / _SAMPLE_SECONDS))
    stride = -(-sample_count // _ROW_COUNT)
    instances, overlays, scanned_duration = [], [], 0.0
    for offset in range(stride):
        for index in range(offset, sample_count, stride):
            timestamp = start + (duration - _SAMPLE_SECONDS) * (index + 0.5) / sample_count
            instances += scan_time_range(
                reader, options, settings, (timestamp, timestamp + _SAMPLE_SECONDS), recognizers=None
            )
            scanned_duration += _SAMPLE_SECONDS
        overlays = assemble_overlays(instances, reader, options, scanned_duration)
        if sum(overlay.erase for overlay in overlays) >= _ROW_COUNT - 2:
            break
    return overlays


def _render_row(
    settings: ComputeSettings, reader: VideoReader, overlay: Overlay, overlays: list[Overlay]
) -> Array:
    longest_box = max(overlay.boxes, key=lambda timed_box: timed_box.end - timed_box.start)
    timestamp = (longest_box.start + longest_box.end) / 2
    nearby_boxes = [
        timed_box
        for other in overlays
        for timed_box in other.boxes
        if timed_box.box.intersection_over_smaller(overlay.box)
        and abs(timed_box.start - timestamp) < 2 * _SAMPLE_SECONDS
    ]
    context_start = max(
        min(timed_box.start for timed_box in [longest_box, *nearby_boxes]), timestamp - _CONTEXT_SECONDS
    )
    context_end = min(
        max(timed_box.end for timed_box in [longest_box, *nearby_boxes]), timestamp + _CONTEXT_SECONDS
    )
    display_box = Box.from_union(
        get_context_box(timed_box.box)
        for timed_box in overlay.boxes
        if timed_box.start <= timestamp < timed_box.end
    )
    display_box = display_box.pad(
        max(0, (min(_COLUMN_WIDTH, 6 * display_box.height) - display_box.width) / 2), 0
    ).intersect(reader.display_bounds)
    box = reader.to_storage_box(display_box)
    before = next(reader.iter_frames(timestamp)).read_rgb(box)
    after = erase_single_frame(settings, reader, overlays, timestamp, (context_start, context_end)).read_rgb(
        box
    )

    scale = min(_COLUMN_WIDTH / display_box.width, 300 / display_box.height, 2)
    width, height = round(display_box.width * scale), round(display_box.height * scale)
    row = np.full((height + 30, 2 * _COLUMN_WIDTH + 3 * _GAP, 3), _BACKGROUND_GRAY, np.uint8)
    for column, (label, image) in enumerate(
        [(f"{format_timecode(timestamp)}  before", before), ("after", after)]
    ):
        left = _GAP + column * (_COLUMN_WIDTH + _GAP)
        row[24 : 24 + height, left : left + width] = resize_image(image, width, height)[..., ::-1]
        cv2.putText(row, label, (left, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (220, 220, 220), 1, cv2.LINE_AA)
    return row


def write_contact_sheet(input_path: Path, output_path: Path, options: Options) -> Result:
    if output_path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"--preview must be a .png or .jpg file, not {output_path.name}.")
    if options.eraser:
        raise UsageError("--preview cannot be combined with --eraser; use --end to erase a short sample.")
    options = select_debug_subdirectory(options, input_path)
    settings = ComputeSettings(options.device)
    reader = open_video(input_path, options, settings)
    OutputPlan(input_path, output_path, {}, options).validate_outputs()
    detected_overlays = _sample_overlays(settings, reader, options)
    overlays = [overlay for overlay in detected_overlays if overlay.erase and overlay.boxes]
    indices = np.unique(np.linspace(0, len(overlays) - 1, min(_ROW_COUNT, len(overlays))).round().astype(int))
    rows = [_render_row(settings, reader, overlays[index], overlays) for index in indices]
    if not rows:
        rows = [np.full((60, _COLUMN_WIDTH, 3), _BACKGROUND_GRAY, np.uint8)]
        message = "Nothing to erase was found in the sampled frames."
        cv2.putText(
            rows[0], message, (16, 36), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (220, 220, 220), 1, cv2.LINE_AA
        )
    write_atomically(output_path, cv2.imencode(output_path.suffix.lower(), np.vstack(rows))[1].tobytes())
    return Result(input_path, reader.get_video_info(), detected_overlays, outputs=[output_path])
