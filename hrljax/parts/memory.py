"""A memory for coarse observations: the number of steps since each coarsened variable changed.

A level that decays steadily is observed in bins. The time since its bin last changed locates it
within that bin, which the observation alone cannot do.
"""

import dataclasses
from typing import Self

import jax.numpy as jnp
from flax import struct
from jax import Array

from hrljax.envs import Spec, Variable

MAX_AGE = 31


class AgeMemory(struct.PyTreeNode):
    """The last observation, and the age of each of the spec's `coarsened` variables.

    An age is 0 on the step at which its variable changes, and then counts up to `max_age`.

    Attributes:
        spec: the environment's spec, with a variable `NAME_age` appended for each age.
        indices: the index in the observation of each variable that has an age.
        observation: `int32[len(spec.variables)]`, the last observation and then the ages.
    """

    spec: Spec = struct.field(pytree_node=False)
    indices: tuple[int, ...] = struct.field(pytree_node=False)
    observation: Array

    @classmethod
    def create(cls, spec: Spec, max_age: int = MAX_AGE) -> Self:
        """Create an empty memory for an environment with this `spec`."""
        extended_spec = add_age_variables(spec, max_age).hashable()
        indices = tuple(map(spec.names.index, get_age_names(spec)))
        return cls(extended_spec, indices, jnp.zeros(len(extended_spec.variables), jnp.int32))

    @property
    def age_names(self) -> tuple[str, ...]:
        """The names of the variables that `ages` holds."""
        return self.spec.names[len(self.spec.names) - len(self.indices) :]

    @property
    def ages(self) -> Array:
        """The last entries of `observation`: one age for each of `indices`."""
        return self.observation[len(self.observation) - len(self.indices) :]

    def reset(self, observation: Array) -> Self:
        """Store an episode's first observation. Any ages that it lacks are 0."""
        padding = len(self.observation) - len(observation)
        return self.replace(observation=jnp.pad(jnp.int32(observation), (0, padding)))

    def update(self, observation: Array) -> Self:
        """Store the next observation, and advance or zero each age."""
        values = list(jnp.int32(observation))
        for index in self.indices:
            age, size = self.observation[len(values)], self.spec.variables[len(values)].size
            is_unchanged = values[index] == self.observation[index]
            values.append(is_unchanged * jnp.minimum(age + 1, size - 1))
        return self.replace(observation=jnp.stack(values))


def format_age_name(variable_name: str) -> str:
    return f"{variable_name}_age"


def get_age_names(spec: Spec) -> dict[str, str]:
    """Map the name of each observed variable that is `coarsened` to the name of its age."""
    return {name: format_age_name(name) for name in spec.names if name in spec.coarsened}


def add_age_variables(spec: Spec, max_age: int = MAX_AGE) -> Spec:
    """Return the spec of `AgeMemory.observation`, for tables that are indexed by it."""
    ages = (Variable(name, max_age + 1) for name in get_age_names(spec).values())
    return dataclasses.replace(spec, variables=(*spec.variables, *ages), coarsened=())
