"""The choice of bins for an environment's features, from its declared bounds and a random walk."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs.base import Env
from hrljax.errors import InputError
from hrljax.ops.random import BLOCK_SIZE, convert_to_index, sample_words, wrap_key

type FeatureEdges = tuple[float, ...]

_WALK_STEPS = 10 * BLOCK_SIZE
_ACTION_REPEAT_COUNT = 64
_MAX_DISCRETE_VALUES = 1000  # of one feature
_MAX_UNGROUPED_BINARY_FEATURES = 12
# Above this number of joint values, a non-integer feature with many values counts as continuous.
_MAX_DISCRETE_STATES = 1_000_000
# The default bin count is the largest that gives the continuous features at most
# `_MAX_CONTINUOUS_STATES` joint values, because a table with more is not learned in a default run.
# Each count is even, so that symmetric bounds have an edge at 0.
_BIN_COUNTS = range(2, 21, 2)
_MAX_CONTINUOUS_STATES = 4000
_DEFAULT_QUANTILE_COUNT = 6


class Discretization(NamedTuple):
    """A map from features to variables.

    Attributes:
        edges: the boundaries between each feature's bins. A value on an edge is in the lower bin.
        groups: the `(start, stop)` ranges of one-hot features. Each range becomes one variable: the
            offset of its first active feature, or `stop - start` if none is active.
    """

    edges: tuple[FeatureEdges, ...]
    groups: tuple[tuple[int, int], ...] = ()

    @property
    def spans(self) -> list[range]:
        """The indices of each variable's features."""
        stops, spans, start = dict(self.groups), [], 0
        while start < len(self.edges):
            spans.append(range(start, stops.get(start, start + 1)))
            start = spans[-1].stop
        return spans

    @property
    def sizes(self) -> list[int]:
        """The number of values of each variable."""
        return [len(span if len(span) > 1 else self.edges[span.start]) + 1 for span in self.spans]

    def encode(self, features: Array) -> Array:
        """Convert one observation's features to variables."""
        padded_edges = np.full((len(self.edges), max(map(len, self.edges))), np.inf, np.float32)
        for row, edges in zip(padded_edges, self.edges, strict=True):
            row[: len(edges)] = edges
        indices = jnp.sum(features[: len(self.edges), None] > padded_edges, axis=1, dtype=jnp.int32)
        if not self.groups:
            return indices

        def encode_span(span: range) -> Array:
            if len(span) == 1:
                return indices[span.start]
            offsets = np.arange(len(span), dtype=np.int32)
            return jnp.min(jnp.where(indices[span.start : span.stop] > 0, offsets, len(span)))

        return jnp.stack([encode_span(span) for span in self.spans])


class _Walk(NamedTuple):
    """The results of `_WALK_STEPS` steps."""

    features: np.ndarray  # after each step
    is_done: np.ndarray
    reset_features: np.ndarray  # of the reset that follows each step if `is_done`

    @property
    def policy_inputs(self) -> np.ndarray:
        """The features from which an agent would select its actions."""
        is_done = self.is_done[:, None]
        return np.where(is_done, self.reset_features, self.features)


def fit_discretization(env: Env, max_bins: int | None) -> Discretization:
    """Give each discrete value a bin, merge one-hot features, and bin the continuous features.

    Args:
        env: the environment.
        max_bins: the maximum number of bins of any feature. None selects a count for continuous
            features, and sets no maximum for discrete ones.
    """
    spec = env.spec
    if spec.variables:
        counts = [(size, min(size, max_bins or size)) for _, size in spec.variables]
        return Discretization(tuple(_split_evenly(-0.5, n - 0.5, count) for n, count in counts))

    run_walk = _compile_walk(env)
    walk, persistent_walk = run_walk(1), run_walk(_ACTION_REPEAT_COUNT)
    samples = np.concatenate([walk.features, persistent_walk.features, walk.reset_features])
    if not np.isfinite(samples).all():
        raise InputError("a random policy observes NaN or infinite features: pass edges to Binned")
    bounds = list(map(_verify_bounds, spec.feature_bounds, samples.T))
    values = list(map(_find_discrete_values, samples.T, bounds))
    is_binary = [column is not None and column.tolist() == [0, 1] for column in values]
    inputs = [walk.policy_inputs, persistent_walk.policy_inputs, walk.reset_features]
    groups = _find_one_hot_groups(np.concatenate(inputs) > 0.5, is_binary, samples.any(0))
    midpoints = tuple(() if column is None else _get_midpoints(column) for column in values)
    if math.prod(Discretization(midpoints, groups).sizes) > _MAX_DISCRETE_STATES:
        values = [
            None if column is None or _is_fine_grained(column) else column for column in values
        ]
    bin_count = max_bins or _select_bin_count(sum(column is None for column in values))
    edges = []
    for column, (low, high), inputs_column in zip(values, bounds, inputs[0].T, strict=True):
        if column is not None and len(column) <= (max_bins or len(column)):
            edges.append(_get_midpoints(column))
        elif math.isfinite(high - low):
            edges.append(_split_evenly(low, high, bin_count))
        else:
            edges.append(_split_at_quantiles(inputs_column, bin_count))
    return Discretization(tuple(edges), groups)


def fit_quantiles(env: Env, max_bins: int | None) -> Discretization:
    """Split every feature into bins that a random walk visits equally often."""
    columns = _compile_walk(env)(1).features.T
    bin_count = max_bins or _DEFAULT_QUANTILE_COUNT
    return Discretization(tuple(_split_at_quantiles(column, bin_count) for column in columns))


def _verify_bounds(bounds: tuple[float, float], samples: np.ndarray) -> tuple[float, float]:
    """Return the declared bounds, or infinite ones if a sample contradicts them."""
    low, high = bounds
    tolerance = 1e-4 * (high - low)
    is_valid = low - tolerance <= samples.min() and samples.max() <= high + tolerance
    return bounds if is_valid else (-math.inf, math.inf)


def _find_discrete_values(samples: np.ndarray, bounds: tuple[float, float]) -> np.ndarray | None:
    """Return a feature's sorted values, or None if it is continuous.

    Integers and other evenly spaced values are extended to the bounds, which a random walk may not
    reach.
    """
    values = np.unique(samples).astype(float)
    if len(values) > _MAX_DISCRETE_VALUES:
        return None
    if (values % 1).any():  # `reset` and `step` can round one value differently
        values = values[np.diff(values, prepend=-np.inf) > 1e-6 * np.abs(values).max()]
    if bounds[0] == bounds[1]:
        return values[:1]
    if len(values) == 1 and not math.isfinite(bounds[1] - bounds[0]):
        return np.array([0.0, 1.0]) if values[0] in (0, 1) else values + np.arange(-1, 2)
    spacing = np.diff(values).min(initial=1.0) if (values % 1).any() else 1.0
    offsets = (values - values[0]) / spacing
    if np.abs(offsets - offsets.round()).max() < 0.01:
        low, high = np.where(np.isfinite(bounds), bounds, values[[0, -1]])
        first = math.ceil((low - values[0]) / spacing - 0.01)
        last = math.floor((high - values[0]) / spacing + 0.01)
        if 0 < last - first < _MAX_DISCRETE_VALUES:
            return values[0] + spacing * np.arange(first, last + 1)
    # Irregular values may be a small part of a bounded range, which even bins cover.
    is_covered = np.allclose(values[[0, -1]], bounds) or not math.isfinite(bounds[1] - bounds[0])
    return values if is_covered else None


def _find_one_hot_groups(
    is_active: np.ndarray, is_binary: list[bool], occurs: np.ndarray
) -> tuple[tuple[int, int], ...]:
    """Find the ranges of adjacent binary features of which at most one is active in each sample.

    Independent flags that are rarely set also pass that test. So, unless there are too many binary
    features for a table, a range must have exactly one active feature, and each must occur.

    Args:
        is_active: `[samples, features]`, without the final observations of episodes.
        is_binary: whether each feature's values are 0 and 1.
        occurs: whether each feature is ever active, including in a final observation.
    """
    groups, start = [], 0
    while start < len(is_binary):
        stop, has_active = start, np.zeros(len(is_active), bool)
        while stop < len(is_binary) and is_binary[stop]:
            column = is_active[:, stop]
            if (has_active & column).any():
                break
            has_active |= column
            stop += 1
        is_exact = has_active.all() and occurs[start:stop].all()
        if stop - start > 1 and (is_exact or sum(is_binary) > _MAX_UNGROUPED_BINARY_FEATURES):
            groups.append((start, stop))
            start = stop
        else:
            start += 1
    return tuple(groups)


def _is_fine_grained(values: np.ndarray) -> bool:
    return len(values) > _BIN_COUNTS[-1] and bool((values % 1).any())


def _select_bin_count(feature_count: int) -> int:
    fitting = (n for n in _BIN_COUNTS if n**feature_count <= _MAX_CONTINUOUS_STATES)
    return max(fitting, default=_BIN_COUNTS[0])


def _get_midpoints(values: np.ndarray) -> FeatureEdges:
    return tuple(((values[:-1] + values[1:]) / 2).tolist())


def _split_evenly(low: float, high: float, bin_count: int) -> FeatureEdges:
    return tuple(np.linspace(low, high, bin_count + 1)[1:-1].tolist())


def _split_at_quantiles(samples: np.ndarray, bin_count: int) -> FeatureEdges:
    edges = np.quantile(samples, np.arange(1, bin_count) / bin_count, method="lower")
    # A feature that is rarely above its minimum has no distinct quantiles, but still gets two bins.
    return tuple(np.unique(edges[edges < samples.max()]).tolist()) or (samples.min().item(),)


def _compile_walk[StateT, DrawT](env: Env[StateT, DrawT]) -> Callable[[int], _Walk]:
    """Return a function that walks with a fixed seed, repeating each random action `n` times."""
    spec = env.spec
    if spec.continuous:
        raise InputError("bins can be computed only with discrete actions: pass edges to Binned")

    def take_step(
        state: StateT, inputs: tuple[Array, DrawT, DrawT]
    ) -> tuple[StateT, tuple[Array, Array]]:
        action, step_draw, reset_draw = inputs
        state, outcome = env.step(state, action, step_draw)
        is_done = jnp.logical_or(outcome.terminated, outcome.truncated)
        next_state = jax.lax.cond(is_done, lambda: env.reset(reset_draw)[0], lambda: state)
        return next_state, (outcome.observation, is_done)

    @jax.jit
    def sample_walk(repeat_count: int) -> tuple[Array, Array, Array]:
        action_key, *draw_keys = (wrap_key(jnp.uint32([0, stream])) for stream in range(3))
        words = sample_words(action_key, _WALK_STEPS, 1)[jnp.arange(_WALK_STEPS) // repeat_count, 0]
        actions = convert_to_index(len(spec.actions), words)
        step_draws, reset_draws = (env.draw(key, _WALK_STEPS) for key in draw_keys)
        state = env.reset(jax.tree.map(lambda leaf: leaf[-1], reset_draws))[0]
        features, is_done = jax.lax.scan(take_step, state, (actions, step_draws, reset_draws))[1]
        resets = jax.lax.scan(lambda _, x: (_, env.reset(x)[1]), None, reset_draws, _WALK_STEPS)[1]
        size = len(spec.variables) or spec.features
        return features[:, :size], is_done, resets[:, :size]

    def run_walk(repeat_count: int) -> _Walk:
        with jax.core.eval_context(), jax.default_device(jax.devices("cpu")[0]):
            return _Walk(*jax.device_get(sample_walk(repeat_count)))

    return run_walk
