"""Adding recognized text to an output container as a subtitle track."""

import struct
from dataclasses import dataclass
from fractions import Fraction

import av
import langcodes
from av.container import OutputContainer
from pysubs2 import SSAFile

from unburn.media.demuxing import Packet

SUBTITLE_CODECS = {"matroska": "subrip", "webm": "webvtt", "mp4": "mov_text", "mov": "mov_text"}
"""The subtitle codec for each muxer that supports one."""

_TIME_BASE = Fraction(1, 1000)
_MAX_MOV_TEXT_BYTES = 0xFFFF


@dataclass(frozen=True)
class SubtitleSample:
    start_ms: int
    end_ms: int
    text: str


@dataclass(frozen=True)
class SubtitleTrack:
    samples: list[SubtitleSample]
    language: str  # a BCP 47 tag

    def add_to_container(self, output: OutputContainer, muxer: str, start_time: float) -> list[Packet]:
        """Add the stream to `output`, and return its packets, offset by `start_time` seconds."""
        codec = SUBTITLE_CODECS[muxer]
        stream: av.stream.Stream
        if codec == "mov_text":
            stream = output.add_stream("mov_text")
            stream.codec_context.time_base = _TIME_BASE
            header = SSAFile()
            header.styles["Default"].fontsize = 16  # players treat this size as unspecified
            stream.codec_context.subtitle_header = header.to_string("ass").encode()
        else:
            stream = output.add_mux_stream(codec)
        stream.time_base = _TIME_BASE
        stream.metadata["title"] = "Recognized text"
        # Matroska uses the bibliographic codes of ISO 639-2, and MP4 the terminology codes.
        variant = "T" if muxer == "mp4" else "B"
        stream.metadata["language"] = langcodes.Language.get(self.language).to_alpha3(variant)
        packets = []
        for sample in self.samples:
            data = sample.text.encode()
            if codec == "mov_text":
                data = data[:_MAX_MOV_TEXT_BYTES].decode(errors="ignore").encode()
                data = struct.pack(">H", len(data)) + data
            packet = av.Packet(data)
            packet.pts = packet.dts = sample.start_ms + round(start_time * 1000)
            packet.duration, packet.time_base = sample.end_ms - sample.start_ms, _TIME_BASE
            packet.is_keyframe, packet.stream = True, stream
            packets.append(packet)
        return packets
