"""Querying a trained agent's policy, action values and sub-agents at any observations."""

import functools
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from numpy.typing import ArrayLike

from hrljax.core.loop import Loop, create_key
from hrljax.envs import Spec
from hrljax.errors import InputError
from hrljax.labelled import Labelled
from hrljax.ops.random import wrap_key
from hrljax.parts import Layout
from hrljax.results.agent import TrainedAgent, restore_agent, use_cpu
from hrljax.results.observations import create_observations, label_like, read_table

# A function of the loop, the learner's state, one observation and the learner's draw.
type Query[ResultT] = Callable[[Loop, object, Array, object], ResultT]


def create_agent_observations(
    agent: TrainedAgent, observations: ArrayLike | None, fixed_values: Mapping[str, int]
) -> xr.DataArray:
    """Create observations of all that indexes the tables. An omitted variable of a memory is 0."""
    spec = _get_table_spec(agent)
    memory_names = spec.names[len(agent.env.spec.names) :]
    if observations is None:
        return create_observations(spec, None, dict.fromkeys(memory_names, 0) | dict(fixed_values))
    if np.shape(observations)[-1:] == (spec.observation_size,):
        return create_observations(spec, observations, fixed_values)
    batch = create_observations(agent.env.spec, observations, fixed_values)
    return batch.pad({batch.dims[-1]: (0, len(memory_names))}, constant_values=0)


def compute_policy(agent: TrainedAgent, observations: xr.DataArray) -> xr.DataArray:
    """Compute the action that the frozen learner takes at the start of an episode."""
    actions = _run_query(agent, _query_action, observations)
    dims = ["entry"] if agent.env.spec.continuous else []
    return label_like(observations, actions, *dims).rename("policy")


def compute_action_values(agent: TrainedAgent, observations: xr.DataArray) -> xr.DataArray:
    """Compute the learner's action values or, if it defines none, read its table `q`."""
    spec = agent.env.spec
    if _defines_action_values(agent):
        array = _run_query(agent, _query_action_values, observations)
        assert array is not None
        values = label_like(observations, array, "action")
    elif _has_complete_q_table(agent):
        values = read_table(agent.tables["q"], spec, observations)
    else:
        raise InputError(
            f"{type(agent.learner).__name__} has no action values: it does not define "
            "compute_action_values, and has no table q over the observed variables and the "
            "actions. See `tables` for what it has learned."
        )
    return values.assign_coords(action=list(spec.actions)).rename("values")


def has_action_values(agent: TrainedAgent) -> bool:
    """Return whether `compute_action_values` supports this agent."""
    return _has_complete_q_table(agent) or _defines_action_values(agent)


def get_sub_agent_labels(agent: TrainedAgent) -> list[str]:
    """Return the names of the sub-agents, or an empty list if the learner has none."""
    layout = _get_sub_agent_layout(agent)
    return [] if layout is None else list(layout.labels)


def compute_opinions(agent: TrainedAgent, observations: xr.DataArray) -> xr.Dataset:
    """Read each sub-agent's tables, and find the sub-agent that decides the action."""
    spec, labels = _get_table_spec(agent), get_sub_agent_labels(agent)
    if not labels:
        raise InputError(
            f"{type(agent.learner).__name__} has no sub-agents with their own action values. "
            "See `tables`, and the records of a `rollout`."
        )
    opinions = xr.Dataset()
    if (obeyed := _run_query(agent, _query_obeyed, observations)) is not None:
        opinions["obeyed"] = label_like(observations, obeyed.values, obeyed.dim)
    for kind in dict.fromkeys(get_table_kind(name) for name in agent.tables.variables):
        names = [f"{kind}[{label}]" for label in labels] if len(labels) > 1 else [kind]
        tables = [agent.tables[name] for name in names if name in agent.tables]
        if len(tables) == len(names) and set(tables[0].dims) <= {*spec.names, "action"}:
            entries = [read_table(table, spec, observations) for table in tables]
            opinions[kind] = xr.concat(entries, "sub_agent").transpose(*observations.dims[:-1], ...)
    return opinions.assign_coords(sub_agent=labels, action=list(spec.actions))


def get_table_kind(table_name: object) -> str:
    """Return a table's name without its sub-agent label: `q` for `q[x,y]`."""
    return str(table_name).partition("[")[0]


def _get_sub_agent_layout(agent: TrainedAgent) -> Layout | None:
    loop: Loop = Loop.create(agent.env.spec, agent.env, agent.learner)
    return loop.resolved_learner.get_sub_agent_layout(loop.spec)


def _get_table_spec(agent: TrainedAgent) -> Spec:
    """Return the environment's spec, with the variables that the learner's memory appends."""
    layout = _get_sub_agent_layout(agent)
    return agent.env.spec if layout is None else layout.spec


def _has_complete_q_table(agent: TrainedAgent) -> bool:
    spec, table = agent.env.spec, agent.tables.get("q")
    expected_sizes = dict(spec.variables) | {"action": len(spec.actions)}
    return table is not None and bool(spec.variables) and dict(table.sizes) == expected_sizes


def _defines_action_values(agent: TrainedAgent) -> bool:
    """Find out by abstract evaluation, which compiles nothing and does not need `frozen`."""
    spec = agent.env.spec
    observation = np.zeros(spec.observation_size, np.int32 if spec.variables else np.float32)
    loop: Loop = Loop.create(spec, agent.env, agent.learner)
    return _compute_initial_values.eval_shape(loop, observation) is not None


@jax.jit  # for its trace cache
def _compute_initial_values(loop: Loop, observation: Array) -> Array | None:
    return _query_action_values(loop, loop.create_learner_state(create_key(0)), observation, None)


def _query_action(loop: Loop, learner_state: object, observation: Array, draw: object) -> Array:
    choice = loop.resolved_learner.start(learner_state, observation, draw)[1]
    return loop.spec.as_action(choice.action)


def _query_action_values(
    loop: Loop, learner_state: object, observation: Array, draw: object
) -> Array | None:
    return loop.resolved_learner.compute_action_values(loop.spec, learner_state, observation)


def _query_obeyed(
    loop: Loop, learner_state: object, observation: Array, draw: object
) -> Labelled | None:
    obeyed = loop.resolved_learner.start(learner_state, observation, draw)[1].info.get("obeyed")
    return obeyed if isinstance(obeyed, Labelled) else None


def _run_query[ResultT](
    agent: TrainedAgent, query: Query[ResultT], observations: xr.DataArray
) -> ResultT:
    """Restore the frozen learner, and apply `query` to each observation."""
    loop: Loop = Loop.create(agent.env.spec, agent.env, agent.learner.frozen())
    *batch_shape, observation_size = observations.shape
    rows = observations.values.reshape(-1, observation_size)
    with use_cpu():
        key, learner_state = restore_agent(loop, agent, agent.seed)
        results = _map_query(query, loop, key, learner_state, rows, np.float32(agent.step))
    return jax.tree.map(
        lambda leaf: np.array(leaf).reshape((*batch_shape, *leaf.shape[1:])), results
    )


@functools.partial(jax.jit, static_argnames="query")
def _map_query[ResultT](
    query: Query[ResultT],
    loop: Loop,
    key: Array,
    learner_state: object,
    observations: Array,
    step: Array,
) -> ResultT:
    draws = loop.resolved_learner.draw(loop.spec, wrap_key(key), jnp.full(len(observations), step))
    return jax.lax.map(lambda inputs: query(loop, learner_state, *inputs), (observations, draws))
