"""Parsing the H.264 NAL units and parameter sets that GOP copying depends on."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain, islice, repeat
from typing import NamedTuple

IDR_SLICE, SPS, PPS = 5, 7, 8
PROFILE_NAMES = {66: "baseline", 77: "main", 100: "high", 110: "high10"}

_START_CODE = re.compile(b"\0\0\1")


class SequenceParameters(NamedTuple):
    """The fields of an SPS that determine the resources a decoder allocates."""

    profile: int
    level: int
    reference_frame_count: int


def split_nal_units(data: bytes) -> list[bytes]:
    """Split an Annex B byte stream."""
    return [unit for part in _START_CODE.split(data) if (unit := part.rstrip(b"\0"))]


def join_nal_units(units: list[bytes]) -> bytes:
    return b"".join(b"\0\0\0\1" + unit for unit in units)


def get_nal_type(unit: bytes) -> int:
    return unit[0] & 31


def is_parameter_set(unit: bytes) -> bool:
    return get_nal_type(unit) in (SPS, PPS)


def get_constraint_flags(sps: bytes) -> int:
    return sps[2]


def _iter_bits(payload: bytes) -> Iterator[int]:
    """Yield the bits without emulation prevention bytes, then ones, so that truncated data terminates."""
    data = payload.replace(b"\0\0\3", b"\0\0")
    return chain((byte >> shift & 1 for byte in data for shift in range(7, -1, -1)), repeat(1))


def _read_exp_golomb(bits: Iterator[int]) -> int:
    zero_count = next(count for count, bit in enumerate(bits) if bit)
    return reduce(lambda value, bit: 2 * value + bit, islice(bits, zero_count), 1) - 1


def get_parameter_set_id(unit: bytes) -> int:
    return _read_exp_golomb(_iter_bits(unit[4:] if get_nal_type(unit) == SPS else unit[1:]))


def parse_sps(unit: bytes) -> SequenceParameters | None:
    """Return None for an SPS that x264 cannot match: another profile, scaling matrices or POC type 1."""
    if len(unit) < 6 or unit[1] not in PROFILE_NAMES:
        return None
    profile, level, bits = unit[1], unit[3], _iter_bits(unit[4:])
    _read_exp_golomb(bits)  # seq_parameter_set_id
    if profile >= 100:
        for _ in range(3):  # chroma_format_idc, bit_depth_luma_minus8, bit_depth_chroma_minus8
            _read_exp_golomb(bits)
        next(bits)  # qpprime_y_zero_transform_bypass_flag
        if next(bits):  # seq_scaling_matrix_present_flag
            return None
    _read_exp_golomb(bits)  # log2_max_frame_num_minus4
    picture_order_type = _read_exp_golomb(bits)
    if picture_order_type == 0:
        _read_exp_golomb(bits)  # log2_max_pic_order_cnt_lsb_minus4
    return None if picture_order_type == 1 else SequenceParameters(profile, level, _read_exp_golomb(bits))
