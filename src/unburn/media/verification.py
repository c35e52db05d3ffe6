"""Probing a finished output against its input, before it receives its final name."""

from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from unburn.errors import InputError
from unburn.media.encoder_selection import has_transparency
from unburn.media.encoding import EncoderConfig
from unburn.media.frames import get_bit_depth, has_alpha, is_full_range, is_yuv
from unburn.media.video_reader import VideoReader

_DURATION_TOLERANCE_SECONDS = 1.0
_AUDIO_PROBE_PACKET_COUNT = 2000


def _find_decodable_audio(container: InputContainer) -> list[str]:
    """Return the codec of each audio stream that yields a frame near the start of the file."""
    pending = {stream.index: stream for stream in container.streams.audio if stream.codec_context}
    codecs = []
    try:
        for packet_count, packet in enumerate(container.demux(*pending.values()) if pending else ()):
            if not pending or packet_count > _AUDIO_PROBE_PACKET_COUNT:
                break
            stream = pending.get(packet.stream_index)
            if stream and _can_decode(stream, packet):
                codecs.append(pending.pop(stream.index).codec_context.codec.canonical_name)
    except av.FFmpegError:
        pass
    return sorted(codecs)


def _can_decode(stream: av.AudioStream, packet: av.Packet[Any]) -> bool:
    try:
        return bool(stream.decode(packet))
    except av.FFmpegError:
        return False


def _measure_video_span(reader: VideoReader) -> float:
    """Return the time from the first decodable frame to the last frame."""
    times = reader.get_frame_times()
    if not times:
        return 0
    first_pts = reader.first_frame.pts
    return times[-1] - max(times[0], 0 if first_pts is None else reader.pts_to_seconds(first_pts))


def _describe_pixel_format(pixel_format: av.VideoFormat) -> str:
    """Describe what a decoder must reproduce; it may choose another byte order or plane layout."""
    if not is_yuv(pixel_format):
        return "RGB or gray"
    return f"YUV with {pixel_format.chroma_width(4)}×{pixel_format.chroma_height(4)} chroma per 4×4"


def find_mismatch(
    reader: VideoReader, output_path: Path, config: EncoderConfig | None, packet_count: int
) -> str | None:
    """Describe the first property of the output that differs from the input or from `config`.

    `config` is None if the video was copied. `packet_count` is the number of video packets written.
    """
    try:
        output = VideoReader(output_path, 1)
    except InputError:
        return "its video stream cannot be decoded"
    input_frame, output_frame = reader.first_frame, output.first_frame
    pixel_format = av.VideoFormat(config.pixel_format) if config else input_frame.format
    with reader.open() as input_container, output.open() as output_container:
        audio_codecs = _find_decodable_audio(input_container), _find_decodable_audio(output_container)
        subtitle_count = len(input_container.streams.subtitles)
        subtitle_counts = subtitle_count, min(len(output_container.streams.subtitles), subtitle_count)
    bit_depth = get_bit_depth(pixel_format)
    properties: dict[str, tuple[object, object]] = {
        "decodable audio": audio_codecs,
        "subtitle stream count": subtitle_counts,
        "frame count": (packet_count, output.count_packets()),
        "frame size": ((input_frame.width, input_frame.height), (output_frame.width, output_frame.height)),
        "pixel format": (_describe_pixel_format(pixel_format), _describe_pixel_format(output_frame.format)),
        "bit depth": (bit_depth, min(get_bit_depth(output_frame.format), bit_depth)),
    }
    if has_transparency(reader):
        properties["alpha channel"] = (True, has_alpha(output_frame.format))
    if is_yuv(pixel_format):
        expected_full_range = config.is_full_range if config else is_full_range(input_frame)
        range_names = ("limited", "full")
        properties["color range"] = (
            range_names[expected_full_range],
            range_names[is_full_range(output_frame)],
        )
    # GIF rounds frame durations, and a damaged input has no reliable duration.
    if output.container_name != "gif" and not reader.decode_error:
        input_span, output_span = _measure_video_span(reader), _measure_video_span(output)
        if abs(input_span - output_span) > _DURATION_TOLERANCE_SECONDS:
            properties["duration"] = (f"{input_span:.2f} s", f"{output_span:.2f} s")
    for name, (expected, actual) in properties.items():
        if expected != actual:
            return f"its {name} is {actual}, expected {expected}"
    return None
