"""Detection of runs whose environments have the same name and settings but different code."""

import collections
import functools
from collections.abc import Callable, Sequence

from hrljax.analysis.reporting.tasks import EnvDescription
from hrljax.analysis.solvers.optima import OBSERVATION_SETTINGS
from hrljax.identity.comparison import Difference, compare_computations
from hrljax.identity.record import RunIdentity
from hrljax.identity.transitions import Computation
from hrljax.results.run import Run


def assign_revisions(runs: Sequence[Run], envs_by_run: Sequence[Sequence[EnvDescription]]) -> None:
    """Fill in `load_computation` and `revision_differences` at each sweep point of each run.

    A run without an identity, as in formats 1 and 2, counts as the first revision.
    """
    revisions = collections.defaultdict[str, list[tuple[Run, EnvDescription]]](list)
    for run, envs in zip(runs, envs_by_run, strict=True):
        load_identity = functools.cache(run.table_store.load_identity)
        for env, point_index in {env: index for index, env in enumerate(envs)}.items():
            env.load_computation = functools.partial(_load_task, load_identity, point_index)
            if len(runs) == 1 or not load_identity():
                continue
            for known_run, known_env in revisions[env.config_key]:
                # Within a run, only settings that change the observation can differ.
                if known_run is run or not (difference := _compare_tasks(known_env, env)):
                    break
                env.revision_differences.append(f"between the runs, {difference}")
            else:
                revisions[env.config_key].append((run, env))


def _load_task(
    load_identity: Callable[[], RunIdentity | None], point_index: int
) -> Computation | None:
    identity = load_identity()
    return identity.get_computation(point_index, "task") if identity else None


def _compare_tasks(old: EnvDescription, new: EnvDescription) -> Difference | None:
    old_task, new_task = old.load_computation(), new.load_computation()
    assert old_task and new_task
    # An observation setting may change the state's arrays and the random draws.
    should_probe = all(
        old.unwrapped[1].get(key) == new.unwrapped[1].get(key) for key in OBSERVATION_SETTINGS
    )
    return compare_computations(old_task, new_task, "task", should_probe=should_probe)
