"""Repeat Tables 1 to 4 of Kim et al. on synthetic clips, at a small width. See docs/bvdnet.md.

python benchmarks/decaptioning.py TRAINING_FOOTAGE EVALUATION_FOOTAGE OUTPUT_DIRECTORY
"""

import argparse
from pathlib import Path

from command import run_unburn

# Small crops are cheap, but too small for the dilated layers, so each run ends on larger ones.
STAGES = "--batch 4 --crop 48", "--batch 2 --crop 96"
# The model width, then the final step of each stage.
SCHEDULE, WIDER_SCHEDULE = (0.125, 700, 850), (0.25, 3000, 3400)
NO_RECURRENCE = "--no-recurrence --losses"
VARIANTS = {
    "full-wider": "",
    "full": "",
    "3d-3d": f"--architecture 3d-3d {NO_RECURRENCE} l1",
    "2d-2d": f"--architecture 2d-2d {NO_RECURRENCE} l1",
    "3d-2d": f"{NO_RECURRENCE} l1",
    "gradient": f"{NO_RECURRENCE} l1,gradient",
    "ssim": f"{NO_RECURRENCE} l1,gradient,ssim",
    "full-seed-1": "--seed 1",
    "gan": "--losses l1,gradient,ssim,warp,gan",
    "no-residual": "--no-residual",
    "frames-3": "--frames 3",
    "frames-7": "--frames 7",
    "frames-9": "--frames 9",
}


def print_row(name: str, metrics: dict[str, float]) -> None:
    cells = "{mse:.5f} | {psnr:.2f} | {dssim:.4f} | {warping_error:.5f}".format(**metrics)
    print(f"| {name} | {cells} |", flush=True)


def main(training_footage: Path, evaluation_footage: Path, output_directory: Path) -> None:
    for split, footage, count, length in (
        ("train", training_footage, 800, 25),
        ("dev", evaluation_footage, 24, 125),
    ):
        if not (output_directory / split).exists():
            run_unburn(
                "synth",
                "--footage",
                footage,
                "--count",
                count,
                "--length",
                length,
                "-o",
                output_directory / split,
            )
    print("| Row | MSE | PSNR | DSSIM | Warping error |\n|---|---|---|---|---|")
    print_row("untouched", run_unburn("evaluate", output_directory, "--untouched"))
    for name, options in VARIANTS.items():
        width, *final_steps = WIDER_SCHEDULE if name == "full-wider" else SCHEDULE
        for stage, final_step in zip(STAGES, final_steps, strict=True):
            settings = f"--width {width} --muon --steps {final_step} {stage} {options}"
            run_unburn("train", "bvdnet", output_directory, *settings.split(), "-o", output_directory / name)
        print_row(
            name,
            run_unburn("evaluate", output_directory, "--eraser", output_directory / name / "bvdnet.onnx"),
        )
    print_row("default eraser", run_unburn("evaluate", output_directory))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "training_footage", "evaluation_footage", "output_directory":
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
