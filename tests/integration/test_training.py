import signal
import subprocess
import time

import numpy as np
import pytest
from clips import create_clip, load_font
from helpers import COMMAND, run_cli

from unburn.devices import ComputeSettings
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, OnnxModel

torch = pytest.importorskip("torch")


def test_training_resumes_after_a_kill_and_exports_working_models(tmp_path):
    (tmp_path / "footage").mkdir()
    create_clip(tmp_path / "footage/clean.mp4", [], frames=20)
    fonts = load_font("DejaVuSans.ttf", 20).path.parent
    args = [
        "train",
        "eraser",
        "--footage",
        tmp_path / "footage",
        "--fonts",
        fonts,
        "-o",
        tmp_path / "run",
        "--budget",
        "0.001",
    ]
    with subprocess.Popen([*COMMAND, *args]) as first:
        while not (tmp_path / "run/matte.pt").exists():
            assert first.poll() is None
            time.sleep(0.02)
        first.send_signal(signal.SIGKILL)
    done = run_cli(*args)
    assert done.returncode == 0, done.stderr
    assert "matte: resuming at step" in done.stderr and "matte-samples: made" not in done.stderr

    from unburn.training.fusion import FusionNet
    from unburn.training.matte import SegmentationNet

    for name, model, channels in (
        ("matte", SegmentationNet(), 4),
        ("tracer", SegmentationNet(use_box_input=True), 5),
        ("fusion", FusionNet(), 16),
    ):
        model.load_state_dict(torch.load(tmp_path / f"run/{name}.pt", "cpu")["model"])
        image = np.random.default_rng(0).uniform(0, 230, (channels, 48, 112)).astype(np.float32)
        exported = OnnxModel(tmp_path / f"run/{name}.onnx", ComputeSettings("cpu", 1))(image)
        assert np.allclose(
            exported, model.eval()(torch.from_numpy(image)[None])[0].detach(), rtol=1e-3, atol=0.05
        )
        assert (
            exported.shape
            == OnnxModel(BUNDLED_MODEL_DIRECTORY / f"{name}.onnx", ComputeSettings("cpu", 1))(image).shape
        )


def test_training_reduces_loss(tmp_path):
    from unburn.training.layers import UNet
    from unburn.training.loop import select_device, train_model

    torch.manual_seed(0)
    model, images = UNet(1, 1, (8, 8), stem=2), torch.randn(4, 1, 16, 16).to(select_device())
    train_model(
        model, lambda rng: {"copy": (model(images) - images).square().mean()}, 250, 2e-2, tmp_path / "copy.pt"
    )
    assert (model(images) - images).square().mean() < 0.1
