import os
import shutil

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for tests that import RapidOCR before unburn
settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def _two_cue_clip(tmp_path_factory):
    from clips import CaptionSpec, create_clip

    captions = [CaptionSpec(4, 16, "Hello there."), CaptionSpec(20, 32, "See you on Friday!")]
    return create_clip(tmp_path_factory.mktemp("talk") / "talk.mp4", captions, frames=36)


@pytest.fixture
def two_cue_video(_two_cue_clip, tmp_path):
    """A short clip with two cues, alone in the test's temporary directory."""
    return shutil.copy(_two_cue_clip.path, tmp_path / "talk.mp4")


@pytest.fixture
def expected_srt():
    return "1\n00:00:00,160 --> 00:00:00,640\nHello there.\n\n2\n00:00:00,800 --> 00:00:01,280\nSee you on Friday!\n\n"
