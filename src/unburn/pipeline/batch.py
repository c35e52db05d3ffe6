"""Batches: find the input files, assign unique outputs, and run or skip each job."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from unburn.errors import OutputError, UnburnError, UsageError
from unburn.media.writer import MUXERS
from unburn.options import Options
from unburn.pipeline import job
from unburn.pipeline.manifest import (
    Manifest,
    find_cached_summary,
    read_manifest,
    read_related_manifests,
)
from unburn.pipeline.output_plan import OUTPUT_SUFFIXES, OutputPlan
from unburn.pipeline.work_directory import find_interrupted_outputs
from unburn.results import Mode, ProgressCallback, Result

logger = logging.getLogger(__name__)

_MEDIA_SUFFIXES = {f".{suffix}" for suffix in MUXERS}.union(OUTPUT_SUFFIXES)


def find_media_files(directory: Path, output_directory: Path | None) -> Iterator[Path]:
    """Yield the media files under `directory`, except hidden files and unburn's outputs."""
    excluded_directory = output_directory.resolve() if output_directory else None
    for parent_name, directory_names, file_names in os.walk(directory):
        parent = Path(parent_name)
        directory_names[:] = sorted(
            name
            for name in directory_names
            if not name.startswith(".") and (parent / name).resolve() != excluded_directory
        )
        stems = {Path(name).stem for name in file_names if Path(name).suffix.lower() in _MEDIA_SUFFIXES}
        stems.update(file_names)
        for path in sorted(parent / name for name in file_names if not name.startswith(".")):
            if path.suffix.lower() not in _MEDIA_SUFFIXES:
                logger.debug("Ignoring %s: not a known video or image extension", path)
            elif path.stem.endswith(".clean") and (
                path.stem.removesuffix(".clean") in stems or path in read_manifest(path).unmodified_paths
            ):
                logger.debug("Ignoring %s: an output of unburn", path)
            else:
                yield path


def _normalize_path(path: Path) -> str:
    """Return a string that is equal for paths that collide on a case-insensitive file system."""
    return str(path.parent.resolve() / path.name).casefold()


def _assign_output_directories(inputs: Sequence[Path], output: Path | None) -> list[tuple[Path, Path]]:
    """Return each distinct input file with the directory of its outputs."""
    has_several_directories = sum(path.is_dir() for path in inputs) > 1
    assignments: dict[Path, tuple[Path, Path]] = {}
    for argument in inputs:
        is_directory = argument.is_dir()
        for path in find_media_files(argument, output) if is_directory else [argument]:
            subdirectory = path.parent.relative_to(argument) if is_directory else Path()
            if has_several_directories and is_directory:
                subdirectory = argument.resolve().name / subdirectory
            output_directory = output / subdirectory if output else path.parent
            assignments.setdefault(path.parent.resolve() / path.name, (path, output_directory))
    return list(assignments.values())


def create_plans(
    inputs: Sequence[Path], output: Path | None, mode: Mode, options: Options
) -> list[OutputPlan]:
    """Create a plan for each input file. No output is shared by two plans or is an input."""
    if options.overlays:
        raise UsageError("--overlays applies to one video; give exactly one input file.")
    if output and (
        output.is_file() or (output.suffix.lower() in _MEDIA_SUFFIXES | {".srt"} and not output.is_dir())
    ):
        raise UsageError(f"With several inputs, -o must be a directory, but {output} is a file name.")
    assignments = _assign_output_directories(inputs, output)
    stem_counts = Counter(_normalize_path(directory / path.stem) for path, directory in assignments)
    reserved_paths = {_normalize_path(alias) for path, _ in assignments for alias in (path, path.resolve())}
    created_plans = []
    for path, directory in assignments:
        stem = path.stem if stem_counts[_normalize_path(directory / path.stem)] == 1 else path.name
        for number in count(1):
            plan = OutputPlan.from_stem(
                path, directory / (stem if number == 1 else f"{stem}-{number}"), mode, options
            )
            output_paths = set(map(_normalize_path, plan.output_paths))
            if reserved_paths.isdisjoint(output_paths):
                break
        reserved_paths |= output_paths
        created_plans.append(plan)
    return created_plans


def _find_replaceable_paths(plan: OutputPlan, manifests: list[Manifest]) -> frozenset[Path]:
    """Return the unmodified outputs of earlier runs on the same input.

    Raises OutputError if `plan` would replace the output of another input without --overwrite.
    """
    replaceable_paths = frozenset(
        path for manifest in manifests if manifest.matches_input(plan) for path in manifest.unmodified_paths
    )
    for manifest in [] if plan.options.overwrite else manifests:
        conflicts = manifest.unmodified_paths.intersection(plan.find_existing_outputs()) - replaceable_paths
        if conflicts and manifest.input_path:
            raise OutputError(
                f"{min(conflicts)} is the output of {manifest.input_path.resolve()}, "
                f"not of {plan.input_path}; "
                "set another output directory with -o, or add --overwrite to replace it."
            )
    return replaceable_paths


def run_or_skip_job(
    plan: OutputPlan, progress: ProgressCallback | None = None, thread_count: int | None = None
) -> Result:
    """Run `plan` unless a manifest records it as finished. Errors are returned in the result."""
    try:
        manifests = read_related_manifests(plan)
        must_run = plan.options.overwrite or find_interrupted_outputs(plan.primary_path, plan.input_path)
        if not must_run and (summary := find_cached_summary(plan, manifests)):
            logger.info("Skipping %s: finished by an earlier run", plan.input_path)
            outputs = [plan.primary_path.with_name(Path(name).name) for name in summary["outputs"]]
            summary |= {"input": str(plan.input_path), "outputs": list(map(str, outputs))}
            return Result(plan.input_path, outputs=outputs, cached_summary=summary)
        replaceable_paths = _find_replaceable_paths(plan, manifests)
        return job.run_job(
            plan,
            progress,
            replaceable_paths=replaceable_paths,
            write_manifest=True,
            thread_count=thread_count,
        )
    except UnburnError as error:
        return Result(plan.input_path, error=error)
    except Exception as error:  # one file must not abort the batch
        logger.debug("Unexpected error in %s", plan.input_path, exc_info=True)
        return create_failure_result(plan, error)


def create_failure_result(plan: OutputPlan, error: BaseException) -> Result:
    message = f"{plan.input_path} failed unexpectedly ({error!r}); please report it."
    return Result(plan.input_path, error=UnburnError(message))
