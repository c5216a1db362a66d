"""A run directory: its files, and the lock that admits one writer."""

import contextlib
import json
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hrljax.config.config_file import format_config
from hrljax.config.run_config import RunConfig
from hrljax.errors import FolderError, format_bytes
from hrljax.identity.record import RunIdentity
from hrljax.parts import Table
from hrljax.storage import files, migrations
from hrljax.storage.checkpoint import Checkpoint, parse_quantities
from hrljax.storage.manifest import (
    FORMAT_KEY,
    FORMAT_VERSION,
    MANIFEST_NAME,
    Manifest,
    read_manifest_json,
)
from hrljax.storage.store import AgentId, TableStore

if TYPE_CHECKING:
    import xarray as xr

_LOCK_NAME, _SOFT_LOCK_NAME = ".lock", ".soft-lock"
_RESULT_ATTRIBUTE_KEYS = ("config", "versions", "steps_per_second", "compile_seconds")


class Results(NamedTuple):
    """The contents of `curves.nc`. Its own config keeps it valid while the run is extended."""

    curves: "xr.Dataset"
    config: RunConfig
    versions: dict[str, str]
    steps_per_second: float
    compile_seconds: float


class RunDirectory(TableStore):
    """The table store of a run with `out`, which also has its curves and its resumable state."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_path = path / MANIFEST_NAME
        self.config_path = path / "config.toml"
        self.curves_path = path / "curves.nc"
        self.checkpoint_path = path / "checkpoint.npz"
        self.identity_path = path / "identity.npz"

    def read_manifest(self) -> Manifest | None:
        """Read `run.json`, or return None if the directory is empty or does not exist."""
        if not self.manifest_path.exists():
            allowed = (_LOCK_NAME, _SOFT_LOCK_NAME, MANIFEST_NAME + files.PARTIAL_SUFFIX)
            if self.path.is_file() or any(p.name not in allowed for p in self.path.glob("*")):
                raise FolderError(f"{self.path} is not an hrljax run directory, and is not empty")
            return None
        content = read_manifest_json(self.manifest_path)
        with files.translate_read_errors(self.manifest_path):
            manifest = migrations.upgrade_manifest(content)
            _ = manifest.config.kept_seeds  # raises if the seeds are invalid
        return manifest

    def write_manifest(self, manifest: Manifest) -> None:
        """Write `run.json`, and its config as `config.toml`."""
        files.write_text(self.manifest_path, manifest.to_json())
        files.write_text(self.config_path, format_config(manifest.config.to_arguments()))

    @contextlib.contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Exclude other writers. Readers need no lock, because every write is atomic."""
        import filelock

        lock: filelock.BaseFileLock = filelock.FileLock(self.path / _LOCK_NAME, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except (OSError, NotImplementedError) as error:
                if isinstance(error, filelock.Timeout):
                    raise
                # Some network file systems have no `flock`. A file's existence is then the lock.
                lock = filelock.SoftFileLock(self.path / _SOFT_LOCK_NAME, timeout=0)
                lock.acquire()
        except filelock.Timeout:
            message = f"{self.path} is being written by another run"
            if (self.path / _SOFT_LOCK_NAME).exists():
                message += f"; if that process has exited, delete {_SOFT_LOCK_NAME}"
            raise FolderError(message) from None
        except OSError as error:
            raise FolderError(f"cannot write to {self.path}: {error.strerror}") from error
        try:
            yield
        finally:
            lock.release()

    def check_disk_space(self, total_bytes: int) -> None:
        """Raise `FolderError` if the directory cannot grow to `total_bytes`."""
        ancestor = next(p for p in (self.path, *self.path.absolute().parents) if p.exists())
        used_bytes = sum(file.stat().st_size for file in self.path.rglob("*.npz"))
        if total_bytes - used_bytes > (free_bytes := shutil.disk_usage(ancestor).free):
            raise FolderError(
                f"the run needs up to {format_bytes(total_bytes)} in {self.path}, "
                f"but only {format_bytes(free_bytes)} is free"
            )

    def save_tables(self, agent_id: AgentId, tables: dict[str, Table]) -> None:
        files.write_tables(self.get_tables_path(agent_id), tables, agent_id)

    def save_unfinished_tables(self, agent_id: AgentId, tables: dict[str, Table]) -> None:
        """Store the tables of an agent in training, until a later checkpoint supersedes them."""
        files.write_tables(self._get_unfinished_tables_path(agent_id), tables, agent_id)

    def has_tables(self, agent_id: AgentId) -> bool:
        paths = self.get_tables_path(agent_id), self._get_unfinished_tables_path(agent_id)
        return any(path.exists() for path in paths)

    def load_tables(self, agent_id: AgentId) -> dict[str, Table]:
        path = self.get_tables_path(agent_id)
        unfinished_path = self._get_unfinished_tables_path(agent_id)
        if path.exists() or not unfinished_path.parent.exists():
            return files.read_tables(path)[0]
        return files.read_tables(unfinished_path, "; load the run again")[0]

    def list_saved_agents(self) -> list[AgentId]:
        """List the agents that have finished, at each step to which the run was ever trained."""
        paths = (self.path / "tables").glob("cell*-seed*-step*[0-9].npz")
        return [AgentId.from_file_stem(path.stem) for path in paths]

    def get_tables_path(self, agent_id: AgentId) -> Path:
        return self.path / "tables" / f"{agent_id.file_stem}.npz"

    def save_identity(self, identity: RunIdentity) -> None:
        files.write_arrays(self.identity_path, identity.to_arrays())

    def load_identity(self) -> RunIdentity | None:
        if not self.identity_path.exists():
            return None
        hint = "; rerun the training command to regenerate it, or delete it"
        arrays = files.read_arrays(self.identity_path, hint)
        with files.translate_read_errors(self.identity_path, hint):
            return RunIdentity.from_arrays(arrays)

    @property
    def has_progress(self) -> bool:
        """Whether a run reached its first checkpoint. If not, another may take the directory."""
        return self.checkpoint_path.exists() or self.curves_path.exists()

    def delete_agent_files(self) -> None:
        """Delete every agent's tables and states."""
        for subdirectory in ("tables", "states", "running"):
            for path in (self.path / subdirectory).glob("*-step*.npz"):
                path.unlink()

    def save_state(self, name: str, arrays: Sequence[np.ndarray]) -> None:
        """Save the engine state of some agents. Each array has a leading axis over them."""
        files.write_arrays(self.get_state_path(name), {str(i): a for i, a in enumerate(arrays)})

    def load_state(self, name: str) -> list[np.ndarray]:
        return list(files.read_arrays(self.get_state_path(name)).values())

    def get_state_path(self, name: str) -> Path:
        return self.path / "states" / f"{name}.npz"

    def delete_superseded_files(
        self, state_names: Collection[str], unfinished_agents: Collection[AgentId]
    ) -> None:
        """Delete all states but `state_names`, and all unfinished tables but these agents'.

        Finished agents' tables are never deleted, because other runs may start from them.
        """
        current_paths = {
            *map(self.get_state_path, state_names),
            *map(self._get_unfinished_tables_path, unfinished_agents),
        }
        for subdirectory in (self.path / "states", self.path / "running"):
            for path in set(subdirectory.glob("*-step*.npz")) - current_paths:
                path.unlink()
            with contextlib.suppress(OSError):  # succeeds only if it is empty
                subdirectory.rmdir()

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        files.write_arrays(self.checkpoint_path, checkpoint.to_arrays())

    def load_checkpoint(self, config: RunConfig, hint: str = "") -> Checkpoint:
        """Read the checkpoint for display. `hint` ends the error message if it is unreadable."""
        arrays = migrations.upgrade_checkpoint(files.read_arrays(self.checkpoint_path, hint))
        checkpoint = Checkpoint(config, parse_quantities(str(arrays["quantities"])))
        checkpoint.restore(arrays)
        return checkpoint

    def save_results(self, results: Results) -> None:
        curves, config, *other_values = results
        values = map(json.dumps, (config.to_dict(), *other_values))
        attributes = dict(zip(_RESULT_ATTRIBUTE_KEYS, values, strict=True))
        attributes[FORMAT_KEY] = json.dumps(FORMAT_VERSION)
        files.write_dataset(self.curves_path, curves.assign_attrs(attributes))

    def load_results(self, manifest: Manifest) -> Results:
        """Read the results of the run as it was when it last finished."""
        curves = files.read_dataset(self.curves_path)
        with files.translate_read_errors(self.curves_path):
            saved, *values = (json.loads(curves.attrs.pop(key)) for key in _RESULT_ATTRIBUTE_KEYS)
            format_version = migrations.pop_curves_format(curves, manifest)
            upgraded = migrations.upgrade_config(saved, format_version, manifest.versions)
            config = RunConfig.from_dict(upgraded)
        return Results(migrations.upgrade_curves(curves, config, format_version), config, *values)

    def _get_unfinished_tables_path(self, agent_id: AgentId) -> Path:
        return self.path / "running" / f"{agent_id.file_stem}.npz"
