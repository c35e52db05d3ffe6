"""Burn each case's captions into its footage with FFmpeg and libass, and save the ground truth."""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

from caption_styles import create_caption_script, create_watermark_script
from suite import Case

BT709 = ["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709"]
LOSSLESS = ["-c:v", "libx264", "-preset", "ultrafast", "-qp", "0", "-pix_fmt", "yuv420p"]


def run_ffmpeg(*args: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, args)], check=True, cwd=cwd)


def get_encoder_arguments(case: Case) -> list[str]:
    """Return the FFmpeg arguments of the lossy encoding in which a user would receive the video."""
    return [
        "-c:v",
        "libx264",
        "-preset",
        "faster",
        "-crf",
        str(case.crf),
        "-g",
        str(case.fps * 4),
        "-pix_fmt",
        "yuv420p",
        *BT709,
    ]


def require_font(case: Case) -> None:
    font_list = subprocess.run(["fc-list", case.font], capture_output=True, check=True).stdout
    if not font_list:
        raise SystemExit(f"{case.name}: the font {case.font!r} is not installed; see docs/benchmarks.md")


def encode_clean_video(case: Case) -> None:
    width, height = case.size
    scale_filter = (
        f"scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height},setsar=1"
    )
    inputs = [arg for file, _, _ in case.scenes for arg in ("-i", file.resolve())]
    graph = [
        f"[{i}:v:0]trim=start_frame={first}:end_frame={first + count},{scale_filter},format=yuv420p[s{i}]"
        for i, (_, first, count) in enumerate(case.scenes)
    ]
    watermark_path = case.get_truth_path("mark.ass")
    create_watermark_script(case).ass.save(str(watermark_path))
    joined = "".join(f"[s{i}]" for i in range(len(case.scenes)))
    graph.append(f"{joined}concat=n={len(case.scenes)},settb=1/{case.fps},setpts=N,ass={watermark_path.name}")
    run_ffmpeg(
        *inputs,
        "-filter_complex",
        ";".join(graph),
        "-an",
        "-r",
        str(case.fps),
        *LOSSLESS,
        *BT709,
        case.get_truth_path("clean.mp4"),
        cwd=watermark_path.parent,
    )


def render_alpha(case: Case) -> None:
    """Compute caption opacity from the difference between renderings on white and on black."""
    ass = case.get_truth_path("ass")
    render_filter = f"s={case.size[0]}x{case.size[1]}:r={case.fps},format=gbrp,ass={ass.name},extractplanes=g"
    graph = (
        f"color=white:{render_filter}[w];color=black:{render_filter}[b];[w][b]blend=difference,lut=c0=255-val"
    )
    run_ffmpeg(
        "-filter_complex",
        graph,
        "-frames:v",
        str(case.frame_count),
        "-c:v",
        "png",
        "-compression_level",
        "1",
        "-pix_fmt",
        "gray",
        case.get_truth_path("alpha.mov"),
        cwd=ass.parent,
    )


def build_case(case: Case) -> None:
    require_font(case)
    for path in case.video, case.get_truth_path("json"):
        path.parent.mkdir(parents=True, exist_ok=True)
    encode_clean_video(case)
    script, ass = create_caption_script(case), case.get_truth_path("ass")
    script.ass.save(str(ass))
    seconds = case.frame_count / case.fps
    run_ffmpeg(
        "-i",
        case.get_truth_path("clean.mp4"),
        "-f",
        "lavfi",
        "-i",
        f"sine=d={seconds}",
        "-vf",
        f"ass={ass.name}",
        *get_encoder_arguments(case),
        "-c:a",
        "aac",
        case.video,
        cwd=ass.parent,
    )
    render_alpha(case)
    cues = [asdict(cue) for cue in script.cues]
    case.get_truth_path("json").write_text(json.dumps(cues, ensure_ascii=False, indent=1), "utf-8")
