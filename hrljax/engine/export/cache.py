"""An on-disk cache of the exported programs of built-in environments and learners.

A user's code is traced for every run, because only tracing reveals what it computes.
"""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import jax
import numpy as np
import platformdirs

from hrljax.engine.export import tracing
from hrljax.engine.export.fingerprint import NUMERIC_LIBRARIES, compute_fingerprint
from hrljax.engine.export.request import ProgramRequest
from hrljax.engine.export.tables import TableReader, TableRestorer
from hrljax.engine.export.tracing import TracedProgram, trace_program
from hrljax.engine.worker.protocol import Program
from hrljax.envs import Env, Gym, Gymnax
from hrljax.envs.wrappers import Wrapper
from hrljax.errors import FolderError
from hrljax.storage.checkpoint import parse_quantities
from hrljax.storage.files import read_arrays

MAX_CACHE_BYTES = 100_000_000
_METADATA_NAME = "metadata.json"


def load_or_trace_program(request: ProgramRequest) -> TracedProgram:
    """Return `trace_program(request)`, from the cache if possible. Cache errors are ignored."""
    if not (key := compute_cache_key(request)):
        return trace_program(request)
    path = _get_entry_path(f"{key}.zip")
    with contextlib.suppress(Exception):  # a corrupt entry can raise anything
        return _read_entry(path, request)._replace(cache_key=key)
    traced = trace_program(request)._replace(cache_key=key)
    if _is_serializable(traced):
        with contextlib.suppress(OSError):
            _write_entry(path, traced)
    return traced


def load_or_create_arrays(
    key: str | None, name: str, create_arrays: Callable[[], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Return `create_arrays()`, cached under a program's `cache_key` and `name` if it has one."""
    if not key:
        return create_arrays()
    path = _get_entry_path(f"{key}-{name}.npz")
    with contextlib.suppress(FolderError):
        arrays = read_arrays(path)
        with contextlib.suppress(OSError):
            os.utime(path)
        return arrays
    arrays = create_arrays()
    with contextlib.suppress(OSError), _create_entry(path) as file:
        np.savez(file, allow_pickle=False, **arrays)
    return arrays


def compute_cache_key(request: ProgramRequest) -> str | None:
    """Hash everything that tracing can depend on, or return None if that is not possible.

    The fingerprint covers the loaded code and constants, including any that were patched. The
    package's files cover its data, and the modules that are imported only during tracing.
    """
    if request.check_bounds or _wraps_external_library(request.loop.env):
        return None
    loop, tables = jax.tree.map(
        lambda leaf: str(jax.typeof(leaf)),
        (request.loop.replace(token=None), request.initial_tables),
    )
    abstract_request = request._replace(loop=loop, initial_tables=tables)
    versions = list(map(importlib.metadata.version, NUMERIC_LIBRARIES))
    jax_options = repr(sorted(jax.config.values.items()))
    root = tracing, abstract_request, versions, jax_options, _hash_package_files()
    return compute_fingerprint(root)


def _wraps_external_library(env: Env) -> bool:
    """Return whether the dynamics come from another library, which the key does not cover."""
    if isinstance(env, Wrapper):
        return _wraps_external_library(env.world)
    return isinstance(env, Gym | Gymnax)


def _hash_package_files() -> bytes:
    digest = hashlib.sha256()
    for directory, subdirectories, names in Path(__file__).parents[2].walk():
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(names):
            with contextlib.suppress(OSError):  # such as an editor's temporary file
                digest.update((directory / name).read_bytes())
    return digest.digest()


def _is_serializable(traced: TracedProgram) -> bool:
    has_traced_restore = not traced.table_restorer or traced.table_restorer.names is not None
    has_traced_tables = traced.table_reader.dims is not None
    return traced.program.is_portable and has_traced_tables and has_traced_restore


def _read_entry(path: Path, request: ProgramRequest) -> TracedProgram:
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    metadata = json.loads(members.pop(_METADATA_NAME))
    with contextlib.suppress(OSError):
        os.utime(path)  # eviction goes by modification time
    tables = request.initial_tables
    return TracedProgram(
        program=Program(functions=members, index_limits=(), **metadata["program"]),
        quantities=parse_quantities(metadata["quantities"]),
        bounds=[],
        state_bytes=metadata["state_bytes"],
        scratch_bytes=metadata["scratch_bytes"],
        table_reader=TableReader(metadata["table_dims"]),
        table_restorer=TableRestorer(list(tables)) if tables else None,
    )


def _write_entry(path: Path, traced: TracedProgram) -> None:
    program_fields = "digest", "max_segments", "column_count", "restart_step_limit"
    metadata = {
        "program": {name: getattr(traced.program, name) for name in program_fields},
        "quantities": json.dumps(traced.quantities),
        "state_bytes": traced.state_bytes,
        "scratch_bytes": traced.scratch_bytes,
        "table_dims": traced.table_reader.dims,
    }
    with _create_entry(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_METADATA_NAME, json.dumps(metadata))
        for name, function in traced.program.functions.items():
            assert isinstance(function, bytes)
            archive.writestr(name, function)


def _get_entry_path(name: str) -> Path:
    return platformdirs.user_cache_path("hrljax") / "programs" / name


@contextlib.contextmanager
def _create_entry(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path`, and then evict entries over the size limit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name is unique, because several processes can write the same entry at once.
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        yield file
    Path(file.name).replace(path)
    _evict_oldest_entries(path.parent)


def _evict_oldest_entries(cache_directory: Path) -> None:
    total_bytes = 0
    for path in sorted(cache_directory.iterdir(), key=lambda path: -path.stat().st_mtime):
        total_bytes += path.stat().st_size
        if total_bytes > MAX_CACHE_BYTES:
            path.unlink()
