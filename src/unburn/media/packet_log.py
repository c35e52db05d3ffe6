"""An append-only file of encoded packets, from whose last key frame an interrupted job resumes."""

import struct
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO

import av
from av.video.frame import PictureType

from unburn.media.demuxing import Packet
from unburn.media.encoding import EncoderConfig
from unburn.media.frames import Frame
from unburn.media.gop_copy import GopCopyPlan
from unburn.media.video_reader import VideoReader

CHECKPOINT_INTERVAL_SECONDS = 40.0  # maximum processing time between key frames

_HEADER = struct.Struct("<qq?II")  # pts, duration, key frame, size, checksum

type _TimedPacket = tuple[Packet, int, int]  # with its pts and duration


@dataclass
class _Record:
    offset: int
    pts: int
    duration: int
    is_keyframe: bool
    data: bytes


def _write_records(file: BinaryIO, packets: Iterable[_TimedPacket]) -> None:
    for packet, pts, duration in packets:
        data = bytes(packet)
        file.write(_HEADER.pack(pts, duration, packet.is_keyframe, len(data), zlib.crc32(data)) + data)
        if packet.is_keyframe:
            file.flush()


class PacketLog:
    """Timestamps are in the input's time base."""

    def __init__(self, path: Path, reader: VideoReader) -> None:
        self._path, self._reader = path, reader

    def _iter_records(self) -> Iterator[_Record]:
        """Yield the records, stopping at the first incomplete one."""
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            while len(header := file.read(_HEADER.size)) == _HEADER.size:
                offset = file.tell() - _HEADER.size
                pts, duration, is_keyframe, size, checksum = _HEADER.unpack(header)
                data = file.read(min(size, 2**30))
                if not data or zlib.crc32(data) != checksum:
                    return
                yield _Record(offset, pts, duration, is_keyframe, data)

    def truncate_to_last_keyframe(self, resumable: bool) -> float | None:
        """Remove the last key frame and what follows it. Return its time, or None if the log is now empty."""
        offset = pts = 0
        for record in self._iter_records() if resumable else ():
            if record.is_keyframe:
                offset, pts = record.offset, record.pts
        with self._path.open("ab") as file:
            file.truncate(offset)
        return self._reader.pts_to_seconds(pts) if offset else None

    def append_frames(
        self,
        frames: Iterable[Frame],
        config: EncoderConfig,
        global_header: bool,
        copy_plan: GopCopyPlan | None = None,
    ) -> None:
        """Append the frames' packets: copied where `copy_plan` allows it, and otherwise encoded."""
        with self._path.open("ab") as file:
            for gop, gop_frames in groupby(
                frames, lambda frame: copy_plan.find_gop(frame.raw.pts or 0) if copy_plan else None
            ):
                if copy_plan and gop:
                    durations = {frame.raw.pts: frame.raw.duration for frame in gop_frames}
                    timed_packets = (
                        (packet, packet.pts or 0, durations.get(packet.pts, packet.duration or 0))
                        for packet in copy_plan.iter_packets(gop, global_header)
                    )
                    _write_records(file, timed_packets)
                else:
                    _write_records(
                        file,
                        self._encode_frames(
                            gop_frames, config, config.open_encoder(self._reader, global_header)
                        ),
                    )

    def _encode_frames(
        self, frames: Iterable[Frame], config: EncoderConfig, context: av.VideoCodecContext
    ) -> Iterator[_TimedPacket]:
        """Encode `frames`, restoring their exact timestamps if the encoder's time base is coarser."""
        timings: dict[int, tuple[int, int]] = {}
        time_scale, encoder_pts, keyframe_time = (
            self._reader.time_base / Fraction(context.time_base.numerator, context.time_base.denominator),
            -(2**62),
            time.monotonic(),
        )
        for frame in chain(frames, [None]):
            encoder_frame = None
            if frame:
                timing = frame.raw.pts or 0, frame.raw.duration
                encoder_frame, encoder_pts = (
                    config.prepare_frame(frame.raw),
                    max(encoder_pts + 1, round(timing[0] * time_scale)),
                )
                encoder_frame.pts, encoder_frame.time_base, timings[encoder_pts] = (
                    encoder_pts,
                    context.time_base,
                    timing,
                )
                encoder_frame.duration = max(1, round(timing[1] * time_scale))
                if time.monotonic() - keyframe_time > CHECKPOINT_INTERVAL_SECONDS:
                    encoder_frame.pict_type, keyframe_time = PictureType.I, time.monotonic()
            for packet in context.encode(encoder_frame):
                yield packet, *timings.pop(packet.pts if packet.pts in timings else min(timings))

    def iter_packets(self) -> Iterator[Packet]:
        """Yield all packets, with decoding times that increase across the joins of a resumed job."""
        decode_order = [record.pts for record in self._iter_records()]
        display_order = sorted(decode_order)
        display_indices = {pts: index for index, pts in enumerate(display_order)}
        reorder_delay = max(index - display_indices[pts] for index, pts in enumerate(decode_order))
        frame_duration = display_order[1] - display_order[0] if len(display_order) > 1 else 1
        for index, record in enumerate(self._iter_records()):
            packet = av.Packet(record.data)
            packet.pts, packet.duration, packet.is_keyframe = record.pts, record.duration, record.is_keyframe
            packet.dts = (
                display_order[index - reorder_delay]
                if index >= reorder_delay
                else display_order[0] - (reorder_delay - index) * frame_duration
            )
            packet.time_base = self._reader.time_base
            yield packet
