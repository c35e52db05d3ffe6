"""The files that --debug-dir writes, so that a wrong result can be diagnosed without the video."""

import json
import platform
from dataclasses import asdict, replace
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from unburn.file_io import write_atomically
from unburn.imaging.operations import to_rgb, to_uint8
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.pipeline.output_plan import compute_digest
from unburn.text_instances import LineImage, TextInstance

_REPORTED_MODULES = ("av", "cv2", "numpy", "onnxruntime")


def select_debug_subdirectory(options: Options, input_path: Path) -> Options:
    """Return `options` with `debug_directory` set to a subdirectory that is unique to `input_path`."""
    if options.debug_directory is None:
        return options
    name = f"{input_path.stem[:40]}-{compute_digest(input_path.resolve())[:8]}"
    return replace(options, debug_directory=Path(options.debug_directory, name))


def write_debug_json(options: Options, name: str, value: Any) -> None:
    """Write `value` as the file `name` in the debug directory, if there is one."""

    def convert_value(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    if options.debug_directory is not None:
        content = json.dumps(value, indent=1, default=convert_value)
        write_atomically(Path(options.debug_directory, name), content.encode())


def write_track_image(options: Options, instance: TextInstance, image: LineImage) -> None:
    """Write the crop that the recognizer gets, above the detector's glyph mask."""
    if options.debug_directory is not None:
        sheet = to_uint8(np.vstack([to_rgb(image.pixels)[..., ::-1], np.dstack([255 * image.glyphs] * 3)]))
        name = f"track-{instance.start:09.3f}s-x{instance.box.left}-y{instance.box.top}.png"
        write_atomically(Path(options.debug_directory, name), cv2.imencode(".png", sheet)[1].tobytes())


def write_job_description(options: Options, reader: VideoReader) -> None:
    """Write job.json: the library versions, the options and the properties of the video."""
    if options.debug_directory is None:
        return
    distributions = packages_distributions()
    names = ["unburn", *(name for module in _REPORTED_MODULES for name in distributions.get(module, []))]
    description = {
        "platform": f"Python {platform.python_version()} on {platform.platform()}",
        "versions": {name: version(name) for name in names},
        "options": asdict(options),
        "video": asdict(reader.get_video_info()) | reader.describe_format(),
    }
    write_debug_json(options, "job.json", description)
