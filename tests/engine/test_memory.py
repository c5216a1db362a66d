import psutil
import pytest

from hrljax.engine.memory import get_available_memory, get_system_memory


def test_cgroup_limit_bounds_available_memory(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/memory.max": "5000\n",
        "sys/fs/cgroup/job/memory.current": "2000\n",
        "sys/fs/cgroup/job/memory.stat": "anon 1500\ninactive_file 500\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert get_system_memory(tmp_path) == 3500


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="the platform has no ulimit -v")
def test_address_space_limit_bounds_each_process_but_not_their_sum(monkeypatch):
    limit = psutil.Process().memory_info().vms + 100_000_000
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, resource: (limit, limit))
    assert get_available_memory() == pytest.approx(100_000_000, rel=0.2)
    assert get_system_memory() > 200_000_000
