"""The CPU quota that Linux control groups impose, as set by `docker run --cpus` or a Kubernetes limit."""

import math
from pathlib import Path


def _read_quota(directory: Path) -> float:
    """Return the quota of one cgroup as a number of CPUs, or infinity if it has none."""
    try:
        if (directory / "cpu.max").exists():  # cgroup v2: "QUOTA PERIOD", where QUOTA may be "max"
            quota, period = (directory / "cpu.max").read_text().split()
        else:  # cgroup v1: a quota of -1 is unlimited
            quota, period = ((directory / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period"))
        return int(quota) / int(period) if int(quota) > 0 else math.inf
    except OSError, ValueError:
        return math.inf


def read_cpu_quota(root: Path = Path("/")) -> int | None:
    """Return the smallest quota of this process's cgroup and its ancestors, rounded up, or None."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return None
    quota = math.inf
    for membership in memberships:
        _, controllers, group_name = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount_point = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        group = Path(group_name.lstrip("/"))
        quota = min(quota, *(_read_quota(mount_point / path) for path in (group, *group.parents)))
    return math.ceil(quota) if math.isfinite(quota) else None
