"""Metrics for an erased video and a subtitle file, against a case's ground truth."""

import math
import unicodedata
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pysubs2
from rapidfuzz.distance import Levenshtein
from skimage.metrics import structural_similarity
from suite import Case, Cue, iter_frames

Metrics = dict[str, float]


def dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0


def get_caption_mask(alpha: np.ndarray) -> np.ndarray:
    """Return the caption pixels, dilated until adjacent glyphs merge."""
    return dilate_mask(alpha > 4, min(alpha.shape) // 72)


def compute_ssim_map(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the per-pixel SSIM of two luma images, with a Gaussian window of sigma 1.5."""
    # With Gaussian weights, win_size affects only the minimum image size and the unused mean.
    return structural_similarity(
        a, b, win_size=1, data_range=255, gaussian_weights=True, use_sample_covariance=False, full=True
    )[1]


def compute_gradient_magnitude(luma: np.ndarray) -> np.ndarray:
    return np.abs(cv2.Sobel(luma, -1, 1, 0, ksize=1)) + np.abs(cv2.Sobel(luma, -1, 0, 1, ksize=1))


def measure_residual_text(
    actual: np.ndarray, captioned: np.ndarray, expected: np.ndarray, tile_size: int
) -> float | None:
    """Return the largest fraction of the text's gradient that remains in any tile.

    Return None if no tile has high-contrast text.
    """

    def correlate_gradients(image: np.ndarray) -> np.ndarray:
        product = sum(
            cv2.Sobel(image - expected, -1, *d, ksize=1) * cv2.Sobel(captioned, -1, *d, ksize=1)
            for d in ((1, 0), (0, 1))
        )
        return cv2.blur(product, (tile_size, tile_size), borderType=cv2.BORDER_CONSTANT)

    text_energy = correlate_gradients(captioned)
    high_contrast_mask = text_energy > 30**2
    return (
        float((correlate_gradients(actual)[high_contrast_mask] / text_energy[high_contrast_mask]).max())
        if high_contrast_mask.any()
        else None
    )


def count_changed_pixels(actual: np.ndarray, captioned: np.ndarray, outside: np.ndarray) -> int:
    height, width = outside.shape
    changed = cv2.absdiff(actual, captioned) > 2
    chroma = changed[height:].reshape(2, height // 2, width // 2).any(axis=0)
    return int(np.count_nonzero((changed[:height] | chroma.repeat(2, 0).repeat(2, 1)) & outside))


def compute_erasing_metrics(case: Case, result: Path) -> Metrics:
    height = case.size[1]
    total: Counter[str] = Counter()
    previous_error: np.ndarray | None = None
    streams = iter_frames(result), iter_frames(case.video), iter_frames(case.get_truth_path("clean.mp4"))
    for *planes, alpha in zip(*streams, iter_frames(case.get_truth_path("alpha.mov"), "gray"), strict=True):
        caption_mask = get_caption_mask(alpha)
        margin_mask = dilate_mask(caption_mask, min(case.size) // 36)
        total["damaged"] += count_changed_pixels(planes[0], planes[1], ~margin_mask)
        total["outside"] += int(np.count_nonzero(~margin_mask))
        error = cv2.subtract(planes[0][:height], planes[2][:height], dtype=cv2.CV_16S)
        if caption_mask.any():
            x, y, w, h = cv2.boundingRect(margin_mask.astype(np.uint8))
            box = np.s_[y : y + h, x : x + w]
            inside, ring, text_mask = caption_mask[box], margin_mask[box] & ~caption_mask[box], alpha[box] > 4
            rgb = [cv2.cvtColor(plane, cv2.COLOR_YUV2RGB_I420)[box].astype(np.float32) for plane in planes]
            output_error, input_error = (((image - rgb[2]) ** 2).mean(axis=2) for image in rgb[:2])
            actual, captioned, expected = (plane[box].astype(np.float32) for plane in planes)
            added_ring_error = max(0.0, float((output_error - input_error)[ring].sum(dtype=np.float64)))
            total["pixels"] += int(inside.sum())
            total["squared"] += float(output_error[inside].sum(dtype=np.float64)) + added_ring_error
            total["ssim"] += float(compute_ssim_map(actual, expected)[inside].sum(dtype=np.float64))
            total["detail"] += float(compute_gradient_magnitude(actual)[text_mask].sum(dtype=np.float64))
            total["true_detail"] += float(
                compute_gradient_magnitude(expected)[text_mask].sum(dtype=np.float64)
            )
            if (
                residual_fraction := measure_residual_text(actual, captioned, expected, min(case.size) // 18)
            ) is not None:
                total["captioned"] += 1
                total["missed"] += residual_fraction > 1 / 3
            if previous_error is not None:
                change = (error[box] - previous_error[box])[inside].astype(np.float64)
                total["flicker"] += float(np.abs(change).sum())
        previous_error = error
    row = {"damage_ppm": 1e6 * total["damaged"] / total["outside"]}
    if not total["pixels"]:
        return row
    return {
        "psnr": 10 * math.log10(255**2 * total["pixels"] / total["squared"]),
        "ssim": total["ssim"] / total["pixels"],
        "flicker": total["flicker"] / total["pixels"],
        "detail": total["detail"] / total["true_detail"],
        "missed_%": 100 * total["missed"] / max(total["captioned"], 1),
        **row,
    }


def normalize_text(text: str) -> str:
    """Normalize line breaks, curly quotes and full-width forms."""
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("‘’“”", "''\"\""))
    return " ".join(text.split())


def compute_temporal_iou(a: Cue, b: Cue) -> float:
    return (min(a.end, b.end) - max(a.start, b.start)) / (max(a.end, b.end) - min(a.start, b.start))


def match_cues(true_cues: list[Cue], found: list[Cue]) -> list[tuple[Cue, Cue]]:
    """Match cues that overlap in time one to one, greedily by IoU plus text similarity."""
    ranked = sorted(
        (-compute_temporal_iou(t, f) - Levenshtein.normalized_similarity(t.text, f.text), i, j)
        for i, t in enumerate(true_cues)
        for j, f in enumerate(found)
        if compute_temporal_iou(t, f) > 0
    )
    matches: dict[int, int] = {}
    for _, i, j in ranked:
        if i not in matches and j not in matches.values():
            matches[i] = j
    return [(true_cues[i], found[j]) for i, j in matches.items()]


def count_recognition_results(case: Case, result: Path) -> Metrics:
    """Return counts that can be summed across cases and passed to `compute_recognition_rates`."""

    def to_frame_index(ms: int) -> int:
        return math.ceil(ms * case.fps / 1000 - 0.1)

    true_cues = [Cue(c.start, c.end, normalize_text(c.text), c.tolerance) for c in case.load_cues()]
    events = pysubs2.SSAFile.from_string(result.read_text("utf-8-sig"), "srt")
    found = [Cue(to_frame_index(e.start), to_frame_index(e.end), normalize_text(e.plaintext)) for e in events]
    pairs = match_cues(true_cues, found)
    timed = [(t, f) for t, f in pairs if max(abs(t.start - f.start), abs(t.end - f.end)) <= t.tolerance]
    # Every character of an unmatched cue counts as an edit.
    unpaired = sum(len(c.text) for c in true_cues + found) - sum(len(t.text) + len(f.text) for t, f in pairs)
    return {
        "cues": len(true_cues),
        "found": len(found),
        "chars": sum(len(cue.text) for cue in true_cues),
        "edits": unpaired + sum(Levenshtein.distance(t.text, f.text) for t, f in pairs),
        "exact": sum(t.text == f.text for t, f in pairs),
        "timed": len(timed),
        "perfect": sum(t.text == f.text for t, f in timed),
    }


def compute_recognition_rates(counts: Metrics) -> Metrics:
    row = {"cues": counts["cues"], "found": counts["found"]}
    if not counts["cues"]:
        return row
    return {
        **row,
        "cer_%": 100 * counts["edits"] / counts["chars"],
        "exact_%": 100 * counts["exact"] / counts["cues"],
        "timed_%": 100 * counts["timed"] / counts["cues"],
        "perfect_%": 200 * counts["perfect"] / (counts["cues"] + counts["found"]),
    }
