"""The footage and fonts for synthetic clips, and their compression by a real codec."""

import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from unburn.errors import InputError
from unburn.imaging.operations import Array
from unburn.media.in_memory import compress_frames
from unburn.training.synth.fonts import FontLibrary, get_system_font_directories

_FOOTAGE = {".mp4", ".mkv", ".mov", ".webm", ".avi", ".png", ".jpg", ".jpeg"}


@dataclass(frozen=True)
class SynthesisAssets:
    footage: list[Path]
    fonts: FontLibrary

    @classmethod
    def open(cls, footage: list[Path], fonts: list[Path]) -> SynthesisAssets:
        files = sorted(
            p for directory in footage for p in directory.rglob("*") if p.suffix.lower() in _FOOTAGE
        )
        if not files:
            raise InputError("The --footage folder holds no videos or pictures; name one with clean footage.")
        return cls(files, FontLibrary(fonts or get_system_font_directories()))


def apply_compression(images: list[Array], rng: random.Random, sharpen: float = 0) -> list[Array]:
    """Compress float `images` with H.264 at a random quality, after optional sharpening."""
    if sharpen:
        images = [p + sharpen * (p - cv2.GaussianBlur(p, (0, 0), 1.2)) for p in images]
    height, width = images[0].shape[:2]
    crf, preset = round(rng.triangular(15, 33, 22)), rng.choice(["veryfast", "veryfast", "faster"])
    rounded = (cv2.convertScaleAbs(np.maximum(image, 0)) for image in images)
    return compress_frames(rounded, (width, height), crf, preset)
