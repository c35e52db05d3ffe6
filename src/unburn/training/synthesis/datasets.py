"""Writing labelled datasets: paired clips for inpainting, and word crops or frames for recognition."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2

from unburn.errors import OutputError
from unburn.file_io import write_atomically
from unburn.imaging.operations import Array, resize_image, to_rgb, to_uint8, to_yuv
from unburn.media.in_memory import encode_clip, read_rgb
from unburn.training.data.paired_clips import get_pair_paths
from unburn.training.evaluation.recognition_metrics import LABELS_FILE_NAME
from unburn.training.recognizer_data import Sample, WordDataset
from unburn.training.synth.assets import SynthesisAssets, apply_compression
from unburn.training.synth.backgrounds import BackgroundSampler
from unburn.training.synth.captions import Caption, Style
from unburn.training.synth.crops import has_min_contrast
from unburn.training.synth.fonts import characters
from unburn.training.synth.text_rendering import measure_text_width, render_lines
from unburn.training.synth.words import Vocabulary, add_punctuation

_CLIP_SIZE, _CLIP_CRF, _CLIP_FONT_SIZES = (128, 128), 17, (10, 19, 14)
_FRAME_SIZE, _FRAME_FONT_SIZES = (960, 544), (22, 60, 34)
_MIN_CROP_HEIGHT, _MIN_WORD_LENGTH = 20, 3  # pixels and characters, as in Słucki et al.


def _render_random_caption(
    style: Style, vocabulary: Vocabulary, size: tuple[int, int], relative_y: float, rng: random.Random
) -> tuple[Caption, str]:
    """Render one to three centered lines at `relative_y` (0 to 1) in a frame of `size`."""
    typeface, lines = style.face, []
    for _ in range(rng.choice([1, 2, 2, 3])):
        line = ""
        while True:
            word = add_punctuation(vocabulary.word(rng), rng)
            extended_line = (
                f"{line} {word.upper() if typeface.capitals else word if line else word.capitalize()}".strip()
            )
            if measure_text_width(typeface, extended_line) < 0.9 * size[0] and characters(
                typeface.file
            ).issuperset(extended_line):
                line = extended_line
            elif line:
                break
        lines.append(line)
    half_height = typeface.size * (0.4 + 0.7 * len(lines))
    center = size[0] / 2, min(max(relative_y * size[1], half_height), size[1] - half_height)
    return style.render_caption(render_lines(typeface, lines, rng, (size, center))), " ".join(lines)


def _sample_style(
    assets: SynthesisAssets, vocabulary: Vocabulary, font_sizes: tuple[int, int, int], rng: random.Random
) -> Style:
    style = Style(assets.fonts, rng, vocabulary.script, font_sizes)
    style.face = replace(style.face, tilt=0, emoji=None)
    return style


def _raise_if_exists(*paths: Path) -> None:
    if existing_path := next((path for path in paths if path.exists()), None):
        raise OutputError(f"{existing_path} already exists; remove it, or choose another directory with -o.")


def write_clip_dataset(assets: SynthesisAssets, output_directory: Path, count: int, length: int) -> None:
    """Write one split in the ChaLearn layout. The directory name is the random seed, so splits differ."""
    _raise_if_exists(output_directory / "X", output_directory / "Y")
    rng, vocabulary = random.Random(output_directory.name), Vocabulary.from_languages(["en"])
    background_sampler = BackgroundSampler(assets.footage, rng, longest=384, shots_per_load=-(-count // 200))
    for index in range(count):
        clean, captioned = background_sampler.sample_clip(_CLIP_SIZE, length), list[Array]()
        relative_y = rng.choice([1, 1, rng.random()])
        while True:
            style = _sample_style(assets, vocabulary, _CLIP_FONT_SIZES, rng)
            sample_caption = _render_random_caption(style, vocabulary, _CLIP_SIZE, relative_y, rng)[0]
            if has_min_contrast(
                sample_caption.flatten_layers().composite_over(clean[0])[..., 0], sample_caption.glyphs
            ):
                break
        while len(captioned) < len(clean):
            layer = _render_random_caption(style, vocabulary, _CLIP_SIZE, relative_y, rng)[0].flatten_layers()
            captioned += map(
                layer.composite_over,
                clean[len(captioned) :][: rng.randint(25, 75) if captioned else rng.randint(5, 60)],
            )
            captioned += clean[len(captioned) :][: rng.choice([0, 0, 2, 5])]
        for path, frames in zip(get_pair_paths(output_directory, index), (captioned, clean), strict=True):
            write_atomically(path, encode_clip(map(to_uint8, frames), _CLIP_SIZE, _CLIP_CRF))


def _generate_crops(assets: SynthesisAssets, rng: random.Random) -> Iterator[Sample]:
    dataset = WordDataset(assets, Vocabulary.from_languages(["en"]), plain=False)
    while True:
        crop, text = dataset.sample(rng)
        if len(crop) >= _MIN_CROP_HEIGHT and len(text) >= _MIN_WORD_LENGTH:
            yield crop, text


def _generate_frames(assets: SynthesisAssets, rng: random.Random) -> Iterator[Sample]:
    vocabulary = Vocabulary.from_languages(["en"])
    while True:
        background = to_yuv(
            resize_image(read_rgb(rng.choice(assets.footage), rng.random(), 1, 1280)[0], *_FRAME_SIZE)
        )
        caption, text = _render_random_caption(
            _sample_style(assets, vocabulary, _FRAME_FONT_SIZES, rng),
            vocabulary,
            _FRAME_SIZE,
            rng.random(),
            rng,
        )
        captioned = caption.flatten_layers().composite_over(background)
        if has_min_contrast(captioned[..., 0], caption.glyphs):
            yield to_rgb(apply_compression([captioned], rng)[0]), text


def _write_labelled_images(
    generate_samples: Callable[[SynthesisAssets, random.Random], Iterator[Sample]],
    assets: SynthesisAssets,
    output_directory: Path,
    count: int,
) -> None:
    _raise_if_exists(*output_directory.glob("*"))
    labels = []
    for index, (rgb, text) in enumerate(
        islice(generate_samples(assets, random.Random(output_directory.name)), count)
    ):
        write_atomically(
            output_directory / f"{index:05}.png", cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()
        )
        labels.append(f"{index:05}.png\t{text}\n")
    write_atomically(output_directory / LABELS_FILE_NAME, "".join(labels).encode())


def write_crop_dataset(assets: SynthesisAssets, output_directory: Path, count: int) -> None:
    _write_labelled_images(_generate_crops, assets, output_directory, count)


def write_frame_dataset(assets: SynthesisAssets, output_directory: Path, count: int) -> None:
    _write_labelled_images(_generate_frames, assets, output_directory, count)
