"""Input videos for the throughput benchmark, built from clean footage with FFmpeg."""

import random
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pysubs2

WORDS = (
    "after again always answer before bridge coffee could dinner evening family garden harbour island "
    "journey kitchen letter market morning never office people question river station thought under "
    "village weather window winter yesterday the and we you it is was not to of"
)


@dataclass(frozen=True)
class Case:
    height: int
    seconds: int
    text: str  # dense, sparse, none, page or ticker
    loop_count: int = 1
    copy_count: int = 1


CASES = {
    "2 seconds": Case(720, 2, "dense"),
    "360p": Case(360, 20, "dense"),
    "720p": Case(720, 10, "dense"),
    "1080p": Case(1080, 6, "dense"),
    "4K": Case(2160, 2, "dense"),
    "sparse": Case(720, 20, "sparse"),
    "no captions": Case(720, 20, "none"),
    "page of text": Case(720, 10, "page"),
    "ticker": Case(720, 10, "ticker"),
    "20 minutes": Case(360, 60, "sparse", loop_count=20),
    "200 files": Case(360, 1, "dense", copy_count=200),
}


def run_ffmpeg(*args: object, directory: Path | None = None) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, args)], check=True, cwd=directory)


def _create_script(case: Case) -> pysubs2.SSAFile:
    rng, script = random.Random(0), pysubs2.SSAFile()
    script.info.update(PlayResX="1280", PlayResY="720", WrapStyle="2")
    script.styles["Default"] = pysubs2.SSAStyle(fontname="DejaVu Sans", fontsize=42, shadow=0, marginv=40)

    def add_event(start: int, duration_ms: int, word_count: int, tags: str = "") -> None:
        text = " ".join(rng.choices(WORDS.split(), k=word_count)).capitalize()
        script.append(pysubs2.SSAEvent(start, start + duration_ms, text=f"{{{tags}}}{text}."))

    total_ms = case.seconds * 1000
    for start in range(0, total_ms, {"dense": 2400, "sparse": 10_000}.get(case.text, 5000)):
        if case.text in ("dense", "sparse"):
            add_event(start + 120, 2200, rng.randint(4, 7))
        for row in range(20 * (case.text == "page")):
            add_event(start, 5000, 12, rf"\an7\pos(40,{30 + 33 * row})\fs26\bord0\c&H202020&")
    if case.text == "ticker":
        add_event(0, total_ms, 80, rf"\an4\fs34\move(0,690,{-160 * case.seconds},690)")
    return script


def build_input(case: Case, footage: list[Path], directory: Path) -> Path:
    """Return the case's video, or its directory of copies. Shots and GOPs last four seconds."""
    target = directory / ("many" if case.copy_count > 1 else "video.mp4")
    if target.exists():
        return target
    directory.mkdir(parents=True, exist_ok=True)
    shots = random.Random(case.seconds).choices(footage, k=-(-case.seconds // 4))
    size = f"{case.height * 16 // 9}:{case.height}"
    scale_filter = f"fps=25,scale={size}:force_original_aspect_ratio=increase,crop={size},setsar=1"
    graph = "".join(f"[{n}:v]{scale_filter}[v{n}];" for n in range(len(shots)))
    graph += "".join(f"[v{n}]" for n in range(len(shots))) + f"concat={len(shots)}"
    graph += {"page": ",drawbox=c=white:t=fill", "ticker": ",drawbox=y=660:h=60:c=navy:t=fill"}.get(
        case.text, ""
    )
    _create_script(case).save(directory / "text.ass")
    inputs = [part for shot in shots for part in ("-stream_loop", -1, "-t", 4, "-i", shot.resolve())]
    encoder_arguments = (
        "-t",
        case.seconds,
        "-an",
        "-crf",
        21,
        "-preset",
        "veryfast",
        "-g",
        100,
        "-pix_fmt",
        "yuv420p",
    )
    run_ffmpeg(
        *inputs,
        "-filter_complex",
        f"{graph},ass=text.ass",
        *encoder_arguments,
        "once.mp4",
        directory=directory,
    )
    if case.copy_count == 1:
        run_ffmpeg("-stream_loop", case.loop_count - 1, "-i", directory / "once.mp4", "-c", "copy", target)
    else:
        target.mkdir()
        for index in range(case.copy_count):
            shutil.copy(directory / "once.mp4", target / f"{index}.mp4")
    return target
