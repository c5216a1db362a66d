"""The memory that is available to this process."""

from pathlib import Path

import psutil

# By controller, for cgroups v2 and v1: the limit file, the usage file, and the key in `memory.stat`
# of the reclaimable page cache. A controller is mounted in the directory of its name.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def get_available_memory() -> int:
    """Return the bytes that one process can allocate, within any limit of `ulimit -v` too."""
    free_bytes, process = get_system_memory(), psutil.Process()
    if not hasattr(psutil, "RLIMIT_AS"):  # macOS and Windows
        return free_bytes
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    if limit == psutil.RLIM_INFINITY:
        return free_bytes
    return min(free_bytes, max(limit - process.memory_info().vms, 0))


def get_system_memory(root: Path = Path("/")) -> int:
    """Return the free bytes of all processes together, within any container's or batch job's."""
    free_bytes = psutil.virtual_memory().available
    membership_path = root / "proc/self/cgroup"
    for line in membership_path.read_text().splitlines() if membership_path.exists() else []:
        _, controller, cgroup_name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_name, usage_name, cache_key = _CGROUP_FILES[controller]
        cgroup_path = Path(cgroup_name.lstrip("/"))
        for ancestor in (cgroup_path, *cgroup_path.parents):
            cgroup = root / "sys/fs/cgroup" / controller / ancestor
            limit_path = cgroup / limit_name
            if limit_path.exists() and (limit := limit_path.read_text()) != "max\n":
                stats = dict(map(str.split, (cgroup / "memory.stat").read_text().splitlines()))
                used_bytes = int((cgroup / usage_name).read_text()) - int(stats.get(cache_key, 0))
                free_bytes = min(free_bytes, int(limit) - used_bytes)
    return free_bytes
