"""Writing each overlay's matte as an image, for --debug-dir."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from unburn.erasing.layers import Layer
from unburn.imaging.operations import to_rgb, to_uint8
from unburn.media.frames import Frame


class MatteImageWriter:
    """Writes `matte-ID.png` for an overlay's first matte: the mean frame, alpha, and the background."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._written_ids = directory, set[int]()

    def write_layers(self, frame: Frame, layers: list[Layer]) -> None:
        for matte in (layer.matte for layer in layers):
            for overlay_id in set(matte.overlay_ids) - self._written_ids:
                alpha = cv2.merge([255 * matte.render_layer()[0]] * 3)
                rows = [to_rgb(matte.mean_image), alpha, to_rgb(matte.background_image)]
                self._directory.mkdir(parents=True, exist_ok=True)
                Image.fromarray(to_uint8(np.vstack(rows))).save(self._directory / f"matte-{overlay_id}.png")
                self._written_ids.add(overlay_id)
