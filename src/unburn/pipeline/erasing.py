"""The erase stage: from a video and its overlays to the clean video."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import astuple
from itertools import starmap
from pathlib import Path
from time import monotonic

from unburn.concurrency import prefetch_items
from unburn.devices import ComputeSettings
from unburn.erasing.bvdnet import BvdnetEraser
from unburn.erasing.eraser import Eraser
from unburn.erasing.matte_images import MatteImageWriter
from unburn.erasing.schedule import EraseSchedule
from unburn.errors import UsageError
from unburn.file_io import write_atomically
from unburn.media import packet_log
from unburn.media.encoder_selection import ENCODERS
from unburn.media.frames import Frame
from unburn.media.gop_copy import GopCopyPlan
from unburn.media.video_reader import VideoReader
from unburn.media.writer import ContainerWriter
from unburn.options import Options
from unburn.overlays import Overlay, Residual
from unburn.pipeline.embedding import build_subtitle_track
from unburn.pipeline.work_directory import WorkDirectory
from unburn.results import ProgressCallback
from unburn.timecode import format_timecode

logger = logging.getLogger(__name__)

# How far erasing may run past the times of a box. Edited times can be further off than scanned ones.
_EDITED_EXTENSION_SECONDS, _SCANNED_EXTENSION_SECONDS = 0.5, 0.1
_PREROLL_SECONDS = 1.0  # erased again before a resumed job's first frame, to rebuild the temporal state


class _ResidualLog:
    """Keeps residuals in a file, so that a resumed job also reports those before `resume_time`."""

    def __init__(self, path: Path, resume_time: float) -> None:
        entries = json.loads(path.read_bytes()) if path.exists() else []
        self._path, self._recorded_count = path, 0
        self.residuals = [residual for residual in starmap(Residual, entries) if residual.time < resume_time]

    def record_residuals(self, residuals: list[Residual]) -> None:
        """`residuals` holds all that this run has found, in order."""
        if new_residuals := residuals[self._recorded_count :]:
            known_ids = {residual.overlay_id for residual in self.residuals}
            self.residuals += [residual for residual in new_residuals if residual.overlay_id not in known_ids]
            self._recorded_count = len(residuals)
            write_atomically(self._path, json.dumps(list(map(astuple, self.residuals))).encode())


class EraseStage:
    """Validates the output format on construction, before the scan, and writes the video afterwards."""

    def __init__(
        self, reader: VideoReader, output_path: Path, options: Options, settings: ComputeSettings
    ) -> None:
        self._reader, self._options = reader, options
        matte_writer = MatteImageWriter(Path(options.debug_directory)) if options.debug_directory else None
        self._eraser = Eraser(settings, matte_writer.write_layers if matte_writer else None)
        self._writer = ContainerWriter(reader, output_path)
        self._bvdnet_eraser = BvdnetEraser(Path(options.eraser), settings) if options.eraser else None
        self._encoder_config = self._writer.select_encoder(options)

    def write_video(
        self,
        path: Path,
        overlays: list[Overlay],
        cues: list[Overlay],
        progress: ProgressCallback | None,
        work_directory: WorkDirectory,
    ) -> list[Residual]:
        """Write the video to `path`, and return the overlays that are still visible in it."""
        reader, options, writer = self._reader, self._options, self._writer
        subtitle_track = (
            build_subtitle_track(cues, writer.muxer, options.lang) if options.embed and cues else None
        )
        max_extension = _EDITED_EXTENSION_SECONDS if options.overlays else _SCANNED_EXTENSION_SECONDS
        schedule = EraseSchedule(overlays, reader.to_storage_box, options.get_time_range(), max_extension)
        edited_ranges = schedule.get_editable_ranges()
        must_encode = bool(self._bvdnet_eraser or options.codec or options.crf is not None)
        if not (edited_ranges or must_encode) and writer.can_copy():
            logger.info("Copying the video stream: there is nothing to erase")
            if options.overlays:  # no scan has decoded the video, so damage has not been detected yet
                for _ in reader.iter_frames():
                    pass
            writer.write_file(path, None, [], subtitle_track)
            return []
        copy_plan = None
        if not (must_encode or options.preset or options.lossless):
            copy_plan = GopCopyPlan.create(reader, self._encoder_config, edited_ranges)
        config = copy_plan.encoder_config if copy_plan else self._encoder_config.calibrate_crf(reader)
        logger.info("Encoding with %s, %s, CRF %s", config.encoder, config.pixel_format, config.crf)
        packets = packet_log.PacketLog(work_directory.directory / "video.spool", reader)
        resume_time = packets.truncate_to_last_keyframe(resumable=config.encoder in ENCODERS.values())
        decoded_frames = reader.iter_frames(max((resume_time or 0) - _PREROLL_SECONDS, 0))
        started_at = monotonic()
        residual_log = _ResidualLog(work_directory.directory / "residuals.json", resume_time or 0)

        def report_progress(frames: Iterator[Frame]) -> Iterator[Frame]:
            for frame in frames:
                if resume_time is None or frame.start >= resume_time:
                    residual_log.record_residuals(self._eraser.get_residuals())
                    yield frame
                if progress:
                    progress("erasing", frame.end, reader.duration)
                if monotonic() - started_at > packet_log.CHECKPOINT_INTERVAL_SECONDS:
                    work_directory.mark_resumable()

        with closing(prefetch_items(self._erase_frames(decoded_frames, schedule), 2)) as erased_frames:
            packets.append_frames(report_progress(erased_frames), config, writer.global_header, copy_plan)
        writer.write_file(path, config, packets.iter_packets(), subtitle_track)
        return residual_log.residuals

    def _erase_frames(self, frames: Iterator[Frame], schedule: EraseSchedule) -> Iterator[Frame]:
        reader, options = self._reader, self._options
        if self._bvdnet_eraser:
            regions = list(map(reader.to_storage_box, options.get_region_boxes(reader.display_bounds)))
            return self._bvdnet_eraser.erase_frames(frames, regions, options.get_time_range())
        return self._eraser.erase_frames(frames, schedule, reader.rotated_bounds)


def erase_single_frame(
    settings: ComputeSettings,
    reader: VideoReader,
    overlays: list[Overlay],
    timestamp: float,
    context_range: tuple[float, float],
) -> Frame:
    """Return the erased frame at `timestamp`, using the frames of `context_range` as temporal context."""
    start, end = context_range
    nearby_overlays = [overlay for overlay in overlays if overlay.start < end and overlay.end > start]
    schedule = EraseSchedule(
        nearby_overlays, reader.to_storage_box, max_extension_seconds=_EDITED_EXTENSION_SECONDS
    )
    for frame in Eraser(settings).erase_frames(
        reader.iter_frames(start, end), schedule, reader.rotated_bounds
    ):
        if frame.end > timestamp:
            return frame
    raise UsageError(
        f"{reader.path.name} has no frame at {format_timecode(timestamp)}; choose an earlier time."
    )
