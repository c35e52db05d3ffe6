"""Loading and running ONNX models."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

import numpy as np

from unburn.devices import DEVICES, ComputeSettings
from unburn.errors import InputError, MissingPartError, UnburnError
from unburn.imaging.operations import Array

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent.parent / "models"

# By default the CUDA provider benchmarks every cuDNN algorithm for each new input shape, and crop sizes vary.
PROVIDER_OPTIONS = {"cuda": {"cudnn_conv_algo_search": "HEURISTIC"}}


def get_ppocr_model_path(name: str) -> Path:
    """Return the path of a model file in the `rapidocr` package, without importing the package."""
    spec = find_spec("rapidocr")
    if spec is None or spec.origin is None:
        raise MissingPartError(
            "The rapidocr package, which contains the OCR models, is missing; reinstall unburn."
        )
    return Path(spec.origin).parent / "models" / name


def validate_device(device: str) -> None:
    """Raise MissingPartError if the installed ONNX Runtime has no execution provider for `device`."""
    if device != "cpu":
        import onnxruntime

        provider, package = DEVICES[device]
        if provider not in onnxruntime.get_available_providers():
            raise MissingPartError(f"ONNX Runtime does not support --device {device}; install {package}.")


def _add_graph_output(model: bytes, tensor_name: str) -> bytes:
    """Append a message that protobuf merges into `model`, which avoids a dependency on the onnx package."""
    message = tensor_name.encode()
    for field_number in 1, 12, 7:  # ValueInfoProto.name, GraphProto.output, ModelProto.graph
        message = bytes([field_number << 3 | 2, len(message)]) + message
    return model + message


class OnnxModel:
    """A thread-safe ONNX Runtime session. `extra_output` names an intermediate tensor to return too."""

    def __init__(self, path: Path, settings: ComputeSettings, extra_output: str | None = None) -> None:
        import onnxruntime

        if not path.is_file():
            raise MissingPartError(f"The model {path} is missing; reinstall unburn.")
        onnxruntime.disable_telemetry_events()  # Windows TraceLogging ignores ORT_DISABLE_TELEMETRY
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = settings.thread_count
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # patterns are cached per input shape, and shapes rarely repeat
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        provider = DEVICES[settings.device][0]
        source = _add_graph_output(path.read_bytes(), extra_output) if extra_output else path
        self._session = onnxruntime.InferenceSession(
            source, options, [provider], [PROVIDER_OPTIONS.get(settings.device, {})], enable_fallback=False
        )
        if provider not in self._session.get_providers():
            raise MissingPartError(
                f"The {settings.device} device failed to initialize; check its driver, or omit --device."
            )
        # DirectML does not support concurrent calls on one session.
        self._run_lock = Lock() if settings.device == "directml" else nullcontext()
        inputs = self._session.get_inputs()
        # ONNX Runtime reports "tensor(float)" for float32, which NumPy would read as float64.
        self._input_types = {
            node.name: "float32" if node.type == "tensor(float)" else node.type[len("tensor(") : -1]
            for node in inputs
        }
        self._first_input_name: str = inputs[0].name
        self.input_shapes: dict[str, list[int | None]] = {
            node.name: [size if isinstance(size, int) else None for size in node.shape] for node in inputs
        }
        self.output_names: list[str] = [node.name for node in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @property
    def shape(self) -> list[int | None]:
        """The shape of the first input without the batch axis; None marks a dynamic axis."""
        return self.input_shapes[self._first_input_name][1:]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run the model on named, batched `inputs` and return all outputs by name."""
        feed = {name: np.asarray(array, self._input_types[name], order="C") for name, array in inputs.items()}
        with self._run_lock:
            return dict(zip(self.output_names, self._session.run(None, feed), strict=True))

    def __call__(self, image: Array) -> Array:
        """Run the model on one C×H×W image and return its first output without the batch axis."""
        return self.run({self._first_input_name: image[None]})[self.output_names[0]][0]


@lru_cache(maxsize=16)
def _load_cached_model(
    path: Path, settings: ComputeSettings, extra_output: str | None, modification_time_ns: int = 0
) -> OnnxModel:
    return OnnxModel(path, settings, extra_output)


def load_model(path: Path, settings: ComputeSettings, extra_output: str | None = None) -> OnnxModel:
    """Return the cached session of an installed model."""
    return _load_cached_model(path, settings, extra_output)


def load_user_model(path: Path, settings: ComputeSettings) -> OnnxModel:
    """Return the cached session of a user-supplied file, which may be invalid or change between jobs."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the name.")
    try:
        return _load_cached_model(path, settings, None, path.stat().st_mtime_ns)
    except UnburnError:
        raise
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base class
        raise InputError(f"{path} is not a loadable ONNX model; check the file.") from error
