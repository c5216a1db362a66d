"""The origin of a run: the trained agents that `start_from` selects."""

import dataclasses
import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from hrljax.config.experiment import Experiment
from hrljax.config.keys import get_owner
from hrljax.config.options import DEFAULT_SEED_COUNT
from hrljax.config.run_config import RunConfig, references_user_code
from hrljax.config.saved_bins import parse_bins, reuse_point_bins
from hrljax.envs.bin_reuse import Bins, get_bins
from hrljax.errors import InputError, PartialRunWarning
from hrljax.identity.alignment import TableAligner
from hrljax.identity.record import SpecNames
from hrljax.parts import Table
from hrljax.storage import files
from hrljax.storage.directory import RunDirectory
from hrljax.storage.manifest import OriginHash
from hrljax.storage.store import ENV_STATE_PREFIX, AgentId

# These import xarray, which a run without an origin loads while its workers compile.
if TYPE_CHECKING:
    from hrljax.results.creature import Creature
    from hrljax.results.run import Run


class Origin(NamedTuple):
    """The initial tables of a run's agents."""

    step: int
    seeds: Sequence[int]  # the default seeds of the new run
    load_saved_tables: Callable[[int], Mapping[str, Table]]  # by seed
    path: Path | None  # from which the origin can be loaded again
    load_bins: Callable[[], Bins] = tuple  # by which the tables are indexed
    names: SpecNames | None = None  # of the environment in which they were learned, if known
    aligner: TableAligner | None = None  # for the new run's environment

    def load_tables(self, seed: int) -> dict[str, np.ndarray]:
        """Load a seed's learned arrays, with their axes in the new environment's order."""
        assert self.aligner
        return _get_learner_arrays(self.aligner.align_tables(self.load_saved_tables(seed)))

    def compute_hash(self, seed: int) -> OriginHash:
        content = b"".join(table.tobytes() for table in self.load_tables(seed).values())
        return OriginHash(seed, hashlib.sha256(content).hexdigest()[:32])


def resolve_origin(
    experiment: Experiment, saved_start_step: int | None
) -> tuple[Experiment, Origin | None]:
    """Load `start_from`, and pin the options `seeds`, `start_from` and `start_step` to it.

    `saved_start_step` is that of the run being resumed, if any.
    """
    options = experiment.options
    if options.start_from is None:
        if options.start_step:
            raise InputError("start_step requires start_from")
        return experiment.replace_options(seeds=options.seeds or DEFAULT_SEED_COUNT), None
    seeds, step = (
        experiment.seeds if options.seeds else None,
        options.start_step or saved_start_step,
    )
    origin = _load_origin(options.start_from, seeds, step, must_persist=bool(options.out))
    if options.out and origin.path is None:
        raise InputError(
            "start_from is only in memory, so the run saved in out cannot refer to it: "
            "train start_from with out too"
        )
    pinned = experiment.replace_options(
        seeds=options.seeds or origin.seeds,
        start_from=origin.path and str(origin.path),
        start_step=origin.step or None,
    )
    if any(get_bins(point.env) for point in pinned.points):
        points = reuse_point_bins(pinned.points, [origin.load_bins()] * len(pinned.points))
        pinned = dataclasses.replace(pinned, points=points)
    return pinned, origin._replace(aligner=_create_aligner(origin.names, pinned))


def read_inherited_config(path: Path, flags: Mapping[str, object]) -> dict[str, object]:
    """Return the learner, environment and settings of the origin at `path`.

    If `flags` names another learner or environment, the settings of the replaced one are omitted.
    """
    from hrljax.results.run import load

    point_index = _read_table_file(path)[1].point_index if path.is_file() else 0
    with warnings.catch_warnings(action="ignore", category=PartialRunWarning):
        run = load(path.absolute().parent.parent if path.is_file() else path)
    config = RunConfig.from_dict(run.config).resolve_point(point_index)
    names = {"learner": config.learner, "env": config.env}

    def is_inherited(key: str) -> bool:
        owner = get_owner(key)
        return str(flags.get(owner, names[owner])).lower() == names[owner].lower()

    return names | {
        "set": {key: value for key, value in config.settings.items() if is_inherited(key)},
        "unset": list(filter(is_inherited, config.unset)),
    }


def _create_aligner(saved_names: SpecNames | None, experiment: Experiment) -> TableAligner:
    """Create the aligner that all sweep points share."""
    aligners = [TableAligner(saved_names, loop) for loop in experiment.loops]
    if not all(map(aligners[0].is_equivalent, aligners)):
        raise InputError(
            "start_from's tables would need a different reordering at each sweep point, because "
            "of the order of the actions or variables: train the points separately"
        )
    return aligners[0]


def _load_origin(
    source: object, seeds: Sequence[int] | None, step: int | None, must_persist: bool
) -> Origin:
    """From a run, each seed continues its own agent. From one agent, all seeds continue that one.

    If `must_persist`, the tables are put in files that no later checkpoint deletes.
    """
    if isinstance(source, Path) and source.is_file():
        tables, agent_id = _read_table_file(source)
        origin = Origin(agent_id.step, [agent_id.seed], lambda _: tables, source.absolute())
        parent = _load_containing_run(source)
        return _add_run_metadata(origin, parent, agent_id.point_index) if parent else origin

    from hrljax.results.creature import Creature
    from hrljax.results.run import Run, load

    if isinstance(source, Creature):
        return _load_agent_origin(source, must_persist)
    run = load(source) if isinstance(source, Path) else source
    if not isinstance(run, Run):
        raise InputError(f"start_from should be a Run, a Creature or a path, not {source!r:.60}")
    return _add_run_metadata(_load_run_origin(run, seeds, step, must_persist), run, 0)


def _load_agent_origin(agent: "Creature", must_persist: bool) -> Origin:
    from hrljax.results.agent import get_tables, load_spec_names

    arrays, tables = agent.arrays(), get_tables(agent)
    agent_id, store, path = AgentId(agent.cell, agent.seed, agent.step), agent.table_store, None
    if must_persist and isinstance(store, RunDirectory) and store.has_tables(agent_id):
        # The user may have modified the agent's tables since they were loaded.
        stored = {name: array for name, (_, array) in store.load_tables(agent_id).items()}
        if all(np.array_equal(stored.get(name, ()), array) for name, array in arrays.items()):
            path = _persist_tables(store, agent_id)
    return Origin(
        agent.step,
        [agent.seed],
        lambda _: tables,
        path,
        lambda: get_bins(agent.env),
        load_spec_names(agent),
    )


def _load_run_origin(
    run: "Run", seeds: Sequence[int] | None, step: int | None, must_persist: bool
) -> Origin:
    if len(run.cells()) > 1:
        raise InputError("start_from is a sweep: pass one of its agents or table files")
    # `creature` raises if no tables were kept, or none for a requested seed.
    run.creature(None if step else min(set(seeds or ()) - set(run.kept), default=None))
    candidate_seeds = seeds if seeds and not step else run.kept
    last_step = max(run.get_agent_id(0, seed).step for seed in candidate_seeds)
    step, store = step or last_step, run.table_store
    available = [seed for seed in seeds or run.kept if store.has_tables(AgentId(0, seed, step))]
    if (missing := set(seeds or ()) - set(available)) or not available:
        owner = f" of seed {min(missing)}" if missing else ""
        raise InputError(
            f"start_from has no tables{owner} from step {step:,}; its last are from {last_step:,}"
        )

    def load_tables(seed: int) -> dict[str, Table]:
        return store.load_tables(AgentId(0, seed, step))

    if run.partial and must_persist and isinstance(store, RunDirectory):
        for seed in available:
            _persist_tables(store, AgentId(0, seed, step))
    elif run.partial:  # load them before that run's next checkpoint deletes them
        loaded = {seed: load_tables(seed) for seed in available}
        return Origin(step, available, loaded.__getitem__, run.folder)
    return Origin(step, available, load_tables, run.folder)


def _add_run_metadata(origin: Origin, run: "Run", point_index: int) -> Origin:
    """Add the bins and the names of the environment at one sweep point of `run`."""

    def load_bins() -> Bins:
        if "bins" in run.config:  # which avoids importing the run's code
            return parse_bins(run.config["bins"], len(run.cells()))[point_index]
        return get_bins(run.experiment.points[point_index].env)

    names = None
    if identity := run.table_store.load_identity():
        names = identity.get_group(point_index).names
    elif not references_user_code(run.config):
        names = SpecNames.from_spec(run.experiment.points[point_index].env.spec)
    return origin._replace(load_bins=load_bins, names=names)


def _load_containing_run(table_path: Path) -> "Run | None":
    """Load the run that contains a table file, or return None if the file was moved."""
    from hrljax.results.run import load

    directory = RunDirectory(table_path.absolute().parent.parent)
    if not (directory.manifest_path.exists() and directory.has_progress):
        return None
    with warnings.catch_warnings(action="ignore", category=PartialRunWarning):
        return load(directory.path)


def _persist_tables(directory: RunDirectory, agent_id: AgentId) -> Path:
    """Return the permanent file of an agent's tables, creating it if the agent is unfinished."""
    if not (path := directory.get_tables_path(agent_id)).exists():
        directory.save_tables(agent_id, directory.load_tables(agent_id))
    return path.absolute()


def _read_table_file(path: Path) -> tuple[dict[str, Table], AgentId]:
    is_internal = path.name == "checkpoint.npz" or path.parent.name in ("states", "running")
    if path.suffix != ".npz" or is_internal:
        raise InputError(
            f"start_from should be a run directory or a file in its tables/, not {path}"
        )
    return files.read_tables(path)


def _get_learner_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name: np.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))
        for name, array in sorted(arrays.items())
        if not name.startswith(ENV_STATE_PREFIX)
    }
