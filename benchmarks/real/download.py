"""Downloads the benchmark's clips from their repositories: python download.py FOOTAGE."""

import json
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

from score import CLIP_DIRECTORY


def download_clips(footage_directory: Path) -> None:
    footage_directory.mkdir(parents=True, exist_ok=True)
    for manifest_path in sorted(CLIP_DIRECTORY.glob("*.json")):
        clip = json.loads(manifest_path.read_bytes())
        path = footage_directory / (manifest_path.stem + Path(clip["path"]).suffix)
        if not path.exists():
            url = f"https://raw.githubusercontent.com/{clip['repository']}/{clip['commit']}/{quote(clip['path'])}"
            with urlopen(url) as response:
                path.write_bytes(response.read())


if __name__ == "__main__":
    download_clips(Path(sys.argv[1]))
