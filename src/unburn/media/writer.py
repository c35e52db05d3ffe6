"""Muxing the output: the encoded or copied video, and every other stream unchanged."""

import heapq
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.format import Flags
from av.stream import Disposition, Stream

from unburn.errors import OutputError, UsageError
from unburn.media.demuxing import Packet
from unburn.media.encoder_selection import (
    apply_preset,
    check_reencodable,
    has_transparency,
    iter_encoder_configs,
)
from unburn.media.encoding import EncoderConfig
from unburn.media.frames import is_full_range, is_yuv
from unburn.media.hdr import find_dynamic_hdr_format
from unburn.media.image_metadata import copy_image_metadata, read_gif_loop_count
from unburn.media.subtitle_track import SUBTITLE_CODECS, SubtitleTrack
from unburn.media.verification import find_mismatch
from unburn.media.video_reader import VideoReader
from unburn.options import Options

IMAGE_SUFFIXES = ("png", "jpg", "jpeg", "bmp", "tif", "tiff", "webp")
MUXERS = {
    **{"mp4": "mp4", "m4v": "mp4", "mov": "mov", "3gp": "3gp", "mkv": "matroska", "webm": "webm"},
    **{"ts": "mpegts", "m2ts": "mpegts", "mts": "mpegts", "mpg": "vob", "mpeg": "vob", "vob": "vob"},
    **{"avi": "avi", "flv": "flv", "wmv": "asf", "gif": "gif"},
    **dict.fromkeys(IMAGE_SUFFIXES, "image2pipe"),
}
"""The muxer for each output extension."""

_STALE_TAG_PREFIXES = ("BPS", "NUMBER_OF_", "_STATISTICS_", "ENCODER")  # they describe the input's stream
_STANDARD_MP4_TAGS = re.compile(
    r"major_brand|minor_version|compatible_brands|creation_time|encoder|location(-\w+)?|title|artist|album"
    r"|album_artist|composer|date|comment|genre|copyright|grouping|lyrics|description|synopsis|show|episode_id"
    r"|network|keywords|episode_sort|season_number|media_type|hd_video|gapless_playback|compilation|track|disc"
    r"|timecode|iTun\w+"
)
# The MPEG-TS muxer has stream types for these codecs only in M2TS mode, and in that mode for no others
# but those of the second set.
_M2TS_ONLY_CODECS = {"pcm_bluray", "hdmv_pgs_subtitle", "hdmv_text_subtitle"}
_M2TS_CODECS = _M2TS_ONLY_CODECS | {"ac3", "eac3", "dts", "truehd"}
# These sample entries state where the parameter sets are, so a copied stream must keep its own.
_PRESERVED_CODEC_TAGS = ("avc3", "hvc1", "hev1", "dvh1", "dvhe")


class ContainerWriter:
    """Writes the container format of `output_path`. An encoder config of None means stream copy."""

    def __init__(self, reader: VideoReader, output_path: Path) -> None:
        self._reader, self._output_path = reader, output_path
        self.suffix = output_path.suffix.lower()[1:]
        if self.suffix not in MUXERS:
            raise UsageError(
                f"{output_path.name} has no supported extension; use -o with one of {', '.join(MUXERS)}."
            )
        if self.suffix in IMAGE_SUFFIXES and not reader.is_image:
            raise UsageError(f"{output_path.name} is an image name; give -o a video extension, such as .mp4.")
        self.muxer = MUXERS[self.suffix]
        self.global_header = bool(av.ContainerFormat(self.muxer, "w").flags & Flags.global_header.value)
        with reader.open() as container:
            streams = self._get_passthrough_streams(container)
            self._passthrough_codecs = {stream.index: _get_codec_name(stream) for stream in streams}
            self._passthrough_types = {stream.index: stream.type for stream in streams}

    def select_encoder(self, options: Options) -> EncoderConfig:
        """Return the best settings that work in this container. Raises if any stream cannot be stored."""
        reader = self._reader
        check_reencodable(reader, options)
        if options.embed and self.muxer not in SUBTITLE_CODECS:
            raise OutputError(
                f"A .{self.suffix} file cannot hold a subtitle track; write .mkv or .mp4 with -o."
            )
        configs = iter_encoder_configs(reader, self.suffix, options)
        config = next((config for config in configs if self._supports_streams(config, [])), None)
        if config is None:
            subject = "the alpha channel of this video" if has_transparency(reader) else "this video"
            raise OutputError(
                f"A .{self.suffix} file cannot hold {subject} with these encoding options; "
                f"write {'.png' if reader.is_image else '.mkv'} with -o, or change --codec."
            )
        indices = list(self._passthrough_codecs)
        if not self._supports_streams(config, indices):
            index = next(
                (index for index in indices if not self._supports_streams(config, [index])), indices[0]
            )
            raise OutputError(
                f"A .{self.suffix} file cannot hold {self._passthrough_types[index]} stream {index} "
                f"({self._passthrough_codecs[index]}) of {reader.path.name}; {self._suggest_container()}."
            )
        return apply_preset(config, options.preset)

    def _suggest_container(self) -> str:
        input_suffix = self._reader.path.suffix.lower()[1:]
        suffix = input_suffix if input_suffix in MUXERS and input_suffix != self.suffix else "mkv"
        return f"write .{'mov' if suffix == self.suffix else suffix} with -o"

    def can_copy(self) -> bool:
        """Return True if the input's video packets can be muxed into this container."""
        if self._reader.container_name == "avi" or self._reader.is_image:
            return self._reader.path.suffix.lower()[1:] == self.suffix
        return self._supports_streams(None, [])

    def _supports_streams(self, config: EncoderConfig | None, passthrough_indices: list[int]) -> bool:
        is_supported = False  # set before closing, which can fail for a file without packets
        with (
            suppress(av.FFmpegError, ValueError),
            self._reader.open() as container,
            self._open_output(io.BytesIO()) as output,
        ):
            self._add_video_stream(container, output, config)
            for index in passthrough_indices:
                self._add_copied_stream(output, container.streams[index])
            output.start_encoding()
            is_supported = True
        return is_supported

    def _open_output(self, file: str | io.BytesIO) -> OutputContainer:
        options = {"avoid_negative_ts": "disabled"} if self.muxer in ("matroska", "webm", "mpegts") else {}
        if self.muxer == "mpegts":
            codecs = set(self._passthrough_codecs.values())
            is_m2ts = bool(codecs & _M2TS_ONLY_CODECS) or (self.suffix != "ts" and codecs <= _M2TS_CODECS)
            options |= {"mpegts_copyts": "1", "mpegts_m2ts_mode": str(int(is_m2ts))}
        if self.muxer == self._reader.container_name == "gif":
            options["loop"] = str(read_gif_loop_count(self._reader.path))
        if self.muxer in ("mp4", "mov"):
            options |= {"strict": "experimental", "movie_timescale": "90000"}
            flags = "+faststart" if isinstance(file, str) else ""
            # The muxer cannot write both custom tags and cover art.
            if not (self._reader.has_cover or all(map(_STANDARD_MP4_TAGS.fullmatch, self._reader.tag_names))):
                flags += "+use_metadata_tags"
            options |= {"movflags": flags} if flags else {}
        return av.open(file, "w", format=self.muxer, container_options=options)

    def _get_passthrough_streams(self, container: InputContainer) -> list[Stream]:
        def is_derived(stream: Stream) -> bool:
            if stream.name == "dvd_nav_packet":  # sector addresses, which are invalid in a new file
                return True
            # The muxer rebuilds MOV timecode and chapter tracks from tags and chapters.
            is_chapter_track = stream.name == "bin_data" and bool(container.chapters())
            return self._reader.container_name == "mov" and (
                "timecode" in stream.metadata or is_chapter_track
            )

        return [
            stream
            for stream in container.streams
            if stream.index != self._reader.stream_index
            and not (stream.type == "data" and is_derived(stream))
        ]

    def _add_copied_stream(self, output: OutputContainer, template: Stream) -> Stream:
        if template.disposition & Disposition.attached_pic and self.muxer == "matroska":
            with self._reader.open() as container:
                cover = bytes(next(container.demux(container.streams[template.index])))
            image_type = _get_codec_name(template).removeprefix("m")
            file_name = template.metadata.get("filename", f"cover.{image_type}")
            return output.add_attachment(file_name, f"image/{image_type}", cover)
        stream = output.add_stream_from_template(template, opaque=True)
        stream.metadata.update(template.metadata)
        stream.disposition = template.disposition
        if (
            isinstance(stream, av.VideoStream)
            and isinstance(template, av.VideoStream)
            and template.sample_aspect_ratio
        ):
            stream.codec_context.sample_aspect_ratio = template.sample_aspect_ratio
        return stream

    def _matches_input_stream(self, config: EncoderConfig) -> bool:
        """Return True if the input's stream description is valid for video encoded with `config`."""
        reader, frame = self._reader, self._reader.first_frame
        return (
            (config.codec, config.pixel_format) == (reader.codec, frame.format.name)
            and (not is_yuv(frame.format) or config.is_full_range == is_full_range(frame))
            and not (reader.has_variable_size or find_dynamic_hdr_format(reader))
        )

    def _add_video_stream(
        self, container: InputContainer, output: OutputContainer, config: EncoderConfig | None
    ) -> Stream:
        reader, template = self._reader, container.streams[self._reader.stream_index]
        assert isinstance(template, av.VideoStream)
        is_mp4 = self.muxer in ("mp4", "mov")
        if config is None or self._matches_input_stream(config):
            # The template also carries container-level metadata, such as HDR and spherical projection.
            stream = self._add_copied_stream(output, template)
            assert isinstance(stream, av.VideoStream)
            if config is None:
                if (
                    is_mp4
                    and reader.container_name == "mov"
                    and template.codec_context.codec_tag in _PRESERVED_CODEC_TAGS
                ):
                    stream.codec_context.codec_tag = template.codec_context.codec_tag
                return stream
            extradata = config.extradata if self.global_header else None
            stream.codec_context.extradata = (
                extradata or config.open_encoder(reader, self.global_header).extradata
            )
        else:
            stream = output.add_stream(config.encoder)
            assert isinstance(stream, av.VideoStream)
            config.configure_context(stream.codec_context, reader)
            stream.time_base, stream.disposition = reader.time_base, template.disposition
            stream.set_display_matrix(reader.display_matrix)
        stream.codec_context.sample_aspect_ratio = reader.sample_aspect_ratio
        stream.codec_context.framerate = reader.rate
        if self.muxer == "avi":  # its time base is the frame duration
            stream.time_base = 1 / reader.rate
        if config.codec == "hevc" and is_mp4:
            stream.codec_context.codec_tag = "hvc1"  # required by Apple's players
        stream.metadata.clear()
        stream.metadata.update(
            {
                key: value
                for key, value in template.metadata.items()
                if not key.upper().startswith(_STALE_TAG_PREFIXES)
            }
        )
        return stream

    def write_file(
        self,
        path: Path,
        config: EncoderConfig | None,
        video_packets: Iterable[Packet],
        subtitle_track: SubtitleTrack | None,
    ) -> None:
        """Mux to the temporary `path` and verify it. `video_packets` were encoded with `config`."""
        try:
            packet_count = self._mux_streams(path, config, video_packets, subtitle_track)
        except OSError:
            raise
        except av.FFmpegError as error:
            raise OutputError(
                f"Cannot write {self._output_path}: {error.strerror}; {self._suggest_container()}."
            ) from error
        if config and self.suffix in IMAGE_SUFFIXES:
            copy_image_metadata(self._reader.path, path)
        if mismatch := find_mismatch(self._reader, path, config, packet_count):
            raise OutputError(
                f"{self._output_path} was not written, because {mismatch}; {self._suggest_container()}."
            )

    def _mux_streams(
        self,
        path: Path,
        config: EncoderConfig | None,
        video_packets: Iterable[Packet],
        subtitle_track: SubtitleTrack | None,
    ) -> int:
        """Write the file, and return the number of video packets in it."""
        video_index, packet_count = self._reader.stream_index, 0
        with self._reader.open() as container, self._open_output(f"file:{path}") as output:
            streams = {}
            for template in container.streams:
                if template.index == video_index:
                    streams[video_index] = self._add_video_stream(container, output, config)
                elif template.index in self._passthrough_codecs:
                    streams[template.index] = self._add_copied_stream(output, template)
            output.metadata.update(container.metadata)
            output.set_chapters(container.chapters())
            video_stream = streams.pop(video_index) if config else streams[video_index]
            packet_sources = [
                self._copy_packets(container, streams),
                _assign_stream(video_packets, video_stream),
            ]
            if subtitle_track:
                packets = subtitle_track.add_to_container(output, self.muxer, self._reader.start_time)
                packet_sources.append(iter(packets))
            output.start_encoding()
            for packet in heapq.merge(*packet_sources, key=_get_decoding_time):
                packet_count += packet.stream is video_stream
                output.mux_one(packet)
        return packet_count

    def _copy_packets(self, container: InputContainer, streams: dict[int, Stream]) -> Iterator[Packet]:
        """Yield the input's packets for `streams`, which maps input indices to output streams."""
        streams = {index: stream for index, stream in streams.items() if stream.type != "attachment"}
        with suppress(av.InvalidDataError):  # the decoder encounters the same damage, and the job reports it
            for packet in self._reader.demux_packets(container) if streams else ():
                if packet.stream_index in streams:
                    packet.stream = streams[packet.stream_index]
                    yield packet


def _get_codec_name(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else stream.name or "unknown"


def _assign_stream(packets: Iterable[Packet], stream: Stream) -> Iterator[Packet]:
    for packet in packets:
        packet.stream = stream
        yield packet


def _get_decoding_time(packet: Packet) -> float:
    timestamp = packet.pts if packet.dts is None else packet.dts
    return float("-inf") if timestamp is None else float(timestamp * packet.time_base)
