"""HASSLE's settings and schedules."""

from typing import Annotated, Self, override

import jax.numpy as jnp
from jax import Array
from pydantic import BeforeValidator, Field

from hrljax.envs import Spec
from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, Integer, Number, setting
from hrljax.learners.hassle.base import AdvantageLearner, Kappa, NetworkDraw, Positive
from hrljax.learners.hassle.state import ACTION_SAMPLE, SAMPLES_PER_LEVEL, HassleDraw, HassleState
from hrljax.learners.hassle.value_rules import ValueRule
from hrljax.ops.random import convert_to_uniform, sample_words
from hrljax.parts import ARAVQ, Linear, Rate, rate_at
from hrljax.parts.clustering import ClustererSetting
from hrljax.settings.ignored import allow_ignored_settings

MAX_TABLE_SIZE = 10**9

# Runs saved in format 1 list `levels` as unset, so None means the default.
LevelCount = Annotated[
    Integer, Field(ge=2, le=16), BeforeValidator(lambda count: 2 if count is None else count)
]


class HassleSettings(AdvantageLearner[HassleState, HassleDraw]):
    """The base class that declares the settings of `Hassle`."""

    subpolicies: Annotated[Count, Field(le=1000)] = setting(
        8, "the number of policies in each level below the top", static=True
    )
    alpha: Rate = setting(
        Linear(0.001, 0.0003, steps=1e7, begin=1e7), "the subpolicies' learning rate, or a schedule"
    )
    timeout: Count = setting(100, "the maximum number of steps in a subpolicy's attempt")
    punishment: Number = setting(
        0.0, "a subpolicy's reward for missing its subgoal; the reward for reaching it is 1"
    )
    high_alpha: Rate = setting(0.005, "the high levels' learning rate, or a schedule")
    high_gamma: Fraction = setting(0.95, "the high levels' discount factor")
    high_kappa: Kappa = setting(0.2, "the high levels' κ")
    high_temperature: Positive = setting(0.15, "the Boltzmann temperature for subgoals")
    # It starts low, or a hard subgoal would be abandoned before any subpolicy learns to reach it.
    miss_rate: Rate = setting(
        Linear(0.02, 0.5, steps=6e6, begin=1e7),
        "a missed subgoal's value moves toward miss_value at this fraction of high_alpha",
    )
    miss_value: Number = setting(-0.1, "the target value of a missed subgoal")
    c_reached_rate: Fraction = setting(0.003, "the C-value learning rate for a reached observation")
    c_missed_rate: Fraction = setting(0.005, "the C-value learning rate for a missed subgoal")
    c_gamma: Fraction = setting(0.99, "the C-values' discount factor per step")
    c_temperature: Positive = setting(0.03, "the Boltzmann temperature for subpolicies")
    clustering: ClustererSetting = setting(
        ARAVQ(), "the clusterer that produces high-level observations; see clustering.KEY"
    )
    high_noise: Fraction = setting(
        0.0, "the probability per step of a random high-level observation"
    )
    memory: Annotated[Integer, Field(ge=0, le=8)] = setting(
        0, "the number of previous observations that index a high level's table", static=True
    )
    levels: LevelCount = setting(2, "the number of levels, including the networks", static=True)
    refinement: Annotated[Number, Field(ge=1, le=100)] = setting(
        2.0, "the factor by which a high level's clusters are finer than those of the level above"
    )
    middle_timeout: Count = setting(
        3, "the maximum number of subgoals in an attempt by a middle level's policy"
    )

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.levels == 2:
            ignored |= dict.fromkeys(("refinement", "middle_timeout"), "levels is 2")
        if self.subpolicies == 1:
            keys = "c_reached_rate", "c_missed_rate", "c_gamma", "c_temperature"
            ignored |= dict.fromkeys(keys, "subpolicies is 1")
        return ignored

    @override
    def check(self) -> None:
        has_middle_level = self.levels > 2
        table_size = (self.clustering.capacity + 1) ** (2 + self.memory + has_middle_level)
        table_size *= self.subpolicies if has_middle_level else 1
        if table_size > MAX_TABLE_SIZE:
            raise InputError(
                f"a high level's table would have {table_size:,} entries, but the limit is "
                f"{MAX_TABLE_SIZE:,}: lower memory or clustering.capacity"
            )

    @property
    def high_rule(self) -> ValueRule:
        """The value rule of the high levels."""
        return ValueRule(self.rule, self.high_gamma, self.high_kappa, self.high_temperature)

    @property
    def terminal_observation(self) -> int:
        """The high-level observation of an episode's termination. It follows the clusters."""
        return self.clustering.capacity

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> HassleDraw:
        high_level_count = self.levels - 1
        words = sample_words(key, len(t), SAMPLES_PER_LEVEL * high_level_count)
        samples = convert_to_uniform(words)
        return HassleDraw(
            NetworkDraw(samples[:, ACTION_SAMPLE], rate_at(self.alpha, t)),
            rate_at(self.high_alpha, t),
            rate_at(self.miss_rate, t),
            tuple(jnp.split(samples, high_level_count, axis=1)),
        )

    @override
    def frozen(self) -> Self:
        with allow_ignored_settings():
            return super().frozen().replace(high_alpha=0.0, c_reached_rate=0.0, c_missed_rate=0.0)
