"""The protocol that every environment implements."""

import abc
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self, cast

import jax
import numpy as np
from jax import Array
from pydantic import GetCoreSchemaHandler, PlainValidator

from hrljax.envs.spec import Spec
from hrljax.errors import InputError
from hrljax.ops.random import split_key
from hrljax.settings.base import Settings
from hrljax.settings.registry import get_qualified_name, resolve_name

# The built-in environments by the names that `--env` accepts. The package's `__init__` fills it,
# because their modules import this one.
BY_NAME: "dict[str, type[Env]]" = {}
# The setting that receives the text after a prefix: `gym:ID` is `gym` with `env.id=ID`.
_SETTING_BY_PREFIX = {
    "gym": "id",
    "gymnax": "id",
    "binned": "world",
    "one-hot": "world",
    "reward-machine": "world",
}


class Outcome(NamedTuple):
    """The result of one action.

    Attributes:
        observation: the next observation. When an episode ends, it is the final one, not the first
            of the next episode.
        reward: a scalar.
        terminated: whether the episode reached a terminal state, whose value is 0.
        truncated: whether a time limit ended the episode in a non-terminal state.
        info: scalars, arrays or `Labelled` vectors that can be recorded by name. They cost nothing
            unless they are recorded.
        parts: the reward for each of the spec's needs, by name. They sum to `reward`, and cost
            nothing unless a modular learner or the record `reward_parts` reads them.
        objectives: the reward for each need before it is weighted, by name. A need that is omitted
            has its entry of `parts`. The record `objectives` and `SFGPI` read them.
    """

    observation: Array
    reward: Array
    terminated: Array | bool = False
    truncated: Array | bool = False
    info: Mapping[str, Any] = {}
    parts: Mapping[str, Array] = {}
    objectives: Mapping[str, Array] = {}


class Env[StateT, DrawT](Settings):
    """An environment for one agent. Subclass it, and define `spec`, `reset` and `step`.

    Its methods are pure functions, and its dataclass fields are its settings. The optional type
    parameters are pytrees of arrays: `StateT` is the state, and `DrawT` is one step's randomness.
    """

    key_prefix: ClassVar[str] = "env."

    @property
    @abc.abstractmethod
    def spec(self) -> Spec:
        """The actions and observations. A subclass may use a property or a class attribute."""

    def draw(self, key: Array, steps: int) -> DrawT:
        """Sample the randomness for a block of steps, which is much faster than sampling in `step`.

        Args:
            key: a random key.
            steps: the number of steps in the block.

        Returns:
            A pytree of arrays with a leading axis of length `steps`, or None. The default is one
            random key for each step.
        """
        return cast(DrawT, split_key(key, steps))

    @abc.abstractmethod
    def reset(self, draw: DrawT) -> tuple[StateT, Array]:
        """Begin an episode.

        Args:
            draw: one step's entry of the result of `draw`.

        Returns:
            The initial state and its observation.
        """

    def restart(self, state: StateT, draw: DrawT) -> tuple[StateT, Array]:
        """Begin a later episode with `reset`. Override it to carry state between episodes.

        Args:
            state: the final state of the previous episode.
            draw: one step's entry of the result of `draw`.

        Returns:
            The initial state and its observation.
        """
        return self.reset(draw)

    @abc.abstractmethod
    def step(self, state: StateT, action: Array, draw: DrawT) -> tuple[StateT, Outcome]:
        """Take one action.

        Args:
            state: the state that `reset` or the previous step returned.
            action: an index into `spec.actions`, or a vector if the spec is `continuous`.
            draw: one step's entry of the result of `draw`.

        Returns:
            The next state, with the same shapes and dtypes as `state`, and the action's `Outcome`.
        """

    def get_objective_weights(self) -> Mapping[str, float]:
        """Return the weight of each of `Outcome.objectives` in the reward. The default is 1."""
        return {}

    def __class_getitem__(cls, parameters: object) -> type[Self]:
        """Erase the type parameters, because pydantic skips the next method for an alias."""
        return cls

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, handler: GetCoreSchemaHandler) -> object:
        """Let a setting whose type is an environment accept a name, or the result of `as_plain`."""
        validator = PlainValidator(functools.partial(_parse_env, cls))
        return validator.__get_pydantic_core_schema__(object, handler)

    def as_plain(self) -> Mapping[str, object]:
        return {"kind": get_qualified_name(type(self), BY_NAME)} | self.values()

    def possible_starts(self) -> tuple[DrawT | None, np.ndarray]:
        """Enumerate the randomness of `reset`, for exact solvers.

        An environment whose `draw` returns None needs neither this method nor `possible_steps`.

        Returns:
            A batch of draws, one for each distinct result, and their probabilities.
        """
        return self._enumerate_deterministic_draws()

    def possible_steps(self) -> tuple[DrawT | None, np.ndarray]:
        """Enumerate the randomness of `step`, in the same form as `possible_starts`."""
        return self._enumerate_deterministic_draws()

    def enumerate_step_draws(self, state: StateT, action: Array) -> tuple[DrawT, Array] | None:
        """Enumerate the randomness of one step, if `possible_steps` would be too many draws.

        Args:
            state: the state before the step. It is traced, as in `step`.
            action: the step's action.

        Returns:
            A batch of draws and their probabilities, or None to use `possible_steps`.
        """
        return None

    def timeless(self, state: StateT) -> StateT:
        """Return `state` with any counter for a time limit set to 0, for exact solvers."""
        return state

    def _enumerate_deterministic_draws(self) -> tuple[None, np.ndarray]:
        if self.spec.continuous:
            raise InputError(f"{type(self).__name__} has continuous actions, so it has no model")
        if self.draw(jax.random.key(0), 1) is not None:
            raise InputError(
                f"to be enumerated, {type(self).__name__} needs possible_starts() and "
                "possible_steps(), or a draw() that returns None"
            )
        return None, np.ones(1)


def resolve_env_name(name: str) -> tuple[type[Env], dict[str, object]]:
    """Return the class that `name` refers to, and any setting that the name implies."""
    prefix, colon, suffix = name.partition(":")
    prefix = prefix.lower()
    if colon and prefix in _SETTING_BY_PREFIX:
        return BY_NAME[prefix], {_SETTING_BY_PREFIX[prefix]: suffix}
    cls = resolve_name("environment", name, BY_NAME)
    if not (isinstance(cls, type) and issubclass(cls, Env)):
        raise InputError(f"environment {name!r} should be a subclass of hrljax.envs.Env")
    return cls, {}


def _parse_env(base_class: type[Env], value: object) -> Env:
    """Parse an instance of `base_class`, its name, or its settings with the name under `kind`."""
    if isinstance(value, str | Mapping):
        settings = {"kind": value} if isinstance(value, str) else dict(value)
        name = settings.pop("kind", get_qualified_name(base_class, BY_NAME))
        cls, implied_settings = resolve_env_name(str(name))
        value = cls.create(implied_settings | settings)
    if not isinstance(value, base_class):
        raise InputError(f"should be an environment of class {base_class.__name__}")
    return value
