"""The public pure functions. Each is written for one agent, and works under JAX's transforms."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from hrljax.core.arguments import (
    validate_env_state,
    validate_learner_state,
    validate_settings,
    validate_state,
)
from hrljax.core.contracts import validate_env_and_learner
from hrljax.core.kernels import resolve_kernel
from hrljax.core.loop import Loop, Moment, State, create_key, get_step_draws
from hrljax.core.observations import validate_observations
from hrljax.core.records import Record
from hrljax.core.traced_settings import explain_traced_settings
from hrljax.core.windows import advance_step_count, run_windows
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.fields import INT32_MAX, KernelChoice, Seed, StepCount, ensure_list
from hrljax.learners import Learner
from hrljax.ops.barriers import prevent_constant_folding
from hrljax.ops.random import BLOCK_SIZE, wrap_key
from hrljax.ops.sharding import match_varying_axes
from hrljax.settings.base import is_traced
from hrljax.settings.validation import validate_value


def init(env: Env, learner: Learner, seed: int | Array) -> State:
    """Create an untrained agent that has chosen its first action.

    Args:
        env: the environment.
        learner: the learner.
        seed: an integer from 0 to 2³² - 1, which may be traced. `train` creates the same agent
            from the same seed.

    Returns:
        The state to pass to `step` or `unroll`.

    Example:
        ```py
        states = jax.vmap(lambda seed: hrljax.init(env, learner, seed))(jnp.arange(8))
        ```
    """
    validate_env_and_learner(env, learner)
    validate_settings(env, env.key_prefix)
    validate_settings(learner)
    seed = validate_value("seed", Seed, seed)
    if jnp.shape(seed) or not (isinstance(seed, int) or jnp.issubdtype(seed.dtype, jnp.integer)):
        raise InputError(f"seed should be one integer, not {jax.typeof(seed)}")
    (learner,) = learner.unify_shapes([learner], headroom=True)
    loop: Loop = Loop.create(env.spec, env, learner)
    # The spec is a static field, so a traced `max_reward` cannot cross a `jit` boundary.
    create_state = _create_state if is_traced(loop.spec.max_reward) else jax.jit(_create_state)
    with explain_traced_settings(loop):
        loop.resolved_learner.validate_training(loop.spec, 0)
        return create_state(loop, create_key(seed))


def step(env: Env, learner: Learner, state: State) -> tuple[State, Moment]:
    """Take one action, learn from it and choose the next. An episode that ends is restarted.

    Args:
        env: the environment. Its numeric settings may change between steps, but not its shapes.
        learner: the learner, with the same restriction.
        state: the result of `init`, `step` or `unroll`.

    Returns:
        The next state, and a `Moment` that describes the transition.
    """
    loop = _create_loop(env, learner, state)
    # Outside `jit` the step is compiled only once, even for user code, like any jitted function.
    with explain_traced_settings(loop):
        return _take_step(loop if is_traced(state.offset) else loop.replace(token=None), state)


def unroll(
    env: Env,
    learner: Learner,
    state: State,
    steps: int,
    window: int = 1000,
    record: Record | Sequence[Record] = (),
    kernel: KernelChoice = "auto",
) -> tuple[State, dict[str, Array]]:
    """Take many steps, as `step` does but faster, and average the metrics over windows.

    Args:
        env: the environment.
        learner: the learner.
        state: the result of `init`, `step` or `unroll`.
        steps: the number of steps. It is static, as are `window` and `record`.
        window: the number of steps per point of a curve. As in `train`, a remainder of under half
            a window joins the last window, and any other is a point of its own.
        record: additional curves: names that the environment or the learner provides, or functions
            of a `Moment`.
        kernel: "fused" runs the steps as one generated kernel, and "xla" leaves them to XLA. "auto"
            selects XLA. It is static too.

    Returns:
        The final state, and curves by name, each `float32[windows, ...]`. `reward` and the
            records are means per step. An episodic environment adds `episodes`, the number that
            ended per step, and the means of `episode_return`, `episode_steps` and `success` over
            those episodes, which are NaN where none ended. Every curve is NaN if the agent has
            diverged, as it does if a traced γλ exceeds what `init` chose `trace_slots` for.

    Example:
        ```py
        state, curves = hrljax.unroll(env, learner, state, 100_000)
        curves["reward"][-10:].mean()
        ```
    """
    steps, window = _validate_step_count("steps", steps), _validate_step_count("window", window)
    records = tuple(ensure_list(record))
    loop = _create_loop(env, learner, state, records)
    kernel = resolve_kernel(validate_value("kernel", KernelChoice, kernel))
    with explain_traced_settings(loop):
        return run_windows(loop, state, steps, window, records, kernel)


def tables(learner: Learner, state: State) -> dict[str, Array]:
    """Return an agent's learned tables.

    Args:
        learner: the learner.
        state: one agent's state.

    Returns:
        Each table by name, as in `Creature.tables`. `Flat` has one table, `q`, with an axis for
            each observed variable and a last axis for the action.
    """
    validate_state(state)
    validate_learner_state(learner, state)
    named_tables = learner.for_world(state.spec).tables(state.mind)
    return {name: jnp.asarray(table) for name, (_, table) in named_tables.items()}


def policy(learner: Learner, state: State, observations: Array | None = None) -> Array:
    """Compute the action with which an agent would start an episode, with exploration off.

    Args:
        learner: the learner. Ties, and any choice that remains stochastic, are resolved at random.
        state: one agent's state.
        observations: an array with any leading axes. By default, every combination of the values
            of the environment's variables.

    Returns:
        An `int32` action for each observation or, if actions are continuous, a `float32` vector
            along a last axis. By default there is an axis for each variable.
    """
    validate_state(state)
    validate_learner_state(learner, state)
    if observations is None:
        if not state.spec.variables:
            raise InputError(
                "an environment with features has no finite set of observations: "
                "pass some as observations"
            )
        sizes = [size for _, size in state.spec.variables]
        if math.prod(sizes) * len(sizes) > INT32_MAX:
            raise InputError(
                "the environment's variables have too many combinations to enumerate: "
                "pass some as observations"
            )
        observations = jnp.moveaxis(jnp.indices(sizes, jnp.int32), 0, -1)
    else:
        observations = jnp.asarray(validate_observations(state.spec, observations))
    greedy_learner = learner.frozen().for_world(state.spec)
    batch_shape = observations.shape[:-1]
    count = math.prod(batch_shape)
    t = jnp.full(count, jnp.float32(state.block) * BLOCK_SIZE)
    draws = greedy_learner.draw(state.spec, wrap_key(state.key), t)
    actions = lax.map(
        lambda inputs: state.spec.as_action(greedy_learner.start(state.mind, *inputs)[1].action),
        (observations.reshape(count, -1), draws),
        batch_size=min(count, BLOCK_SIZE),
    )
    return actions.reshape(batch_shape + state.spec.action_shape)


def _create_state(loop: Loop, key: Array) -> State:
    loop = prevent_constant_folding(loop)
    state, _ = loop.create_state(key, loop.create_learner_state(key))
    return match_varying_axes(state, key, loop)


@jax.jit
def _take_step(loop: Loop, state: State) -> tuple[State, Moment]:
    loop, state = prevent_constant_folding(loop), match_varying_axes(state, state, loop)
    draws = get_step_draws(loop.generate_draws(state.key, state.block), state.offset)
    next_state, moment = loop.step(state, draws)
    return match_varying_axes(advance_step_count(next_state, 1), state), moment


def _create_loop(env: Env, learner: Learner, state: State, records: Sequence[Record] = ()) -> Loop:
    """Validate the arguments of `step` or `unroll`, and create their loop."""
    validate_env_and_learner(env, learner)
    validate_state(state)
    validate_env_state(env, state)
    validate_learner_state(learner, state)
    learner.for_world(state.spec).check_state(state.mind)
    return Loop.create(state.spec, env, learner, *records)


def _validate_step_count(name: str, value: int) -> int:
    if is_traced(value):
        raise InputError(f"{name} sets the length of a loop: make it static, with static_argnames")
    return validate_value(name, StepCount, value)
