"""The exact reference scores that reports show, with a disk cache for built-in environments."""

import contextlib
from typing import NamedTuple

from hrljax import envs
from hrljax.analysis.reporting.ensembles import Ensemble
from hrljax.analysis.reporting.json_cache import load_cached_value, save_cached_value
from hrljax.analysis.reporting.tasks import EnvDescription
from hrljax.analysis.solvers.reference_scores import ReferenceScores, compute_reference_scores
from hrljax.envs import Env
from hrljax.errors import HrljaxError, InputError
from hrljax.identity.comparison import compare_computations
from hrljax.identity.transitions import create_env_computation


class References(NamedTuple):
    """An environment's exact scores or, if it has none, possibly a note on why."""

    scores: ReferenceScores | None = None
    note: str = ""


def find_references(ensemble: Ensemble, search: bool, import_code: bool = False) -> References:
    """Find the exact scores of an ensemble's environment, if it is small enough.

    Args:
        ensemble: the ensemble. Survival environments have a best known reward instead.
        search: whether to solve the environment if no result is cached.
        import_code: whether to import a user-defined environment that the run has not loaded.
    """
    (name, settings), solve = ensemble.env.unwrapped, search and ensemble.env.allow_search
    if ensemble.env.is_survival or ensemble.has_old_lengths:
        return References()
    # Gymnasium imports the module in an ID of the form module:ID.
    is_built_in = name in envs.BY_NAME and ":" not in str(settings.get("id"))
    prefix = f"{ensemble.env.label} has no optimum to compare with"
    try:
        if is_built_in:
            return References(_find_built_in_scores(ensemble.env, solve))
        if not solve:
            return References()
        if not (import_code or "experiment" in vars(ensemble.run)):  # a cached property
            return References(note=f"{prefix}: pass --import-code (import_code=True) to solve it.")
        env = ensemble.run.experiment.points[ensemble.point_index].env
        scores = compute_reference_scores(env, quick=True)
        _validate_task_is_unchanged(ensemble.env, env)
        return References(scores)
    except InputError as error:
        return References(note=f"{prefix}: {error}.")


def _find_built_in_scores(description: EnvDescription, solve: bool) -> ReferenceScores | None:
    """Return the cached scores or, with `solve`, compute them. A failure is cached as None."""
    name, settings = description.unwrapped
    if name == "gymnax":  # never enumerable, and slow to import
        return None
    task = description.load_computation()
    key = [name, settings, task and task.transition.digest]
    with contextlib.suppress(KeyError, TypeError):  # a missing or corrupt entry
        record = load_cached_value(key)
        return None if record is None else ReferenceScores(*record)
    if not solve:
        return None
    try:
        env = envs.BY_NAME[name].create(settings)
    except HrljaxError:  # such as a missing extra, which is not cached
        return None
    try:
        scores = compute_reference_scores(env, quick=True)
    except InputError:
        scores = None
    else:
        _validate_task_is_unchanged(description, env)
    save_cached_value(key, scores)
    return scores


def _validate_task_is_unchanged(description: EnvDescription, env: Env) -> None:
    """Raise `InputError` if the current code of `env` is not what the run computed."""
    if task := description.load_computation():
        difference = compare_computations(task, create_env_computation(env, "task"), "task")
        if difference and difference.is_certain:
            raise InputError(f"since the run, {difference}")
