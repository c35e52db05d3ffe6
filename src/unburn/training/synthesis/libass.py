"""A ctypes binding to libass, the subtitle renderer of FFmpeg, mpv and most captioning tools."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_longlong, c_size_t, c_uint32, c_void_p
from ctypes.util import find_library
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from unburn.errors import MissingPartError

_CHARACTER_IMAGE_TYPE = 0
_NO_FONT_PROVIDER = 0
# Encoding -1 selects the base direction from the text, and lays out each event as a whole.
_SCRIPT_HEADER = """[Script Info]
ScriptType: v4.00+
PlayResX: {width}
PlayResY: {height}
WrapStyle: 2
Kerning: yes
ScaledBorderAndShadow: yes
[V4+ Styles]
Format: Name,Fontsize,PrimaryColour,OutlineColour,BackColour,BorderStyle,Outline,Shadow,Alignment,Encoding
Style: Default,32,&H00FFFFFF,&H00000000,&H00000000,{border_style},0,0,5,-1
[Events]
Format: Layer,Start,End,Style,Text
"""
_TAG_CHARACTERS = str.maketrans("{}\\", "()/")


class _Image(ctypes.Structure):
    """ASS_Image: one single-color alpha bitmap in a linked list."""


_Image._fields_ = [
    *((name, c_int) for name in ("width", "height", "stride")),
    ("bitmap", c_void_p),
    ("color", c_uint32),
    ("left", c_int),
    ("top", c_int),
    ("next", POINTER(_Image)),
    ("type", c_int),
]
_MessageCallback = ctypes.CFUNCTYPE(None, c_int, c_void_p, c_void_p, c_void_p)
_DISCARD_MESSAGES = _MessageCallback(lambda *arguments: None)


@dataclass(frozen=True)
class RenderedText:
    """Float32 crops around the rendered pixels, whose origin on the canvas is (`left`, `top`)."""

    left: int
    top: int
    rgba: NDArray[np.float32]  # premultiplied RGB from 0 to 255, then alpha from 0 to 1
    glyph_mask: NDArray[np.float32]  # coverage of the glyph fill, without outline and shadow


@cache
def _load_libass() -> tuple[ctypes.CDLL, int, int]:
    """Return the shared library, with this process's library and renderer handles."""
    try:
        libass = ctypes.CDLL(find_library("ass") or "libass.so.9")
    except OSError as error:
        raise MissingPartError("Text synthesis needs libass; install it (Debian: libass9).") from error
    for name, result_type, argument_types in [
        ("ass_library_init", c_void_p, []),
        ("ass_set_message_cb", None, [c_void_p, _MessageCallback, c_void_p]),
        ("ass_renderer_init", c_void_p, [c_void_p]),
        ("ass_set_frame_size", None, [c_void_p, c_int, c_int]),
        ("ass_set_fonts", None, [c_void_p, c_char_p, c_char_p, c_int, c_char_p, c_int]),
        ("ass_read_memory", c_void_p, [c_void_p, c_char_p, c_size_t, c_char_p]),
        ("ass_render_frame", POINTER(_Image), [c_void_p, c_void_p, c_longlong, c_void_p]),
        ("ass_free_track", None, [c_void_p]),
    ]:
        function = getattr(libass, name)
        function.restype, function.argtypes = result_type, argument_types
    library = libass.ass_library_init()
    libass.ass_set_message_cb(library, _DISCARD_MESSAGES, None)
    return libass, library, libass.ass_renderer_init(library)


_selected_font: list[Path] = []  # selecting a font clears the renderer's caches, so it is not repeated


def escape_text(text: str) -> str:
    """Replace the characters that would start an override tag."""
    return text.translate(_TAG_CHARACTERS)


def render_events(
    events: Sequence[str], font_path: Path, canvas_size: tuple[int, int], opaque_box: bool = False
) -> RenderedText | None:
    r"""Render ASS event texts such as `{\fs40\bord2}Hello`, bottom first. Not thread-safe.

    The default style is white, centered, with no outline. There is no fallback font. `opaque_box`
    selects BorderStyle 3. Returns None if no pixel is drawn.
    """
    libass, library, renderer = _load_libass()
    if _selected_font != [font_path]:
        libass.ass_set_fonts(renderer, bytes(font_path), None, _NO_FONT_PROVIDER, None, 0)
        _selected_font[:] = [font_path]
    width, height = canvas_size
    libass.ass_set_frame_size(renderer, width, height)
    script = _SCRIPT_HEADER.format(width=width, height=height, border_style=3 if opaque_box else 1)
    script += "".join(
        f"Dialogue: {layer},0:00:00.00,0:00:01.00,Default,{event}\n" for layer, event in enumerate(events)
    )
    data = script.encode()
    track = libass.ass_read_memory(library, data, len(data), None)
    try:
        images, pointer = [], libass.ass_render_frame(renderer, track, 0, None)
        while pointer:
            image = pointer.contents
            if image.width and image.height:
                images.append(image)
            pointer = image.next
        return _composite_images(images) if images else None
    finally:
        libass.ass_free_track(track)


def _composite_images(images: list[_Image]) -> RenderedText:
    left, top = min(image.left for image in images), min(image.top for image in images)
    width = max(image.left + image.width for image in images) - left
    height = max(image.top + image.height for image in images) - top
    planes, glyph_mask = np.zeros((4, height, width), np.float32), np.zeros((height, width), np.float32)
    for image in images:
        data = ctypes.string_at(image.bitmap, image.stride * (image.height - 1) + image.width)
        bitmap = np.ndarray((image.height, image.width), np.uint8, data, strides=(image.stride, 1))
        coverage = bitmap * np.float32(1 / 255)
        rows = slice(image.top - top, image.top - top + image.height)
        columns = slice(image.left - left, image.left - left + image.width)
        red, green, blue, transparency = image.color.to_bytes(4)
        color = np.array([red, green, blue, 1], np.float32)[:, None, None]
        region = planes[:, rows, columns]
        region += (color - region) * (coverage * np.float32(1 - transparency / 255))
        if image.type == _CHARACTER_IMAGE_TYPE and transparency < 255:
            np.maximum(glyph_mask[rows, columns], coverage, out=glyph_mask[rows, columns])
    return RenderedText(left, top, np.asarray(cv2.merge(list(planes)), np.float32), glyph_mask)
