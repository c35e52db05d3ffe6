"""CRNN training and evaluation."""

import json

import numpy as np
import pytest
from clips import create_clip, load_font
from helpers import run_cli

from unburn.cli import run_command
from unburn.devices import ComputeSettings
from unburn.inference.session import OnnxModel

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def synthesis_arguments(tmp_path_factory):
    directory = tmp_path_factory.mktemp("footage")
    create_clip(directory / "clean.mp4", [], frames=5)
    return ["--footage", str(directory), "--fonts", str(load_font("DejaVuSans.ttf", 20).path.parent)]


def train_recognizer(synthesis_arguments, directory, *options):
    arguments = [*synthesis_arguments, "--width", 0.1, "--steps", 3, "-o", directory, *options]
    assert run_command(["train", "reader", *map(str, arguments)]) == 0
    return torch.load(directory / "reader.pt", "cpu")["model"]


def test_full_width_architecture_matches_paper():
    from unburn.training.networks.crnn import CRNN

    model = CRNN("abc")
    convolutions = [layer.out_channels for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
    lstms = [(m.hidden_size, m.bidirectional) for m in model.modules() if isinstance(m, torch.nn.LSTM)]
    assert (convolutions, lstms) == ([64, 128, 256, 256, 512, 512, 512], [(256, True)] * 2)
    assert model(torch.zeros(2, 1, 32, 100)).shape == (2, 25, 4)


def test_recognizer_trains_from_text_file_and_onnx_export_matches(synthesis_arguments, tmp_path):
    from unburn.training.networks.crnn import CRNN

    (tmp_path / "words.txt").write_text("Մայրաքաղաքը մեծ է, գնացքը մեկնում է։\r\n", "utf-8-sig")
    state = train_recognizer(synthesis_arguments, tmp_path, "--words", tmp_path / "words.txt")
    exported = OnnxModel(tmp_path / "reader.onnx", ComputeSettings("cpu", 1))
    alphabet = exported.metadata["character"].replace("\n", "") + " "
    assert set("մՄa7?") < set(alphabet) and "\ufeff" not in alphabet
    model = CRNN(alphabet, 0.1).eval()
    model.load_state_dict(state)
    crop = np.random.default_rng(0).normal(size=(1, 32, 216)).astype(np.float32)
    assert np.allclose(exported(crop), model(torch.from_numpy(crop)[None])[0].detach(), atol=1e-4)


def test_fine_tuning_modes_update_only_their_layers(synthesis_arguments, tmp_path):
    before = train_recognizer(
        synthesis_arguments, tmp_path / "plain", "--lang", "en", "--samples", "plain-words"
    )
    assert OnnxModel(tmp_path / "plain/reader.onnx", ComputeSettings("cpu", 1)).shape == [1, 32, 100]
    for mode, frozen in ("last", {"convolutions", "first"}), ("lstms", {"convolutions"}), ("all", set()):
        tuning = "--from", tmp_path / "plain/reader.pt", "--tune", mode
        after = train_recognizer(
            synthesis_arguments, tmp_path / mode, "--lang", "en", "--samples", "overlay-words", *tuning
        )
        changed = {key.split(".")[0] for key in after if not torch.equal(after[key], before[key])}
        assert {"convolutions", "first", "last", "head"} - changed == frozen


@pytest.mark.parametrize(("kind", "options"), [("crops", []), ("frames", ["--frames"])])
def test_synthesized_dataset_is_evaluated(synthesis_arguments, tmp_path, kind, options):
    assert run_command(["synth", kind, *synthesis_arguments, "--count", "6", "-o", str(tmp_path / kind)]) == 0
    metrics = json.loads(run_cli("evaluate", tmp_path / kind, *options).stdout)
    assert metrics["pictures"] == 6 and metrics["similarity"] > 0.7
    labels = tmp_path / kind / "labels.tsv"
    labels.write_text(labels.read_text().replace("\t", " \t ") + "\n", "utf-8-sig", newline="\r\n")
    assert json.loads(run_cli("evaluate", tmp_path / kind, *options).stdout) == metrics
    assert run_command(["synth", kind, *synthesis_arguments, "-o", str(tmp_path / kind)]) == 4


def test_word_metrics_match_known_values():
    from unburn.training.evaluation.recognition_metrics import compute_word_metrics

    metrics = compute_word_metrics("the cat sat down", "the  cot sat")
    assert metrics == pytest.approx(
        {"accuracy": 0, "precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7, "similarity": 1 - 6 / 16}
    )
    assert set(compute_word_metrics("café", "cafe\u0301").values()) == {1}
