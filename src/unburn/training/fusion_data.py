"""Samples for the fusion network: captioned clips after matting, alignment and propagation."""

import random
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import cv2
import numpy as np

from unburn.devices import ComputeSettings
from unburn.erasing.inpainting.propagation import Patch, PixelPropagator
from unburn.erasing.matte import Matte
from unburn.erasing.matting.estimation import estimate_matte
from unburn.geometry import Box
from unburn.imaging.operations import Array, to_uint8
from unburn.training.synth.assets import SynthesisAssets, apply_compression
from unburn.training.synth.backgrounds import BackgroundSampler
from unburn.training.synth.captions import Caption, Layer, Style, render_banner
from unburn.training.synth.degradation import apply_degradations

CANVAS = Box(0, 0, 192, 128)
CROP_SIZE = 144, 96
FRAMES = 8
FLOW_STEPS = 128  # flow is stored in two bytes, in these fractions of a pixel

CHANNELS = {"own": 4, "past": 4, "future": 4, "truth": 3, "editable": 1, "flow_high": 2, "flow_low": 2}
"""The layout of each frame of a sample."""


@dataclass(eq=False)
class _Cue:
    caption: Caption
    layer: Layer


def _sample_cue_sequence(
    assets: SynthesisAssets, length: int, rng: random.Random
) -> list[tuple[_Cue | None, float]]:
    """Return each frame's cue and opacity. Cues are consecutive or apart, and some fade."""
    style = Style(assets.fonts, rng)
    fade = rng.randint(3, 7) * (rng.random() < 0.12)
    frames: list[tuple[_Cue | None, float]] = []
    skipped = rng.randrange(30)
    while len(frames) < skipped + length:
        caption, span = (
            style.sample_caption(CANVAS[2:]),
            rng.choice([rng.randint(8, 24), rng.randint(20, 50), 70]) + 2 * fade,
        )
        cue, phase = _Cue(caption, caption.flatten_layers()), rng.uniform(0.3, 0.7)
        frames += [(cue, min(1, (min(at, span - 1 - at) + phase) / max(fade, 0.1))) for at in range(span)]
        frames += [(None, 0.0)] * rng.choice([0, 0, 2, 2, 12])
    return frames[skipped : skipped + length]


def _uncomposite_clip(
    seen: list[Array], script: list[tuple[_Cue | None, float]], model: Path
) -> list[Patch] | None:
    """Returns None if the matte missed a background box, which the network could then not edit."""
    patches: list[Patch] = []
    for cue, run in groupby(script, lambda entry: entry[0]):
        images = seen[len(patches) :][: len(list(run))]
        lines = (
            [box for line in cue.caption.lines if (box := line.intersect(CANVAS)).min_side > 4] if cue else []
        )
        matte, opacities = Matte.from_boxes(CANVAS, []), [1.0] * len(images)
        if cue and lines:
            matte, opacities = estimate_matte(
                ComputeSettings(),
                CANVAS,
                images,
                lines,
                model=model,
                include_banners=cue.caption.background_box.alpha.any(),
            )
        if (
            cue
            and ((cue.layer.alpha > 0.25) & ~matte.editable_mask).sum() > 0.1 * (cue.layer.alpha > 0.25).sum()
        ):
            return None
        patches += [
            matte.apply_opacity(o).uncomposite_image(image)
            for image, o in zip(images, opacities, strict=True)
        ]
    for earlier, patch in pairwise(patches):
        patch.estimate_flow(earlier)
    return patches


def _propagate_patches(patches: list[Patch], forward: bool) -> list[Array]:
    propagator = PixelPropagator(forward)
    return [propagator.propagate_patch(patch) for patch in patches]


def generate_sample(
    model: Path, assets: SynthesisAssets, sampler: BackgroundSampler, rng: random.Random
) -> Array:
    while True:
        length = rng.choice([12, 20, 28, 40])
        clean = sampler.sample_clip(CANVAS[2:], length)
        if rng.random() < 0.15:
            cut = rng.randrange(1, length)
            clean[cut:] = sampler.sample_clip(CANVAS[2:], length - cut)
        if rng.random() < 0.12:
            clean = list(map(render_banner(CANVAS[2:], rng).composite_over, clean))
        script = _sample_cue_sequence(assets, length, rng)
        burned = [
            cue.layer.composite_over(p, opacity) if cue else p
            for p, (cue, opacity) in zip(clean, script, strict=True)
        ]
        seen, clean = (
            apply_degradations(burned, clean, rng)
            if rng.random() < 0.35
            else (apply_compression(burned, rng), clean)
        )
        patches = _uncomposite_clip(seen, script, model)
        first = rng.randint(0, length - FRAMES)
        if patches and sum(p.uncertainty.area.area > 0 for p in patches[first : first + FRAMES]) > FRAMES / 2:
            break
    past = _propagate_patches(patches[: first + FRAMES], True)[first:]
    future = _propagate_patches(patches[first:][::-1], False)[::-1]
    x, y = Box.from_union(
        p.uncertainty.area for p in patches[first : first + FRAMES] if p.uncertainty.area.area
    ).center
    left, top = (
        2 * int(np.clip(c - k / 2, 0, n - k) / 2)
        for c, k, n in zip((x, y), CROP_SIZE, CANVAS[2:], strict=True)
    )
    frames = []
    for at, patch in enumerate(patches[first : first + FRAMES]):
        flow = (
            cv2.resize(patch.flow_pair.backward, CANVAS[2:])
            if patch.flow_pair
            else np.full((*CANVAS[:1:-1], 2), 255)
        )
        coded = np.divmod(np.rint(flow.clip(-255, 255) * FLOW_STEPS).astype(np.int32) + 2**15, 256)
        layers = (
            patch.to_state_array(),
            past[at],
            future[at],
            clean[first + at],
            patch.uncertainty.editable,
            *coded,
        )
        kept = [np.atleast_3d(layer[Box.from_xywh(left, top, *CROP_SIZE).slices]) for layer in layers]
        frames.append(np.concatenate([to_uint8(k.astype(np.float32)).transpose(2, 0, 1) for k in kept]))
    return np.stack(frames)
