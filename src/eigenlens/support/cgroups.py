"""The memory limits that Linux control groups set, as under Docker, Slurm and systemd."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PROCESS = Path("/proc/self")


class _Names(NamedTuple):
    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # in memory.stat. Shared memory and tmpfs are in none of them


_BY_FILE_SYSTEM = {
    "cgroup": _Names(
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
    "cgroup2": _Names(
        "memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")
    ),
}


def headrooms() -> Iterator[int]:
    """Yield the bytes left under the limit of this process's group, and of each group above it.

    Cached and mapped pages of files count as free, since the kernel drops them to make room.
    """
    for folder, names in _groups():
        limit = _read(folder / names.limit).strip()
        if not limit.isdecimal():
            continue
        stat = _counters(folder / "memory.stat")
        usage = _read(folder / names.usage).strip()
        if stat and usage.isdecimal():
            used = max(0, int(usage) - sum(stat.get(name, 0) for name in names.reclaimable))
        else:  # some sandboxes show only the limit
            used = 1024 * _counters(PROCESS / "status").get("RssAnon", 0)
        # Version 1 also tells the limit of the groups that a container cannot see.
        yield min(int(limit), stat.get("hierarchical_memory_limit", int(limit))) - used


def _groups() -> Iterator[tuple[Path, _Names]]:
    """Yield the folders of this process's memory group and its visible ancestors."""
    memberships = {}
    for controllers, path in re.findall(r"(?m)^\d+:([^:]*):(.*)$", _read(PROCESS / "cgroup")):
        if not controllers or "memory" in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    mounts = r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)$"
    for root, mount, system, options in re.findall(mounts, _read(PROCESS / "mountinfo")):
        if system in memberships and (system == "cgroup2" or "memory" in options.split(",")):
            # A container's mount starts at its own group, which a namespace may name otherwise.
            group, top = memberships[system], _unescaped(root)
            inside = group.is_relative_to(top) and ".." not in group.parts
            below = group.relative_to(top) if inside else PurePosixPath()
            for each in (below, *below.parents):
                yield Path(_unescaped(mount), each), _BY_FILE_SYSTEM[system]


def _unescaped(path: str) -> str:
    """Undo the octal escapes in which mountinfo writes spaces and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)


def _counters(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(?m)^(\w+):?[ \t]+(\d+)", _read(path))}


def _read(path: Path) -> str:
    """Return a file's text, or none where the system lacks it or keeps it from us."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
