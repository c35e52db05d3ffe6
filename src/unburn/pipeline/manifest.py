"""Batch manifests record which input and options produced each output, for skipping and replacing."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unburn.file_io import get_file_signature, write_atomically
from unburn.pipeline.output_plan import OutputPlan, compute_digest

MANIFEST_DIRECTORY = ".unburn"
_MANIFEST_VERSION = 2
_VERSION_1_OPTION_NAMES = (
    "kinds regions start end overlays replacements formats split lossless codec crf preset embed overwrite "
    "lang reader spelling keyframes eraser device"
)


@dataclass(frozen=True)
class Manifest:
    """One manifest. The default value stands for a manifest that is missing or malformed."""

    key: str = ""
    settings_key: str = ""
    summary: dict[str, Any] | None = None
    input_path: Path | None = None
    input_signature: list[int] | None = None
    output_paths: frozenset[Path] = frozenset()
    unmodified_paths: frozenset[Path] = (
        frozenset()
    )  # the outputs whose size and modification time are unchanged

    def matches_key(self, plan: OutputPlan) -> bool:
        """Return True if the manifest records the input state, options and outputs of `plan`."""
        return self.key in (plan.compute_cache_key(), _compute_version_1_key(plan))

    def matches_input(self, plan: OutputPlan) -> bool:
        """Return True if the manifest records the input of `plan`, even if it was moved or modified."""
        if self.input_path and self.input_path.resolve() == plan.input_path.resolve():
            return True
        return self.matches_key(plan) or (
            self.input_signature is not None and self.input_signature == get_file_signature(plan.input_path)
        )


def _get_manifest_path(primary_path: Path) -> Path:
    name_digest = hashlib.sha256(os.fsencode(primary_path.name)).hexdigest()[:20]
    return primary_path.parent / MANIFEST_DIRECTORY / f"{name_digest}.json"


def _compute_version_1_key(plan: OutputPlan) -> str:
    """Return the key that unburn 0.4.0 stored for `plan` in a version 1 manifest."""
    settings = {name: getattr(plan.options, name) for name in _VERSION_1_OPTION_NAMES.split()}
    settings |= dict.fromkeys(["overwrite", "formats", "device", "start"]) | {
        "end": plan.options.get_time_range()
    }
    settings["kinds"] = plan.options.kinds and sorted(plan.options.get_kinds())
    signatures = [signature for path in plan.input_paths if (signature := get_file_signature(path))]
    output_names = [path.name for path in plan.output_paths]
    return compute_digest(["0.4.0", plan.input_path.name, signatures, output_names, settings])


def _find_version_1_input(summary: dict[str, Any]) -> str | None:
    """Return the input path relative to the output directory, or absolute.

    Version 1 has only the paths as typed. Return None if the result depends on the working directory of
    the run that wrote the manifest.
    """
    if Path(summary["input"]).is_absolute():
        return summary["input"]
    output_directory = Path(summary["outputs"][0]).parent if summary["outputs"] else None
    if output_directory == Path(summary["input"]).parent:
        return Path(summary["input"]).name
    if output_directory is None or output_directory.is_absolute() or ".." in output_directory.parts:
        return None
    return os.path.relpath(summary["input"], output_directory)


def read_manifest(primary_path: Path) -> Manifest:
    """Load the manifest of the job whose primary output is `primary_path`."""
    try:
        document = json.loads(_get_manifest_path(primary_path).read_bytes())
        summary = document["summary"]
        input_name = _find_version_1_input(summary) if document["version"] == 1 else document["input"]
        signatures = {primary_path.with_name(name): value for name, value in document["files"].items()}
        return Manifest(
            document["key"],
            document.get("settings_key", ""),
            summary,
            primary_path.parent / input_name if input_name else None,
            document.get("input_signature"),
            frozenset(signatures),
            frozenset(path for path, value in signatures.items() if get_file_signature(path) == value),
        )
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return Manifest()


def read_related_manifests(plan: OutputPlan) -> list[Manifest]:
    """Load the manifests of every mode and format that can have written an output of `plan`."""
    return [manifest for path in plan.get_related_primary_paths() if (manifest := read_manifest(path)).key]


def find_cached_summary(plan: OutputPlan, related_manifests: list[Manifest]) -> dict[str, Any] | None:
    """Return the summary of a finished run of `plan` whose outputs all exist, or None."""
    manifest = read_manifest(plan.primary_path)
    if not (manifest.matches_key(plan) and all(path.is_file() for path in manifest.output_paths)):
        return None
    # A user's edit does not invalidate the run, but an output rewritten with other settings does.
    modified_paths = manifest.output_paths - manifest.unmodified_paths
    if any(
        other.unmodified_paths & modified_paths and other.settings_key != plan.compute_settings_key()
        for other in related_manifests
    ):
        return None
    return manifest.summary


def write_manifest_file(
    plan: OutputPlan, key: str, settings_key: str, output_paths: list[Path], summary: dict[str, Any]
) -> None:
    """Record a finished job. `key` and `settings_key` are those computed when the job started."""
    input_path = plan.input_path.resolve()
    try:
        input_name = os.path.relpath(input_path, plan.primary_path.parent.resolve())
    except ValueError:  # on Windows, the input is on another drive
        input_name = str(input_path)
    document = {
        "version": _MANIFEST_VERSION,
        "key": key,
        "settings_key": settings_key,
        "input": input_name,
        "input_signature": get_file_signature(plan.input_path),
        "files": {path.name: get_file_signature(path) for path in output_paths},
        "summary": summary,
    }
    write_atomically(_get_manifest_path(plan.primary_path), json.dumps(document).encode())
