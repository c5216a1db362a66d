"""The SysAdmin task of Guestrin et al. (2003), on a ring. Its constants are hrljax's own."""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from hrljax.envs.base import Env, Outcome
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.errors import InputError
from hrljax.fields import Fraction, Integer, Number, setting
from hrljax.ops.random import convert_to_uniform, sample_words

MAX_MACHINES = 500
MAX_ENUMERATED_MACHINES = 11  # the model has about (machines + 2) / 2 × 4^machines transitions


class SysAdminState(NamedTuple):
    up: Array  # bool[machines]


class SysAdmin(Env[SysAdminState, Array]):
    """Keep a ring of machines up, by rebooting at most one per step. Each machine is a need."""

    machines: Annotated[Integer, Field(ge=2, le=MAX_MACHINES)] = setting(
        10, "the number of machines on the ring", static=True
    )
    reboot_cost: Annotated[Number, Field(ge=0, le=1e6)] = setting(0.75, "the cost of a reboot")
    stay_up: Fraction = setting(0.95, "the probability that a machine stays up")
    stay_up_beside_failure: Fraction = setting(0.6, "the same, if its left neighbour is down")
    recovery: Fraction = setting(0.02, "the probability that a machine comes up without a reboot")

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the machines. Each one's left neighbour precedes it, cyclically."""
        return tuple(f"machine{index}" for index in range(self.machines))

    @property
    def spec(self) -> Spec:
        names = self.names
        return Spec(
            actions=(*(f"reboot{index}" for index in range(self.machines)), "wait"),
            variables=tuple(Variable(name, 2) for name in names),
            max_reward=self.machines,
            needs=tuple(Need(name, (names[index - 1], name)) for index, name in enumerate(names)),
        )

    def draw(self, key: Array, steps: int) -> Array:
        """Sample one uniform number for each step and machine."""
        words = sample_words(key, steps * -(-self.machines // 2), 2).reshape(steps, -1)
        return convert_to_uniform(words[:, : self.machines])

    def reset(self, draw: object = None) -> tuple[SysAdminState, Array]:
        up = jnp.ones(self.machines, bool)
        return SysAdminState(up), jnp.int32(up)

    def step(
        self, state: SysAdminState, action: Array, draw: Array
    ) -> tuple[SysAdminState, Outcome]:
        up = draw < self._compute_up_probabilities(state, action)
        reward = jnp.sum(state.up, dtype=jnp.float32) - jnp.where(
            action < self.machines, self.reboot_cost, 0
        )
        costs = jnp.where(jnp.arange(self.machines) == action, self.reboot_cost, 0)
        parts = dict(zip(self.names, jnp.float32(state.up) - costs, strict=True))
        return SysAdminState(up), Outcome(jnp.int32(up), reward, parts=parts)

    def possible_starts(self) -> tuple[None, np.ndarray]:
        return None, np.ones(1)

    def enumerate_step_draws(self, state: SysAdminState, action: Array) -> tuple[Array, Array]:
        if self.machines > MAX_ENUMERATED_MACHINES:
            raise InputError(
                f"SysAdmin is too large to enumerate: env.machines is {self.machines}, and the "
                f"maximum is {MAX_ENUMERATED_MACHINES}"
            )
        # A draw of -1 is below every probability, and a draw of 1 is below none.
        is_up = np.array(list(np.ndindex(*self.machines * [2])), bool)
        up_probabilities = self._compute_up_probabilities(state, action)[None]
        probabilities = jnp.where(is_up, up_probabilities, 1 - up_probabilities).prod(1)
        return jnp.float32(np.where(is_up, -1, 1)), probabilities

    def _compute_up_probabilities(self, state: SysAdminState, action: Array) -> Array:
        """Compute the probability that each machine is up in the next state."""
        stay_up = jnp.where(jnp.roll(state.up, 1), self.stay_up, self.stay_up_beside_failure)
        is_rebooted = jnp.arange(self.machines) == action
        return jnp.where(is_rebooted, 1, jnp.where(state.up, stay_up, self.recovery))
