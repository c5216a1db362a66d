"""`hrljax.tune`: successive halving over seeds, in which every agent trains for all its steps."""

import itertools
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import jax
from pydantic import Field

from hrljax.analysis.solvers.optima import drop_observation_settings
from hrljax.config.experiment import Experiment
from hrljax.config.options import DEFAULT_SEED_COUNT, Options
from hrljax.config.sweep import SweepArgument, SweepPoint, get_point_changes, parse_sweep
from hrljax.core.loop import Loop
from hrljax.engine.plan import Plan
from hrljax.engine.training import train, validate_run
from hrljax.envs import Env
from hrljax.envs.wrappers import unwrap_env
from hrljax.errors import FolderError, InputError
from hrljax.fields import Count, Integer
from hrljax.learners import Learner
from hrljax.results.run import Run
from hrljax.settings.ignored import allow_ignored_settings
from hrljax.settings.serialization import serialize_value
from hrljax.settings.validation import validate_value
from hrljax.storage import files
from hrljax.tuning.candidate import Candidate
from hrljax.tuning.measures import Measure, MeasureFunction
from hrljax.tuning.result import Tuning
from hrljax.tuning.summary import add_selection_bias_note, add_test_results, summarise_search
from hrljax.tuning.validation import validate_measure, validate_test_runs

SEED_BLOCK_SIZE = 1_000_000  # fresh seeds start at a multiple of this
FIRST_ROUND_NAME = "round-1"


def tune(
    env: Env,
    learner: Learner,
    seeds: int | Sequence[int] | None = None,
    steps: int | None = None,
    *,
    sweep: SweepArgument,
    measure: str | MeasureFunction | None = None,
    minimise: bool | None = None,
    first_round: int = 2,
    fresh_seeds: int = 32,
    progress: bool | None = None,
    devices: Sequence[jax.Device] | None = None,
    **options: object,
) -> Tuning:
    """Find the best point of a sweep, and test it against `learner` itself on fresh seeds.

    Every sweep point trains on the first `first_round` seeds. Each later round eliminates the
    worse half and doubles the seeds, until all `seeds` are used or one point remains. No agent is
    stopped early, so a long exploration schedule is not penalised.

    Args:
        env: the environment.
        learner: the learner, with the settings that the winner is tested against.
        seeds: the maximum number of seeds per sweep point, or a list of seeds. Default 8.
        steps: steps per agent. Default the largest default of any sweep point, or of `learner`.
        sweep: settings to cross, or a list of points, as for `train`.
        measure: the name of a final metric, or a function from a sweep point's curves to one
            number per seed. Default `final_reward`, or `final_episode_return` if `env` is episodic.
        minimise: whether to minimise the measure. By default, true only for `final_episode_steps`.
        first_round: the number of seeds that every sweep point gets. If it equals `seeds`, no
            point is eliminated.
        fresh_seeds: the number of seeds for the test. 0 skips the test.
        progress: as for `train`.
        devices: as for `train`.
        **options: as for `train`, except `start_from`. `out` is a directory of runs, from which
            the same call resumes. `keep` applies to the test.

    Returns:
        The winner, the ranking of all sweep points, and the test.

    Raises:
        HrljaxError: if a setting, the measure or the output directory is invalid, for the search
            or for the test. Both are validated before any agent trains.
    """
    run_options = Options.create(
        {"seeds": DEFAULT_SEED_COUNT if seeds is None else seeds, **options}
    )
    first_round = validate_value("first_round", Count, first_round)
    fresh_seeds = validate_value(
        "fresh_seeds", Annotated[Integer, Field(ge=0, le=SEED_BLOCK_SIZE)], fresh_seeds
    )
    axes = parse_sweep(sweep)
    experiment = Experiment.create(env, learner, axes, run_options)
    objective = Measure.create(measure, minimise, experiment.points[0].env.spec.episodic)
    _validate_experiment(experiment, has_explicit_measure=measure is not None)
    defaults, output_directory = SweepPoint(env, learner), run_options.out
    if steps is None:
        points = [*experiment.points, defaults] if fresh_seeds else experiment.points
        steps = max(map(_compute_default_steps, points))

    def create_options(name: str) -> dict[str, Any]:
        return options | {"first_seed": 0, "out": output_directory and output_directory / name}

    def train_point(name: str, point: SweepPoint, seeds: Sequence[int], **overrides: object) -> Run:
        keywords: dict[str, Any] = create_options(name) | overrides
        with allow_ignored_settings():  # a later round's sweep may vary only an ignored setting
            return train(*point, list(seeds), steps, progress=progress, devices=devices, **keywords)

    def validate_point(name: str, point: SweepPoint, seeds: Sequence[int]) -> Plan:
        point_options = Options.create(create_options(name) | {"seeds": seeds, "steps": steps})
        with allow_ignored_settings():
            return validate_run(Experiment.create(*point, None, point_options), devices)

    if test_seeds := _select_fresh_seeds(experiment.seeds, fresh_seeds):
        validate_test_runs(experiment, defaults, test_seeds, validate_point)
    if measure not in (None, objective.name):  # a function, not a built-in metric
        plan = validate_point("measure", experiment.points[0], experiment.seeds[:1])
        validate_measure(objective, plan)

    candidates = [
        Candidate(index, get_point_changes(axes, index), point, objective)
        for index, point in enumerate(experiment.points)
    ]
    first_seeds, *later_seeds = _split_into_rounds(experiment.seeds, first_round)
    first_run = train_point(FIRST_ROUND_NAME, defaults, first_seeds, sweep=axes, keep=0)
    _record_round(candidates, first_run)
    _run_later_rounds(candidates, defaults, later_seeds, train_point)
    ranking = sorted(candidates, key=Candidate.compute_rank_key, reverse=True)
    tuning = summarise_search(ranking, first_run)

    if test_seeds:
        winner = ranking[0]
        winner_run = train_point(f"winner-{winner.index}", winner.point, test_seeds)
        is_default = _are_equal(winner.point, defaults)
        defaults_run = winner_run if is_default else train_point("defaults", defaults, test_seeds)
        tuning = add_test_results(tuning, objective, winner_run, defaults_run)
    else:
        tuning = add_selection_bias_note(tuning)
    if output_directory:
        files.write_text(output_directory / "tuning.json", tuning.to_json())
    return tuning


def _are_equal(point: SweepPoint, other: SweepPoint) -> bool:
    """Compare two points. Objects that share a name, as optimisers do, differ in structure."""
    structure: object = jax.tree.structure(point)
    has_same_structure = structure == jax.tree.structure(other)
    return has_same_structure and serialize_value(point) == serialize_value(other)


def _validate_experiment(experiment: Experiment, has_explicit_measure: bool) -> None:
    options = experiment.options
    if len(experiment.points) < 2:
        raise InputError("tune needs a sweep of two or more points, such as --sweep alpha=0.1,0.5")
    if options.start_from is not None:
        raise InputError("tune does not accept start_from, because a fresh seed has no tables")
    if isinstance(options.keep, list):
        raise InputError(
            f"keep applies to the fresh seeds: pass a count or all, not {options.keep!r:.60}"
        )
    tasks = [
        drop_observation_settings(serialize_value(unwrap_env(point.env)))
        for point in experiment.points
    ]
    if not has_explicit_measure and any(task != tasks[0] for task in tasks):
        raise InputError(
            "the sweep changes the task, so the easiest environment would win: tune in one "
            "environment at a time, or pass a measure that is comparable across them"
        )
    path = options.out
    if path and not (path / FIRST_ROUND_NAME).is_dir() and (path.is_file() or any(path.glob("*"))):
        raise FolderError(f"{path} is neither empty nor the output directory of tune")


def _compute_default_steps(point: SweepPoint) -> int:
    return Loop(point.env.spec, point.env, point.learner).resolved_learner.default_steps()


def _split_into_rounds(seeds: Sequence[int], first_count: int) -> Iterator[Sequence[int]]:
    """Yield each round's new seeds. Every round after the first doubles the total."""
    start, stop = 0, first_count
    while start < len(seeds):
        yield seeds[start:stop]
        start, stop = stop, 2 * stop


def _record_round(candidates: Sequence[Candidate], run: Run) -> None:
    for candidate, (_, curves) in zip(candidates, run.cells(), strict=True):
        candidate.add_round(curves)


def _run_later_rounds(
    candidates: Sequence[Candidate],
    defaults: SweepPoint,
    seeds_by_round: Sequence[Sequence[int]],
    train_point: Callable[..., Run],
) -> None:
    """Halve `candidates` before each round, and record the round's results in the survivors."""
    for round_number, seeds in enumerate(seeds_by_round, start=2):
        candidates = _select_better_half(candidates)
        if len(candidates) == 1:
            return
        checksum = zlib.crc32(json.dumps([candidate.index for candidate in candidates]).encode())
        name, points = (
            f"round-{round_number}-points-{checksum:08x}",
            [c.changes for c in candidates],
        )
        _record_round(candidates, train_point(name, defaults, seeds, sweep=points, keep=0))


def _select_better_half(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Select the candidates at or above the median, so that a tie eliminates none."""
    median = sorted(map(Candidate.compute_rank_key, candidates))[len(candidates) // 2]
    return [candidate for candidate in candidates if candidate.compute_rank_key() >= median]


def _select_fresh_seeds(used_seeds: Sequence[int], count: int) -> range:
    """Select `count` seeds from the first block, after block 0, that has no used seed."""
    used_blocks = {seed // SEED_BLOCK_SIZE for seed in used_seeds}
    block = next(block for block in itertools.count(1) if block not in used_blocks)
    return range(block * SEED_BLOCK_SIZE, block * SEED_BLOCK_SIZE + count)
