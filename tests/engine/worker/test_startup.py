import os
import re
import subprocess
import sys

import jax

import hrljax
from hrljax.engine.worker.startup import is_jax_initialized
from hrljax.envs import Survival
from hrljax.learners import Flat
from tests.helpers import assert_runs_identical


def test_worker_imports_no_environment_or_learner():
    code = "import sys, hrljax.engine.worker.jobs; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"hrljax.envs", "hrljax.learners", "flax", "pydantic", "xarray"} & set(modules)


def test_initialized_backend_is_detected():
    """`is_jax_initialized` reads a private module of JAX, so this fails if that module changes."""
    jax.devices()
    assert is_jax_initialized()


def test_new_processes_agree_on_the_program_and_repair_corrupt_caches(tmp_path):
    """This also fails if the text of JAX's warning about a corrupt entry changes."""
    (flags_path := tmp_path / "flags").write_text("--xla_cpu_enable_fast_math=false")
    variables = {key: os.environ[key] for key in os.environ if not re.match("JAX_.*CACHE", key)}
    variables |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "XLA_FLAGS": str(flags_path)}

    def train_in_subprocess(seed_count):
        arguments = f"-m hrljax train flat --steps 5000 --quiet --json --seeds {seed_count} --out"
        command = [sys.executable, *arguments.split(), tmp_path / "run"]
        result = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        paths = (tmp_path / "cache").rglob("*")
        return [path for path in paths if path.suffix or "-" in path.name]

    entries = train_in_subprocess(1)
    assert sum(path.name.endswith("-cache") for path in entries) >= 4
    for path in entries:
        path.write_bytes(b"corrupt")
    (tmp_path / "run" / "identity.npz").unlink()  # so that its cache entry is read again
    assert all(path.read_bytes() != b"corrupt" for path in train_in_subprocess(2))
    extended = hrljax.train(Survival(), Flat(), 3, 5000, out=tmp_path / "run")
    assert_runs_identical(extended, hrljax.train(Survival(), Flat(), 3, 5000))
