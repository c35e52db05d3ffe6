"""One job: open the input, find its overlays, and write the outputs."""

import logging
from collections import defaultdict
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from unburn.concurrency import get_cpu_count
from unburn.cues.bilingual import split_by_script
from unburn.devices import ComputeSettings
from unburn.errors import DamagedVideoError, InputError, OutputError, UnreadableScriptError, UsageError
from unburn.file_io import get_file_signature
from unburn.formats import render_format
from unburn.formats.overlay_file import serialize_document
from unburn.inference.session import validate_device
from unburn.media.video_reader import VideoReader
from unburn.options import Options
from unburn.overlays import Kind, Overlay
from unburn.pipeline.diagnostics import select_debug_subdirectory, write_debug_json, write_job_description
from unburn.pipeline.erasing import EraseStage
from unburn.pipeline.keyframes import read_keyframes
from unburn.pipeline.manifest import write_manifest_file
from unburn.pipeline.output_plan import OutputPlan
from unburn.pipeline.scanning import find_overlays
from unburn.pipeline.work_directory import WorkDirectory, find_interrupted_outputs, open_work_directory
from unburn.recognition.model_selection import RecognizerSet
from unburn.recognition.replacements import Replacements
from unburn.results import PartialResultCallback, ProgressCallback, Result
from unburn.timecode import format_timecode

logger = logging.getLogger(__name__)

UNREAD_TEXT = "[unreadable]"

_MIN_UNREAD_SECONDS = 0.25
_MAX_LISTED_TIME_COUNT = 10


def open_video(path: Path, options: Options, settings: ComputeSettings) -> VideoReader:
    """Open `path`, and validate the options that depend on the video or the machine."""
    validate_device(settings.device)
    reader = VideoReader(path, settings.thread_count)
    logger.info("Opened %s: %s", path, reader.describe_format())
    options.get_region_boxes(reader.display_bounds)
    if (start_time := options.get_time_range()[0]) >= reader.duration > 0:
        raise UsageError(
            f"--start ({format_timecode(start_time)}) is past the end of {path.name} "
            f"({format_timecode(reader.duration)})."
        )
    write_job_description(options, reader)
    return reader


def analyze_video(
    reader: VideoReader,
    options: Options,
    settings: ComputeSettings,
    recognize_text: bool,
    progress: ProgressCallback | None,
    work_directory: WorkDirectory | None = None,
    on_partial_result: PartialResultCallback | None = None,
) -> Result:
    """Find the overlays, and select those that become subtitle cues."""
    replacements = Replacements.load(Path(options.replacements)) if options.replacements else Replacements([])
    recognizers = None
    if recognize_text and not options.overlays:
        recognizers = RecognizerSet.from_options(settings, options.lang, options.reader, options.spelling)
    if options.keyframes and recognizers:
        overlays = read_keyframes(reader, options, settings, recognizers, progress)
    elif options.eraser and not recognize_text:
        overlays = []
    else:
        overlays = find_overlays(
            reader, options, settings, recognizers, progress, work_directory, on_partial_result
        )
    selected = [overlay for overlay in overlays if overlay.kind in options.get_kinds()]
    cues = [replace(cue, text=text) for cue in selected if (text := replacements(cue.text or "")).strip()]
    logger.info("Found %d overlays and %d cues in %s", len(overlays), len(cues), reader.path)
    for overlay in overlays:
        logger.debug("%s from %.3f to %.3f s: %r", overlay.kind, overlay.start, overlay.end, overlay.text)
    video_info = reader.get_video_info()
    if options.debug_directory is not None:
        write_debug_json(options, "overlays.json", serialize_document(overlays, video_info))
    unread = [cue for cue in selected if cue.kind is Kind.CAPTION and cue.text is None and recognizers]
    # A shorter cue is a frame of an animation or a false detection.
    unread = [cue for cue in unread if cue.end - cue.start >= _MIN_UNREAD_SECONDS]
    if unread and cues:  # without any other cue, no subtitle file is written
        cues += [replace(cue, text=UNREAD_TEXT, confidence=0.0) for cue in unread]
        cues.sort(key=lambda cue: cue.id)
    error = _create_unread_error(unread, reader.path, options) if unread else None
    return Result(reader.path, video_info, overlays, cues, error=error)


def _create_unread_error(unread: list[Overlay], path: Path, options: Options) -> UnreadableScriptError:
    times = [format_timecode(cue.start) for cue in unread[:_MAX_LISTED_TIME_COUNT]]
    times += ["later"] * (len(unread) > _MAX_LISTED_TIME_COUNT)
    remedy = "check --lang or --reader" if options.lang or options.reader else "set the language with --lang"
    return UnreadableScriptError(
        f"{len(unread)} of the captions in {path.name} could not be read, at {', '.join(times)}; "
        f"{remedy}, or type them in with `unburn review`. `unburn erase` removes text in any script."
    )


def record_decode_error(result: Result, reader: VideoReader) -> None:
    """Set `result.error` if `reader` encountered corrupt or truncated data."""
    if reader.decode_error:
        outcome = "the outputs contain all that could be decoded" if result.outputs else "the rest was read"
        result.error = DamagedVideoError(
            f"{reader.path} {reader.decode_error}, and {outcome}; use an intact copy if one exists."
        )


def _render_outputs(plan: OutputPlan, result: Result) -> dict[Path, str]:
    """Return the content of each subtitle or overlay file."""
    assert result.video_info
    cues_by_stream = defaultdict(list)
    for cue in result.cues:
        cues_by_stream[cue.stream].append(cue)
    contents: dict[Path, str] = {}
    for format_name, text_path in plan.text_paths.items():
        if format_name != "json" and result.error and not result.cues:
            continue  # an empty file would imply that the video has no captions
        cues_by_path = {text_path: result.cues}
        if plan.is_split(format_name):
            streams = [
                part for stream in sorted(cues_by_stream) for part in split_by_script(cues_by_stream[stream])
            ] or [[]]
            cues_by_path = {
                plan.get_split_path(format_name, number): cues for number, cues in enumerate(streams, 1)
            }
        for path, cues in cues_by_path.items():
            contents[path] = render_format(format_name, cues, result.overlays, result.video_info)
    return contents


def _check_input_unchanged(path: Path, initial_signature: list[int] | None) -> None:
    """Raise InputError if `path` was modified, because the stages may then have decoded different frames."""
    if get_file_signature(path) != initial_signature:
        raise InputError(
            f"{path} changed while it was being processed; wait until it is complete, then run unburn again."
        )


def run_job(
    plan: OutputPlan,
    progress: ProgressCallback | None = None,
    on_partial_result: PartialResultCallback | None = None,
    *,
    replaceable_paths: frozenset[Path] = frozenset(),
    write_manifest: bool = False,
    thread_count: int | None = None,
) -> Result:
    """Run `plan`. An error that still produces outputs is returned in the result; any other is raised.

    `replaceable_paths` may be replaced without --overwrite. `thread_count` defaults to the CPU count.
    """
    options = select_debug_subdirectory(plan.options, plan.input_path)
    if options.keyframes and plan.video_path:
        raise UsageError("--keyframes gives times too coarse for erasing; use it with `unburn extract`.")
    replaceable_paths |= find_interrupted_outputs(plan.primary_path, plan.input_path)
    settings = ComputeSettings(options.device, thread_count or get_cpu_count())
    input_signature = get_file_signature(plan.input_path)
    reader = open_video(plan.input_path, options, settings)
    plan.validate_outputs(replaceable_paths)
    erase_stage = EraseStage(reader, plan.video_path, options, settings) if plan.video_path else None
    cache_key, settings_key = plan.compute_cache_key(), plan.compute_settings_key()
    # Checkpoints are valid only for the version that wrote them.
    with open_work_directory(plan.primary_path, f"{version('unburn')}-{cache_key}") as work_directory:
        recognize_text = bool(plan.text_paths) or options.embed
        result = analyze_video(
            reader, options, settings, recognize_text, progress, work_directory, on_partial_result
        )
        temporary_paths: dict[Path, Path] = {}
        for index, (path, content) in enumerate(_render_outputs(plan, result).items()):
            temporary_paths[path] = work_directory.directory / f"draft-{index}"
            temporary_paths[path].write_bytes(content.encode())
        if erase_stage and plan.video_path:
            _check_input_unchanged(plan.input_path, input_signature)
            video_path = temporary_paths[plan.video_path] = work_directory.directory / "draft-video"
            try:
                result.residuals = erase_stage.write_video(
                    video_path, result.overlays, result.cues, progress, work_directory
                )
            except OutputError:
                _check_input_unchanged(plan.input_path, input_signature)  # the more useful diagnosis
                raise
        _check_input_unchanged(plan.input_path, input_signature)
        result.outputs = list(temporary_paths)
        record_decode_error(result, reader)
        plan.validate_outputs(replaceable_paths)
        work_directory.commit_outputs(plan.input_path, temporary_paths, replaceable_paths)
        if write_manifest:
            write_manifest_file(plan, cache_key, settings_key, result.outputs, result.summary())
    return result
