"""Video encoder settings that reproduce the properties of the input."""

import logging
import math
import os
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import av
import av.filter
from av.video.frame import PictureType
from av.video.reformatter import ColorRange

from unburn.media.frames import is_yuv
from unburn.media.hdr import format_static_hdr_parameters
from unburn.media.video_reader import VideoReader

logger = logging.getLogger(__name__)

os.environ.setdefault("SVT_LOG", "1")  # SVT-AV1 otherwise prints its settings

PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")
_PRORES_PROFILES = {"Proxy": "0", "LT": "1", "Standard": "2", "HQ": "3", "4444": "4", "XQ": "5"}
_BT601_MATRIX = 6  # AVCOL_SPC_SMPTE170M


class _CrfModel(NamedTuple):
    default: int
    steps_per_size_doubling: int
    minimum: int
    maximum: int


_CRF_MODELS = {
    "libx264": _CrfModel(19, 6, 12, 27),
    "libx265": _CrfModel(20, 6, 12, 28),
    "libvpx-vp9": _CrfModel(26, 13, 12, 40),
    "libsvtav1": _CrfModel(25, 13, 12, 42),
}
_SMALL_FRAME_PIXELS = 500_000  # small frames show artifacts more, and a slower preset costs little
_CALIBRATION_SAMPLE_COUNT, _CALIBRATION_FRAME_COUNT = 3, 20
_TARGET_SIZE_RATIO = 1.1  # output size over input size


@dataclass(frozen=True)
class EncoderConfig:
    encoder: str
    pixel_format: str
    is_full_range: bool = False  # applies to YUV formats
    lossless: bool = False
    crf: float | None = None
    preset: str | None = None
    allow_b_frames: bool = True  # False if the container has no presentation timestamps
    extra_options: dict[str, str] = field(default_factory=dict)
    extra_x264_parameters: tuple[str, ...] = ()
    extradata: bytes | None = None  # replaces the encoder's own, if the stream also has copied packets

    @property
    def codec(self) -> str:
        return av.Codec(self.encoder, "w").canonical_name

    @property
    def _color_range(self) -> int:
        return ColorRange.JPEG if self.is_full_range else ColorRange.MPEG

    def open_encoder(self, reader: VideoReader, global_header: bool = False) -> av.VideoCodecContext:
        context = av.CodecContext.create(self.encoder, "w")
        assert isinstance(context, av.VideoCodecContext)
        self.configure_context(context, reader)
        if global_header:
            context.flags |= av.codec.context.Flags.global_header
        context.open()
        return context

    def configure_context(self, context: av.VideoCodecContext, reader: VideoReader) -> None:
        frame = reader.first_frame
        context.width, context.height, context.pix_fmt = frame.width, frame.height, self.pixel_format
        context.framerate, context.sample_aspect_ratio = reader.rate, reader.sample_aspect_ratio
        counts_frames = self.encoder in ("mpeg2video", "mpeg4")  # their time base is the frame duration
        context.time_base = 1 / reader.rate if counts_frames else reader.time_base
        context.color_primaries, context.color_trc = frame.color_primaries, frame.color_trc
        pixel_format = av.VideoFormat(self.pixel_format)
        if is_yuv(pixel_format) and is_yuv(frame.format):
            context.colorspace, context.chroma_sample_location = frame.colorspace, frame.chroma_location
            is_untagged = frame.color_range == ColorRange.UNSPECIFIED and not self.is_full_range
            context.color_range = frame.color_range if is_untagged else self._color_range
        elif is_yuv(pixel_format):
            context.colorspace, context.color_range = _BT601_MATRIX, self._color_range
        elif pixel_format.is_rgb == frame.format.is_rgb and not frame.format.has_palette:
            context.colorspace, context.color_range = frame.colorspace, frame.color_range
        context.field_order = reader.field_order
        # This is x264's default ratio, applied to a CPU count that includes cgroup quotas and --jobs.
        context.thread_type, context.thread_count = "AUTO", min(reader.thread_count * 3 // 2, 16)
        context.options = {**self._get_encoder_options(reader), **self.extra_options}

    def _get_encoder_options(self, reader: VideoReader) -> dict[str, str]:
        crf_model = _CRF_MODELS.get(self.encoder)
        crf = self.crf if self.crf is not None else crf_model.default if crf_model else 0
        preset_index = PRESETS.index(self.preset) if self.preset in PRESETS else None
        interlacing = {"flags": "+ildct+ilme"} if reader.first_frame.interlaced_frame else {}
        match self.encoder:
            case "libx264":
                preset = "faster" if reader.rotated_bounds.area < _SMALL_FRAME_PIXELS else "veryfast"
                parameters = [
                    *format_static_hdr_parameters(reader, self.encoder),
                    *self.extra_x264_parameters,
                ]
                return {
                    **({"qp": "0"} if self.lossless else {"crf": f"{crf:g}"}),
                    "preset": self.preset or ("ultrafast" if self.lossless else preset),
                    "x264-params": ":".join(parameters),
                    **interlacing,
                    **({} if self.allow_b_frames else {"bf": "0"}),
                }
            case "libx265":
                parameters = ["log-level=none", "open-gop=0", f"pools={reader.thread_count}"]
                parameters += format_static_hdr_parameters(reader, self.encoder)
                parameters += ["lossless=1"] * self.lossless + ["bframes=0"] * (not self.allow_b_frames)
                return {
                    "crf": f"{crf:g}",
                    "preset": self.preset or "veryfast",
                    "forced-idr": "1",
                    "dolbyvision": "0",
                    "x265-params": ":".join(parameters),
                }
            case "libvpx-vp9":
                return {
                    **({"lossless": "1"} if self.lossless else {"crf": str(round(crf)), "b": "0"}),
                    "row-mt": "1",
                    "cpu-used": (self.preset or "5") if preset_index is None else str(8 - preset_index),
                }
            case "libsvtav1":
                return {
                    "crf": str(max(1, round(crf))),
                    "preset": (self.preset or "10") if preset_index is None else str(12 - preset_index),
                    "svtav1-params": ":".join(format_static_hdr_parameters(reader, self.encoder)),
                }
            case "mpeg2video" | "mpeg4":
                rate_control = {"b": str(round(1.3 * _estimate_bit_rate(reader))), "qmax": "8"}
                if self.crf is not None:
                    rate_control = dict.fromkeys(("qmin", "qmax"), str(min(max(round(self.crf), 1), 31)))
                gop_size = "15" if self.encoder == "mpeg2video" else "120"
                return rate_control | interlacing | {"g": gop_size, "mbd": "rd"}
            case "prores_ks":
                profile = _PRORES_PROFILES.get(reader.profile or "") if reader.codec == "prores" else None
                profile = profile or ("4" if "444" in self.pixel_format else "3")
                return {"profile": profile} | ({"flags": "+ildct"} if interlacing else {})
            case "ffv1":
                return {"level": "3", "g": "1"}
            case "mjpeg":
                return {"qmin": "2", "qmax": "2", "strict": "unofficial"}
            case "libwebp":
                return (
                    {"lossless": "1"} if self.lossless or self.pixel_format == "bgra" else {"quality": "95"}
                )
        return {}

    def prepare_frame(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Convert `frame` to the encoder's pixel format and range, and clear its picture type."""
        if self.pixel_format == "pal8":
            frame = _quantize_to_palette(frame)
        elif not is_yuv(av.VideoFormat(self.pixel_format)):
            frame = frame.reformat(format=self.pixel_format)
        elif not is_yuv(frame.format):
            frame = frame.reformat(
                format=self.pixel_format, dst_colorspace="ITU601", dst_color_range=self._color_range
            )
            frame.colorspace = _BT601_MATRIX
        elif (frame.format.name, frame.color_range == ColorRange.JPEG) != (
            self.pixel_format,
            self.is_full_range,
        ):
            frame = frame.reformat(format=self.pixel_format, dst_color_range=self._color_range)
        frame.pict_type = PictureType.NONE
        return frame

    def calibrate_crf(self, reader: VideoReader) -> Self:
        """Return a copy with the CRF at which sampled segments are slightly larger than in the input."""
        model = _CRF_MODELS.get(self.encoder)
        if (
            not model
            or self.lossless
            or self.crf is not None
            or reader.codec not in ("h264", "hevc", "vp9", "av1")
        ):
            return self
        input_size = output_size = 0
        for sample_size, frames in reader.sample_segments(
            _CALIBRATION_SAMPLE_COUNT, _CALIBRATION_FRAME_COUNT
        ):
            context = self.open_encoder(reader)
            input_size += sample_size
            for frame in (*map(self.prepare_frame, frames), None):
                output_size += sum(packet.size for packet in context.encode(frame))
        if not (input_size and output_size):
            return self
        size_ratio = output_size / input_size / _TARGET_SIZE_RATIO
        crf = model.default + model.steps_per_size_doubling * math.log2(size_ratio)
        logger.debug("Calibrated CRF: %.1f, limited to %d..%d", crf, model.minimum, model.maximum)
        return replace(self, crf=round(min(max(crf, model.minimum), model.maximum), 1))


def _estimate_bit_rate(reader: VideoReader) -> float:
    return reader.bit_rate or 8 * reader.path.stat().st_size / max(reader.duration, 0.04)


def _quantize_to_palette(frame: av.VideoFrame) -> av.VideoFrame:
    """Return `frame` with its own 256-color palette, which is exact if it has no more colors."""
    graph = av.filter.Graph()
    source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=frame.time_base)
    split = graph.add("split")
    generate_palette = graph.add("palettegen", "stats_mode=single")
    apply_palette = graph.add("paletteuse", "new=1:dither=none")
    source.link_to(split)
    split.link_to(apply_palette, 0, 0)
    split.link_to(generate_palette, 1, 0)
    generate_palette.link_to(apply_palette, 0, 1)
    apply_palette.link_to(graph.add("buffersink"))
    graph.configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()
