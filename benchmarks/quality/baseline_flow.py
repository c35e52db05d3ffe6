"""Inpainting by bidirectional propagation along optical flow, weighted by inverse variance."""

import cv2
import numpy as np

MAX_VARIANCE = 1e5  # of a pixel that was never observed


def compute_masked_mean(values: np.ndarray, valid_mask: np.ndarray, window_size: int) -> np.ndarray:
    """Return the local mean of valid pixels; a 4× larger window dominates far from them."""
    weight = valid_mask if values.ndim == 2 else valid_mask[..., None]
    total, count = (
        sum(
            window_weight * cv2.blur(x, (size, size)).reshape(x.shape)
            for size, window_weight in ((window_size, 1), (4 * window_size, 0.02))
        )
        for x in (values * weight, weight)
    )
    return total / (count + 1e-6)


def propagate_pixels(
    initial_fills: list[np.ndarray], masks: list[np.ndarray], window_size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Propagate forward in time, and return each frame's estimate and its variance."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(1)
    height, width = masks[0].shape
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    propagated: list[tuple[np.ndarray, np.ndarray]] = []
    for index, (initial_fill, mask) in enumerate(zip(initial_fills, masks, strict=True)):
        value, variance = initial_fill.astype(np.float32), np.where(mask, MAX_VARIANCE, 0).astype(np.float32)
        if index and mask.any():
            valid_mask = (~(mask | masks[index - 1])).astype(np.float32)
            flow = solver.calc(
                *(np.ascontiguousarray(g[..., 0]) for g in (initial_fill, initial_fills[index - 1])), None
            )
            source = grid + np.where(
                valid_mask[..., None] > 0, flow, compute_masked_mean(flow, valid_mask, window_size)
            )
            warped = cv2.remap(
                propagated[-1][0], source, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE
            )
            warped_variance = cv2.remap(
                propagated[-1][1], source, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
            )
            visible = (~mask).astype(np.float32)
            color_offset = compute_masked_mean(value - warped, visible, window_size)
            squared_residual = compute_masked_mean((value - warped)[..., 0] ** 2, visible, window_size)
            value = np.where(mask[..., None], warped + 0.5 * color_offset, value)
            variance = np.where(mask, warped_variance + squared_residual + 0.05, 0).astype(np.float32)
        propagated.append((value, variance))
    return propagated


def inpaint_frames(
    initial_fills: list[np.ndarray], masks: list[np.ndarray], window_size: int
) -> list[np.ndarray]:
    """Inpaint `masks`. `initial_fills` are YUV 4:4:4 frames that were inpainted spatially."""
    forward, backward = (
        propagate_pixels(initial_fills, masks, window_size),
        propagate_pixels(initial_fills[::-1], masks[::-1], window_size)[::-1],
    )
    filled = []
    for initial_fill, mask, *propagated in zip(initial_fills, masks, forward, backward, strict=True):
        luma, visible = initial_fill[..., 0].astype(np.float32), (~mask).astype(np.float32)
        contrast = (
            compute_masked_mean(luma**2, visible, window_size)
            - compute_masked_mean(luma, visible, window_size) ** 2
        )
        candidates = [*propagated, (initial_fill, 4 * np.maximum(contrast, 0) + 4)]
        weights = [1 / (variance[..., None] + 1e-3) for _, variance in candidates]
        blend = sum(w * value for w, (value, _) in zip(weights, candidates, strict=True)) / sum(weights)
        filled.append(np.where(mask[..., None], blend.round().clip(0, 255), initial_fill).astype(np.uint8))
    return filled
