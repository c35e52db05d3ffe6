"""Erasing with an exported BVDNet, which needs no scan because it runs on every pixel of every frame."""

from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.errors import InputError
from unburn.geometry import Box
from unburn.imaging.operations import Array, pad_to_multiple, to_yuv
from unburn.inference.session import load_user_model
from unburn.media.frames import Frame

STRIDE = 3  # frames between the network's input frames

_COPY_THRESHOLD = 0.01  # a pixel that the network changes by less is copied from the input
_TILE, _OVERLAP = 640, 48


def get_window_indices(index: int, window: int, length: int) -> list[int]:
    """Return the input frames for frame `index`, mirrored at both ends of a video of `length` frames."""
    last = length - 1
    spread = (index + STRIDE * (offset - window // 2) for offset in range(window))
    return [last - abs(at % max(2 * last, 1) - last) for at in spread]


class BvdnetEraser:
    def __init__(self, path: Path, settings: ComputeSettings) -> None:
        self._network = load_user_model(path, settings)
        if "bvdnet_frames" not in self._network.metadata:
            raise InputError(f"{path} is not an eraser; name the bvdnet.onnx of `unburn train bvdnet`.")
        self._window = int(self._network.metadata["bvdnet_frames"])

    def _restore_frame(self, images: list[Array]) -> Array:
        bounds, result = Box(0, 0, *images[0].shape[1::-1]), np.empty(images[0].shape, np.float32)
        for tile, seen in bounds.iter_tiles(_TILE, _OVERLAP):
            stack = np.concatenate([pad_to_multiple(p[seen.slices], 8).transpose(2, 0, 1) for p in images])
            restored = cv2.merge(list(self._network(stack / np.float32(255))))
            result[tile.slices] = restored[tile.relative_to(seen).slices] * 255
        return result.clip(0, 255)

    def erase_frames(
        self, frames: Iterable[Frame], regions: list[Box], time_range: tuple[float, float]
    ) -> Iterator[Frame]:
        """Yield `frames`, changed in place within `time_range` and, if any are given, within `regions`."""
        remaining, radius = enumerate(frames), STRIDE * (self._window // 2)
        held: dict[int, tuple[Frame, Array]] = {}
        previous = None
        for index in count():
            missing_count = index + radius - max(held, default=-1)
            held |= {
                at: (frame, frame.read_rgb(frame.bounds)) for at, frame in islice(remaining, missing_count)
            }
            held.pop(index - radius - 1, None)
            if index not in held:
                return
            frame, own = held[index]
            if frame.end > time_range[0] and frame.start < time_range[1]:
                around = [held[at][1] for at in get_window_indices(index, self._window, max(held) + 1)]
                previous = self._restore_frame([*around, own if previous is None else previous])
                changed = (np.abs(previous - own) >= 255 * _COPY_THRESHOLD).any(2)
                for box in regions or [frame.bounds]:
                    frame.write(box, to_yuv(previous[box.slices]), changed[box.slices])
            yield frame
