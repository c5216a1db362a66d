"""The metrics of each step, and their layout as the columns of one vector."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from hrljax.core.loop import Loop, Moment, State
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.labelled import Labelled
from hrljax.settings.registry import resolve_object

Metric = ArrayLike | Labelled
Record = str | Callable[[Moment], Metric | Mapping[str, Metric]]

# Each is counted on an episode's last step, and is averaged over episodes instead of steps.
EPISODE_METRICS = ("episode_return", "episode_steps", "success")
# So is each objective's return, which `train` adds as the last curve if `objectives` is recorded.
OBJECTIVE_RETURNS = "episode_objectives"


class Quantity(NamedTuple):
    """One curve's name, and its dimensions other than seed and step."""

    name: str
    dims: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    labels: tuple[str, ...] | None = None  # the coordinates of its only dimension

    @property
    def column_count(self) -> int:
        return math.prod(self.shape)


def collect_metrics(moment: Moment, records: Sequence[Record] = ()) -> dict[str, Metric]:
    """Collect by name the reward, the metrics of an episode that has ended, and each record."""
    metrics: dict[str, Metric] = {"reward": moment.outcome.reward}
    if moment.episode is not None:
        has_ended = jnp.logical_or(moment.outcome.terminated, moment.outcome.truncated)
        metrics["episodes"] = has_ended
        for name, value in zip(EPISODE_METRICS, get_episode_metrics(moment), strict=True):
            metrics[name] = jnp.where(has_ended, value, 0)
    info = {**moment.outcome.info, **moment.choice.info}
    for index, record in enumerate(dict.fromkeys(records)):
        if isinstance(record, str) and ":" not in record:
            if record not in info and record not in metrics:
                raise create_unknown_name_error("record", record, metrics | info)
            recorded = {record: info[record]} if record in info else {}
        else:
            recorded = _call_record(record, moment, default_name=f"record_{index}")
        for name in metrics.keys() & recorded.keys():
            raise InputError(f"a record cannot be named {name!r}: another curve has that name")
        metrics |= recorded
    return metrics


def _call_record(record: Record, moment: Moment, default_name: str) -> dict[str, Metric]:
    function = resolve_object("record", record)
    name, result = getattr(function, "__name__", ""), function(moment)
    if isinstance(result, Mapping):
        return dict(result)
    return {name if name.isidentifier() else default_name: result}


def get_episode_metrics(moment: Moment) -> Array:
    """Return the `EPISODE_METRICS` that the current episode would have if it ended at `moment`."""
    assert moment.episode is not None
    return jnp.stack([jnp.float32(x) for x in (*moment.episode, moment.outcome.terminated)])


def is_episode_stuck[ArrayT: (Array, np.ndarray)](steps: ArrayT, period_steps: int) -> ArrayT:
    """Return whether an episode that is unfinished after `steps` counts as a failure.

    An agent can succeed a few times and then cycle forever. Its last episode counts if it took
    over half of a period in which another episode ended.
    """
    return (2 * steps > period_steps) & (steps < period_steps)


def flatten_metrics(metrics: Mapping[str, Metric]) -> Array:
    """Concatenate one step's metrics into `float32[columns]`."""
    arrays = (value.values if isinstance(value, Labelled) else value for value in metrics.values())
    return jnp.concatenate([jnp.float32(array).ravel() for array in arrays])


def describe_metrics(metrics: Mapping[str, Metric]) -> list[Quantity]:
    """Describe each metric, in the order in which `flatten_metrics` concatenates them."""
    return list(itertools.starmap(_create_quantity, metrics.items()))


def _create_quantity(name: str, value: Metric) -> Quantity:
    if not isinstance(value, Labelled):
        shape = jnp.asarray(value).shape
        return Quantity(name, tuple(f"{name}_{i}" for i in range(len(shape))), shape)
    if jnp.shape(value.values) != (len(value.labels),):
        raise InputError(
            f"the record {name!r} should have one value for each of its labels: "
            f"expected shape ({len(value.labels)},), not {jnp.shape(value.values)}"
        )
    return Quantity(name, (value.dim,), (len(value.labels),), tuple(value.labels))


def infer_quantities(loop: Loop, state: State, records: Sequence[Record]) -> list[Quantity]:
    """Describe the metrics that `loop` would record, by tracing a step without running it."""
    quantities: list[Quantity] = []

    def trace_step(loop: Loop, state: State) -> None:
        quantities.extend(describe_metrics(collect_metrics(loop.sample_moment(state), records)))

    jax.eval_shape(trace_step, loop, state)
    return quantities


def get_column_slices(quantities: Sequence[Quantity]) -> dict[str, slice]:
    """Return each quantity's columns in the result of `flatten_metrics`, by name."""
    ends = itertools.accumulate(quantity.column_count for quantity in quantities)
    return {
        quantity.name: slice(end - quantity.column_count, end)
        for quantity, end in zip(quantities, ends, strict=True)
    }


def compute_means[ArrayT: (Array, np.ndarray)](
    quantities: Sequence[Quantity], sums: ArrayT, step_count: ArrayT | int
) -> dict[str, ArrayT]:
    """Compute each quantity's curve from sums, `[..., columns]`, over `step_count` steps each.

    Episode metrics are means over the episodes that ended, and are NaN where none did.
    """
    xp = sums.__array_namespace__()
    totals = {name: sums[..., columns] for name, columns in get_column_slices(quantities).items()}
    curves = {}
    for name, _, shape, _ in quantities:
        if "episodes" in totals and name in (*EPISODE_METRICS, OBJECTIVE_RETURNS):
            episode_count = totals["episodes"]
            mean = xp.where(episode_count > 0, totals[name] / xp.maximum(episode_count, 1), xp.nan)
        else:
            mean = totals[name] / step_count
        curves[name] = mean.reshape(*sums.shape[:-1], *shape)
    return curves
