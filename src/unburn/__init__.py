"""Find text burned into video, read it into subtitle files and erase it."""

import os

from unburn.api import erase, extract, preview, process, process_many, read
from unburn.errors import UnburnError
from unburn.options import Options
from unburn.overlays import Kind, Overlay
from unburn.results import Result

# ONNX Runtime reads this variable and starts its telemetry on import. The modules above import it lazily,
# and every entry point, local worker and Dask worker imports this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Kind",
    "Options",
    "Overlay",
    "Result",
    "UnburnError",
    "erase",
    "extract",
    "preview",
    "process",
    "process_many",
    "read",
]
