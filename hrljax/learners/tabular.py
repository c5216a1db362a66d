"""The settings and schedules that tabular learners share (thesis §4.3)."""

from typing import Annotated, NamedTuple, Self, cast, override

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from hrljax.envs import Spec
from hrljax.fields import Fraction, Number, setting
from hrljax.learners.base import Learner
from hrljax.parts import Dice, Rate, rate_at, roll
from hrljax.parts.schedules import Steps
from hrljax.settings.ignored import allow_ignored_settings

Temperature = Annotated[Number, Field(ge=1e-30)]


class Draw(NamedTuple):
    """One step's exploration sample and learning rate."""

    dice: Dice
    alpha: Array


class Tabular[StateT, DrawT](Learner[StateT, DrawT]):
    """A base for learners with optimistic initial values and decaying exploration.

    Unless a subclass overrides `draw`, each step's draw has the fields `dice` and `alpha`.
    """

    omega: Steps = setting(500_000.0, "Ω: the number of steps over which ε decays to 0")
    alpha: Rate = setting(0.2, "α: the learning rate, or a schedule")
    gamma: Fraction = setting(0.9, "γ: the discount factor")
    epsilon: Rate | None = setting(None, "ε, or a schedule, instead of the decay over Ω")
    epsilon_floor: Fraction = setting(0.0, "the minimum of ε")
    initial_value: Number | None = setting(
        None, "the initial Q; default the environment's maximum reward"
    )
    temperature: Temperature | None = setting(
        None, "the temperature of Boltzmann exploration, instead of the decay of ε over Ω"
    )
    final_temperature: Temperature | None = setting(
        None, "the temperature after a geometric decay over Ω; default no decay"
    )

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.temperature is None:
            ignored["final_temperature"] = "temperature is not set"
        if self.final_temperature is None:
            if self.epsilon is not None:
                ignored["omega"] = "epsilon is set (steps sets the length of a run)"
            elif self.temperature is not None:
                ignored["omega"] = "temperature is set without final_temperature"
        epsilon, floor = self.epsilon, self.epsilon_floor
        if isinstance(epsilon, float) and isinstance(floor, float) and epsilon >= floor:
            ignored["epsilon_floor"] = "epsilon is a constant that is not below it"
        return ignored

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> DrawT:
        return cast(DrawT, self.create_draw(key, t))

    def create_draw(self, key: Array, t: Array) -> Draw:
        """Sample exploration and evaluate α at the step numbers `t`."""
        return Draw(self.dice(key, t), rate_at(self.alpha, t))

    def dice(self, key: Array, t: Array) -> Dice:
        """Sample the randomness of one action selection at each of the step numbers `t`."""
        return roll(key, self.epsilon_at(t), self.temperature_at(t))

    def temperature_at(self, t: Array) -> Array | None:
        """Return the Boltzmann temperature at the step numbers `t`, or None if it is not set."""
        if self.temperature is None:
            return None
        final = self.temperature if self.final_temperature is None else self.final_temperature
        progress = jnp.minimum(t * (1 / self.omega), 1)
        return jnp.float32(self.temperature ** (1 - progress) * final**progress)

    @override
    def epsilon_at(self, t: Array) -> Array:
        """Return ε at the step numbers `t`. `train` uses it to report who is still exploring."""
        if self.epsilon is not None:
            epsilon = rate_at(self.epsilon, t)
        else:
            epsilon = self.fading(t) if self.temperature is None else jnp.zeros_like(t)
        return jnp.maximum(epsilon, self.epsilon_floor)

    @override
    def is_exploring(self, t: Array) -> Array:
        temperatures = self.temperature_at(jnp.float32([t, jnp.inf]))
        is_decaying = temperatures is not None and temperatures[0] > 1.001 * temperatures[1]
        return super().is_exploring(t) | is_decaying

    def fading(self, t: Array) -> Array:
        """Return the linear decay of ε over Ω, before `epsilon_floor` is applied."""
        return 1 - t / self.omega

    def first_value(self, spec: Spec) -> float:
        """Return the initial Q of every state-action pair."""
        return spec.max_reward if self.initial_value is None else self.initial_value

    @override
    def frozen(self) -> Self:
        with allow_ignored_settings():
            return self.replace(
                alpha=0.0, epsilon=0.0, epsilon_floor=0.0, temperature=None, final_temperature=None
            )

    @override
    def default_steps(self) -> int:
        return int(self.omega) + 250_000
