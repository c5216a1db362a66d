"""Conversion of a checkpoint's sums to labelled curves."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hrljax.config.sweep import create_sweep_coords
from hrljax.core.contracts import OBJECTIVES_RECORD
from hrljax.core.records import (
    EPISODE_METRICS,
    OBJECTIVE_RETURNS,
    Quantity,
    compute_means,
    get_column_slices,
    is_episode_stuck,
)
from hrljax.errors import InputError
from hrljax.storage.checkpoint import Checkpoint
from hrljax.storage.directory import Results

if TYPE_CHECKING:
    import xarray as xr

FIRST_EPISODE_COUNT = 100  # the episodes in `first_METRIC`; later ones are in `METRIC_sum`

_RESERVED_NAMES = {
    *("seed", "step", "evaluation_step", "episode", "episode_edge", "steps_done"),
    *("diverged", "exploring", "final_epsilon", "final_reward", "greedy_reward"),
    *(f"{prefix}_{name}" for prefix in ("final", "greedy", "first") for name in EPISODE_METRICS),
    *(f"{name}_sum" for name in EPISODE_METRICS),
    *(f"final_{name}" for name in (OBJECTIVES_RECORD, OBJECTIVE_RETURNS)),
}


def validate_record_names(
    quantities: Sequence[Quantity], episodic: bool, swept_keys: Iterable[str]
) -> None:
    """Raise `InputError` for a record whose name is in use in the curves, or cannot be saved."""
    reserved = {*_RESERVED_NAMES, *swept_keys}
    if not episodic:
        reserved |= {"episodes", "episode_return", "episode_steps"}
    dimensions: dict[str, tuple[int, tuple[str, ...] | None]] = {}
    for quantity in quantities:
        for name in (quantity.name, *quantity.dims):
            is_text = isinstance(name, str) and name.strip(". ") and name.isprintable()
            if not is_text or "/" in name:
                raise InputError(f"a record cannot be named {name!r}: use plain text without a /")
            is_duplicate = sum(name == q.name for q in quantities) > (name not in quantity.dims)
            if name in reserved or is_duplicate:
                raise InputError(f"a record cannot be named {name!r}: the results use that name")
        for name, size in zip(quantity.dims, quantity.shape, strict=True):
            if dimensions.setdefault(name, (size, quantity.labels)) != (size, quantity.labels):
                raise InputError(f"two records have a dimension {name!r}, with different labels")


def collect_results(checkpoint: Checkpoint, versions: dict[str, str]) -> Results:
    """Compute the results that a checkpoint has accumulated."""
    timing, curves = checkpoint.timing, compute_curves(checkpoint)
    return Results(
        curves, checkpoint.config, versions, timing.steps_per_second, timing.compile_seconds
    )


def compute_curves(checkpoint: Checkpoint) -> "xr.Dataset":
    """Compute each metric's mean in every window and in the final period.

    A value is NaN if its agent diverged or has not reached that step. The dataset of an unfinished
    run has `steps_done`, and omits the seeds and the windows that no agent has reached.
    """
    import xarray as xr

    timeline, quantities = checkpoint.timeline, checkpoint.quantities
    sweep, current_steps = checkpoint.config.sweep, checkpoint.current_steps
    agent_shape = (*map(len, sweep.values()), len(checkpoint.seeds))
    edges = timeline.compute_window_edges()
    coords: dict[str, object] = {"seed": np.array(checkpoint.seeds), "step": edges[1:]}
    coords |= create_sweep_coords(sweep)
    coords |= {q.dims[0]: list(q.labels) for q in quantities if q.labels}
    variables = {}

    def add_variable(
        name: str, values: np.ndarray, *dims: str, known_at: int | np.ndarray = timeline.end
    ) -> None:
        if values.dtype.kind == "f":
            values[checkpoint.diverged] = np.nan
            values[np.less.outer(current_steps, known_at)] = np.nan
        values = values.reshape(agent_shape + values.shape[1:])
        variable = xr.Variable([*sweep, "seed", *dims], values)
        variables[name] = variable.transpose("seed", *dims[:1], *sweep, *dims[1:])

    window_sums = np.add.reduceat(checkpoint.sums, timeline.get_interval_index(edges[:-1]), axis=1)
    window_means = compute_means(quantities, window_sums, np.diff(edges)[:, None])
    for name, dims, *_ in quantities:
        add_variable(name, window_means[name], "step", *dims, known_at=edges[1:])
    dims_by_name = {quantity.name: quantity.dims for quantity in quantities}
    final_means = _compute_final_means(checkpoint, timeline.final_period_start)
    for name in ("reward", OBJECTIVES_RECORD):
        if name in final_means:
            add_variable(f"final_{name}", final_means[name], *dims_by_name[name])
    add_variable("diverged", checkpoint.diverged)
    add_variable("final_epsilon", checkpoint.final_epsilon.copy())
    add_variable("exploring", checkpoint.exploring)

    if timeline.episodic:
        final_means = _compute_final_means(checkpoint, timeline.final_episodes_start)
        if (name := OBJECTIVE_RETURNS) in final_means:
            add_variable(f"final_{name}", final_means[name], *dims_by_name[name])
        episode_sums = checkpoint.episode_sums
        bin_count = np.sum(~np.isnan(episode_sums[..., 1]).all(0))
        coords["episode"] = checkpoint.episode_edges[:FIRST_EPISODE_COUNT]
        if bin_count > FIRST_EPISODE_COUNT:
            coords["episode_edge"] = checkpoint.episode_edges[FIRST_EPISODE_COUNT:bin_count]
        for i, name in enumerate(EPISODE_METRICS):
            add_variable(f"final_{name}", final_means[name])
            first_values = episode_sums[:, :FIRST_EPISODE_COUNT, i].astype(float)
            add_variable(f"first_{name}", first_values, "episode", known_at=timeline.start)
            if bin_count > FIRST_EPISODE_COUNT:
                later_sums = episode_sums[:, FIRST_EPISODE_COUNT:bin_count, i].copy()
                add_variable(f"{name}_sum", later_sums, "episode_edge", known_at=timeline.start)

    if timeline.evaluation_count:
        steps = timeline.start + timeline.evaluate_every * np.arange(
            1, timeline.evaluation_count + 1
        )
        coords["evaluation_step"], sums = steps, checkpoint.evaluation_sums
        means = compute_means(quantities[: sums.shape[-1]], sums, checkpoint.config.evaluate_steps)
        means.pop("episodes", None)
        for name, mean in means.items():
            add_variable(f"greedy_{name}", mean, "evaluation_step", known_at=steps)

    attrs = {"start_step": timeline.start} if timeline.start else {}
    if checkpoint.has_goal:
        attrs["has_goal"] = 1  # netCDF has no Boolean attributes
    if checkpoint.finished.all():
        return xr.Dataset(variables, coords, attrs)
    add_variable("steps_done", current_steps - timeline.start)
    has_started = (current_steps > timeline.start).reshape(-1, len(checkpoint.seeds)).any(0)
    window_count = max(np.searchsorted(edges[1:], current_steps.max(), "right"), 1)
    return xr.Dataset(variables, coords, attrs).isel(seed=has_started, step=slice(window_count))


def _compute_final_means(checkpoint: Checkpoint, start_step: int) -> dict[str, np.ndarray]:
    """Compute each metric's mean from `start_step` on. A stuck last episode counts as a failure."""
    timeline, period_steps = checkpoint.timeline, checkpoint.timeline.end - start_step
    sums = checkpoint.sums[:, timeline.get_interval_index(start_step) :].sum(1)
    if timeline.episodic:
        # The last episode has the steps and the reward that the completed episodes do not.
        rewards, _, returns, lengths = checkpoint.sums[..., :4].sum(1).T
        steps = checkpoint.config.steps - lengths
        failure = np.stack([np.ones_like(steps), rewards - returns, steps], axis=1)
        # As one expression, these lines take mypy over a minute with NumPy 2.6.
        is_stuck: np.ndarray = is_episode_stuck(steps, period_steps)
        failure[~is_stuck] = 0
        episode_sums = sums[:, 1:4]
        episode_sums += failure
        columns = get_column_slices(checkpoint.quantities)
        if (returns_columns := columns.get(OBJECTIVE_RETURNS)) and OBJECTIVES_RECORD in columns:
            totals = checkpoint.sums[is_stuck].sum(1)
            remainders = totals[:, columns[OBJECTIVES_RECORD]] - totals[:, returns_columns]
            sums[is_stuck, returns_columns] += remainders
    return compute_means(checkpoint.quantities, sums, period_steps)
