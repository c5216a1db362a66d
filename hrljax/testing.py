"""Conformance checks for user-defined environments and learners. Each error says what to fix."""

import contextlib
import math
import pickle
import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import ClosedJaxpr

from hrljax.core import contracts, monitors
from hrljax.core.loop import Loop, Moment, create_key, get_step_draws
from hrljax.core.traced_settings import explain_traced_settings
from hrljax.envs import Env, Outcome, Spec
from hrljax.errors import InputError
from hrljax.learners import Choice, Learner
from hrljax.ops.random import BLOCK_SIZE
from hrljax.ops.trees import flatten_to_arrays


class ConformanceError(AssertionError):
    """An environment or a learner violates its protocol."""


def check_env(env: Env) -> None:
    """Check that an environment is pure, keeps its shapes and dtypes, obeys its spec, and compiles.

    Args:
        env: the environment, which is run for 1,000 random actions.

    Raises:
        ConformanceError: with a message that says what to fix.
    """
    _require(isinstance(env, Env), f"check_env takes an instance of an Env, not {env!r:.60}")
    name = type(env).__name__
    with _explain_errors(f"{name}.spec"):
        spec = env.spec
    _require(isinstance(spec, Spec), f"{name}.spec should be a property that returns a Spec")

    loop = Loop(spec, env, _ContinuousRandomActor() if spec.continuous else _RandomActor())
    with _explain_errors(name), explain_traced_settings(loop):
        _check_env_methods(env, spec)
        result = _run_block(name, loop)
    total_reward, max_reward = float(result.total_reward), float(result.max_reward)
    _require(
        math.isfinite(total_reward),
        f"{name}.step should return a finite reward, but the sum of its rewards is {total_reward}",
    )
    _require(
        max_reward <= spec.max_reward or math.isclose(max_reward, spec.max_reward, rel_tol=1e-5),
        f"{name}.step returned a reward of {max_reward:g}, but its spec's max_reward is "
        f"{spec.max_reward:g}: set max_reward to the largest reward of a step, since learners "
        "derive their initial values from it",
    )


def check_learner(learner: Learner, env: Env) -> None:
    """Check a learner as `check_env` does, and check that its tables can be saved and restored.

    Args:
        learner: the learner, which is trained for 1,000 steps.
        env: an environment that the learner supports.

    Raises:
        ConformanceError: with a message that says what to fix.
    """
    _require(
        isinstance(learner, Learner) and isinstance(env, Env),
        "check_learner takes an instance of a Learner, and then an instance of an Env",
    )
    name = type(learner).__name__
    with _explain_errors(name):
        loop = Loop(env.spec, env, learner.unify_shapes([learner], headroom=True)[0])
        learner = loop.resolved_learner
        with explain_traced_settings(loop):
            _check_learner_methods(learner, env, loop.spec)
            result = _run_block(name, loop)
    _require(
        not result.has_diverged,
        f"{name}'s state became NaN or infinite: look for a division by a value that starts at 0",
    )
    _check_table_round_trip(learner, result.untrained_state, result.trained_state)


def _check_env_methods(env: Env, spec: Spec) -> None:
    name, cls, key = type(env).__name__, type(env), jax.random.key(0)
    draws = _check_function(f"{name}.draw", lambda env, key: env.draw(key, BLOCK_SIZE), env, key)
    draw = _infer_step_draw(env, draws)
    result = _check_function(f"{name}.reset", cls.reset, env, draw)
    state, _ = jax.eval_shape(partial(contracts.validate_env_reset, env, spec), result)
    action = spec.as_action(np.zeros(spec.action_shape))
    _check_function(f"{name}.step", cls.step, env, state, action, draw)


def _check_learner_methods(learner: Learner, env: Env, spec: Spec) -> None:
    name, cls, key = type(learner).__name__, type(learner), jax.random.key(0)
    state = _check_function(
        f"{name}.init", lambda learner, key: learner.init(spec, key), learner, key
    )
    t = np.arange(BLOCK_SIZE, dtype=np.float32)
    draws = _check_function(
        f"{name}.draw", lambda learner, key, t: learner.draw(spec, key, t), learner, key, t
    )
    draw = _infer_step_draw(learner, draws)
    observation, outcome = jax.eval_shape(partial(_sample_transition, env, spec), key)
    started = _check_function(f"{name}.start", cls.start, learner, state, observation, draw)
    state, _ = jax.eval_shape(partial(contracts.validate_learner_start, learner, spec), started)
    _check_function(f"{name}.step", cls.step, learner, state, outcome, draw)


class _RandomActor(Learner[None, Array]):
    """A learner that takes uniformly random actions and has no state."""

    def init(self, spec: Spec, key: Array) -> None:
        return None

    def draw(self, spec: Spec, key: Array, t: Array) -> Array:
        return jax.random.randint(key, t.shape, 0, len(spec.actions), jnp.int32)

    def start(self, state: None, observation: Array, draw: Array) -> tuple[None, Choice]:
        return None, Choice(draw)

    def step(self, state: None, outcome: Outcome, draw: Array) -> tuple[None, Choice]:
        return None, Choice(draw)


class _ContinuousRandomActor(_RandomActor):
    continuous: ClassVar[bool] = True

    def draw(self, spec: Spec, key: Array, t: Array) -> Array:
        return jax.random.uniform(key, t.shape + spec.action_shape, jnp.float32, -1, 1)


class _BlockResult(NamedTuple):
    untrained_state: object
    trained_state: object
    total_reward: Array
    max_reward: Array
    has_diverged: Array


def _sample_transition(env: Env, spec: Spec, key: Array) -> tuple[Array, Outcome]:
    """Return an initial observation, and the outcome of action 0 from it."""
    draw = get_step_draws(env.draw(key, 1), 0)
    state, observation = env.reset(draw)
    return observation, env.step(state, spec.as_action(np.zeros(spec.action_shape)), draw)[1]


def _run_block(name: str, loop: Loop) -> _BlockResult:
    """Run one block of steps, and raise `ConformanceError` if any index is out of range."""
    bounds: list[monitors.Bound] = []  # filled in while `run_from_start` is traced

    def accumulate(
        totals: tuple[list[Array], Array, Array], i: Array, moment: Moment
    ) -> tuple[list[Array], Array, Array]:
        previous_indices, total_reward, max_reward = totals
        observations = moment.outcome.observation, moment.observation
        current_indices = monitors.compute_max_indices(
            loop, moment.mind, moment.choice.action, *observations, outcome=moment.outcome
        )
        # Keep the first value that is out of range, for the error message.
        indices = [
            jnp.where(previous < bound.size, current, previous)
            for previous, current, bound in zip(
                previous_indices, current_indices, bounds, strict=True
            )
        ]
        reward = jnp.float32(moment.outcome.reward)
        return indices, total_reward + reward, jnp.maximum(max_reward, reward)

    @jax.jit
    def run_from_start(key: Array) -> tuple[list[Array], _BlockResult]:
        untrained_state = loop.create_learner_state(key)
        initial_state, observation = loop.create_state(key, untrained_state)
        bounds.extend(monitors.get_bounds(loop, initial_state))
        indices = monitors.compute_max_indices(
            loop, initial_state.mind, initial_state.action, observation
        )
        draws = loop.generate_draws(key, initial_state.block)
        totals = indices, jnp.float32(0), jnp.float32(-np.inf)
        state, (indices, total_reward, max_reward) = loop.run(
            initial_state, draws, 0, BLOCK_SIZE, accumulate, totals
        )
        has_diverged = monitors.has_diverged(state, monitors.find_infinities(initial_state))
        return indices, _BlockResult(
            untrained_state, state.mind, total_reward, max_reward, has_diverged
        )

    with _explain_errors(name):
        indices, result = run_from_start(create_key(0))
    for bound, index in zip(bounds, indices, strict=True):
        _require(int(index) < bound.size, bound.format_error(index))
    return result


def _check_table_round_trip[StateT, DrawT](
    learner: Learner[StateT, DrawT], untrained_state: StateT, trained_state: StateT
) -> None:
    """Check that restoring the tables of `trained_state` into a new state reproduces them."""
    name = type(learner).__name__
    tables = {key: np.asarray(table) for key, (_, table) in learner.tables(trained_state).items()}
    with _explain_errors(f"{name}.restore, given the result of tables(),"):
        restored_state = learner.restore(untrained_state, tables)  # type: ignore[arg-type]
        restored_tables = learner.tables(restored_state)
    for key, (_, table) in restored_tables.items():
        _require(
            np.array_equal(table, tables[key]),
            f"{name}.restore should reproduce the table {key!r} that tables() returned",
        )


def _check_function[ResultT](name: str, function: Callable[..., ResultT], *args: object) -> ResultT:
    """Check that `function(*args)` is pure, and that `jit` and `vmap` can trace it.

    Nothing is compiled: the leaves of the result are only shapes and dtypes, as those of `args`
    may be.
    """
    generator_state = _serialize_global_generators()
    with _explain_errors(name):
        # Each `partial` is a new function, which bypasses JAX's cache of traces.
        first_jaxpr, result = jax.make_jaxpr(partial(function), return_shape=True)(*args)
        second_jaxpr = jax.make_jaxpr(partial(function))(*args)
    _require(
        _serialize_jaxpr(first_jaxpr) == _serialize_jaxpr(second_jaxpr)
        and _serialize_global_generators() == generator_state,
        f"{name} is not pure: take randomness only from its draw, and keep whatever changes in the "
        "state",
    )
    with _explain_errors(f"{name}, under vmap,"):
        jax.eval_shape(lambda args: jax.vmap(function, axis_size=2)(*_duplicate(args)), args)
    return result


def _infer_step_draw[DrawT](owner: Env | Learner, draws: DrawT) -> DrawT:
    """Validate the shapes of a block's draws, and return the shapes of one step's."""
    return jax.eval_shape(
        lambda draws: get_step_draws(contracts.validate_draws(owner, BLOCK_SIZE, draws), 0), draws
    )


def _duplicate[TreeT](tree: TreeT) -> TreeT:
    """Stack two copies of each leaf along a new leading axis."""
    return jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), tree)


def _serialize_jaxpr(jaxpr: ClosedJaxpr) -> tuple[str, list[bytes]]:
    """Return the operations of a trace, without memory addresses, and its constants."""
    constants = [np.asarray(array).tobytes() for array in flatten_to_arrays(jaxpr.consts)]
    return re.sub("0x[0-9a-f]+", "", str(jaxpr)), constants


def _serialize_global_generators() -> bytes:
    """Serialize the state of Python's and NumPy's global random generators."""
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ConformanceError(message)


@contextlib.contextmanager
def _explain_errors(name: str) -> Iterator[None]:
    """Convert any exception to a `ConformanceError` that names the method `name`."""
    try:
        yield
    except ConformanceError:
        raise
    except InputError as error:
        raise ConformanceError(str(error)) from error
    except Exception as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, jax.errors.JAXTypeError) or "concrete" in cause:
            raise ConformanceError(
                f"{name} cannot be compiled: use jnp.where instead of `if` on arrays, and "
                f"jax.numpy instead of NumPy ({cause})"
            ) from error
        raise ConformanceError(f"{name} raised {type(error).__name__}: {cause}") from error
