"""Collects finished tracks as text instances, and recognizes their text while the scan continues."""

from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from unburn.classification.classifier import classify_instances
from unburn.geometry import Box
from unburn.imaging.operations import Array, to_rgb
from unburn.options import Options
from unburn.overlays import Kind, TimedBox
from unburn.pipeline.diagnostics import write_track_image
from unburn.recognition.line_recognition import join_results, recognize_crop, recognize_line
from unburn.recognition.model_selection import RecognizerSet
from unburn.text_instances import LineImage, RecognitionResult, TextInstance
from unburn.tracking.tickers import TickerTrack
from unburn.tracking.track import Track
from unburn.tracking.track_summary import create_line_image, summarize_track

_MIN_IMMEDIATE_LOGIT = 1.0  # less likely overlays are recognized only once the classifier accepts them
_MAX_PENDING_COUNT = 16  # lines that wait for the recognizer
_MAX_DEFERRED_COUNT, _CONTEXT_INSTANCE_COUNT = 200, 600


class RecognitionQueue:
    """Lines are recognized on `executor`; without `recognizers`, none is."""

    def __init__(
        self,
        display_bounds: Box,
        executor: Executor,
        recognizers: RecognizerSet | None,
        options: Options,
    ) -> None:
        self._display_bounds, self._executor, self._recognizers = display_bounds, executor, recognizers
        self._options, self.include_scene_text = options, Kind.SCENE in options.get_kinds()
        self._instances: list[TextInstance] = []
        self._pending: deque[tuple[TextInstance, Future[RecognitionResult]]] = deque()
        self._deferred: list[tuple[TextInstance, LineImage]] = []

    def add_track(self, track: Track) -> None:
        image = create_line_image(track)
        self._instances.append(instance := summarize_track(track, image, self._display_bounds))
        write_track_image(self._options, instance, image)
        if self._recognizers is None or instance.features.is_graphic:
            return
        if self.include_scene_text or instance.features.overlay_logit > _MIN_IMMEDIATE_LOGIT:
            self._submit_line(instance, image)
        else:
            self._deferred.append((instance, image))
            if len(self._deferred) > _MAX_DEFERRED_COUNT:
                recent = self._instances[-_CONTEXT_INSTANCE_COUNT:]
                classify_instances(recent, self._display_bounds, instance.end - min(i.start for i in recent))
                self.recognize_accepted_lines()
                del self._deferred[: -_MAX_DEFERRED_COUNT // 2]

    def add_ticker(self, ticker: TickerTrack) -> None:
        instance = summarize_track(ticker.seed, create_line_image(ticker.seed), self._display_bounds)
        box = ticker.roi.scale(*np.divide(self._display_bounds[2:], ticker.seed.source_bounds[2:]))
        instance.box, instance.timed_boxes = box, [TimedBox(ticker.start, ticker.end, box, is_dynamic=True)]
        instance.features = replace(instance.features, is_scrolling=True)
        self._instances.append(instance)
        if self._recognizers:
            self._pending.append((instance, self._executor.submit(join_results, ticker.get_results())))

    def submit_ticker_strip(self, strip: Array) -> Future[RecognitionResult] | None:
        if self._recognizers is None:
            return None
        return self._executor.submit(recognize_crop, to_rgb(strip.astype(np.float32)), self._recognizers)

    def get_instances(self) -> list[TextInstance]:
        """Wait for the pending recognitions, and return every instance so far."""
        self._wait_for_results(0)
        return self._instances

    def recognize_accepted_lines(self) -> None:
        """Recognize the deferred lines that have since been classified as overlays."""
        for instance, image in self._deferred:
            if instance.kind is not Kind.SCENE:
                self._submit_line(instance, image)
        self._deferred = [
            (instance, image) for instance, image in self._deferred if instance.kind is Kind.SCENE
        ]
        self._wait_for_results(0)

    def _submit_line(self, instance: TextInstance, image: LineImage) -> None:
        assert self._recognizers
        self._pending.append((instance, self._executor.submit(recognize_line, image, self._recognizers)))
        self._wait_for_results(_MAX_PENDING_COUNT)

    def _wait_for_results(self, max_pending_count: int) -> None:
        while len(self._pending) > max_pending_count:
            instance, result = self._pending.popleft()
            instance.recognition = result.result()
