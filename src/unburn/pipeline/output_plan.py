"""The paths that a job reads and writes."""

import glob
import hashlib
import json
import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from unburn.errors import OutputError
from unburn.file_io import get_file_signature
from unburn.formats import FORMATS, parse_format_name
from unburn.options import Options, parse_name_list
from unburn.results import Mode

OUTPUT_SUFFIXES = {
    input_suffix: output_suffix
    for output_suffix, input_suffixes in {
        ".mkv": ".asf .dvr-ms .mk3d .nut .ogm .ogv .rm .rmvb .wtv .y4m",
        ".mov": ".dv .mxf .qt",
        ".mp4": ".3g2 .f4v",
        ".mpg": ".m1v .m2p .m2v .mpe .vob .vro",
        ".ts": ".m2t .tod .tp .trp",
        ".avi": ".divx",
        ".jpg": ".jfif .jpe",
    }.items()
    for input_suffix in input_suffixes.split()
}
"""The default output extension for each input extension that has no muxer of its own."""

_FILE_OPTION_NAMES = ("overlays", "replacements", "reader", "eraser")
# These options do not affect the content of an output, or enter the key in a normalised form.
_UNKEYED_OPTION_NAMES = ("overwrite", "formats", "device", "debug_directory", "start", "end", "kinds")


def compute_digest(value: Any) -> str:
    """Return a short hash of the JSON form of `value`."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class OutputPlan:
    """The input, outputs and options of one job. `texts` maps each subtitle format to its path."""

    input_path: Path
    video_path: Path | None
    text_paths: dict[str, Path]
    options: Options

    @classmethod
    def from_stem(cls, input_path: Path, stem: Path, mode: Mode, options: Options) -> Self:
        """Create a plan with the default file names, which all begin with `stem`."""
        suffix = OUTPUT_SUFFIXES.get(input_path.suffix.lower(), input_path.suffix or ".mkv")
        video_path = None if mode == "extract" else stem.with_name(f"{stem.name}.clean{suffix}")
        format_names = [] if mode == "erase" else select_formats(options) or ["srt"]
        text_paths = {name: stem.with_name(f"{stem.name}.{name}") for name in format_names}
        return cls(input_path, video_path, text_paths, options)

    @classmethod
    def from_output(cls, input_path: Path, output: Path | str | None, mode: Mode, options: Options) -> Self:
        """Create a plan for `output`: a file, a directory, or None for the input's directory."""
        if output is None:
            return cls.from_stem(input_path, input_path.parent / input_path.stem, mode, options)
        output_path = Path(output)
        if output_path.is_dir() or str(output).endswith(("/", os.sep)) or not output_path.suffix:
            return cls.from_stem(input_path, output_path / input_path.stem, mode, options)
        stem = output_path.with_name(output_path.stem.removesuffix(".clean") or "clean")
        plan = cls.from_stem(input_path, stem, mode, options)
        if mode != "extract":
            return replace(plan, video_path=output_path)
        text_paths = {name: output_path.with_suffix(f".{name}") for name in select_formats(options)}
        return replace(plan, text_paths=text_paths | {parse_format_name(output_path.suffix): output_path})

    @property
    def primary_path(self) -> Path:
        """The output that identifies the job's work directory and manifest."""
        return self.output_paths[0]

    @property
    def output_paths(self) -> list[Path]:
        """The planned outputs, video first, without the stream numbers of --split."""
        return [path for path in (self.video_path, *self.text_paths.values()) if path]

    @property
    def input_paths(self) -> list[Path]:
        """Every file that the job reads, video first."""
        return [self.input_path, *self._get_option_files().values()]

    def _get_option_files(self) -> dict[str, Path]:
        """Return the files that options name. `--reader tesseract` names none."""
        values = {name: getattr(self.options, name) for name in _FILE_OPTION_NAMES}
        return {
            name: Path(value)
            for name, value in values.items()
            if value and (name, str(value).lower()) != ("reader", "tesseract")
        }

    def make_absolute(self) -> Self:
        """Return a plan that does not depend on the working directory."""
        option_paths: dict[str, Any] = {
            name: path.absolute() for name, path in self._get_option_files().items()
        }
        if self.options.debug_directory is not None:
            option_paths["debug_directory"] = Path(self.options.debug_directory).absolute()
        return replace(
            self,
            input_path=self.input_path.absolute(),
            video_path=self.video_path and self.video_path.absolute(),
            text_paths={name: path.absolute() for name, path in self.text_paths.items()},
            options=replace(self.options, **option_paths),
        )

    def get_related_primary_paths(self) -> list[Path]:
        """Return the primary output of every mode and format, for a plan with default file names."""
        stem_name = self.video_path.stem.removesuffix(".clean") if self.video_path else self.primary_path.stem
        options = replace(self.options, formats=FORMATS)
        return self.from_stem(
            self.input_path, self.primary_path.with_name(stem_name), "both", options
        ).output_paths

    def is_split(self, format_name: str) -> bool:
        return self.options.split and format_name != "json"

    def get_split_path(self, format_name: str, stream_number: int) -> Path:
        path = self.text_paths[format_name]
        return path.with_name(f"{path.stem}.{stream_number}{path.suffix}")

    def find_existing_outputs(self) -> list[Path]:
        """Return the existing files that the job could replace."""
        paths = [self.video_path] if self.video_path else []
        for format_name, path in self.text_paths.items():
            if self.is_split(format_name):
                matches = path.parent.glob(f"{glob.escape(path.stem)}.[0-9]*{path.suffix}")
                paths += [match for match in matches if match.stem[len(path.stem) + 1 :].isdecimal()]
            else:
                paths.append(path)
        return [path for path in paths if os.path.lexists(path)]

    def validate_outputs(self, replaceable_paths: frozenset[Path] = frozenset()) -> None:
        """Raise OutputError if an output is an input, or exists and may not be replaced."""
        for path in self.find_existing_outputs():
            if path.is_dir():
                raise OutputError(f"{path} is a directory; move it, or set another output with -o.")
            for name, input_path in {"": self.input_path, **self._get_option_files()}.items():
                if path.exists() and input_path.exists() and path.samefile(input_path):
                    role = f"the input of --{name}" if name else "the input"
                    raise OutputError(
                        f"{path} is {role}, which is never replaced; set another output with -o."
                    )
            if not self.options.overwrite and path not in replaceable_paths:
                raise OutputError(
                    f"{path} already exists; add --overwrite to replace it, or set another output with -o."
                )

    def compute_settings_key(self) -> str:
        """Hash the state of the input files and the options that affect the outputs.

        Options at their default are omitted, so the key stays valid when a release adds an option.
        """
        default_options = Options()
        settings = {
            field.name: value
            for field in fields(Options)
            if field.name not in _UNKEYED_OPTION_NAMES
            and (value := getattr(self.options, field.name)) not in (getattr(default_options, field.name), [])
        }
        settings |= {name: get_file_signature(path) for name, path in self._get_option_files().items()}
        settings["time_range"] = self.options.get_time_range()
        settings["kinds"] = self.options.kinds and sorted(self.options.get_kinds())
        return compute_digest(
            [self.input_path.name, get_file_signature(self.input_path), sorted(settings.items())]
        )

    def compute_cache_key(self) -> str:
        """Hash the settings and the output names. The unburn version is not included."""
        return compute_digest([self.compute_settings_key(), sorted(path.name for path in self.output_paths)])


def select_formats(options: Options) -> list[str]:
    return [parse_format_name(name) for name in parse_name_list(options.formats)]
