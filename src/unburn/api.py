"""The public functions. Heavy libraries load on the first call, not on import."""

from collections.abc import Generator, Iterable
from os import PathLike, fspath
from pathlib import Path

from unburn.devices import ComputeSettings
from unburn.errors import UsageError
from unburn.options import Options
from unburn.results import Mode, PartialResultCallback, ProgressCallback, Result

FilePath = str | PathLike[str]

_DEFAULT_OPTIONS = Options()


def _raise_on_error(result: Result) -> Result:
    if error := result.error:
        error.result = result
        raise error
    return result


def _run_single_job(
    mode: Mode,
    video: FilePath,
    output: FilePath | None,
    options: Options,
    progress: ProgressCallback | None,
    on_partial_result: PartialResultCallback | None = None,
) -> Result:
    from unburn.pipeline import job
    from unburn.pipeline.output_plan import OutputPlan

    plan = OutputPlan.from_output(Path(video), None if output is None else fspath(output), mode, options)
    return _raise_on_error(job.run_job(plan, progress, on_partial_result))


def process(
    video: FilePath,
    output: FilePath | None = None,
    options: Options = _DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> Result:
    """Write subtitles and the clean video from one scan. `output` is the video's path or a directory."""
    return _run_single_job("both", video, output, options, progress)


def extract(
    video: FilePath,
    output: FilePath | None = None,
    options: Options = _DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
    *,
    found: PartialResultCallback | None = None,
) -> Result:
    """Write subtitles. `output` is a directory, or a file whose extension selects the format."""
    return _run_single_job("extract", video, output, options, progress, found)


def erase(
    video: FilePath,
    output: FilePath | None = None,
    options: Options = _DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> Result:
    """Write the video without its text."""
    return _run_single_job("erase", video, output, options, progress)


def read(
    video: FilePath, options: Options = _DEFAULT_OPTIONS, progress: ProgressCallback | None = None
) -> Result:
    """Detect and recognize the text without writing outputs."""
    from unburn.pipeline import diagnostics, job

    options = diagnostics.select_debug_subdirectory(options, Path(video))
    settings = ComputeSettings(options.device)
    reader = job.open_video(Path(video), options, settings)
    result = job.analyze_video(reader, options, settings, True, progress)
    job.record_decode_error(result, reader)
    return _raise_on_error(result)


def preview(video: FilePath, output: FilePath, options: Options = _DEFAULT_OPTIONS) -> Result:
    """Write a contact sheet of before and after crops sampled across the video."""
    from unburn.pipeline.preview import write_contact_sheet

    return write_contact_sheet(Path(video), Path(output), options)


def process_many(
    inputs: Iterable[FilePath],
    output: FilePath | None = None,
    options: Options = _DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
    *,
    mode: Mode = "both",
    jobs: int = 1,
    scheduler: str | None = None,
) -> Generator[Result]:
    """Process files and directories, yielding results in completion order. Errors are in the results."""
    from unburn.pipeline import batch, executors

    if jobs < 1:
        raise UsageError(f"--jobs must be at least 1, not {jobs}.")
    plans = batch.create_plans(
        [Path(path) for path in inputs], Path(output) if output else None, mode, options
    )
    if not plans:
        raise UsageError("No videos or images were found in the inputs; check the directory name.")
    if scheduler:
        return executors.run_on_cluster(plans, scheduler)
    return executors.run_locally(plans, jobs, progress)
