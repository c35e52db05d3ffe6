"""Ranking the encoders and pixel formats that can represent the input."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import av

from unburn.errors import OutputError, UsageError
from unburn.media.encoding import PRESETS, EncoderConfig
from unburn.media.frames import get_bit_depth, get_planar_format_name, has_alpha, is_full_range, is_yuv
from unburn.media.hdr import find_dynamic_hdr_format
from unburn.media.image_metadata import is_cmyk
from unburn.media.video_reader import VideoReader
from unburn.options import Options

ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "vp9": "libvpx-vp9",
    "av1": "libsvtav1",
    "mpeg2video": "mpeg2video",
    "mpeg4": "mpeg4",
    "prores": "prores_ks",
    "ffv1": "ffv1",
}
_CODEC_ALIASES = {"h265": "hevc", "x264": "h264", "x265": "hevc", "avc": "h264", "mpeg2": "mpeg2video"}
_IMAGE_ENCODERS = {
    "gif": "gif",
    "png": "png",
    "jpg": "mjpeg",
    "jpeg": "mjpeg",
    "bmp": "bmp",
    "webp": "libwebp",
}
_IMAGE_ENCODERS |= {"tif": "tiff", "tiff": "tiff"}
_LOSSLESS_CODECS = {"rawvideo", "huffyuv", "utvideo", "magicyuv", "png", "qtrle", "v210"}
_LOSSY_ENCODERS = {"libsvtav1", "mpeg2video", "mpeg4", "prores_ks", "mjpeg"}
_FULL_RANGE_ENCODERS = {"libx264", "libx265", "libvpx-vp9", "libsvtav1", "mjpeg"}
_SIDE_CHANNEL_ALPHA_ENCODERS = {"libvpx-vp9", "libx265"}  # their alpha planes are not supported here
_MAX_NUMERIC_PRESETS = {"libx264": 9, "libx265": 9, "libvpx-vp9": 8, "libsvtav1": 13}
_ALPHA_FORMATS = ("rgba", "bgra", "argb", "yuva444p10le")
_HIGH_DEPTH_FORMATS = ("yuv422p10le", "yuv420p10le", "rgb48be", "rgb48le")
_FALLBACK_FORMATS = ("yuv420p", "yuv444p", "yuvj444p", "rgb24", "bgr24", "yuv422p10le")


def has_transparency(reader: VideoReader) -> bool:
    """Return True if the input has an alpha channel that must be preserved."""
    frame = reader.first_frame
    if not has_alpha(frame.format):
        return False
    if reader.is_image or reader.codec == "gif" or frame.format.has_palette:  # usually opaque regardless
        return bool(frame.to_ndarray(format="rgba")[..., 3].min() < 255)
    return True


def check_reencodable(reader: VideoReader, options: Options) -> None:
    """Raise OutputError if no encoder can preserve some property of the input."""
    name = reader.path.name
    if reader.has_side_channel_alpha:
        raise OutputError(f"The transparency of {name} would be lost; convert it to ProRes 4444 first.")
    if reader.is_image and is_cmyk(reader.path):
        raise OutputError(f"The CMYK colors of {name} would be lost; convert it to RGB first.")
    if (hdr_format := find_dynamic_hdr_format(reader)) and not options.drop_dynamic_hdr:
        raise OutputError(
            f"The {hdr_format} metadata of {name} would be lost; add --drop-dynamic-hdr to accept that."
        )


def apply_preset(config: EncoderConfig, preset: str | None) -> EncoderConfig:
    """Return `config` with the --preset value, which is validated against its encoder."""
    if not preset:
        return config
    max_number = _MAX_NUMERIC_PRESETS.get(config.encoder, -1)
    if preset.lower() not in (*PRESETS, *map(str, range(max_number + 1))):
        numbers = f", or 0 to {max_number}" if max_number >= 0 else ""
        raise UsageError(
            f"--preset must be one of {', '.join(PRESETS)}{numbers} for {config.codec}, not {preset!r}."
        )
    return replace(config, preset=preset.lower())


def iter_encoder_configs(reader: VideoReader, suffix: str, options: Options) -> Iterator[EncoderConfig]:
    """Yield candidate settings for an output with the extension `suffix`, best first."""
    encoders = _list_encoders(reader, suffix, options)
    needs_alpha = has_transparency(reader)
    input_is_full_range = is_yuv(reader.first_frame.format) and is_full_range(reader.first_frame)
    for exact_only in (True, False):  # changing the codec is better than changing the pixel format
        for encoder in encoders:
            # FFV1 has no range flag of its own, and only Matroska stores one for it.
            can_signal_range = encoder in _FULL_RANGE_ENCODERS or (encoder, suffix) == ("ffv1", "mkv")
            if options.lossless and input_is_full_range and not can_signal_range and encoder != "png":
                continue
            pixel_formats = _list_exact_formats(reader, encoder, options.lossless)
            if not (exact_only or options.lossless):
                pixel_formats += _list_fallback_formats(reader, needs_alpha)
            for pixel_format in islice(_filter_supported_formats(pixel_formats, encoder, needs_alpha), 3):
                yield EncoderConfig(
                    encoder,
                    pixel_format,
                    encoder == "mjpeg" or (input_is_full_range and can_signal_range),
                    options.lossless,
                    options.crf,
                    allow_b_frames=suffix not in ("avi", "wmv"),
                )


def _list_encoders(reader: VideoReader, suffix: str, options: Options) -> list[str]:
    if options.codec:
        name = options.codec.lower().replace(".", "").replace("-", "").removeprefix("lib")
        if (name := _CODEC_ALIASES.get(name, name)) not in ENCODERS:
            raise UsageError(f"--codec must be one of {', '.join(ENCODERS)}, not {options.codec!r}.")
        encoders = [ENCODERS[name]]
    elif suffix in _IMAGE_ENCODERS:
        encoders = [_IMAGE_ENCODERS[suffix]]
    else:
        is_ffv1_container = suffix in ("mkv", "avi")
        codec = "ffv1" if reader.codec in _LOSSLESS_CODECS and is_ffv1_container else reader.codec
        if options.lossless:
            codecs = ["ffv1", "h264", "vp9"] if codec == "ffv1" else ["h264", "ffv1", "vp9"]
        else:
            codecs = [codec, "h264", "vp9", "mpeg4", "ffv1"]
            if not (is_ffv1_container or (reader.codec, reader.container_name) == ("ffv1", "mov")):
                codecs = [name for name in codecs if name != "ffv1"]
        encoders = [ENCODERS[name] for name in dict.fromkeys(codecs) if name in ENCODERS]
        if suffix == "mov" and reader.codec in ("qtrle", "png") and not reader.is_image:
            encoders.insert(0, reader.codec)
        if suffix == "mov" and has_transparency(reader):
            encoders.append("prores_ks")
    return [encoder for encoder in encoders if not (options.lossless and encoder in _LOSSY_ENCODERS)]


def _list_exact_formats(reader: VideoReader, encoder: str, lossless: bool) -> list[str]:
    """Return the pixel formats that hold the input's samples unchanged."""
    pixel_format = reader.first_frame.format
    if encoder == "gif":
        return ["pal8"]
    # Few players decode RGB in VP9 or HEVC, and a GIF does not need a lossless codec.
    is_lossy_rgb = pixel_format.is_rgb and encoder in ("libvpx-vp9", "libx265")
    if not lossless and (reader.codec == "gif" or (is_lossy_rgb and ENCODERS.get(reader.codec) != encoder)):
        return []
    if pixel_format.has_palette:
        return ["rgba", "bgra", "argb"]
    name = pixel_format.name
    names = [name, get_planar_format_name(pixel_format), name.replace("yuvj", "yuv")]
    if name.endswith(("be", "le")):
        names += [f"{name[:-2]}be", f"{name[:-2]}le"]
    if pixel_format.is_rgb and get_bit_depth(pixel_format) == 8:
        names += ["rgba", "bgra", "argb"] if has_alpha(pixel_format) else ["rgb24", "bgr24", "bgr0"]
    if encoder == "prores_ks":  # the decoder outputs 12 bits for what the encoder takes as 10
        names.append(name.replace("12le", "10le"))
    return names


def _list_fallback_formats(reader: VideoReader, needs_alpha: bool) -> list[str]:
    is_high_depth = get_bit_depth(reader.first_frame.format) > 8
    return [*_ALPHA_FORMATS * needs_alpha, *_HIGH_DEPTH_FORMATS * is_high_depth, *_FALLBACK_FORMATS]


def _filter_supported_formats(names: list[str], encoder: str, needs_alpha: bool) -> Iterator[str]:
    supported_formats = {item.name: item for item in av.Codec(encoder, "w").video_formats or ()}
    for name in dict.fromkeys(names):
        if name not in supported_formats:
            continue
        format_has_alpha = has_alpha(supported_formats[name])
        if (format_has_alpha and encoder not in _SIDE_CHANNEL_ALPHA_ENCODERS) or not (
            format_has_alpha or needs_alpha
        ):
            yield name
