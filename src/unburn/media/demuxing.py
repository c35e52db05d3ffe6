"""Opening local media files, and reading their packets on a continuous timeline."""

import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from unburn.errors import InputError

type Packet = av.Packet[Any]

IMAGE_DEMUXERS = ("image2", "png_pipe", "jpeg_pipe", "bmp_pipe", "tiff_pipe", "webp_pipe")
_VIDEO_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,gif,flv,asf,ogg,mxf,nut,yuv4mpegpipe"
# Only self-contained formats are allowed: a playlist or a file pattern would open other files.
_DEMUXER_OPTIONS = {
    "format_whitelist": ",".join([*IMAGE_DEMUXERS, _VIDEO_DEMUXERS]),
    "protocol_whitelist": "file",
    "pattern_type": "none",
}
# Only the image2 demuxer reads pattern_type, and the demuxer is unknown until the file is open.
warnings.filterwarnings("ignore", r".* did not use these options: \{'pattern_type': 'none'\}")

# A longer step in a video stream's decoding timestamps is a discontinuity, like any backward step.
_MAX_TIMESTAMP_GAP_SECONDS = 60
_JOIN_MARGIN_SECONDS = 0.3


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    try:
        container = av.open(f"file:{path}", container_options=_DEMUXER_OPTIONS)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; check the file.") from error
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a video or an image in a supported format, or its index is missing; "
            "check that it plays."
        ) from error
    with container:
        yield container


@dataclass
class _Segment:
    """A run of video packets with continuous timestamps. Times are in the stream's time base."""

    first_position: int  # in bytes
    start: int
    end: int
    offset: int = 0


class ContinuousTimeline:
    """Joins the segments of an MPEG-TS or MPEG-PS file whose clock restarts, as in concatenated recordings.

    All streams of a segment get the same offset, so that they stay synchronized.
    """

    def __init__(self, segments: list[_Segment], video_stream: av.VideoStream) -> None:
        for previous, segment in pairwise(segments):
            segment.offset = previous.end + previous.offset - segment.start
        self._segments, self._video_index = segments, video_stream.index
        self._positions = [segment.first_position for segment in segments]
        self._time_base = video_stream.time_base
        self.end_time = float((segments[-1].end + segments[-1].offset) * self._time_base)

    @classmethod
    def detect(cls, path: Path, video_index: int) -> ContinuousTimeline | None:
        """Demux the whole video stream, and return None if its timestamps are already continuous."""
        segments: list[_Segment] = []
        with open_container(path) as container:
            stream = container.streams[video_index]
            assert isinstance(stream, av.VideoStream)
            max_gap, previous_dts = _MAX_TIMESTAMP_GAP_SECONDS / float(stream.time_base), 0
            with suppress(av.FFmpegError):  # decoding reports the damage
                for packet in container.demux(stream):
                    if packet.dts is None or packet.pts is None:
                        continue
                    if packet.pos is not None:
                        if not (segments and 0 <= packet.dts - previous_dts <= max_gap):
                            segments.append(_Segment(packet.pos, packet.pts, packet.pts))
                        previous_dts = packet.dts
                    if segments:
                        segments[-1].start = min(segments[-1].start, packet.pts)
                        segments[-1].end = max(segments[-1].end, packet.pts + (packet.duration or 1))
            return cls(segments, stream) if len(segments) > 1 else None

    def shift_packets(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Apply the offsets to `packets`, which must include the video stream and start at the beginning."""
        index, video_dts = 0, self._segments[0].start
        previous_dts: dict[int, int] = {}
        for packet in packets:
            if packet.dts is not None:
                scale = float(self._time_base) / float(packet.time_base)
                if packet.stream_index == self._video_index:
                    if packet.pos is not None:
                        index = max(bisect_right(self._positions, packet.pos) - 1, 0)
                    segment = self._segments[index]
                    offset, video_dts = segment.offset, packet.dts + segment.offset
                    # The demuxer flags the continuity counter mismatch at a join as corruption.
                    if self._is_near_join(index, packet.dts):
                        packet.is_corrupt = False
                else:
                    offset = self._select_offset(index, video_dts - packet.dts / scale)
                # Streams can overlap slightly at a join, and muxers need increasing decoding times.
                shifted_dts = packet.dts + round(offset * scale)
                dts = max(shifted_dts, previous_dts.get(packet.stream_index, shifted_dts - 1) + 1)
                if packet.pts is not None:
                    packet.pts = max(packet.pts + round(offset * scale), dts)
                packet.dts = previous_dts[packet.stream_index] = dts
            yield packet

    def _is_near_join(self, index: int, dts: int) -> bool:
        segment, margin = self._segments[index], _JOIN_MARGIN_SECONDS / float(self._time_base)
        follows_join = index > 0 and dts < segment.start + margin
        return follows_join or (index < len(self._segments) - 1 and dts > segment.end - margin)

    def _select_offset(self, index: int, distance_to_video: float) -> int:
        """Return the offset that aligns a packet with the video; streams cross a join at different bytes."""
        offsets = [segment.offset for segment in self._segments[max(index - 1, 0) : index + 2]]
        return min(offsets, key=lambda offset: abs(offset - distance_to_video))
