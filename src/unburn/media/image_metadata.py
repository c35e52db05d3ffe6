"""Image properties that FFmpeg does not preserve: pages, GIF loops, and EXIF, ICC and XMP metadata.

Metadata is inserted into the encoded file, because saving it with Pillow would reduce 16-bit samples to
8 bits and compress lossy formats a second time.
"""

import logging
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

logger = logging.getLogger(__name__)

_EXIF_PREFIX = b"Exif\0\0"
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_ICC_PREFIX = b"ICC_PROFILE\0"
_MAX_JPEG_SEGMENT_BYTES = 2**16 - 3
# The other tags of a TIFF file describe the layout of its own bytes.
_DESCRIPTIVE_TIFF_TAGS = {
    *(Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Orientation, Tag.DateTime, Tag.Artist, Tag.Copyright),
    *(Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit, ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo),
}
_PNG_METADATA_CHUNKS = {b"cHRM", b"cICP", b"gAMA", b"iCCP", b"iTXt", b"pHYs", b"sRGB", b"tEXt", b"zTXt"}


def count_pages(path: Path) -> int:
    """Return the number of full-resolution pages or animation frames in an image file."""
    try:
        with Image.open(path) as image:
            if image.format == "TIFF":  # bit 0 of NewSubfileType marks a thumbnail
                pages = ImageSequence.Iterator(image)
                return sum(not page.getexif().get(Tag.NewSubfileType, 0) & 1 for page in pages)
            return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    except OSError, ValueError, Image.DecompressionBombError:  # FFmpeg decides whether it is readable
        return 1


def is_cmyk(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.mode == "CMYK"
    except OSError:
        return False


def read_gif_loop_count(path: Path) -> int:
    """Return the loop count as the GIF muxer takes it: 0 repeats forever, and -1 plays once."""
    with Image.open(path) as image:
        return int(image.info.get("loop", -1))


@dataclass
class _Metadata:
    exif: bytes  # a TIFF structure, without the thumbnail, which would still show the text
    icc_profile: bytes
    xmp: bytes
    png_chunks: list[tuple[bytes, bytes]]
    density: tuple[float, float] | None  # dots per inch


def _read_metadata(path: Path) -> _Metadata:
    with Image.open(path) as image:
        exif = image.getexif()
        for tag in set(exif) - _DESCRIPTIVE_TIFF_TAGS if image.format == "TIFF" else ():
            del exif[tag]
        chunks = _split_png_chunks(path.read_bytes()) if image.format == "PNG" else ()
        xmp = image.info.get("xmp") or b""
        return _Metadata(
            exif.tobytes().removeprefix(_EXIF_PREFIX) if exif else b"",
            image.info.get("icc_profile") or b"",
            xmp.encode() if isinstance(xmp, str) else xmp,
            [chunk for chunk in chunks if chunk[0] in _PNG_METADATA_CHUNKS],
            image.info.get("dpi"),
        )


def copy_image_metadata(input_path: Path, output_path: Path) -> None:
    """Rewrite the image that FFmpeg wrote to `output_path` with the metadata of `input_path`."""
    try:
        metadata = _read_metadata(input_path)
        with Image.open(output_path) as image:
            format_name, size, mode = image.format, image.size, image.mode
    except UnidentifiedImageError:
        logger.warning("Cannot read the metadata of %s, so it is not copied", input_path)
        return
    if metadata.icc_profile[16:20] == b"GRAY" and mode == "RGB":  # FFmpeg writes gray JPEG and WebP in color
        logger.warning("The gray ICC profile of %s does not apply to its color output", input_path)
        metadata.icc_profile = b""
    content = output_path.read_bytes()
    match format_name:
        case "PNG":
            output_path.write_bytes(_insert_into_png(content, metadata))
        case "JPEG":
            output_path.write_bytes(_insert_into_jpeg(content, metadata))
        case "WEBP":
            output_path.write_bytes(_insert_into_webp(content, metadata, size, has_alpha=mode == "RGBA"))
        case "TIFF":
            output_path.write_bytes(_insert_into_tiff(content, metadata))


def _split_png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset = 8
    while offset + 12 <= len(content):
        length, name = struct.unpack_from(">I4s", content, offset)
        yield name, content[offset + 8 : offset + 8 + length]
        offset += length + 12


def _insert_into_png(content: bytes, metadata: _Metadata) -> bytes:
    added_chunks = list(metadata.png_chunks)
    if not added_chunks and metadata.icc_profile:
        added_chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc_profile)))
    if not metadata.png_chunks and metadata.xmp:
        added_chunks.append((b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp))
    if metadata.exif:
        added_chunks.append((b"eXIf", metadata.exif))
    replaced_names = _PNG_METADATA_CHUNKS | {b"eXIf"}
    header, *data_chunks = (chunk for chunk in _split_png_chunks(content) if chunk[0] not in replaced_names)
    return content[:8] + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in (header, *added_chunks, *data_chunks)
    )


def _insert_into_jpeg(content: bytes, metadata: _Metadata) -> bytes:
    offset = 2
    while 0xE0 <= content[offset + 1] <= 0xEF or content[offset + 1] == 0xFE:  # skip FFmpeg's APPn and COM
        offset += 2 + int.from_bytes(content[offset + 2 : offset + 4])
    density = [min(max(round(value), 1), 0xFFFF) for value in metadata.density or (1, 1)]
    segments = [(0xE0, b"JFIF\0" + struct.pack(">3B2H2B", 1, 2, bool(metadata.density), *density, 0, 0))]
    for prefix, data in ((_EXIF_PREFIX, metadata.exif), (_XMP_PREFIX, metadata.xmp)):
        if len(prefix + data) > _MAX_JPEG_SEGMENT_BYTES:
            logger.warning("A metadata block of %d bytes does not fit in a JPEG segment", len(data))
        elif data:
            segments.append((0xE1, prefix + data))
    parts = list(batched(metadata.icc_profile, _MAX_JPEG_SEGMENT_BYTES - len(_ICC_PREFIX) - 2, strict=False))
    segments += [
        (0xE2, _ICC_PREFIX + bytes([number, len(parts), *part])) for number, part in enumerate(parts, 1)
    ]
    header = b"".join(struct.pack(">2BH", 0xFF, marker, len(data) + 2) + data for marker, data in segments)
    return content[:2] + header + content[offset:]


def _insert_into_webp(content: bytes, metadata: _Metadata, size: tuple[int, int], has_alpha: bool) -> bytes:
    image_chunks, offset = [], 12
    while offset + 8 <= len(content):
        name, length = struct.unpack_from("<4sI", content, offset)
        if name in (b"ALPH", b"VP8 ", b"VP8L"):
            image_chunks.append((name, content[offset + 8 : offset + 8 + length]))
        offset += 8 + length + length % 2
    features = {0x20: metadata.icc_profile, 0x10: has_alpha, 0x08: metadata.exif, 0x04: metadata.xmp}
    header = struct.pack("<I", sum(flag for flag, is_present in features.items() if is_present))
    header += b"".join((length - 1).to_bytes(3, "little") for length in size)
    chunks = [(b"VP8X", header), (b"ICCP", metadata.icc_profile), *image_chunks]
    chunks += [(b"EXIF", metadata.exif), (b"XMP ", metadata.xmp)]
    body = b"".join(
        name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for name, data in chunks if data
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WEBP" + body


def _insert_into_tiff(content: bytes, metadata: _Metadata) -> bytes:
    """Append the metadata and a merged directory to FFmpeg's little-endian file."""

    def read_entries(offset: int) -> dict[int, bytes]:
        (count,) = struct.unpack_from("<H", content, offset)
        entries = struct.iter_unpack("<H10s", content[offset + 2 : offset + 2 + 12 * count])
        return dict(entries)

    exif = Image.Exif()
    exif.load(metadata.exif)
    tags = Image.Exif()
    tags.endian = "<"
    for tag in _DESCRIPTIVE_TIFF_TAGS.intersection(exif):
        tags[tag] = exif.get_ifd(tag) if tag in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo) else exif[tag]
    for tag, data in ((Tag.InterColorProfile, metadata.icc_profile), (Tag.XMLPacket, metadata.xmp)):
        if data:
            tags[tag] = data
    entries = read_entries(int.from_bytes(content[4:8], "little"))
    content += bytes(len(content) % 2)
    metadata_offset = len(content)
    content += tags.tobytes(metadata_offset)[len(_EXIF_PREFIX) + 8 :]
    entries |= read_entries(metadata_offset)
    content += bytes(len(content) % 2)
    directory = b"".join(struct.pack("<H10s", *entry) for entry in sorted(entries.items()))
    pointer = struct.pack("<I", len(content))
    return content[:4] + pointer + content[8:] + struct.pack("<H", len(entries)) + directory + bytes(4)
