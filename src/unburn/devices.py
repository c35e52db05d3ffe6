"""The compute resources of a job: an inference device and a thread count."""

from dataclasses import dataclass, field, replace
from typing import Self

from unburn.concurrency import get_cpu_count

DEVICES = {
    "cpu": ("CPUExecutionProvider", "onnxruntime"),
    "cuda": ("CUDAExecutionProvider", "the onnxruntime-gpu package in place of onnxruntime"),
    "coreml": ("CoreMLExecutionProvider", "macOS"),
    "directml": ("DmlExecutionProvider", "Windows and the onnxruntime-directml package"),
}
"""For each device: its ONNX Runtime execution provider, and what that provider requires."""


@dataclass(frozen=True, slots=True)
class ComputeSettings:
    """The device that runs the models, and the number of threads that the caller may occupy."""

    device: str = "cpu"
    thread_count: int = field(default_factory=get_cpu_count)

    def limit_threads(self, max_count: int) -> Self:
        """Return a copy with at most `max_count` threads, and at least one."""
        return replace(self, thread_count=max(1, min(self.thread_count, max_count)))
