"""One step of an environment or of an agent, exported as a function of flat arrays.

Run directories store these functions, so their signatures and output names are part of the format.
Each takes `(settings, state, inputs)`, and returns the next state and a dict of outputs.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, ShapeDtypeStruct, lax
from jax.extend import core
from jax.interpreters.partial_eval import dce_jaxpr

from hrljax.core import contracts
from hrljax.core.loop import Loop, State, get_step_draws
from hrljax.core.records import Record, collect_metrics, flatten_metrics
from hrljax.envs import Env
from hrljax.ops.export import anonymize_functions, export_or_lower
from hrljax.ops.random import wrap_key
from hrljax.ops.trees import (
    flatten_to_arrays,
    is_prng_key,
    remove_weak_types,
    unflatten_from_arrays,
)

# "task" is the transitions and rewards, "env" adds what an agent observes, and "agent" the learner.
type Scope = Literal["task", "env", "agent"]
type Leaves = list[Array]
type Inputs = dict[str, Array]
type Step = tuple[Leaves, dict[str, Array]]

_TASK_OUTPUTS = ("reward", "termination", "truncation")
_SHARED_INPUTS = {"is_first": ShapeDtypeStruct((), bool), "key": ShapeDtypeStruct((2,), np.uint32)}


class Transition(NamedTuple):
    """An exported step function.

    Attributes:
        digest: the hash of its StableHLO.
        serialized: its `jax.export` bytes; empty if it calls back into Python or needs a GPU.
        setting_count: how many of a `Loop`'s leaves it takes. The environment's come first.
        literals: the scalars in its jaxpr. Any other in its StableHLO is JAX's own, such as a
            coefficient of `erf_inv`.
    """

    digest: str
    serialized: bytes
    setting_count: int
    literals: Sequence[float] = ()


class Computation(NamedTuple):
    """A transition, with the values of its settings."""

    transition: Transition
    settings: list[np.ndarray]


def export_env(env: Env, scopes: Sequence[Scope], platform: str = "cpu") -> dict[Scope, Transition]:
    """Export a step that resets first if `is_first`, and restarts an episode that has ended.

    The input `action` is uniform in [0, 1). `platform` is used if the CPU cannot run the step.
    """
    spec, (settings, structure) = env.spec, jax.tree.flatten(env)

    @jax.jit
    def reset(settings: Leaves, key: Array) -> tuple[object, Array, object]:
        env = jax.tree.unflatten(structure, settings)
        draw = get_step_draws(contracts.validate_draws(env, 1, env.draw(wrap_key(key), 1)), 0)
        state, observation = contracts.validate_env_reset(env, spec, env.reset(draw))
        return remove_weak_types(state), observation, draw

    @jax.jit
    def step(settings: Leaves, leaves: Leaves, inputs: Inputs) -> Step:
        env, uniform = jax.tree.unflatten(structure, settings), inputs["action"]
        action = spec.as_action(2 * uniform - 1 if spec.continuous else uniform * len(spec.actions))
        state, first_observation, draw = reset(settings, inputs["key"])
        state = _select_state(inputs["is_first"], state, unflatten_from_arrays(state, leaves))
        state, outcome = contracts.validate_env_step(
            env, spec, state, env.step(state, action, draw)
        )
        values = outcome.reward, outcome.terminated, outcome.truncated
        outputs = dict(zip(_TASK_OUTPUTS, values, strict=True))
        outputs |= {"observation": outcome.observation, "first observation": first_observation}
        outputs |= {f"reward part {name}": part for name, part in outcome.parts.items()}
        if spec.episodic:
            restarted, outputs["observation after a restart"] = env.restart(state, draw)
            has_ended = jnp.logical_or(outcome.terminated, outcome.truncated)
            state = _select_state(has_ended, restarted, state)
        leaves = [
            x.astype(old.dtype) for x, old in zip(flatten_to_arrays(state), leaves, strict=True)
        ]
        return leaves, {name: jnp.asarray(value, jnp.float32) for name, value in outputs.items()}

    def step_task(settings: Leaves, leaves: Leaves, inputs: Inputs) -> Step:
        leaves, outputs = step(settings, leaves, inputs)
        return leaves, {name: outputs[name] for name in _TASK_OUTPUTS}

    inputs = _SHARED_INPUTS | {"action": ShapeDtypeStruct(spec.action_shape, np.float32)}
    state = jax.eval_shape(flatten_to_arrays, reset.eval_shape(settings, inputs["key"])[0])
    return {
        scope: _export(step_task if scope == "task" else step, settings, state, inputs, platform)
        for scope in scopes
    }


def export_agent(
    loop: Loop, records: Sequence[Record], evaluates: bool, platform: str = "cpu"
) -> Transition:
    """Export a training step, with the schedules of the input `block`.

    The step creates an untrained agent first if `is_first`. If `evaluates`, it is an evaluation
    step where `is_greedy`.
    """
    settings, structure = jax.tree.flatten(loop)

    @jax.jit
    def create_state(settings: Leaves, key: Array) -> State:
        loop = jax.tree.unflatten(structure, settings)
        return loop.create_state(key, loop.create_learner_state(key))[0]

    def step(settings: Leaves, leaves: Leaves, inputs: Inputs) -> Step:
        loop, key = jax.tree.unflatten(structure, settings), inputs["key"]

        def take_step(loop: Loop, state: State) -> Step:
            draws = loop.sample_draws(wrap_key(key), wrap_key(~key), inputs["block"], 1)
            state, moment = loop.step(state, get_step_draws(draws._replace(reset=draws.env), 0))
            metrics = flatten_metrics(collect_metrics(moment, records))
            return flatten_to_arrays(state), {"reward or record": metrics}

        state = unflatten_from_arrays(template, leaves)
        state = lax.cond(inputs["is_first"], lambda: create_state(settings, key), lambda: state)
        if not evaluates:
            return take_step(loop, state)
        frozen = loop.replace(learner=loop.learner.frozen())
        return lax.cond(
            inputs["is_greedy"], lambda: take_step(frozen, state), lambda: take_step(loop, state)
        )

    inputs = _SHARED_INPUTS | {
        "block": ShapeDtypeStruct((), np.int32),
        "is_greedy": ShapeDtypeStruct((), bool),
    }
    template = create_state.eval_shape(settings, inputs["key"])
    return _export(step, settings, jax.eval_shape(flatten_to_arrays, template), inputs, platform)


def create_env_computation(env: Env, scope: Scope) -> Computation:
    """Export an environment as the current code defines it."""
    leaves = map(np.asarray, jax.tree.leaves(env))
    settings = [leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype)) for leaf in leaves]
    return Computation(export_env(env, [scope])[scope], settings)


def _select_state(condition: Array, if_true: object, if_false: object) -> object:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def _export(
    step: Callable[[Leaves, Leaves, Inputs], Step],
    settings: Sequence[object],
    state: Sequence[ShapeDtypeStruct],
    inputs: dict[str, ShapeDtypeStruct],
    platform: str,
) -> Transition:
    shapes = [settings, state, inputs]
    traced, output_shapes = jax.make_jaxpr(step, return_shape=True)(*shapes)
    # With `keep_unused`, which fixes the signature, `jit` does not remove dead code itself.
    jaxpr = dce_jaxpr(traced.jaxpr, True, instantiate=True)[0]

    def evaluate(*arguments: object) -> Step:
        outputs = jax.core.eval_jaxpr(jaxpr, traced.consts, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(output_shapes), outputs)

    jitted = jax.jit(evaluate, keep_unused=True)
    try:
        function, module_text = export_or_lower(jitted, shapes, "cpu")
    except (NotImplementedError, ValueError):  # a primitive has no lowering for the CPU
        function, module_text = b"", export_or_lower(jitted, shapes, platform)[1]
    digest = hashlib.sha256(anonymize_functions(module_text).encode()).hexdigest()
    serialized = function if isinstance(function, bytes) else b""
    literals = sorted({*_iterate_literals(jaxpr), *_iterate_literals(traced.consts)})
    return Transition(digest, serialized, len(settings), literals)


def _iterate_literals(node: object) -> Iterator[float]:
    """Yield the value of each constant under a jaxpr whose entries are one finite number."""
    match node:
        case list() | tuple():
            for child in node:
                yield from _iterate_literals(child)
        case core.Jaxpr() | core.ClosedJaxpr():
            yield from _iterate_literals(
                [getattr(node, "consts", ()), getattr(node, "jaxpr", node).outvars]
            )
            for equation in node.eqns:
                jaxprs = [p for p in jax.tree.leaves(equation.params) if hasattr(p, "eqns")]
                yield from _iterate_literals([equation.invars, jaxprs])
        case core.Literal():
            yield from _iterate_literals(node.val)
        case int() | float() | np.generic() | np.ndarray() | Array() if not is_prng_key(node):
            values = np.asarray(node).real.astype(float)
            if values.size and np.isfinite(values.max()) and values.min() == values.max():
                yield float(values.max())
