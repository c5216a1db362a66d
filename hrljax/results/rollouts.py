"""Running a trained agent, and recording every step in a dataset."""

import functools
import warnings
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from hrljax.core import records
from hrljax.core.loop import Loop, Moment, State
from hrljax.envs import Env, Spec
from hrljax.envs.bin_reuse import get_bins, reuse_bins
from hrljax.errors import InputError
from hrljax.fields import Count, Seed
from hrljax.identity.comparison import compare_computations
from hrljax.identity.transitions import create_env_computation
from hrljax.labelled import Labelled
from hrljax.learners import Learner
from hrljax.ops.indexing import set_row
from hrljax.ops.random import BLOCK_SIZE
from hrljax.ops.trees import flatten_to_arrays, unflatten_from_arrays
from hrljax.results.agent import TrainedAgent, restore_agent, use_cpu
from hrljax.settings.validation import validate_value

MAX_ROLLOUT_STEPS = 1_000_000


def run_rollout(
    agent: TrainedAgent,
    step_count: int,
    env: Env | None,
    learner: Learner | None,
    seed: int | None,
    extra_records: tuple[records.Record, ...],
) -> xr.Dataset:
    """Implement `Creature.rollout`, which documents the arguments and the result."""
    step_count = validate_value("steps", Count, step_count)
    seed = validate_value("seed", Seed | None, seed)
    if step_count > MAX_ROLLOUT_STEPS:
        raise InputError(
            f"steps should be at most {MAX_ROLLOUT_STEPS:,} for a rollout, not {step_count:,}"
        )
    env_digest = None if env else _validate_env_is_unchanged(agent)
    initial_state = [] if env else agent.final_state
    env = reuse_bins(env, get_bins(agent.env)) if env else agent.env
    loop: Loop = Loop.create(env.spec, env, learner or agent.learner.frozen(), *extra_records)
    block_count = -(-step_count // BLOCK_SIZE)
    with use_cpu():
        key, learner_state = restore_agent(loop, agent, agent.seed if seed is None else seed)
        # Built-in code reuses its trace, which must not outlive a change to one of its constants.
        loop = loop.replace(token=loop.token or env_digest)
        recording = _record_blocks(
            loop, key, learner_state, initial_state, block_count, extra_records
        )
    variables, coords = {}, {"step": np.arange(1, step_count + 1)}
    for quantity, column in zip(recording.quantities, recording.columns, strict=True):
        values = np.asarray(column).reshape(-1, *quantity.shape)[:step_count]
        variables[quantity.name] = ("step", *quantity.dims), values
        if quantity.labels:
            coords[quantity.dims[0]] = np.array(quantity.labels)
    return xr.Dataset(variables, coords)


def create_frame(env_state: object, observation: ArrayLike) -> xr.Dataset:
    """Describe an environment's state as one step of a rollout, without the agent's records."""
    arrays = {"observation": observation, **_flatten_env_state(env_state)}
    quantities = records.describe_metrics(arrays)
    return xr.Dataset({name: (dims, arrays[name]) for name, dims, *_ in quantities})


def _validate_env_is_unchanged(agent: TrainedAgent) -> str | None:
    """Compare the agent's environment with its run's identity, if any, and return its digest."""
    if not (identity := agent.table_store.load_identity()):
        return None
    current = create_env_computation(agent.env, "env")
    difference = compare_computations(identity.get_computation(agent.cell, "env"), current, "env")
    if difference and difference.is_certain:
        raise InputError(
            f"since this agent was trained, {difference}. Restore its code, or accept the change: "
            "pass env=agent.env to rollout, or delete identity.npz from the run directory"
        )
    if difference:
        warnings.warn(f"since this agent was trained, {difference}", RuntimeWarning, stacklevel=4)
    return current.transition.digest


class _Recording(struct.PyTreeNode):
    """A rollout's arrays and their descriptions, which are static so that `jit` can return them."""

    quantities: tuple[records.Quantity, ...] = struct.field(pytree_node=False)
    columns: list[Array]  # each [blocks, BLOCK_SIZE, ...]


@functools.partial(jax.jit, static_argnames=("block_count", "extra_records"))
def _record_blocks(
    loop: Loop,
    key: Array,
    learner_state: object,
    initial_state: list[Array],
    block_count: int,
    extra_records: tuple[records.Record, ...],
) -> _Recording:
    """Run and record whole blocks of steps. The agents of one run share one compilation.

    `initial_state` is a flattened environment state and action, or empty to reset the environment.
    An episodic environment restarts from that state, and any other continues from it.
    """
    quantities: list[records.Quantity] = []

    def flatten_step(moment: Moment) -> list[Array]:
        metrics = _collect_step_metrics(loop.spec, moment, extra_records)
        quantities[:] = records.describe_metrics(metrics)
        return [jnp.asarray(leaf) for leaf in flatten_to_arrays(list(metrics.values()))]

    def write_step(buffers: list[Array], index: Array, moment: Moment) -> list[Array]:
        rows = flatten_step(moment)
        return [set_row(buffer, index, row) for buffer, row in zip(buffers, rows, strict=True)]

    state = loop.create_state(key, learner_state)[0]
    if initial_state:
        env_state, action = unflatten_from_arrays((state.world, state.action), initial_state)
        if loop.spec.episodic:
            state = loop.create_state(key, learner_state, previous_env_state=env_state)[0]
        else:
            state = state.replace(world=env_state, action=action)
    row_types = jax.eval_shape(lambda: flatten_step(loop.sample_moment(state)))
    buffers = [jnp.zeros((BLOCK_SIZE, *row.shape), row.dtype) for row in row_types]

    def run_block(state: State, block_index: Array) -> tuple[State, list[Array]]:
        draws = loop.generate_draws(key, block_index)
        return loop.run(state, draws, 0, BLOCK_SIZE, write_step, buffers)

    columns = jax.lax.scan(run_block, state, jnp.arange(block_count, dtype=jnp.int32))[1]
    return _Recording(tuple(quantities), columns)


def _collect_step_metrics(
    spec: Spec, moment: Moment, extra_records: Sequence[records.Record]
) -> dict[str, records.Metric]:
    """Collect everything that a rollout records of one step."""
    metrics = records.collect_metrics(moment, extra_records)
    if "episodes" in metrics:
        metrics = {name: metrics[name] for name in metrics if name not in records.EPISODE_METRICS}
    action = Labelled(moment.action, "entry", spec.actions) if spec.continuous else moment.action
    return {
        **moment.outcome.info,
        **moment.choice.info,
        **metrics,
        "terminated": moment.outcome.terminated,
        "action": action,
        "observation": moment.outcome.observation,
        **_flatten_env_state(moment.world),
    }


def _flatten_env_state(env_state: object) -> dict[str, ArrayLike]:
    """Return each array of an environment's state under the name `world.PATH`."""
    paths = (path for path, _ in jax.tree.leaves_with_path(env_state))
    return {
        f"world.{jax.tree_util.keystr(path, simple=True, separator='.')}".removesuffix("."): leaf
        for path, leaf in zip(paths, flatten_to_arrays(env_state), strict=True)
    }
