import collections
import gc
import os
import signal
import sys
import warnings

import jax
import pytest
from hypothesis import settings

from hrljax.engine.backends import cores
from hrljax.engine.worker.compilation import compile_program

# Two devices, to test the code path that GPUs take. This must be set before a backend starts.
jax.config.update("jax_num_cpu_devices", 2)

jax.config.update("jax_traceback_in_locations_limit", 0)  # tracebacks slow down lowering

gc.set_threshold(1_000_000)  # tracing allocates many objects, and few cycles

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """Return a temporary directory that all xdist workers share."""
    directory = tmp_path_factory.getbasetemp()
    return directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory


@pytest.fixture(autouse=True, scope="session")
def isolate_user_cache(shared_directory):
    os.environ["XDG_CACHE_HOME"] = str(shared_directory / "cache")


@pytest.fixture(autouse=True, scope="session")
def share_compilation_cache(shared_directory):
    """Share compiled programs on disk, since many tests and their workers compile the same ones."""
    options = {
        "jax_compilation_cache_dir": os.environ.get("JAX_COMPILATION_CACHE_DIR")
        or str(shared_directory / "compiled"),
        "jax_compilation_cache_max_size": 10**10,  # any limit makes JAX lock the directory
        "jax_persistent_cache_min_compile_time_secs": 0.25,
    }
    for name, value in options.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture(autouse=True, scope="session")
def enable_sigint():
    """Handle SIGINT, which a shell's background jobs and their subprocesses otherwise ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def set_optimization(is_enabled):
    """Set XLA's optimisation level here and in workers, which restart only if it changes."""
    if jax.config.values["jax_disable_most_optimizations"] == is_enabled:
        cores.stop_workers()
        compile_program.cache_clear()
    jax.config.update("jax_disable_most_optimizations", not is_enabled)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(not is_enabled)  # for new processes


# Most programs here run only briefly, and compile in three fifths of the time without optimisation.
set_optimization(False)


@pytest.fixture
def optimized_compilation():
    """Compile as users do. Use it for long runs, and for tests of compiled code or its rounding.

    `pytest_runtest_setup` applies it, so that it also covers fixtures of a wider scope.
    """


def requires_optimization(item):
    return "optimized_compilation" in item.fixturenames


def pytest_runtest_setup(item):
    set_optimization(requires_optimization(item))


def pytest_collection_modifyitems(items):
    """Run the optimised modules first, and then the others by decreasing number of tests.

    Workers then restart less often, and no xdist process starts a slow module near the end.
    """
    optimized_paths = {item.path for item in items if requires_optimization(item)}
    test_counts = collections.Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path not in optimized_paths, -test_counts[item.path]))


@pytest.fixture(autouse=True, scope="module")
def freeze_surviving_objects():
    """Exclude JAX's growing caches from later garbage collections, including those at exit."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture
def cli(capsys):
    """Return a function that runs the CLI in this process and returns (status, stdout, stderr)."""
    from hrljax.cli import main

    def run_command(*args):
        sigterm_handler = signal.getsignal(signal.SIGTERM)
        format_warning, import_paths = warnings.formatwarning, sys.path[:]
        status = 0
        try:
            main([str(arg) for arg in args])
        except SystemExit as error:
            status = error.code
        finally:
            signal.signal(signal.SIGTERM, sigterm_handler)
            warnings.formatwarning, sys.path[:] = format_warning, import_paths
        return status, *capsys.readouterr()

    return run_command
