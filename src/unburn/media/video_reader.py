"""Reading a video's properties, and decoding its frames with their presentation times."""

import hashlib
import heapq
import logging
import math
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from unburn.concurrency import get_cpu_count
from unburn.errors import InputError
from unburn.geometry import Box
from unburn.media.demuxing import IMAGE_DEMUXERS, ContinuousTimeline, Packet, open_container
from unburn.media.frames import Frame, Orientation
from unburn.media.image_metadata import count_pages
from unburn.overlays import VideoInfo
from unburn.timecode import format_timecode

logger = logging.getLogger(__name__)

MAX_PIXELS = 8192 * 8192

_SINGLE_THREAD_MAX_PIXELS = 1_000_000
_MAX_DECODER_THREADS = 16
_MIN_KEYFRAME_SPACING_SECONDS = 0.45  # in intra-only codecs every frame is a key frame
_SEEK_MARGINS = 0.0, 4.0, 30.0  # seconds; some demuxers seek past the requested time
_RESIZABLE_CODECS = ("h264", "hevc", "vp8", "vp9", "av1", "mpeg2video")
_SIZE_SAMPLE_POSITIONS = 1 / 3, 2 / 3, 0.97  # fractions of the duration

type _TimedFrame = tuple[av.VideoFrame, float, float]


class VideoReader:
    """The properties and frames of one file's first video stream.

    `decode_error` describes the first damage that decoding has encountered. If the frame size changes
    within the stream, every frame is scaled to the largest size.
    """

    def __init__(self, path: Path, thread_count: int | None = None) -> None:
        self.path, self.thread_count = path, thread_count or get_cpu_count()
        self.decode_error: str | None = None
        self.timeline: ContinuousTimeline | None = None
        if not path.is_file():
            raise InputError(f"{path} is not a file; check the name.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty; copy or download it again.")
        with self.open() as container:
            streams = [
                stream
                for stream in container.streams.video
                if not stream.disposition & Disposition.attached_pic
            ]
            if not streams:
                raise InputError(f"{path} has no video stream; give a video or an image.")
            self._read_stream_properties(container, streams[0])
            self._read_time_range(container, streams[0])
            self._read_first_frame(container)
        self.has_variable_size = False
        if self.codec in _RESIZABLE_CODECS:
            self._adopt_largest_frame_size()
        width, height = self.first_frame.width, self.first_frame.height
        display_width = round(width * (self.sample_aspect_ratio or 1))
        self.rotated_bounds = Box(0, 0, *self.orientation.orient_size(width, height))
        self.display_bounds = Box(0, 0, *self.orientation.orient_size(display_width, height))

    def _read_stream_properties(self, container: InputContainer, stream: av.VideoStream) -> None:
        if (decoder := stream.codec_context) is None:
            raise InputError(f"{self.path} uses a codec that cannot be decoded; convert it first.")
        self._check_frame_size(decoder.width, decoder.height)
        self.stream_index, self.codec = stream.index, decoder.codec.canonical_name
        self.container_name = container.format.name.split(",")[0]
        self.is_image = self.container_name in IMAGE_DEMUXERS
        if self.is_image and (page_count := count_pages(self.path)) > 1:
            raise InputError(f"{self.path} has {page_count} pages; split it into one image per page.")
        self.time_base = _to_fraction(stream.time_base) or Fraction(1, 25)
        self.rate = _to_fraction(stream.guessed_rate or stream.average_rate) or Fraction(25)
        self.sample_aspect_ratio = _to_fraction(stream.sample_aspect_ratio)  # 0 if unspecified
        self.profile, self.bit_rate = stream.profile, decoder.bit_rate
        self.field_order, self.reorder_depth = decoder.field_order, decoder.reorder_depth
        self.has_dolby_vision_config = "dovi_conf" in decoder.coded_side_data
        self.tag_names = list(container.metadata)
        self.has_cover = any(other.disposition & Disposition.attached_pic for other in container.streams)
        self.has_side_channel_alpha = any(
            key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items()
        )

    def _check_frame_size(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise InputError(
                f"{self.path} is {width}×{height}, over the limit of 8192×8192 pixels; scale it down."
            )

    def _read_time_range(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.start_time = (container.start_time or 0) / av.time_base
        self._declared_end = _get_declared_end(container, stream)
        if self.container_name in ("mpegts", "mpeg"):
            self.timeline = ContinuousTimeline.detect(self.path, self.stream_index)
        if self.timeline:
            logger.info("Joining the timestamp discontinuities of %s", self.path)
            self._declared_end = self.timeline.end_time
        self.duration = (
            max((self._declared_end or 0) - self.start_time, 0) or (container.duration or 0) / av.time_base
        )

    def _read_first_frame(self, container: InputContainer) -> None:
        frame = next(self._decode_packets(container, self._iter_packets(container)), None)
        if frame is None:
            raise InputError(f"No frame of {self.path} can be decoded; check that it plays.")
        self.first_frame = frame
        self.side_data = {kind.name: bytes(value) for kind, value in frame.side_data.items()}
        matrix = self.side_data.get("DISPLAYMATRIX")
        self.display_matrix = struct.unpack("9i", matrix) if matrix else None
        self.orientation = Orientation.from_display_matrix(self.display_matrix)

    def _adopt_largest_frame_size(self) -> None:
        """Sample a few key frames. If their sizes differ, find the largest among all key frames."""
        size = self.first_frame.width, self.first_frame.height
        if all(sampled_size == size for sampled_size in self._sample_frame_sizes()):
            return
        self.has_variable_size = True
        with self.open() as container:
            decoder = self._get_video_stream(container).codec_context
            for packet in self._iter_packets(container):
                with suppress(av.FFmpegError):
                    for frame in _decode_keyframe(decoder, packet) if packet.is_keyframe else ():
                        if frame.width * frame.height > math.prod(size):
                            size = frame.width, frame.height
                            self.sample_aspect_ratio = _to_fraction(decoder.sample_aspect_ratio)
        self._check_frame_size(*size)
        logger.info("The frame size of %s varies; scaling to %d×%d", self.path, *size)
        self.first_frame = self.first_frame.reformat(*size)

    def _sample_frame_sizes(self) -> Iterator[tuple[int, int]]:
        for fraction in _SIZE_SAMPLE_POSITIONS:
            with self.open() as container, suppress(av.FFmpegError):
                decoder = self._get_video_stream(container).codec_context
                packets = self._seek_packets(container, self.duration * fraction)
                for packet in islice((packet for packet in packets if packet.is_keyframe), 1):
                    yield from ((frame.width, frame.height) for frame in _decode_keyframe(decoder, packet))

    def open(self) -> AbstractContextManager[InputContainer]:
        return open_container(self.path)

    def describe_format(self) -> dict[str, str]:
        """Return the properties of the video stream for logs and bug reports."""
        return {
            "container": self.container_name,
            "codec": self.codec,
            "size": f"{self.first_frame.width}x{self.first_frame.height}",
            "pixel_format": self.first_frame.format.name,
            "frame_rate": str(self.rate),
        }

    def get_video_info(self) -> VideoInfo:
        """Return the metadata. The fingerprint hashes the first packets, so retagging does not change it."""
        digest = hashlib.sha256()
        with self.open() as container:
            for packet in islice(self._iter_packets(container), 250):
                digest.update(packet)
        return VideoInfo(
            self.path.name, *self.display_bounds[2:], round(self.duration, 3), digest.hexdigest()[:16]
        )

    def get_frame_times(self) -> list[float]:
        """Return the sorted presentation times of the frames, without decoding."""
        with self.open() as container:
            times = map(self._get_packet_time, self._iter_packets(container))
            return sorted(time for time in times if time is not None and time >= 0)

    def count_packets(self) -> int:
        with self.open() as container:
            return sum(1 for _ in self._iter_packets(container))

    def sample_segments(self, count: int, frame_count: int) -> Iterator[tuple[int, list[av.VideoFrame]]]:
        """Yield the compressed size and the frames of `count` short samples that start at key frames."""
        sampled_timestamps = set()
        frame_count = max(4, min(frame_count, 100_000_000 // self.rotated_bounds.area))
        for index in range(count):
            with self.open() as container, suppress(av.FFmpegError):
                packets = list(
                    islice(self._seek_packets(container, self.duration * index / count), frame_count)
                )
                if not packets or packets[0].pts in sampled_timestamps or packets[0].is_discard:
                    continue
                sampled_timestamps.add(packets[0].pts)
                stream = self._get_video_stream(container)
                frames = [
                    frame.reformat(self.first_frame.width, self.first_frame.height)
                    for packet in (*packets, None)
                    for frame in stream.decode(packet)
                ]
                for frame_index, frame in enumerate(frames):
                    frame.pts, frame.time_base = (
                        round(frame_index / self.rate / self.time_base),
                        self.time_base,
                    )
                yield sum(packet.size for packet in packets), frames

    def to_storage_box(self, box: Box) -> Box:
        """Convert a box from displayed pixels to stored ones, which differ if pixels are not square."""
        scale_x = self.rotated_bounds.width / self.display_bounds.width
        scale_y = self.rotated_bounds.height / self.display_bounds.height
        return box.scale(scale_x, scale_y).intersect(self.rotated_bounds)

    def pts_to_seconds(self, pts: int) -> float:
        """Convert a timestamp to seconds from the start of the file, as a player shows it."""
        return round(float(pts * self.time_base) - self.start_time, 6)

    def iter_frames(
        self, start: float = 0, end: float = math.inf, size: Box | None = None
    ) -> Iterator[Frame]:
        """Yield the frames displayed between two times: as stored, or as 8-bit YUV of the oriented `size`."""
        return self._convert_frames(self._assign_timestamps(start), start, end, size)

    def iter_keyframes(self, start: float, end: float, size: Box) -> Iterator[Frame]:
        """Like `iter_frames`, but decode only key frames. Each lasts until the next."""
        keyframes = chain(self._iter_keyframe_candidates(start), [(self.first_frame, self.duration)])
        timed_frames = (
            (frame, time, max(next_time, time + 0.04))
            for (frame, time), (_, next_time) in pairwise(keyframes)
        )
        for frame in self._convert_frames(timed_frames, start, end, size):
            frame.start, frame.end = max(frame.start, start), min(frame.end, end)
            yield frame

    def _iter_keyframe_candidates(self, start: float) -> Iterator[tuple[av.VideoFrame, float]]:
        with self.open() as container:
            decoder = self._get_video_stream(container).codec_context
            earliest_time, end_time = start - _SEEK_MARGINS[-1], 0.0
            for packet in self._iter_packets(container):
                time = max(self._get_packet_time(packet) or 0, 0)
                end_time = max(end_time, time + float((packet.duration or 0) * self.time_base))
                if not packet.is_keyframe or time < earliest_time:
                    continue
                try:
                    frames = _decode_keyframe(decoder, packet)
                except av.FFmpegError:
                    self._record_decode_error(f"has undecodable data near {format_timecode(time)}")
                    continue
                for frame in frames:
                    yield frame, time
                    earliest_time = time + _MIN_KEYFRAME_SPACING_SECONDS
            self._check_end(end_time, 2.0)

    def _check_end(self, end_time: float, tolerance: float) -> None:
        if self._declared_end and self._declared_end - self.start_time > end_time + tolerance:
            self._record_decode_error(
                f"ends at {format_timecode(end_time)}, "
                f"before its declared duration of {format_timecode(self.duration)}"
            )

    def _convert_frames(
        self, timed_frames: Iterator[_TimedFrame], start: float, end: float, size: Box | None
    ) -> Iterator[Frame]:
        reformatter = VideoReformatter()
        stored_width, stored_height = self.first_frame.width, self.first_frame.height
        width, height = self.orientation.orient_size(*size[2:]) if size else (stored_width, stored_height)
        pixel_format = "yuv420p" if size else self.first_frame.format.name
        color_range = "MPEG" if size else None
        for frame, frame_start, frame_end in timed_frames:
            if frame_start >= end:
                return
            if frame_end <= start:
                continue
            if frame.width * frame.height > stored_width * stored_height:
                raise InputError(
                    f"The frame size of {self.path} rises from {stored_width}×{stored_height} to "
                    f"{frame.width}×{frame.height} at {format_timecode(frame_start)}; "
                    "split the video there, or scale it to one size."
                )
            if (frame.width, frame.height, frame.format.name) != (width, height, pixel_format):
                frame = reformatter.reformat(
                    frame, width, height, pixel_format, interpolation="AREA", dst_color_range=color_range
                )
            yield Frame(frame, frame_start, frame_end, self.orientation)

    def _assign_timestamps(self, start: float) -> Iterator[_TimedFrame]:
        """Yield frames with strictly increasing timestamps. Each lasts until the next."""
        previous_frame: av.VideoFrame | None = None
        previous_pts, offset, duration = 0, 0, max(1, round(1 / (self.rate * self.time_base)))
        for frame in self._decode_from(start):
            expected_pts = previous_pts + duration if previous_frame else 0
            pts = expected_pts if frame.pts is None else frame.pts + offset
            if previous_frame:
                if (previous_pts - pts) * self.time_base > 1:  # the clock was reset
                    offset, pts = offset + expected_pts - pts, expected_pts
                pts = max(pts, previous_pts + 1)
                duration = previous_frame.duration = pts - previous_pts
                yield previous_frame, self.pts_to_seconds(previous_pts), self.pts_to_seconds(pts)
            previous_frame, frame.pts, previous_pts = frame, pts, pts
        if previous_frame:
            previous_frame.duration = previous_frame.duration or duration
            end_time = self.pts_to_seconds(previous_pts + previous_frame.duration)
            self._check_end(end_time, max(0.5, 2 * float(duration * self.time_base)))
            yield previous_frame, self.pts_to_seconds(previous_pts), end_time

    def _decode_from(self, start: float) -> Iterator[av.VideoFrame]:
        """Decode from a key frame at or before `start`, seeking further back if the demuxer overshoots."""
        for margin in (*_SEEK_MARGINS, math.inf):
            with self.open() as container:
                is_seeking = start > margin and not self.is_image
                try:
                    packets = self._seek_packets(container, start - margin if is_seeking else 0)
                except av.FFmpegError:
                    continue
                earlier_error, frames = self.decode_error, self._decode_packets(container, packets)
                frame = next(frames, None)
                if is_seeking:
                    self.decode_error = earlier_error  # errors before the first key frame are expected
                if frame and not (
                    is_seeking and (frame.pts is None or self.pts_to_seconds(frame.pts) > start)
                ):
                    yield frame
                    yield from frames
                    return

    def _seek_packets(self, container: InputContainer, time: float) -> Iterator[Packet]:
        """Return the video packets from near `time`."""
        if time > 0 and self.timeline:  # the demuxer's binary search requires increasing timestamps
            return dropwhile(
                lambda packet: not packet.is_keyframe or (self._get_packet_time(packet) or 0) < time,
                self._iter_packets(container),
            )
        if time > 0:
            timestamp = int((time + self.start_time) / self.time_base)
            container.seek(timestamp, stream=container.streams[self.stream_index])
        return self._iter_packets(container)

    def _decode_packets(
        self, container: InputContainer, packets: Iterator[Packet]
    ) -> Iterator[av.VideoFrame]:
        decoder = self._get_video_stream(container).codec_context
        decoder.thread_type, decoder.thread_count = "AUTO", min(self.thread_count + 1, _MAX_DECODER_THREADS)
        if self.thread_count <= 2 and decoder.width * decoder.height < _SINGLE_THREAD_MAX_PIXELS:
            decoder.thread_count = 1  # one thread outpaces the scan, and more would compete with it
        pending_timestamps: list[int] = []  # AVI has no pts, so frames take the packets' dts in order
        time = 0.0
        for packet in chain(packets, [None]):
            if self.container_name == "avi" and packet and packet.dts is not None:
                heapq.heappush(pending_timestamps, packet.dts)
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                self._record_decode_error(f"has undecodable data near {format_timecode(time)}")
                continue
            for frame in frames:
                frame.time_base = self.time_base
                if pending_timestamps:
                    frame.pts = heapq.heappop(pending_timestamps)
                time = time if frame.pts is None else self.pts_to_seconds(frame.pts)
                if frame.is_corrupt or (packet and packet.is_corrupt):
                    self._record_decode_error(f"has corrupt frames near {format_timecode(time)}")
                yield frame

    def demux_packets(self, container: InputContainer, *streams: av.stream.Stream) -> Iterator[Packet]:
        """Yield the non-empty packets of `streams`, or of all streams, with discontinuities removed."""
        packets = (packet for packet in container.demux(*streams) if packet.size)
        return self.timeline.shift_packets(packets) if self.timeline else packets

    def _iter_packets(self, container: InputContainer) -> Iterator[Packet]:
        try:
            yield from self.demux_packets(container, container.streams[self.stream_index])
        except av.FFmpegError:
            self._record_decode_error("contains data that cannot be demuxed")

    def _get_video_stream(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams[self.stream_index]
        assert isinstance(stream, av.VideoStream)
        return stream

    def _get_packet_time(self, packet: Packet) -> float | None:
        timestamp = packet.dts if packet.pts is None or self.container_name == "avi" else packet.pts
        return None if timestamp is None else self.pts_to_seconds(timestamp)

    def _record_decode_error(self, description: str) -> None:
        self.decode_error = self.decode_error or description


def _to_fraction(value: av.AVRational | None) -> Fraction:
    return Fraction(value.numerator, value.denominator) if value else Fraction(0)


def _decode_keyframe(decoder: av.VideoCodecContext, packet: Packet) -> list[av.VideoFrame]:
    """Decode one key frame on its own, and return a list of at most one frame."""
    try:
        return (decoder.decode(packet) + decoder.decode(None))[:1]
    finally:
        decoder.flush_buffers()


def _get_declared_end(container: InputContainer, stream: av.VideoStream) -> float | None:
    """Return the end time of `stream` according to the headers, if they state one."""
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    duration_fields = stream.metadata.get("DURATION", "").split(":")
    if len(duration_fields) == 3 and all(field.replace(".", "", 1).isdecimal() for field in duration_fields):
        return sum(float(field) * unit for field, unit in zip(duration_fields, (3600, 60, 1), strict=True))
    if len(container.streams) == 1 and container.duration:
        return container.duration / av.time_base
    return None
