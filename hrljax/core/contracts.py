"""Trace-time checks that an environment and a learner follow their protocols.

They cost nothing in compiled code. Most take a method's result, and return it once it is valid.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from hrljax.envs import Env, Outcome, Spec
from hrljax.errors import InputError
from hrljax.labelled import Labelled
from hrljax.learners import Choice, Learner

PARTS_RECORD, OBJECTIVES_RECORD = "reward_parts", "objectives"

# Fields of `TracedTables` that appear or disappear when a required call is omitted.
_ADVICE_BY_FIELD = {
    ".aimed_entries": "call aim after visit",
    ".rounding_correction": "call credit after visit",
}


def validate_env_and_learner(env: object, learner: object) -> None:
    """Check that `env` is an `Env` and that `learner` is a `Learner`."""
    for value, base in ((env, Env), (learner, Learner)):
        if not isinstance(value, base):
            raise InputError(
                "pass an environment and then a learner, as in (Survival(), SVC()): "
                f"{value!r:.60} is not an instance of {base.__name__}"
            )


def validate_action_space(env: Env, spec: Spec, learner: Learner) -> None:
    """Check that the learner's and the environment's actions are both discrete or continuous."""
    if learner.continuous == spec.continuous:
        return
    learner_name, env_name = type(learner).__name__, type(env).__name__
    if learner.continuous:
        raise InputError(
            f"{learner_name} chooses continuous actions, and {env_name}'s are discrete: use an "
            "environment such as obstacle, whose spec has continuous=True"
        )
    raise InputError(
        f"{learner_name} chooses discrete actions, and {env_name}'s are continuous: use a learner "
        "such as strategies, whose class has continuous = True"
    )


def validate_draws[DrawT](owner: Env | Learner, step_count: int, result: DrawT) -> DrawT:
    """Check the result of `owner.draw` for a block of `step_count` steps."""
    for leaf in jax.tree.leaves(result):
        if jnp.shape(leaf)[:1] != (step_count,):
            problem = (
                "should return arrays with one entry for each step along the first axis: "
                f"expected length {step_count}, not {_format_type(leaf)}"
            )
            raise _create_error(owner, "draw", problem)
    return result


def validate_env_reset[StateT](
    env: Env, spec: Spec, result: tuple[StateT, Array]
) -> tuple[StateT, Array]:
    """Check the result of `Env.reset` or `Env.restart`."""
    if not _is_pair(result):
        raise _create_error(env, "reset", "should return (state, observation)")
    return result[0], _validate_observation(env, "reset", spec, result[1])


def validate_env_step[StateT](
    env: Env, spec: Spec, previous_state: StateT, result: tuple[StateT, Outcome]
) -> tuple[StateT, Outcome]:
    """Check the result of `Env.step`, and make its reward components recordable."""
    if not (_is_pair(result) and isinstance(result[1], Outcome)):
        raise _create_error(env, "step", "should return (state, Outcome)")
    state, outcome = result
    validate_state_type(env, "step", previous_state, state)
    for field in ("reward", "terminated", "truncated"):
        if not _has_shape(value := getattr(outcome, field), ()):
            problem = f"should return a scalar {field}, not {_format_type(value)}"
            raise _create_error(env, "step", problem)
    if not spec.episodic and not (outcome.terminated is outcome.truncated is False):
        problem = "returns terminated or truncated: set episodic=True in its spec"
        raise _create_error(env, "step", problem)
    for field in ("parts", "objectives"):
        values = getattr(outcome, field)
        if not (isinstance(values, Mapping) and all(_has_shape(v, ()) for v in values.values())):
            problem = f"should return as {field} one number for each need, by its name"
            raise _create_error(env, "step", problem)
    objectives = {
        name: outcome.objectives.get(name, value)
        for name, value in (outcome.parts or outcome.objectives).items()
    }
    records = {
        name: Labelled(jnp.stack(list(map(jnp.float32, values.values()))), "need", tuple(values))
        for name, values in ((PARTS_RECORD, outcome.parts), (OBJECTIVES_RECORD, objectives))
        if values
    }
    outcome = outcome._replace(info={**records, **outcome.info})
    observation = _validate_observation(env, "step", spec, outcome.observation)
    return state, outcome._replace(observation=observation)


def validate_learner_start[StateT](
    learner: Learner, spec: Spec, result: tuple[StateT, Choice]
) -> tuple[StateT, Choice]:
    """Check the result of `Learner.start`."""
    _validate_choice(learner, "start", spec, result)
    return result


def validate_learner_step[StateT](
    learner: Learner, spec: Spec, previous_state: StateT, result: tuple[StateT, Choice]
) -> tuple[StateT, Choice]:
    """Check the result of `Learner.step`."""
    _validate_choice(learner, "step", spec, result)
    validate_state_type(learner, "step", previous_state, result[0])
    return result


def complete_start_info(learner: Learner, step_choice: Choice, start_choice: Choice) -> Choice:
    """Match the `info` names of `start_choice` to `step_choice`, which supplies missing values."""
    info = {name: start_choice.info.get(name, value) for name, value in step_choice.info.items()}
    for name, value in info.items():
        if jax.tree.map(jnp.shape, value) != jax.tree.map(jnp.shape, step_choice.info[name]):
            problem = f"returns info[{name!r}] with another shape than step does"
            raise _create_error(learner, "start", problem)
    return Choice(start_choice.action, info)


def validate_state_type(
    owner: Env | Learner, method: str, old_state: object, new_state: object
) -> None:
    """Check that `method` preserves the state's pytree structure, shapes and dtypes."""
    old_leaves, new_leaves = (
        {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}
        for state in (old_state, new_state)
    )
    for path in sorted(old_leaves.keys() ^ new_leaves.keys()):
        matches = (advice for field, advice in _ADVICE_BY_FIELD.items() if field in path)
        advice = next(matches, "keep its structure the same")
        raise _create_error(owner, method, f"adds or drops state{path}: {advice}")
    if jax.tree.structure(old_state) != jax.tree.structure(new_state):  # type: ignore[operator]
        raise _create_error(owner, method, "changes the state's type or one of its static fields")
    for path, leaf in old_leaves.items():
        old_type, new_type = _format_type(leaf), _format_type(new_leaves[path])
        if old_type != new_type:
            problem = f"changes state{path} from {old_type} to {new_type}: keep it the same"
            raise _create_error(owner, method, problem)


def _validate_choice(
    learner: Learner, method: str, spec: Spec, result: tuple[object, Choice]
) -> None:
    if not (_is_pair(result) and isinstance(result[1], Choice)):
        raise _create_error(learner, method, "should return (state, Choice)")
    action = result[1].action
    if not _has_shape(action, spec.action_shape) or _is_floating(action) != spec.continuous:
        expected = f"float32{list(spec.action_shape)}" if spec.continuous else "one integer action"
        problem = f"should choose {expected}, not {_format_type(action)}"
        raise _create_error(learner, method, problem)


def _validate_observation(env: Env, method: str, spec: Spec, observation: Array) -> Array:
    if not hasattr(observation, "dtype"):
        raise _create_error(env, method, "should observe one array: use jnp.stack")
    dtype, size = jnp.int32 if spec.variables else jnp.float32, spec.observation_size
    if observation.shape != (size,) or (spec.variables and _is_floating(observation)):
        expected = f"{dtype.dtype}[{size}], as its spec declares"
        problem = f"should observe {expected}, not {_format_type(observation)}"
        raise _create_error(env, method, problem)
    return jnp.asarray(observation, dtype)


def _is_floating(value: ArrayLike) -> bool:
    return jnp.issubdtype(jnp.result_type(value), jnp.floating)


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2


def _is_array_like(value: object) -> bool:
    return hasattr(value, "shape") or isinstance(value, int | float)


def _has_shape(value: object, shape: tuple[int, ...]) -> bool:
    return _is_array_like(value) and getattr(value, "shape", ()) == shape


def _format_type(value: object) -> str:
    if not _is_array_like(value):
        return f"a {type(value).__name__}"
    array_type = jax.typeof(value)
    return f"{array_type.dtype}{list(array_type.shape)}"


def _create_error(owner: Env | Learner, method: str, problem: str) -> InputError:
    return InputError(f"{type(owner).__name__}.{method} {problem}")
