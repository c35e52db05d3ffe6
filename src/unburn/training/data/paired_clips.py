"""Paired captioned and clean clips in the ChaLearn decaptioning layout, and their optical flow."""

from pathlib import Path

import cv2
import numpy as np

from unburn.erasing.inpainting.optical_flow import flow_to_grid
from unburn.errors import InputError
from unburn.imaging.operations import Array
from unburn.media.video_reader import VideoReader

ClipPair = tuple[Path, Path]
"""The paths of a captioned clip and its clean counterpart."""


def get_pair_paths(directory: Path, name: object) -> ClipPair:
    return directory / "X" / f"X{name}.mp4", directory / "Y" / f"Y{name}.mp4"


def find_pairs(directory: Path, split: str) -> list[ClipPair]:
    """List the pairs in `directory` if it is a split, or otherwise in its subdirectory `split`."""
    directory = directory if (directory / "X").is_dir() else directory / split
    pairs = [get_pair_paths(directory, path.stem[1:]) for path in sorted(directory.glob("X/X*.mp4"))]
    if not pairs:
        raise InputError(
            f"{directory} has no X/X<n>.mp4; pass a ChaLearn dataset, or create one with `unburn synth`."
        )
    if missing := next((clean for _, clean in pairs if not clean.is_file()), None):
        raise InputError(f"{missing} is missing; every captioned clip needs a clean counterpart.")
    return pairs


def load_clip(*paths: Path) -> Array:
    """Decode clips of equal size and length into one uint8 RGB array: clips × frames × H × W × 3."""
    decoded = [
        np.stack([frame.read_rgb(frame.bounds) for frame in VideoReader(path).iter_frames()])
        for path in paths
    ]
    if len({frames.shape for frames in decoded}) > 1:
        raise InputError(f"{paths[0]} and {paths[-1]} differ in size or length; they must match.")
    return np.stack(decoded)


class OcclusionAwareFlow:
    """Optical flow between two clean frames, with a mask of the pixels that are `visible` in both.

    DIS flow replaces the paper's FlowNet2.
    """

    def __init__(self, previous: Array, current: Array) -> None:
        previous_gray, current_gray = (
            cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (previous, current)
        )
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        estimator.setFinestScale(1)
        backward_flow = estimator.calc(current_gray, previous_gray, None)  # type: ignore[call-overload]
        forward_flow = estimator.calc(previous_gray, current_gray, None)  # type: ignore[call-overload]
        self._sampling_grid = x, y = flow_to_grid(backward_flow, previous_gray.shape)
        forward_flow = self.warp(forward_flow)
        # A pixel is visible if the forward and backward flows are consistent.
        is_consistent = (
            np.square(backward_flow + forward_flow).sum(2)
            < 0.01 * (np.square(backward_flow) + np.square(forward_flow)).sum(2) + 0.5
        )
        self.visible = (
            is_consistent & (x > -0.5) & (y > -0.5) & (x < x.shape[1] - 0.5) & (y < x.shape[0] - 0.5)
        )

    def warp(self, previous: Array) -> Array:
        """Warp an image of the previous frame onto the current frame."""
        return cv2.remap(previous, *self._sampling_grid, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
