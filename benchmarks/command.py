"""Running the unburn command from the benchmarks."""

import json
import subprocess
import sys
from typing import Any

COMMAND = [sys.executable, "-m", "unburn"]


def run_unburn(*args: object) -> Any:
    """Run the command and return its standard output, parsed as JSON."""
    process = subprocess.run([*COMMAND, *map(str, args)], check=True, stdout=subprocess.PIPE)
    return json.loads(process.stdout or "null")
