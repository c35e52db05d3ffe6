"""HDR metadata of a video stream."""

import struct

from unburn.media.video_reader import VideoReader

_DYNAMIC_FORMAT_NAMES = {
    "DOVI_METADATA": "Dolby Vision",
    "DOVI_RPU_BUFFER": "Dolby Vision",
    "DYNAMIC_HDR_PLUS": "HDR10+",
    "DYNAMIC_HDR_VIVID": "HDR Vivid",
}
_STATIC_PARAMETER_NAMES = {
    "libx264": ("mastering-display", "cll"),
    "libx265": ("master-display", "max-cll"),
    "libsvtav1": ("mastering-display", "content-light"),
}


def find_dynamic_hdr_format(reader: VideoReader) -> str | None:
    """Return the name of the stream's per-frame HDR metadata, which re-encoding discards."""
    if reader.has_dolby_vision_config:
        return "Dolby Vision"
    return next((name for key, name in _DYNAMIC_FORMAT_NAMES.items() if key in reader.side_data), None)


def format_static_hdr_parameters(reader: VideoReader, encoder: str) -> list[str]:
    """Return the mastering display and content light level as `name=value` parameters of `encoder`."""
    display_name, light_level_name = _STATIC_PARAMETER_NAMES[encoder]
    parameters = []
    if data := reader.side_data.get("MASTERING_DISPLAY_METADATA"):
        rationals = struct.iter_unpack("2i", data[:80])
        values = [numerator / (denominator or 1) for numerator, denominator in rationals]
        fields = [
            f"{value:.5f}" if encoder == "libsvtav1" else round(value * scale)
            for value, scale in zip(values, [50000] * 8 + [10000] * 2, strict=True)
        ]
        display = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(*fields)
        parameters.append(f"{display_name}={display}")
    if data := reader.side_data.get("CONTENT_LIGHT_LEVEL"):
        max_content_level, max_average_level = struct.unpack_from("2I", data)
        parameters.append(f"{light_level_name}={max_content_level},{max_average_level}")
    return parameters
