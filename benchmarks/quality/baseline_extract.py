"""Extraction baselines: published procedures, reimplemented on one OCR model (PP-OCRv6 small)."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import pysubs2
from metrics import compute_ssim_map
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein
from suite import Case, iter_frames


@dataclass
class TextRun:
    start: int
    end: int
    texts: list[str] = field(default_factory=list)


@cache
def load_ocr_engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,
            "Global.use_vertical_padding": False,
            "Det.limit_type": "max",
            "Det.limit_side_len": 960,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        }
    )


def detect_boxes(image: np.ndarray) -> list[tuple[int, int, int, int]]:
    boxes = load_ocr_engine()(image, use_det=True, use_cls=False, use_rec=False).boxes
    return [] if boxes is None else [cv2.boundingRect(np.asarray(box, np.int32)) for box in boxes]


def recognize_text(image: np.ndarray) -> str:
    result = load_ocr_engine()(image, use_det=True, use_cls=False, use_rec=True, text_score=0.75)
    if not getattr(result, "txts", None):
        return ""
    boxes = [cv2.boundingRect(np.asarray(box, np.int32)) for box in result.boxes]
    rows: list[list[tuple[int, int, str]]] = []
    for (x, y, _, h), text in sorted(zip(boxes, result.txts, strict=True), key=lambda item: item[0][1]):
        if not rows or abs(y + h // 2 - rows[-1][0][1]) > h / 2:
            rows.append([])
        rows[-1].append((x, y + h // 2, text))
    return "\n".join(" ".join(text for _, _, text in sorted(row)) for row in rows)


def save_subtitles(case: Case, output_path: Path, runs: list[TextRun]) -> None:
    subtitles = pysubs2.SSAFile()
    for run in runs:
        event = pysubs2.SSAEvent(start=run.start * 1000 // case.fps, end=run.end * 1000 // case.fps)
        event.plaintext = Counter(run.texts).most_common(1)[0][0]
        subtitles.append(event)
    subtitles.save(str(output_path))


def extract_from_keyframes(case: Case, output_path: Path) -> None:
    """Słucki et al. 2018: recognize the I-frames, and keep the longer of two similar texts."""
    runs: list[TextRun] = []
    with av.open(str(case.video)) as container:
        container.streams.video[0].codec_context.skip_frame = "NONKEY"
        for frame in container.decode(video=0):
            frame_index = round(frame.time * case.fps)
            if runs:
                runs[-1].end = frame_index
            text = recognize_text(frame.to_ndarray(format="bgr24"))
            if runs and Levenshtein.normalized_distance(text, runs[-1].texts[0]) < 0.5:
                runs[-1] = TextRun(runs[-1].start, case.frame_count, [max(text, runs[-1].texts[0], key=len)])
            else:
                runs.append(TextRun(frame_index, case.frame_count, [text]))
    save_subtitles(case, output_path, [run for run in runs if run.texts[0]])


def get_caption_crop(case: Case) -> tuple[slice, slice]:
    """Return the crop that a user would select: the bounding box of all captions, with a margin."""
    cached = case.get_truth_path("crop.npy")
    if not cached.exists():
        union_mask = np.zeros(case.size[::-1], np.uint8)
        for alpha in iter_frames(case.get_truth_path("alpha.mov"), "gray"):
            union_mask |= alpha > 4
        np.save(cached, cv2.boundingRect(union_mask))
    x, y, w, h = np.load(cached)
    if not w:
        return get_bottom_third(case)
    return np.s_[max(y - 12, 0) : y + h + 12, max(x - 24, 0) : x + w + 24]


def get_bottom_third(case: Case) -> tuple[slice, slice]:
    return np.s_[case.size[1] * 2 // 3 :, :]


def compute_mean_ssim(a: np.ndarray, b: np.ndarray) -> float:
    return float(compute_ssim_map(a.astype(np.float32), b.astype(np.float32)).mean())


def are_boxes_equal(a: list[tuple[int, int, int, int]], b: list[tuple[int, int, int, int]]) -> bool:
    return len(a) == len(b) and all(
        abs(p - q) <= max(0.05 * size, 3)
        for one, other in zip(a, b, strict=True)
        for p, q, size in zip(one, other, one[2:] * 2, strict=True)
    )


def extract_like_videocr(case: Case, output_path: Path, crop: tuple[slice, slice]) -> None:
    """VideOCR 1.5.1's defaults: every 2nd frame, an SSIM gate, box grouping, fuzzy merging."""
    runs: list[TextRun] = []
    previous_center = reference_gray = None
    reference_boxes: list[tuple[int, int, int, int]] = []
    with av.open(str(case.video)) as container:
        container.streams.video[0].thread_type = "AUTO"
        for frame_index, frame in enumerate(container.decode(video=0)):
            if frame_index % 2:
                continue
            image = frame.to_ndarray(format="bgr24")[crop]
            scale = min(1, 720 / image.shape[1])
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
            center = gray[:, gray.shape[1] * 35 // 100 : gray.shape[1] * 65 // 100]
            unchanged = previous_center is not None and compute_mean_ssim(center, previous_center) > 0.92
            previous_center = center
            if unchanged:
                continue
            boxes = detect_boxes(image)
            if (
                boxes
                and reference_gray is not None
                and are_boxes_equal(boxes, reference_boxes)
                and all(
                    compute_mean_ssim(gray[y : y + h, x : x + w], reference_gray[y : y + h, x : x + w]) > 0.85
                    for x, y, w, h in reference_boxes
                )
            ):
                continue
            reference_boxes, reference_gray = boxes, gray
            if runs:
                runs[-1].end = frame_index
            runs.append(TextRun(frame_index, case.frame_count, [recognize_text(image) if boxes else ""]))
    merged = merge_runs([run for run in runs if run.texts[0]], case.fps)
    save_subtitles(
        case,
        output_path,
        merge_runs([run for run in merged if run.end - run.start >= 0.2 * case.fps], case.fps),
    )


def merge_runs(runs: list[TextRun], fps: int) -> list[TextRun]:
    merged: list[TextRun] = []
    for run in runs:
        last = merged[-1] if merged else None
        if (
            last
            and run.start - last.end <= 0.1 * fps
            and fuzz.ratio("".join(last.texts[-1].split()), "".join(run.texts[0].split())) >= 80
        ):
            last.end = run.end
            last.texts += run.texts
        else:
            merged.append(run)
    return merged


METHODS: dict[str, Callable[[Case, Path], None]] = {
    "keyframes": extract_from_keyframes,
    "videocr": lambda case, output_path: extract_like_videocr(case, output_path, get_bottom_third(case)),
    "videocr-cropped": lambda case, output_path: extract_like_videocr(
        case, output_path, get_caption_crop(case)
    ),
}
