"""The rules for resuming: a run continues only if its result will equal an uninterrupted run's."""

import dataclasses
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hrljax.config.run_config import DERIVED_KEYS, RunConfig, references_user_code
from hrljax.errors import FolderError
from hrljax.identity.comparison import Difference
from hrljax.storage import files, migrations
from hrljax.storage.checkpoint import NO_STATE, Checkpoint
from hrljax.storage.directory import Results, RunDirectory
from hrljax.storage.manifest import Manifest

_EXTENSIBLE_KEYS = ("seeds", "first_seed", "steps", "default_steps", "keep", "unset")


# Compares the requested run with the directory's identity, given the saved program hash.
type IdentityComparer = Callable[[str], Difference | None]


def find_finished_results(
    directory: RunDirectory, requested: Manifest, compare_identity: IdentityComparer
) -> Results | None:
    """Check that the requested run can use `directory`.

    Returns:
        The saved results, if they are the requested ones and the directory must not be written:
        it has an older format, or an unfinished extension. None if training may proceed.

    Raises:
        FolderError: if the requested run neither equals nor extends the saved one.
    """
    saved = directory.read_manifest()
    if not (saved and directory.has_progress):
        return None
    if cause := (
        _describe_kernel_change(saved, requested)
        or _describe_config_change(saved.config, requested.config, saved.kernel)
        or _describe_origin_change(saved, requested)
        or _describe_program_change(saved, requested, compare_identity)
    ):
        raise FolderError(f"{directory.path} contains a different run: {cause}")
    excess = _describe_excess(saved.config, requested.config)
    if not excess and is_resumable(saved):
        return None
    if directory.curves_path.exists():
        results = directory.load_results(saved)
        configs = results.config, requested.config
        if not (_describe_excess(*configs) or _describe_excess(*reversed(configs))):
            return results
    if not is_resumable(saved):
        raise FolderError(
            f"{directory.path} was trained by hrljax {saved.versions['hrljax']}, whose arithmetic "
            "differs, so resuming it would not equal an uninterrupted run. It can still be loaded. "
            "Set out to another directory, and pass --start-from to continue from its tables"
        )
    raise FolderError(
        f"{directory.path} contains a larger run: {excess}, and a run can only be extended. Set "
        f"out to another directory, or finish it: {format_resume_command(directory.path)}"
    )


def is_resumable(manifest: Manifest) -> bool:
    """Return whether this version computes what the saved run's format did, for its learner."""
    return not migrations.has_changed_algorithm(manifest)


def format_resume_command(path: Path) -> str:
    return f"hrljax train --config {RunDirectory(path).config_path} --out {path}"


def merge_manifests(saved: Manifest, requested: Manifest, is_finished: bool) -> Manifest:
    """Return the manifest of a resumed run. One with no steps left keeps its provenance."""
    if is_finished:
        provenance = saved if saved.program_hash else requested
        return dataclasses.replace(
            requested,
            versions=saved.versions,
            program_hash=provenance.program_hash,
            program_hash_version=provenance.program_hash_version,
        )
    if (saved_jax := saved.versions["jax"]) != (current_jax := requested.versions["jax"]):
        message = f"resuming a run of jax {saved_jax} with jax {current_jax}: rounding may differ"
        warnings.warn(message, RuntimeWarning, stacklevel=5)
    return requested


def replace_manifest(directory: RunDirectory, manifest: Manifest) -> None:
    """Write `manifest`, after deleting the files that belong only to the one it replaces."""
    if saved := directory.read_manifest():
        if not directory.has_progress and saved != manifest:
            directory.delete_agent_files()
        if not directory.has_progress or saved.program_hash != manifest.program_hash:
            directory.identity_path.unlink(missing_ok=True)
    directory.write_manifest(manifest)


def restore_checkpoint(directory: RunDirectory, checkpoint: Checkpoint, kept: np.ndarray) -> None:
    """Load the saved progress, and reset the agents that need a missing or corrupt file.

    `kept` marks the agents whose tables are saved.
    """
    if not directory.checkpoint_path.exists():
        return
    if arrays := _read_if_valid(files.read_arrays, directory.checkpoint_path):
        checkpoint.restore(migrations.upgrade_checkpoint(arrays))
    is_in_progress = (checkpoint.current_steps > checkpoint.timeline.start) & ~checkpoint.finished
    must_reset = is_in_progress & (checkpoint.state_file_ids == NO_STATE)
    agents_with_state = np.flatnonzero(is_in_progress & ~must_reset)
    state_names, file_indices = checkpoint.locate_states(agents_with_state)
    state_paths = map(directory.get_state_path, state_names)
    is_invalid = [not _read_if_valid(files.read_arrays, path) for path in state_paths]
    must_reset[agents_with_state] = np.array(is_invalid, bool)[file_indices]
    for agent in np.flatnonzero(kept & checkpoint.finished):
        tables_path = directory.get_tables_path(checkpoint.get_agent_id(agent))
        must_reset[agent] |= not _read_if_valid(files.read_tables, tables_path)
    checkpoint.reset_agents(np.flatnonzero(must_reset))


def _read_if_valid[ResultT](read: Callable[[Path, str], ResultT], path: Path) -> ResultT | None:
    try:
        return read(path, "") if path.exists() else None
    except FolderError as error:
        warnings.warn(f"{error}, so its agents are retrained", RuntimeWarning, stacklevel=1)
        return None


def _describe_kernel_change(saved: Manifest, requested: Manifest) -> str | None:
    if saved.kernel == requested.kernel:
        return None
    reason = requested.versions.get("fallback_reason")
    if reason:
        return f"its kernel is fused, which {reason} rules out. Set out to another directory"
    return (
        f"its kernel is {saved.kernel}, but {requested.kernel} was requested. "
        "Pass the saved value, or set out to another directory"
    )


def _describe_config_change(saved: RunConfig, requested: RunConfig, kernel: str) -> str | None:
    """Describe the first difference between two configs, ignoring the size of the run."""
    ignored_keys = (*_EXTENSIBLE_KEYS, "width") if kernel == "fused" else _EXTENSIBLE_KEYS
    if not (difference := saved.find_difference(requested, (*ignored_keys, *DERIVED_KEYS))):
        return None
    key, old, new = difference
    return (
        f"{key} is {old!s:.60} in run.json, but {new!s:.60} was requested. "
        "Pass the saved value, or set out to another directory"
    )


def _describe_origin_change(saved: Manifest, requested: Manifest) -> str | None:
    if saved.origin_hash in (None, requested.origin_hash):
        return None
    return f"{requested.config.start_from} no longer contains the tables that it started from"


def _describe_program_change(
    saved: Manifest, requested: Manifest, compare_identity: IdentityComparer
) -> str | None:
    if saved.program_hash is None or saved.program_hash == requested.program_hash:
        return None
    if saved.program_hash_version == requested.program_hash_version:
        difference = compare_identity(saved.program_hash)
    elif references_user_code(requested.config.to_dict()):
        cause = f"hrljax {saved.versions['hrljax']} did not record what it computed"
        difference = Difference(cause, False, "your code")
    else:
        difference = None  # the built-in classes compute what they did in format 2
    return difference and (
        f"{difference}. Set out to another directory or, if the computation is the same, "
        'remove "program" from run.json'
    )


def _describe_excess(config: RunConfig, other: RunConfig) -> str | None:
    """Describe the first steps, seed or kept seed that `config` has and `other` lacks."""
    if config.steps > other.steps:
        return f"it has {config.steps:,} steps"
    if extra_seeds := set(config.all_seeds) - set(other.all_seeds):
        return f"it has seed {min(extra_seeds)}"
    if extra_seeds := set(config.kept_seeds) - set(other.kept_seeds):
        return f"it keeps the tables of seed {min(extra_seeds)}"
    return None
