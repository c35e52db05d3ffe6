"""The pipeline of Słucki et al. (2018): recognize the key frames only, and merge similar texts."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from rapidfuzz.distance import Levenshtein

from unburn.classification.classifier import classify_by_appearance
from unburn.concurrency import prefetch_items
from unburn.cues.builder import build_overlays
from unburn.devices import ComputeSettings
from unburn.media.frames import Frame
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.overlays import Kind, Overlay
from unburn.pipeline.recognition_queue import RecognitionQueue
from unburn.pipeline.scanning import get_scan_regions, get_scan_size
from unburn.recognition.model_selection import RecognizerSet
from unburn.recognition.script_selection import resolve_scripts
from unburn.results import ProgressCallback
from unburn.text_instances import TextInstance
from unburn.tracking.single_frame import detect_in_frame

_MAX_EDIT_DISTANCE = 0.3  # normalized Levenshtein distance below which two texts are one overlay
_MAX_PENDING_FRAME_COUNT = 4


def _is_same_overlay(first: Overlay, second: Overlay) -> bool:
    is_near = first.box.pad(first.box.min_side).intersect(second.box).area > 0
    return (
        is_near and Levenshtein.normalized_distance(first.text or "", second.text or "") < _MAX_EDIT_DISTANCE
    )


def merge_overlays(overlays_by_frame: Iterable[list[Overlay]]) -> list[Overlay]:
    """Merge from the last frame to the first. Of two similar texts at one position, the longer is kept."""
    finished: list[Overlay] = []
    later: list[Overlay] = []
    for overlays in reversed(list(overlays_by_frame)):
        current = []
        for overlay in overlays:
            if match := next((other for other in later if _is_same_overlay(overlay, other)), None):
                later.remove(match)
                longer = max(match, overlay, key=lambda candidate: len(candidate.text or ""))
                overlay = replace(longer, start=overlay.start, end=match.end)
            current.append(overlay)
        finished += later
        later = current
    finished += later
    for overlay in finished:
        overlay.boxes = [replace(box, start=overlay.start, end=overlay.end) for box in overlay.boxes]
    return sorted(finished, key=lambda overlay: (overlay.start, overlay.box.top))


def recognize_frames(
    frames: Iterable[Frame],
    reader: VideoReader,
    options: Options,
    settings: ComputeSettings,
    recognizers: RecognizerSet,
) -> Iterator[list[TextInstance]]:
    """Yield the classified and recognized lines of each frame, which must be at the scan size."""

    def complete_instances(queue: RecognitionQueue) -> list[TextInstance]:
        classify_by_appearance(instances := queue.get_instances())
        queue.recognize_accepted_lines()
        return [
            instance for instance in instances if queue.include_scene_text or instance.kind is not Kind.SCENE
        ]

    regions = get_scan_regions(reader, options)
    queues: deque[RecognitionQueue] = deque()
    with ThreadPoolExecutor(settings.thread_count) as executor:
        for frame in frames:
            queues.append(RecognitionQueue(reader.display_bounds, executor, recognizers, options))
            for track in detect_in_frame(settings, frame, regions, queues[-1].include_scene_text):
                queues[-1].add_track(track)
            if len(queues) > _MAX_PENDING_FRAME_COUNT:
                yield complete_instances(queues.popleft())
        yield from map(complete_instances, queues)


def read_keyframes(
    reader: VideoReader,
    options: Options,
    settings: ComputeSettings,
    recognizers: RecognizerSet,
    progress: ProgressCallback | None,
) -> list[Overlay]:
    start, end = options.get_time_range()

    def iter_reported_frames() -> Iterator[Frame]:
        with closing(
            prefetch_items(reader.iter_keyframes(start, end, get_scan_size(reader.display_bounds)), 2)
        ) as frames:
            for frame in frames:
                yield frame
                if progress:
                    progress("scanning", min(frame.end, end) - start, min(end, reader.duration) - start)

    instances_by_frame = list(
        recognize_frames(iter_reported_frames(), reader, options, settings, recognizers)
    )
    resolve_scripts([instance for instances in instances_by_frame for instance in instances])
    overlays = merge_overlays(map(build_overlays, instances_by_frame))
    for number, overlay in enumerate(overlays, 1):
        overlay.id, overlay.stream, overlay.erase = number, 1, False  # the times are too coarse to erase by
    return overlays
