"""Exporting the detector and the extension head as ONNX graphs that accept any image size."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from unburn.inference.detector_input import INPUT_CHANNELS
from unburn.training.networks.detector import DetectorNet
from unburn.training.networks.recognizer import FEATURE_CHANNELS, FEATURE_ROWS, ExtensionHead, pool_features


class _FeaturePooling(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return pool_features(features)


class _FoldedNormalization(nn.Module):
    """BatchNorm1d in evaluation mode, which the exporter cannot trace after a dynamic reshape."""

    def __init__(self, layer: nn.BatchNorm1d) -> None:
        super().__init__()
        self.offset, shifted = (
            layer.eval()(torch.full((1, layer.num_features, 1), value)).detach() for value in (0.0, 1.0)
        )
        self.scale = shifted - self.offset

    def forward(self, values: Tensor) -> Tensor:
        return values * self.scale + self.offset


def _store_weights_as_float16(path: Path) -> None:
    """Halve the file. ONNX Runtime folds the casts when it loads the graph."""
    model = onnx.load(path)
    for initializer in model.graph.initializer:
        values, name = numpy_helper.to_array(initializer), initializer.name
        if values.dtype == "float32" and values.size > 1000:
            initializer.CopyFrom(numpy_helper.from_array(values.astype("float16"), f"{name}.float16"))
            cast = onnx.helper.make_node("Cast", [initializer.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.save(model, path)


def _export_graph(
    model: nn.Module, example: Tensor, input_name: str, free_axes: list[int], path: Path
) -> Path:
    axes = {input_name: {axis: f"size_{axis}" for axis in free_axes}}
    torch.onnx.export(
        model.eval(),
        (example,),
        path,
        input_names=[input_name],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    _store_weights_as_float16(path)
    return path


def export_detector(weights_path: Path, output_directory: Path) -> Path:
    model = DetectorNet()
    model.load_state_dict(torch.load(weights_path))
    return _export_graph(
        model, torch.zeros(1, INPUT_CHANNELS, 48, 80), "packed", [2, 3], output_directory / "detector.onnx"
    )


def export_extension_head(weights_path: Path, output_directory: Path) -> Path:
    """The graph takes the encoder's output, and lists its characters as a PP-OCR model does."""
    checkpoint = torch.load(weights_path)
    head = ExtensionHead(checkpoint["alphabet"])
    head.load_state_dict(checkpoint["model"])
    for name, layer in list(head.named_modules()):
        if isinstance(layer, nn.BatchNorm1d):
            head.set_submodule(name, _FoldedNormalization(layer))
    model, path = nn.Sequential(_FeaturePooling(), head, nn.Softmax(2)), output_directory / "extension.onnx"
    example = torch.zeros(1, FEATURE_CHANNELS, FEATURE_ROWS, 40)
    graph = onnx.load(_export_graph(model, example, "features", [3], path))
    onnx.helper.set_model_props(graph, {"character": "\n".join(checkpoint["alphabet"])})
    onnx.save(graph, path)
    return path
