"""Training the networks of the default eraser."""

from functools import partial
from pathlib import Path

from unburn.concurrency import get_cpu_count
from unburn.training import fusion, fusion_data, matte, matte_data
from unburn.training.shards import load_or_generate_samples
from unburn.training.synth.assets import SynthesisAssets

_MATTE_SAMPLES, _FUSION_SAMPLES = 16_000, 6_000
_MATTE_STEPS, _FUSION_STEPS = 17_000, 100_000


def train_eraser(assets: SynthesisAssets, output_directory: Path, scale_factor: float = 1.0) -> list[Path]:
    """Train into `output_directory`, resuming from its contents. Returns the ONNX files.

    The fusion network is trained last, on samples that contain the trained matting network's errors.
    """

    def scale_count(count: int) -> int:
        return max(2, round(count * scale_factor))

    count = scale_count(_MATTE_SAMPLES)
    segmentation_samples = load_or_generate_samples(
        matte_data.generate_sample, assets, count, output_directory / "matte-samples", get_cpu_count()
    )
    matting_samples = load_or_generate_samples(
        partial(matte_data.generate_sample, for_matting=True),
        assets,
        count,
        output_directory / "tracer-samples",
        get_cpu_count(),
    )
    models = [
        *matte.train(segmentation_samples, matting_samples, scale_count(_MATTE_STEPS), output_directory),
    ]
    maker = partial(fusion_data.generate_sample, models[1])
    clips = load_or_generate_samples(
        maker, assets, scale_count(_FUSION_SAMPLES), output_directory / "fusion-samples", get_cpu_count()
    )
    return [*models, fusion.train(clips, scale_count(_FUSION_STEPS), output_directory)]
