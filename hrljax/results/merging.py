"""The merging of shards: saved runs that differ only in their seeds."""

import dataclasses
import os
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hrljax.config.options import SeedSelection
from hrljax.config.run_config import RunConfig
from hrljax.errors import FolderError, InputError, PartialRunWarning
from hrljax.fields import ensure_list
from hrljax.results.curves import collect_results
from hrljax.results.run import Run, load
from hrljax.storage import files
from hrljax.storage.checkpoint import NO_STATE, Checkpoint, Timing
from hrljax.storage.directory import RunDirectory
from hrljax.storage.manifest import FORMAT_VERSION, Manifest
from hrljax.storage.resume import format_resume_command, is_resumable

# The keys of a config in which shards may differ. The last two follow from the others.
SHARD_KEYS = ("seeds", "first_seed", "keep", "default_steps", "unset")

type _Source = Run | str | os.PathLike[str]


class _Shard(NamedTuple):
    directory: RunDirectory
    manifest: Manifest
    has_goal: bool


def merge_runs(*runs: _Source | list[_Source], out: str | os.PathLike[str]) -> Run:
    """Join saved runs that differ only in their seeds. This changes none, and imports no user code.

    The result equals one run of all the seeds, in increasing order, and can be extended. If all
    have the same `keep`, so does the result. Otherwise it keeps every table.

    Args:
        *runs: finished runs that were trained with `out`, their directories, or lists of either.
        out: a new or empty directory for the result.

    Returns:
        The merged run.

    Raises:
        HrljaxError: if a run is unfinished, two share a seed, or their configs or code differ.
    """
    shards = [_open_shard(run) for item in runs for run in ensure_list(item)]
    if not shards:
        raise InputError("expected one or more run directories, but got none")
    shards.sort(key=lambda shard: min(shard.manifest.config.all_seeds))
    output_path = _validate_output_path(out, shards)
    seeds = _merge_seeds(shards)
    _validate_compatibility(shards)
    config = _merge_configs([shard.manifest.config for shard in shards], seeds)
    manifest = dataclasses.replace(shards[0].manifest, config=config, format_version=FORMAT_VERSION)
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        # `out` appears only when it is complete.
        with tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, dir=output_path.parent) as temporary:
            directory = RunDirectory(Path(temporary) / "run")
            _write_merged_run(directory, manifest, shards)
            directory.path.replace(output_path)
    except OSError as error:
        raise FolderError(f"cannot write to {output_path}: {error.strerror}") from error
    return load(output_path)


def _open_shard(source: _Source) -> _Shard:
    if not (path := source.folder if isinstance(source, Run) else source):
        raise InputError("only saved runs can be merged: train each with out")
    with warnings.catch_warnings(action="ignore", category=PartialRunWarning):
        run = load(path)
    assert run.folder
    directory = RunDirectory(run.folder)
    manifest = directory.read_manifest()
    assert manifest
    if not is_resumable(manifest):
        raise FolderError(
            f"{directory.path} cannot be merged: it was trained by hrljax "
            f"{manifest.versions['hrljax']}, whose arithmetic differs"
        )
    if run.partial or run.config != manifest.config.to_dict():
        command = format_resume_command(Path(path))
        raise FolderError(f"{path} is unfinished; if it is not running, finish it: {command}")
    return _Shard(directory, manifest, bool(run.curves.attrs.get("has_goal")))


def _validate_output_path(out: object, shards: Sequence[_Shard]) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out should be the path of a directory, not {out!r:.60}")
    path = Path(out).expanduser().resolve()
    for directory, *_ in shards:
        if path.is_relative_to(directory.path.resolve()):
            raise InputError(f"out should be outside the merged runs, but is in {directory.path}")
    if path.is_file() or any(path.glob("*")):
        raise FolderError(f"{out} is not empty: set out to a new directory")
    return path


def _merge_seeds(shards: Sequence[_Shard]) -> list[int]:
    paths_by_seed: dict[int, Path] = {}
    for directory, manifest, _ in shards:
        if common_seeds := paths_by_seed.keys() & manifest.config.all_seeds:
            seed = min(common_seeds)
            raise InputError(
                f"cannot merge {paths_by_seed[seed]} and {directory.path}: both have seed {seed}"
            )
        paths_by_seed |= dict.fromkeys(manifest.config.all_seeds, directory.path)
    return sorted(paths_by_seed)


def _validate_compatibility(shards: Sequence[_Shard]) -> None:
    first, verified_hashes = shards[0], {shards[0].manifest.program_hash} - {None}
    for shard in shards[1:]:
        cause = _describe_config_difference(first.manifest, shard.manifest)
        if not cause and shard.manifest.program_hash not in verified_hashes:
            cause = _describe_identity_difference(first.directory, shard.directory)
            verified_hashes |= {shard.manifest.program_hash} - {None}
        if cause:
            raise InputError(
                f"cannot merge {first.directory.path} and {shard.directory.path}: {cause}"
            )
    if len(versions := sorted({shard.manifest.versions["jax"] for shard in shards})) > 1:
        message = f"merging runs of jax {' and '.join(versions)}: rounding may differ"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _describe_config_difference(first: Manifest, second: Manifest) -> str | None:
    if first.kernel != second.kernel:
        return f"kernel is {first.kernel} in the first, and {second.kernel} in the second"
    ignored_keys = (*SHARD_KEYS, "width") if first.kernel == "fused" else SHARD_KEYS
    if not (difference := first.config.find_difference(second.config, ignored_keys)):
        return None
    key, value, other_value = difference
    return f"{key} is {value!s:.60} in the first, and {other_value!s:.60} in the second"


def _describe_identity_difference(first: RunDirectory, second: RunDirectory) -> str | None:
    identity, other_identity = first.load_identity(), second.load_identity()
    if not (identity and other_identity):
        return f"their programs differ, and one has no {first.identity_path.name} to compare"
    difference = identity.find_difference(other_identity)
    return difference and f"in the second, {difference}"


def _merge_configs(configs: Sequence[RunConfig], seeds: list[int]) -> RunConfig:
    is_consecutive = seeds[-1] - seeds[0] + 1 == len(seeds)
    config = dataclasses.replace(
        configs[0],
        seeds=len(seeds) if is_consecutive else seeds,
        first_seed=seeds[0] if is_consecutive else 0,
    )
    kept_seeds = {seed for shard_config in configs for seed in shard_config.kept_seeds}
    has_common_keep = all(shard_config.keep == config.keep for shard_config in configs)
    is_available = has_common_keep and kept_seeds.issuperset(config.kept_seeds)
    keep: SeedSelection = config.keep if is_available else sorted(kept_seeds)
    return dataclasses.replace(config, keep=keep)


def _write_merged_run(
    directory: RunDirectory, manifest: Manifest, shards: Sequence[_Shard]
) -> None:
    directory.write_manifest(manifest)
    if identity := shards[0].directory.load_identity():
        directory.save_identity(identity)
    checkpoint, timings, kept_seeds = None, [], set(manifest.config.kept_seeds)
    for source, shard_manifest, _ in shards:
        hint = f"; to regenerate it: {format_resume_command(source.path)}"
        part = source.load_checkpoint(shard_manifest.config, hint)
        _copy_kept_agents(part, kept_seeds, source, directory)
        checkpoint = checkpoint or Checkpoint(manifest.config, part.quantities)
        checkpoint.restore(part.to_arrays())
        timings.append(part.timing)
    assert checkpoint
    checkpoint.timing = Timing(*np.sum(timings, axis=0).tolist())
    checkpoint.has_goal = shards[0].has_goal  # a checkpoint of format 2 lacks it
    directory.save_checkpoint(checkpoint)
    directory.save_results(collect_results(checkpoint, manifest.versions))


def _copy_kept_agents(
    checkpoint: Checkpoint, kept_seeds: set[int], source: RunDirectory, target: RunDirectory
) -> None:
    """Copy the kept agents' files, verifying their checksums, and mark the others as stateless."""
    is_kept = np.resize([seed in kept_seeds for seed in checkpoint.seeds], len(checkpoint.finished))
    checkpoint.state_file_ids[~is_kept] = NO_STATE
    names, _ = checkpoint.locate_states(np.flatnonzero(checkpoint.state_file_ids != NO_STATE))
    for name in names:
        if source.get_state_path(name).exists():  # otherwise an extension retrains its agents
            target.save_state(name, source.load_state(name))
    final_ids = set(map(checkpoint.get_agent_id, np.flatnonzero(is_kept)))
    # An extended run also has tables of earlier steps, which `start_step` can select.
    for agent_id in final_ids | set(source.list_saved_agents()):
        if agent_id.seed in kept_seeds:
            target.save_tables(agent_id, source.load_tables(agent_id))
