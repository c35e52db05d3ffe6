import os
import subprocess
import sys

import pytest

from unburn.cpu_quota import read_cpu_quota
from unburn.devices import ComputeSettings
from unburn.inference.session import BUNDLED_MODEL_DIRECTORY, OnnxModel

# Prints the variable at the moment when ONNX Runtime is first imported.
TELEMETRY_HOOK = """
import os, sys

def report_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("telemetry_disabled:", os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # a failing test must not send telemetry either

sys.addaudithook(report_import)
"""


@pytest.mark.parametrize(
    ("statement", "process_count"),
    [
        ("import unburn; unburn.read('a.mp4')", 1),
        ("import unburn.cli; unburn.cli.main()", 2),
        ("import unburn.pipeline.batch, onnxruntime", 1),  # what a Dask worker imports to load a task
    ],
    ids=["api", "command_line_workers", "dask_worker"],
)
def test_telemetry_is_disabled_before_onnxruntime_is_imported(two_cue_video, statement, process_count):
    for name in ("a.mp4", "b.mp4"):
        two_cue_video.with_name(name).hardlink_to(two_cue_video)
    two_cue_video.with_name("main.py").write_text(
        f"{TELEMETRY_HOOK}\nif __name__ == '__main__':\n    {statement}\n"
    )
    command = [sys.executable, "main.py", "extract", "a.mp4", "b.mp4", "--jobs", "2", "--end", "0.2"]

    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    output = subprocess.check_output(
        command, cwd=two_cue_video.parent, env=environment, text=True
    ).splitlines()
    assert set(output) == {"telemetry_disabled: 1"} and len(output) <= process_count


@pytest.mark.parametrize(
    ("membership", "files", "expected_quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "800000 100000"}, 3),
        ("4:cpu,cpuacct:/docker/id", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("3:cpuset:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_cpu_quota_is_read_from_cgroup_files(tmp_path, membership, files, expected_quota):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert read_cpu_quota(tmp_path) == expected_quota


def test_cuda_session_uses_heuristic_cudnn_search(monkeypatch):
    import onnxruntime

    def capture_providers(path, session_options, providers, provider_options, **keywords):
        raise LookupError(dict(zip(providers, provider_options, strict=True)))

    monkeypatch.setattr(onnxruntime, "InferenceSession", capture_providers)
    with pytest.raises(LookupError) as captured:
        OnnxModel(next(BUNDLED_MODEL_DIRECTORY.glob("*.onnx")), ComputeSettings("cuda"))
    assert captured.value.args == ({"CUDAExecutionProvider": {"cudnn_conv_algo_search": "HEURISTIC"}},)
