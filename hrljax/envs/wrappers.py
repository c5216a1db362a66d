"""Wrappers that convert an environment's features to variables, or its variables to features."""

import abc
import dataclasses
import json
from collections.abc import Mapping
from typing import Annotated, Literal, Self, TypeGuard, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from hrljax.envs.base import Env, Outcome
from hrljax.envs.discretization import Discretization, fit_discretization, fit_quantiles
from hrljax.envs.office import Office
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.envs.survival import Survival
from hrljax.errors import InputError
from hrljax.fields import Count, Number, override_default, setting
from hrljax.settings.base import has_traced_leaves, has_user_code, has_valid_fields
from hrljax.settings.serialization import serialize_value

Edges = tuple[tuple[Number, ...], ...]

# The keys are serialized settings. User-defined environments are not cached, because their code can
# change while their name does not.
_discretization_cache: dict[str, Discretization] = {}


class Wrapper[StateT, DrawT](Env[StateT, DrawT]):
    """A base for environments that change only the observations of another.

    Subclass it, and define `spec` and `observation`. `report` and `tune` treat a wrapper and the
    environment inside it as one task, unless it overrides `draw`, `reset`, `restart` or `step`.
    """

    world: Env = setting(Survival(), "the wrapped environment, whose settings are env.world.KEY")

    @abc.abstractmethod
    def observation(self, inner: Array) -> Array:
        """Convert an observation of the wrapped environment."""

    def draw(self, key: Array, steps: int) -> DrawT:
        return self.world.draw(key, steps)

    def reset(self, draw: DrawT) -> tuple[StateT, Array]:
        state, observation = self.world.reset(draw)
        return state, self.observation(observation)

    def restart(self, state: StateT, draw: DrawT) -> tuple[StateT, Array]:
        state, observation = self.world.restart(state, draw)
        return state, self.observation(observation)

    def step(self, state: StateT, action: Array, draw: DrawT) -> tuple[StateT, Outcome]:
        state, outcome = self.world.step(state, action, draw)
        return state, outcome._replace(observation=self.observation(outcome.observation))

    def get_objective_weights(self) -> Mapping[str, float]:
        return self.world.get_objective_weights()

    def possible_starts(self) -> tuple[DrawT | None, np.ndarray]:
        return self.world.possible_starts()

    def possible_steps(self) -> tuple[DrawT | None, np.ndarray]:
        return self.world.possible_steps()

    def timeless(self, state: StateT) -> StateT:
        return self.world.timeless(state)

    def _create_spec(self, variables: tuple[Variable, ...] = (), feature_count: int = 0) -> Spec:
        """Return the wrapped environment's spec, with a different kind of observation."""
        spec = self.world.spec
        return dataclasses.replace(
            spec,
            variables=variables,
            features=feature_count,
            cluster_features=0,
            bounds=(),
            anchors=(),
            coarsened=(),
            needs=tuple(Need(need.name) for need in spec.needs),
        )


class OneHot[StateT, DrawT](Wrapper[StateT, DrawT]):
    """Convert an environment's variables to features: one for each value of each variable."""

    def check(self) -> None:
        if not self.world.spec.variables:
            raise InputError(f"{type(self.world).__name__} has features already")

    @property
    def spec(self) -> Spec:
        count = sum(size for _, size in self.world.spec.variables)
        return dataclasses.replace(self._create_spec(feature_count=count), bounds=count * ((0, 1),))

    def observation(self, inner: Array) -> Array:
        return encode_one_hot(self.world.spec, inner)


class Binned[StateT, DrawT](Wrapper[StateT, DrawT]):
    """Convert an environment's features to variables. Discrete features lose no information."""

    world: Env = override_default(Wrapper, "world", Office())
    bins: Annotated[Count, Field(ge=2, le=1000)] | None = setting(
        None,
        "the maximum bins per feature; default 2 to 20, or one per value of a discrete feature",
        static=True,
    )
    edges: Edges | None = setting(None, "the boundaries between each feature's bins", static=True)
    method: Literal["auto", "quantiles"] = setting(
        "auto", "quantiles splits every feature at the quantiles of a random walk", static=True
    )

    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.edges is not None:
            ignored |= dict.fromkeys(("bins", "method"), "edges is set")
        return ignored

    def check(self) -> None:
        if self.edges is None:
            return
        spec = self.world.spec
        if len(self.edges) != (feature_count := len(spec.variables) or spec.features):
            raise InputError(
                f"env.edges should have a list for each of the {feature_count} features, "
                f"not {len(self.edges)}"
            )

    def compute_static_shapes(self) -> Discretization:
        """Return `edges`, or else fit bins to the wrapped environment."""
        if self.edges is not None:
            return Discretization(tuple(tuple(map(float, edges)) for edges in self.edges))
        is_traced = has_traced_leaves(self.world)
        if self.static_shapes is not None and (is_traced or not has_valid_fields(self.world)):
            return self.discretization  # traced or batched environments share the previous bins
        if is_traced:
            raise InputError("bins cannot be computed from traced settings: pass edges to Binned")
        fit = fit_quantiles if self.method == "quantiles" else fit_discretization
        if has_user_code(self.world):
            return fit(self.world, self.bins)
        key = json.dumps([serialize_value(self.world), self.bins, self.method])
        if key not in _discretization_cache:
            _discretization_cache[key] = fit(self.world, self.bins)
        return _discretization_cache[key]

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Return a validated copy. Without `changes`, it keeps any bins reused from a run."""
        result = super().changed(changes)
        return result if changes else dataclasses.replace(result, static_shapes=self.static_shapes)

    @property
    def discretization(self) -> Discretization:
        """The bins in use: each feature's `edges`, and the `groups` of one-hot features."""
        return cast(Discretization, self.static_shapes)

    @property
    def spec(self) -> Spec:
        spec, sizes = self.world.spec, self.discretization.sizes
        if spec.variables:
            return dataclasses.replace(spec, variables=tuple(map(Variable, spec.names, sizes)))
        names = (
            f"feature{span[0]}" if len(span) == 1 else f"features{span[0]}to{span[-1]}"
            for span in self.discretization.spans
        )
        return self._create_spec(tuple(map(Variable, names, sizes)))

    def observation(self, inner: Array) -> Array:
        return self.discretization.encode(inner)


def unwrap_env(env: Env) -> Env:
    """Return the environment inside any observation wrappers, which has the same task."""
    return unwrap_env(env.world) if is_observation_wrapper(env) else env


def is_observation_wrapper(env: Env) -> TypeGuard[Wrapper]:
    """Return whether `env` is a `Wrapper` that inherits the methods which delegate the dynamics."""
    return isinstance(env, Wrapper) and all(
        getattr(type(env), name) is getattr(Wrapper, name)
        for name in ("draw", "reset", "restart", "step")
    )


def encode_one_hot(spec: Spec, observations: Array) -> Array:
    """One-hot encode each variable and concatenate them. `observations` may have leading axes."""
    columns = zip(jnp.moveaxis(observations, -1, 0), spec.variables, strict=True)
    return jnp.concatenate(
        [jax.nn.one_hot(column, size, dtype=jnp.float32) for column, (_, size) in columns], -1
    )
