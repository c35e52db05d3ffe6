"""Scores of an erased clip against its clean frames."""

import cv2
import numpy as np
from clips import decode_frames

CAPTION_AREA = np.s_[285:345, 150:490]


def _compute_error_edges(result, clean):
    luma, clean_luma = (
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) for image in (result, clean)
    )
    return cv2.Laplacian(luma - clean_luma, -1)


def measure_residual_text(clip, result, frame_indices=None):
    """Return the largest fraction of the overlay's edges that a frame of `result` keeps."""
    overlay_edges = [
        _compute_error_edges(*pair) for pair in zip(decode_frames(clip.path), clip.clean, strict=True)
    ]
    overlay_edges = [edges * (np.abs(edges) > 40) for edges in overlay_edges]
    max_energy = max(np.vdot(edges, edges) for edges in overlay_edges)
    assert len(result) == len(clip.clean) and max_energy > 0
    return max(
        np.vdot(_compute_error_edges(result[index], clip.clean[index]), overlay_edges[index]) / max_energy
        for index in frame_indices or range(len(result))
    )


def measure_psnr(result, clean, area=CAPTION_AREA):
    return cv2.PSNR(np.vstack([frame[area] for frame in result]), np.vstack([frame[area] for frame in clean]))
