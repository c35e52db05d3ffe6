"""The scan of one video: tracking, recognition and classification, with resumable checkpoints."""

import logging
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from unburn.classification.classifier import classify_instances
from unburn.concurrency import lower_thread_priority, prefetch_items
from unburn.cues.builder import build_overlays
from unburn.devices import ComputeSettings
from unburn.formats import overlay_file
from unburn.geometry import Box
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.overlays import DEFAULT_KINDS, Kind, Overlay
from unburn.pipeline.diagnostics import write_debug_json
from unburn.pipeline.recognition_queue import RecognitionQueue
from unburn.pipeline.scan_checkpoint import ScanCheckpoint
from unburn.pipeline.work_directory import WorkDirectory
from unburn.recognition.model_selection import RecognizerSet
from unburn.recognition.script_selection import resolve_scripts
from unburn.results import PartialResultCallback, ProgressCallback
from unburn.text_instances import TextInstance
from unburn.tracking.tracker import TextTracker

CHECKPOINT_SECONDS = 45.0

_logger = logging.getLogger(__name__)
_MAX_SCAN_PIXELS = 2_300_000  # larger frames are scanned at an integer fraction of their size
_PREFETCHED_FRAME_COUNT, _MAX_RECOGNITION_THREADS = 16, 4
_MIN_PARTIAL_RESULT_INTERVAL_SECONDS, _PARTIAL_RESULT_COST_RATIO = 0.5, 10


def get_scan_size(display_bounds: Box) -> Box:
    divisor = 1
    while display_bounds.area > _MAX_SCAN_PIXELS * divisor**2:
        divisor += 1
    return Box(0, 0, display_bounds.width // divisor, display_bounds.height // divisor)


def get_scan_regions(reader: VideoReader, options: Options) -> list[Box]:
    size, bounds = get_scan_size(reader.display_bounds), reader.display_bounds
    return [box.scale(size.width / bounds.width).intersect(size) for box in options.get_region_boxes(bounds)]


def scan_time_range(
    reader: VideoReader,
    options: Options,
    settings: ComputeSettings,
    time_range: tuple[float, float],
    recognizers: RecognizerSet | None,
    progress: ProgressCallback | None = None,
    work_directory: WorkDirectory | None = None,
    on_partial_result: PartialResultCallback | None = None,
) -> list[TextInstance]:
    """Return every tracked line in `time_range`. With `work_directory`, an interrupted scan resumes."""
    start, end = time_range
    checkpoint = ScanCheckpoint(work_directory, reader)
    earlier, resume_time = checkpoint.load_state(start)
    if resume_time >= end:
        return earlier
    duration, size = min(end, reader.duration) - start, get_scan_size(reader.display_bounds)
    frames = prefetch_items(reader.iter_frames(resume_time, end, size), _PREFETCHED_FRAME_COUNT)
    thread_count = min(max(settings.thread_count - 1, 1), _MAX_RECOGNITION_THREADS)
    saved_at = partial_result_due_at = time.monotonic()
    with ThreadPoolExecutor(thread_count, initializer=lower_thread_priority) as executor, closing(frames):

        def complete_instances(queues: list[RecognitionQueue], seconds: float) -> list[TextInstance]:
            instances = earlier + [instance for queue in queues for instance in queue.get_instances()]
            classify_instances(instances, reader.display_bounds, seconds)
            for queue in queues:
                queue.recognize_accepted_lines()
            return instances

        def report_time(now: float) -> None:
            nonlocal saved_at, partial_result_due_at
            if on_partial_result and (started_at := time.monotonic()) > partial_result_due_at:
                on_partial_result(
                    assemble_overlays(earlier + queue.get_instances(), reader, options, now - start)
                )
                delay = _PARTIAL_RESULT_COST_RATIO * (time.monotonic() - started_at)
                partial_result_due_at = time.monotonic() + _MIN_PARTIAL_RESULT_INTERVAL_SECONDS + delay
            if progress:
                progress("scanning", now - start, duration)
            if work_directory and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                tracker.flush_tracks(
                    unfinished := RecognitionQueue(reader.display_bounds, executor, recognizers, options)
                )
                checkpoint.save_state(complete_instances([queue, unfinished], now - start), now)
                work_directory.mark_resumable()
                saved_at = time.monotonic()

        queue = RecognitionQueue(reader.display_bounds, executor, recognizers, options)
        tracker = TextTracker(frames, size, get_scan_regions(reader, options), settings, queue)
        tracker.track_frames(report_time)
        instances = complete_instances([queue], duration)
    checkpoint.save_state(instances, end)
    return instances


def assemble_overlays(
    instances: list[TextInstance], reader: VideoReader, options: Options, scanned_duration: float
) -> list[Overlay]:
    classify_instances(instances, reader.display_bounds, scanned_duration)
    _logger.debug("Tracks by kind: %s", dict(Counter(instance.kind.value for instance in instances)))
    resolve_scripts([instance for instance in instances if instance.kind is not Kind.SCENE])
    overlays = build_overlays(instances)
    for overlay in overlays:
        overlay.erase = overlay.kind in options.get_kinds()
    return overlays


def _load_overlays(path: Path, reader: VideoReader, options: Options) -> list[Overlay]:
    """Return the overlays of the user's file, restricted to the time range, regions and kinds."""
    start, end = options.get_time_range()
    regions, kinds = options.get_region_boxes(reader.display_bounds), options.get_kinds()
    overlays = []
    for overlay in overlay_file.load_overlay_file(path, reader.get_video_info()):
        boxes = [
            replace(timed_box, start=max(timed_box.start, start), end=min(timed_box.end, end))
            for timed_box in overlay.boxes
            if timed_box.start < end
            and timed_box.end > start
            and (not regions or any(map(timed_box.box.intersection_over_smaller, regions)))
        ]
        if options.kinds is not None:
            overlay.erase = overlay.kind in kinds and (overlay.erase or overlay.kind not in DEFAULT_KINDS)
        if overlay.start < end and overlay.end > start and (boxes or not overlay.boxes):
            overlays.append(
                replace(overlay, start=max(overlay.start, start), end=min(overlay.end, end), boxes=boxes)
            )
    return overlays


def find_overlays(
    reader: VideoReader,
    options: Options,
    settings: ComputeSettings,
    recognizers: RecognizerSet | None,
    progress: ProgressCallback | None = None,
    work_directory: WorkDirectory | None = None,
    on_partial_result: PartialResultCallback | None = None,
) -> list[Overlay]:
    """Scan the video, or load the user's overlay file instead."""
    if options.overlays is not None:
        return _load_overlays(Path(options.overlays), reader, options)
    start, end = time_range = options.get_time_range()
    instances = scan_time_range(
        reader, options, settings, time_range, recognizers, progress, work_directory, on_partial_result
    )
    overlays = assemble_overlays(instances, reader, options, min(end, reader.duration) - start)
    if options.debug_directory is not None:
        write_debug_json(options, "tracks.json", list(map(asdict, instances)))
    return overlays
