"""Erasing baselines. Each receives the ground-truth mask, which a blind method does not have."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import baseline_flow
import cv2
import numpy as np
from build import get_encoder_arguments, run_ffmpeg
from metrics import dilate_mask
from suite import Case, iter_frames

Planes = list[np.ndarray]  # Y, U, V


def split_planes(i420: np.ndarray) -> Planes:
    height, width = i420.shape[0] * 2 // 3, i420.shape[1]
    return [i420[:height], *i420[height:].reshape(2, height // 2, width // 2)]


def write_lossless_video(case: Case, output_path: Path, images: Iterable[np.ndarray]) -> None:
    with av.open(str(output_path), "w") as container:
        stream = container.add_stream("libx264", case.fps, options={"qp": "0", "preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = case.size
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "yuv420p")))
        container.mux(stream.encode())


def inpaint_telea(i420: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Inpaint in RGB: OpenCV's rounding is biased upward, which would tint the chroma planes pink."""
    if mask.any():
        rgb, inpaint_mask = cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420), mask.astype(np.uint8)
        x, y, w, h = cv2.boundingRect(dilate_mask(mask, 8).astype(np.uint8))
        box = np.s_[y : y + h, x : x + w]
        rgb[box] = cv2.inpaint(rgb[box], inpaint_mask[box], 3, cv2.INPAINT_TELEA)
        filled = split_planes(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420))
        for plane, filled_plane, step in zip(split_planes(i420), filled, (1, 2, 2), strict=True):
            np.copyto(plane, filled_plane, where=mask[::step, ::step])
    return i420


def iter_frames_with_alpha(case: Case) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for image, alpha in zip(
        iter_frames(case.video), iter_frames(case.get_truth_path("alpha.mov"), "gray"), strict=True
    ):
        yield image.copy(), alpha


def create_line_box_mask(alpha: np.ndarray) -> np.ndarray:
    lines = cv2.dilate((alpha > 4).astype(np.uint8), np.ones((1, min(alpha.shape) // 18), np.uint8))
    mask = np.zeros_like(lines)
    for contour in cv2.findContours(lines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, w, h = cv2.boundingRect(contour)
        text_columns = np.flatnonzero((alpha[y : y + h, x : x + w] > 4).any(axis=0))
        mask[y : y + h, x + text_columns[0] : x + text_columns[-1] + 1] = 1
    return mask


def erase_boxes_with_telea(case: Case, output_path: Path) -> None:
    """video-subtitle-remover's OpenCV mode with a perfect detector: line boxes grown by 10 px."""
    write_lossless_video(
        case,
        output_path,
        (
            inpaint_telea(image, dilate_mask(create_line_box_mask(alpha), 10))
            for image, alpha in iter_frames_with_alpha(case)
        ),
    )


def erase_mask_with_telea(case: Case, output_path: Path) -> None:
    """The same inpainting on exactly the covered pixels, grown by 2 px for codec ringing."""
    write_lossless_video(
        case,
        output_path,
        (inpaint_telea(image, dilate_mask(alpha > 4, 2)) for image, alpha in iter_frames_with_alpha(case)),
    )


def erase_mask_with_flow(case: Case, output_path: Path) -> None:
    """Run `telea-ink`, then propagate pixels from other frames along optical flow."""
    images, inpaint_masks = [], []
    for image, alpha in iter_frames_with_alpha(case):
        inpaint_masks.append(dilate_mask(alpha > 4, 2))
        images.append(inpaint_telea(image, inpaint_masks[-1]))
    union_mask = dilate_mask(np.logical_or.reduce(inpaint_masks), min(case.size) // 18).astype(np.uint8)
    for contour in cv2.findContours(union_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, w, h = (n // 2 for n in cv2.boundingRect(contour))
        half, full = np.s_[y : y + h, x : x + w], np.s_[2 * y : 2 * (y + h), 2 * x : 2 * (x + w)]
        planes = [split_planes(image) for image in images]
        crops = [
            np.dstack([luma[full], *(c[half].repeat(2, 0).repeat(2, 1) for c in chroma)])
            for luma, *chroma in planes
        ]
        filled = baseline_flow.inpaint_frames(
            crops, [inpaint_mask[full] for inpaint_mask in inpaint_masks], min(case.size) // 34
        )
        for (luma, u, v), crop in zip(planes, filled, strict=True):
            luma[full] = crop[..., 0]
            u[half], v[half] = cv2.split(cv2.resize(crop, (w, h), interpolation=cv2.INTER_AREA))[1:]
    write_lossless_video(case, output_path, images)


def copy_input(case: Case, output_path: Path) -> None:
    run_ffmpeg("-i", case.video, "-c", "copy", output_path)


def encode_clean_reference(case: Case, output_path: Path) -> None:
    """Encode the clean video with the input's settings: the upper bound for any method."""
    run_ffmpeg("-i", case.get_truth_path("clean.mp4"), *get_encoder_arguments(case), output_path)


METHODS: dict[str, Callable[[Case, Path], None]] = {
    "untouched": copy_input,
    "telea-box": erase_boxes_with_telea,
    "telea-ink": erase_mask_with_telea,
    "flow-ink": erase_mask_with_flow,
    "ceiling": encode_clean_reference,
}
