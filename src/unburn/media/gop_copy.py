"""Copying the H.264 groups of pictures (GOPs) that contain no overlay, so that only the rest is encoded.

A closed GOP runs from one IDR frame to the next and references no other frame. Encoded GOPs use an SPS and a
PPS with an ID that the input does not use. In MP4 and Matroska all parameter sets go in the `avcC` record
and none in the samples, as ISO/IEC 14496-15 requires of an `avc1` track.
"""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import av
from av.bitstream import BitStreamFilterContext

from unburn.media import h264
from unburn.media.demuxing import Packet
from unburn.media.encoding import EncoderConfig
from unburn.media.hdr import find_dynamic_hdr_format
from unburn.media.video_reader import VideoReader

logger = logging.getLogger(__name__)

_PARAMETER_SET_IDS = range(32)
_X264_PARAMETERS_BY_REORDER_DEPTH = {0: ["bframes=0"], 1: ["b-pyramid=none"]}
_MIN_COPIED_FRACTION = 0.03  # of the frames; less does not justify a second parameter set


@dataclass
class Gop:
    first_packet_index: int
    first_pts: int
    last_pts: int
    packet_count: int = 0
    is_copyable: bool = True


def _iter_annex_b_packets(reader: VideoReader) -> Iterator[Packet]:
    """Yield the video packets with start codes, like x264's, and with parameter sets before IDR frames."""
    with reader.open() as container:
        stream = container.streams[reader.stream_index]
        bitstream_filter = BitStreamFilterContext("h264_mp4toannexb", stream)
        for packet in reader.demux_packets(container, stream):
            yield from bitstream_filter.filter(packet)


def _find_gops(reader: VideoReader) -> tuple[list[Gop], set[bytes]]:
    """Return the GOPs and the parameter sets of the first IDR frame, on which copyable GOPs depend."""
    gops: list[Gop] = []
    stream_parameter_sets: set[bytes] = set()
    for index, packet in enumerate(_iter_annex_b_packets(reader)):
        if packet.pts is None:
            return [], set()
        units = h264.split_nal_units(bytes(packet))
        parameter_sets = set(filter(h264.is_parameter_set, units))
        is_idr = packet.is_keyframe and h264.IDR_SLICE in map(h264.get_nal_type, units)
        if is_idr or not gops:
            stream_parameter_sets = stream_parameter_sets or parameter_sets
            is_copyable = is_idr and bool(parameter_sets) and parameter_sets == stream_parameter_sets
            gops.append(Gop(index, packet.pts, packet.pts, is_copyable=is_copyable))
        gop = gops[-1]
        gop.last_pts, gop.packet_count = max(gop.last_pts, packet.pts), gop.packet_count + 1
        gop.is_copyable &= packet.pts >= gop.first_pts and not (packet.is_discard or packet.is_corrupt)
        gop.is_copyable &= parameter_sets <= stream_parameter_sets
    is_ordered = all(previous.last_pts < gop.first_pts for previous, gop in pairwise(gops))
    return gops if is_ordered else [], stream_parameter_sets


def _find_compatible_config(
    config: EncoderConfig, reader: VideoReader, parameter_sets: set[bytes]
) -> EncoderConfig | None:
    """Match the input's profile, level and buffer size; some decoders drop frames when those change."""
    sequences = {h264.parse_sps(unit) for unit in parameter_sets if h264.get_nal_type(unit) == h264.SPS}
    unused_ids = set(_PARAMETER_SET_IDS).difference(map(h264.get_parameter_set_id, parameter_sets))
    # An avcC record holds at most 31 sequence parameter sets.
    if len(sequences) != 1 or (sequence := sequences.pop()) is None or len(unused_ids) < 2:
        return None
    x264_parameters = [f"sps-id={min(unused_ids)}", "ref=1", f"dpb-size={sequence.reference_frame_count}"]
    config = replace(
        config,
        extra_options={"profile": h264.PROFILE_NAMES[sequence.profile], "level": str(sequence.level)},
        extra_x264_parameters=(
            *x264_parameters,
            *_X264_PARAMETERS_BY_REORDER_DEPTH.get(reader.reorder_depth, []),
        ),
    ).calibrate_crf(reader)  # the PPS depends on the CRF
    encoder_units = h264.split_nal_units(config.open_encoder(reader, global_header=True).extradata or b"")
    units = sorted({*parameter_sets, *encoder_units})
    # The muxer takes the record's profile_compatibility from the first SPS, and every SPS must satisfy it.
    sps_units = sorted(
        (unit for unit in units if h264.get_nal_type(unit) == h264.SPS),
        key=lambda unit: (h264.get_constraint_flags(unit), h264.get_parameter_set_id(unit)),
    )
    common_flags = h264.get_constraint_flags(sps_units[0])
    if any(
        h264.parse_sps(unit) != sequence or common_flags & ~h264.get_constraint_flags(unit)
        for unit in sps_units
    ):
        return None
    pps_units = sorted(
        (unit for unit in units if h264.get_nal_type(unit) == h264.PPS), key=h264.get_parameter_set_id
    )
    return replace(config, extradata=h264.join_nal_units(sps_units + pps_units))


class GopCopyPlan:
    """The GOPs to copy, and encoder settings that are compatible with them."""

    def __init__(self, reader: VideoReader, encoder_config: EncoderConfig, gops: list[Gop]) -> None:
        self.encoder_config = encoder_config
        self._gops, self._first_timestamps = gops, [gop.first_pts for gop in gops]
        self._packets = enumerate(_iter_annex_b_packets(reader))

    @classmethod
    def create(
        cls, reader: VideoReader, config: EncoderConfig, edited_ranges: list[tuple[float, float]]
    ) -> Self | None:
        """Return None if nothing can be copied. `edited_ranges` are sorted, disjoint time ranges."""
        frame = reader.first_frame
        if (
            (reader.codec, config.encoder, config.pixel_format) != ("h264", "libx264", frame.format.name)
            or not config.allow_b_frames
            or reader.container_name == "avi"
            or reader.decode_error
            or reader.has_variable_size
            or frame.interlaced_frame
            or find_dynamic_hdr_format(reader)
        ):
            return None
        try:
            gops, parameter_sets = _find_gops(reader)
        except av.FFmpegError:
            return None
        start_times = [start for start, _ in edited_ranges]

        def is_unedited(gop: Gop) -> bool:
            index = bisect_right(start_times, reader.pts_to_seconds(gop.last_pts) + 0.001)
            edit_end = edited_ranges[index - 1][1] if index else -math.inf
            return edit_end <= reader.pts_to_seconds(gop.first_pts)

        copied_gops = [gop for gop in gops if gop.is_copyable and is_unedited(gop)]
        copied_count = sum(gop.packet_count for gop in copied_gops)
        if copied_count <= _MIN_COPIED_FRACTION * sum(gop.packet_count for gop in gops):
            return None
        if not (compatible_config := _find_compatible_config(config, reader, parameter_sets)):
            return None
        logger.info("Copying %d of %d GOPs", len(copied_gops), len(gops))
        return cls(reader, compatible_config, copied_gops)

    def find_gop(self, pts: int) -> Gop | None:
        """Return the copied GOP that contains `pts`, if any."""
        index = bisect_right(self._first_timestamps, pts) - 1
        return self._gops[index] if index >= 0 and pts <= self._gops[index].last_pts else None

    def iter_packets(self, gop: Gop, global_header: bool) -> Iterator[Packet]:
        """Yield the packets of `gop`. GOPs must be requested in order."""
        for index, packet in self._packets:
            if index >= gop.first_packet_index:
                yield _remove_parameter_sets(packet) if global_header else packet
            if index == gop.first_packet_index + gop.packet_count - 1:
                return


def _remove_parameter_sets(packet: Packet) -> Packet:
    units = [unit for unit in h264.split_nal_units(bytes(packet)) if not h264.is_parameter_set(unit)]
    filtered = av.Packet(h264.join_nal_units(units))
    filtered.pts, filtered.duration, filtered.is_keyframe = packet.pts, packet.duration, packet.is_keyframe
    return filtered
