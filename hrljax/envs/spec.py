"""`Spec`: the description of an environment's actions, observations and needs."""

import dataclasses
import math
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from hrljax.errors import InputError
from hrljax.settings.base import is_traced


class Variable(NamedTuple):
    """An observed discrete variable, whose values are 0 to `size - 1`."""

    name: str
    size: int


class Need(NamedTuple):
    """One component of an environment's reward, and the observed variables that it depends on.

    Empty `variables`, as in an environment with features, means the whole observation.
    """

    name: str
    variables: tuple[str, ...] = ()


class _ValidatedBounds(tuple[tuple[float, float], ...]):
    """Bounds that a `Spec` has accepted, and that `dataclasses.replace` may copy to another."""


@dataclasses.dataclass(frozen=True)
class Spec:
    """Everything that a learner may know about an environment.

    An observation is `int32[len(variables)]`, or, if there are no variables,
    `float32[features + cluster_features]`.

    Attributes:
        actions: the actions' names. An action is an `int32` index from 0, unless `continuous`.
        variables: the name and size of each observed discrete variable.
        features: the length of the feature vector, in an environment without variables.
        cluster_features: the number of extra features, used to cluster states but not to act.
        episodic: whether episodes end. If so, the loop restarts the environment after each.
        max_reward: the maximum reward of one step. It is the only field that may be traced.
        anchors: the variables that every sub-problem depends on, such as the agent's position.
        needs: the designer's decomposition of the problem. `Outcome.parts` holds a reward for each.
        continuous: whether an action is `float32[len(actions)]`, with each entry from -1 to 1.
            `actions` then names those entries.
        has_goal: whether every termination is a success. Only then do reports show a success rate.
        bounds: optionally, the `(low, high)` of each of the `features`; either may be infinite.
            `Binned` covers this range with bins, and the adapters declare it to other libraries.
        coarsened: the variables that are bins of a finer quantity. `AgeMemory` tracks their ages.
    """

    actions: tuple[str, ...]
    variables: tuple[Variable, ...] = ()
    features: int = 0
    cluster_features: int = 0
    episodic: bool = False
    max_reward: float = 0.0
    anchors: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    continuous: bool = False
    has_goal: bool = False
    bounds: tuple[tuple[float, float], ...] = ()
    coarsened: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.actions, list | tuple) and self.actions):
            raise InputError(f"a Spec's actions should be a tuple of names, not {self.actions!r}")
        needs = (Need(need) if isinstance(need, str) else Need(*need) for need in self.needs)
        normalized_fields = {
            "actions": tuple(self.actions),
            "variables": tuple(Variable(*pair) for pair in self.variables),
            "anchors": tuple(self.anchors),
            "coarsened": tuple(self.coarsened),
            "needs": tuple(Need(name, tuple(variables)) for name, variables in needs),
            "max_reward": self.max_reward if is_traced(self.max_reward) else float(self.max_reward),
            "bounds": _validate_bounds(self.bounds, self.features),
        }
        for name, value in normalized_fields.items():
            object.__setattr__(self, name, value)

        if len(dict(self.needs)) < len(self.needs):
            raise InputError(f"a Spec's needs should have distinct names, not {self.needs}")
        for name, size in self.variables:
            if is_traced(size) or size != int(size) or size < 1:
                raise InputError(
                    f"the size of variable {name} should be a static positive integer, not {size}"
                )
        if len({*self.names, "action"}) <= len(self.names):
            raise InputError(
                f"a Spec's variables need distinct names other than 'action', not {self.names}"
            )

    def hashable(self) -> Self:
        """Return a spec that can be a static field: a traced `max_reward` becomes infinity."""
        return dataclasses.replace(self, max_reward=np.inf) if is_traced(self.max_reward) else self

    def as_action(self, action: ArrayLike) -> Array:
        """Cast a learner's action to the dtype that the environment's `step` takes."""
        return jnp.float32(action) if self.continuous else jnp.int32(action)

    @property
    def action_shape(self) -> tuple[int, ...]:
        """The shape of one action."""
        return (len(self.actions),) if self.continuous else ()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables."""
        return tuple(variable.name for variable in self.variables)

    @property
    def observation_size(self) -> int:
        """The length of an observation."""
        return len(self.variables) or self.features + self.cluster_features

    @property
    def feature_bounds(self) -> tuple[tuple[float, float], ...]:
        """The `(low, high)` of each feature, which are infinite if `bounds` is empty."""
        return self.bounds or self.features * ((-math.inf, math.inf),)

    def split(self, observation: Array) -> tuple[Array, Array]:
        """Split an observation into features and cluster features.

        If `cluster_features` is 0, both results are the features.
        """
        features = observation[: self.features]
        return features, observation[self.features :] if self.cluster_features else features


def _validate_bounds(
    bounds: tuple[tuple[float, float], ...], feature_count: int
) -> _ValidatedBounds:
    """Convert `bounds` to floats. Bounds copied from a spec with other features are discarded."""
    if isinstance(bounds, _ValidatedBounds):
        return bounds if len(bounds) == feature_count else _ValidatedBounds()
    try:
        pairs = _ValidatedBounds((float(low), float(high)) for low, high in bounds)
        if len(pairs) in (0, feature_count) and all(low <= high for low, high in pairs):
            return pairs
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"a Spec's bounds should be a static (low, high) for each of its {feature_count} features, "
        f"not {bounds!r:.80}"
    )
