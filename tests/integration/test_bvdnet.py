"""BVDNet training, export, inference and evaluation."""

import json

import numpy as np
import pytest
from clips import create_clip, decode_frames, load_font
from helpers import probe_frame_times

import unburn
from unburn.cli import run_command
from unburn.devices import ComputeSettings
from unburn.erasing.bvdnet import get_window_indices
from unburn.errors import InputError
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, OnnxModel

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    (directory / "footage").mkdir()
    create_clip(directory / "footage/clean.mp4", [], frames=10)
    synthesis_arguments = (
        "--footage",
        directory / "footage",
        "--fonts",
        load_font("DejaVuSans.ttf", 20).path.parent,
    )
    for split in "train", "dev":
        assert (
            run_command(
                ["synth", *map(str, synthesis_arguments), "--count", "1", "-o", str(directory / split)]
            )
            == 0
        )
    return directory


def train_bvdnet(dataset_directory, directory, options):
    arguments = [dataset_directory, "--batch", 2, "--crop", 32, "-o", directory, *options.split()]
    assert run_command(["train", "bvdnet", *map(str, arguments)]) == 0
    state = torch.load(directory / "bvdnet.pt", "cpu")["model"]
    return {key.removeprefix("network."): value for key, value in state.items() if key.startswith("network.")}


def test_synthesized_clips_have_chalearn_layout(dataset_directory):
    captioned, clean = (
        decode_frames(dataset_directory / "dev/X/X0.mp4"),
        decode_frames(dataset_directory / "dev/Y/Y0.mp4"),
    )
    assert np.shape(captioned) == np.shape(clean) == (125, 128, 128, 3)
    assert probe_frame_times(dataset_directory / "dev/X/X0.mp4")[-1] == pytest.approx(124 / 25)
    assert 0.005 < (np.abs(np.int16(captioned) - clean).max(3) > 30).mean() < 0.5


def test_window_indices_have_stride_three_and_reflect_at_boundaries():
    assert [get_window_indices(index, 5, 20) for index in (1, 10, 18)] == [
        [5, 2, 1, 4, 7],
        [4, 7, 10, 13, 16],
        [12, 15, 18, 17, 14],
    ]
    assert get_window_indices(0, 5, 1) == [0] * 5


def test_parameter_count_matches_paper():
    from unburn.training.networks.bvdnet import BVDNet, BvdnetConfig

    for architecture in "3d-2d", "3d-3d", "2d-2d":
        model = BVDNet.from_config(BvdnetConfig(architecture, recurrence=False))
        assert sum(p.numel() for p in model.parameters()) == pytest.approx(10.5e6, rel=0.01)


@pytest.mark.parametrize(
    ("options", "config_fields"),
    [
        ("", {}),
        ("--width 0.1 --architecture 3d-3d --frames 7", {"width": 0.1, "architecture": "3d-3d", "frames": 7}),
        ("--width 0.1 --architecture 2d-2d --no-recurrence --losses l1", {"width": 0.1, "architecture": "2d-2d", "recurrence": False}),
        ("--width 0.1 --frames 3 --no-residual --losses l1,GAN --muon", {"width": 0.1, "frames": 3, "residual": False}),
    ],
)  # fmt: skip
def test_training_updates_weights_and_onnx_export_matches(
    dataset_directory, tmp_path, options, config_fields
):
    from unburn.training.networks.bvdnet import BVDNet, BvdnetConfig

    state = train_bvdnet(dataset_directory, tmp_path, f"--steps 2 {options}")
    torch.manual_seed(0)
    model = BVDNet.from_config(BvdnetConfig(**config_fields)).eval()
    assert not any(torch.equal(p, state[name]) for name, p in model.named_parameters() if p.ndim > 1)
    model.load_state_dict(state)
    frames = np.random.default_rng(0).random((3 * model.config.window_size + 3, 40, 56), np.float32)
    exported = OnnxModel(tmp_path / "bvdnet.onnx", ComputeSettings("cpu", 1))(frames)
    assert np.allclose(exported, model(torch.from_numpy(frames)[None])[0].detach(), atol=1e-4)


def export_constant_offset_model(path, offset):
    """Export a BVDNet that adds `offset` to every pixel."""
    from unburn.training.loop import export_onnx
    from unburn.training.networks.bvdnet import BVDNet, BvdnetConfig

    model = BVDNet.from_config(BvdnetConfig(width=0.03))
    torch.nn.init.zeros_(model.head.weight)
    torch.nn.init.constant_(model.head.bias, offset)
    return export_onnx(model, (1, 18, 64, 64), path, metadata={"bvdnet_frames": "5"})


@pytest.mark.parametrize(("offset", "expected_luma_change"), [(0.008, 0), (0.04, 9)])
def test_erasing_preserves_timestamps_and_ignores_changes_below_threshold(
    tmp_path, offset, expected_luma_change
):
    video = create_clip(tmp_path / "clip.mp4", [], frames=9, size=(700, 106)).path
    options = unburn.Options(
        eraser=export_constant_offset_model(tmp_path / "model.onnx", offset), lossless=True, start=0.12
    )
    result = unburn.erase(video, options=options)
    assert not result.overlays and probe_frame_times(result.outputs[0]) == probe_frame_times(video)
    before, after = (np.int16(decode_frames(path, "yuv420p"))[:, :106] for path in (video, result.outputs[0]))
    assert (before[:3] == after[:3]).all() and np.abs(
        after[3:] - before[3:] - expected_luma_change
    ).max() <= bool(expected_luma_change)


def test_non_bvdnet_model_raises_input_error(two_cue_video):
    with pytest.raises(InputError, match="not an eraser"):
        unburn.erase(two_cue_video, options=unburn.Options(eraser=BUNDLED_MODEL_DIRECTORY / "fusion.onnx"))


def test_inpainting_metrics_match_known_values(dataset_directory, tmp_path, capsys):
    from unburn.training.evaluation.inpainting_metrics import compute_clip_metrics

    target = np.stack([np.random.default_rng(0).integers(50, 200, (32, 32, 3), np.uint8)] * 4)
    metrics = compute_clip_metrics(target + np.uint8([0, 51, 0, 51])[:, None, None, None], target)
    assert (metrics["mse"], metrics["warping_error"]) == pytest.approx((0.02, 0.12), rel=0.01)
    assert metrics["psnr"] == pytest.approx((60 + 13.98) / 2, abs=0.01) and 0 < metrics["dssim"] < 0.05

    def run_evaluate(*options):
        assert run_command(["evaluate", str(dataset_directory), *map(str, options)]) == 0
        return json.loads(capsys.readouterr().out)

    assert run_evaluate("--eraser", export_constant_offset_model(tmp_path / "idle.onnx", 0)) == run_evaluate(
        "--untouched"
    )
