"""Training the detector, the classifier and the extension head from a minimal asset directory."""

import numpy as np
import pytest
from clips import create_clip, load_font
from helpers import run_cli

from unburn.devices import ComputeSettings
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, OnnxModel

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def asset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("assets")
    for name in "footage", "text_footage", "fonts/latin", "words":
        (directory / name).mkdir(parents=True)
    for name in "footage", "text_footage":
        create_clip(directory / name / "clean.mp4", [], frames=6)
    (directory / "fonts/latin/sans.ttf").symlink_to(load_font("DejaVuSans.ttf", 20).path)
    (directory / "fonts/emoji.ttf").symlink_to(load_font("NotoColorEmoji.ttf", 109).path)
    (directory / "words/en.txt").write_text("the train leaves at noon bring a warm coat and some water")
    return directory


def run_training(model, asset_directory, output_directory, *options):
    completed = run_cli("train", model, asset_directory, "-o", output_directory, *options)
    assert completed.returncode == 0, completed.stderr


def test_detector_has_the_interface_of_the_bundled_model(asset_directory, tmp_path):
    run_training("detector", asset_directory, tmp_path, "--minutes", 0.08)
    models = [
        OnnxModel(path / "detector.onnx", ComputeSettings()) for path in (tmp_path, BUNDLED_MODEL_DIRECTORY)
    ]
    outputs = [model(np.full((model.shape[0], 32, 64), 128)) for model in models]
    assert outputs[0].shape == outputs[1].shape and np.isfinite(outputs[0]).all()


def test_classifier_has_the_shape_of_the_bundled_model(asset_directory, tmp_path):
    run_training("classifier", asset_directory, tmp_path, "--videos", 2)
    fitted, bundled = (
        np.load(path / "classifier.npz")["weight"] for path in (tmp_path, BUNDLED_MODEL_DIRECTORY)
    )
    assert fitted.shape == bundled.shape and fitted.any()


def test_extension_head_lists_its_characters(asset_directory, tmp_path):
    run_training("extension", asset_directory, tmp_path, "--lines", 8, "--steps", 2)
    model = OnnxModel(tmp_path / "extension.onnx", ComputeSettings())
    probabilities = model(np.zeros((384, 3, 20)))
    assert probabilities.shape == (10, len(model.metadata["character"].splitlines()) + 2)
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-3)


def test_missing_assets_are_named(tmp_path):
    completed = run_cli("train", "detector", tmp_path)
    assert completed.returncode and "fonts/latin" in completed.stderr
