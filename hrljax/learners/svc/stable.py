"""Stable SVC, which addresses the instability that thesis §6.7 describes.

It keeps SVC's tables and has no arbitration. As in an n-tuple network or tile coding, they form one
estimate, Q = c + the mean of the tables, and all learn by Sarsa(λ) from one TD error:

    δ = r - ρ - b + γQ' - Q

ρ is the mean reward in a continuing environment, and 0 in an episodic one. The terms b and c are
optimistic, so the actions that the agent repeats lose value until it tries others. The bonus b is a
multiple of the rewards' standard deviation, and c is a multiple of the largest |r|.

α, ε and b decay to nearly 0. A lasting drop in the reward restarts the last part of their decay.
"""

import collections
import dataclasses
import math
from collections.abc import Mapping
from typing import Annotated, ClassVar, NamedTuple, Self, override

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, Number, setting
from hrljax.labelled import Labelled
from hrljax.learners.base import Choice
from hrljax.learners.multi_table import MultiTableSarsa, SarsaState
from hrljax.learners.svc.combinations import CombinationsMixin
from hrljax.learners.svc.reward_statistics import RewardStatistics
from hrljax.learners.svc.table_selection import DEFAULT_ORDER, Combinations, select_combinations
from hrljax.ops.arithmetic import multiply_without_fma, sum_pairwise
from hrljax.ops.random import convert_to_uniform, sample_words
from hrljax.parts import AgeMemory, Dice, Layout, Rate, Table, combinations_of
from hrljax.parts.change_detection import ChangeDetector
from hrljax.parts.memory import add_age_variables, get_age_names
from hrljax.parts.schedules import Steps

CONTINUING_DEFAULTS = {
    "alpha": 0.6,
    "gamma": 0.9995,
    "lambda_": 0.85,
    "bonus": 0.1,
    "optimism": 0.0,
}
EPISODIC_DEFAULTS = {"alpha": 0.2, "gamma": 0.985, "lambda_": 0.75, "bonus": 0.0, "optimism": 2.0}
FIRST_EPSILON = 0.2
MIN_DEFAULT_OMEGA = 600_000.0
OMEGA_PER_VALUE = 100  # the default Ω for each value of the smallest table of the default order
ALPHA_DURATION = 1.25  # in units of Ω: α decays for longer than ε and b
MIN_REWARD_DROP = 0.01  # in units of σ: a smaller drop is no change

NonNegative = Annotated[Number, Field(ge=0)]


class StableState(SarsaState):
    memory: AgeMemory
    statistics: RewardStatistics
    detector: ChangeDetector


class StableDraw(NamedTuple):
    """One step's draw. `step` adds what depends on the last restart."""

    dice: Dice
    alpha: Array
    t: Array
    uniform_sample: Array  # the one that `dice.explore` compared with ε
    bonus: Array | None = None  # b, in units of σ
    terminated: Array | bool | None = None


class StableSVC(CombinationsMixin, MultiTableSarsa[StableState, StableDraw]):
    """Sub-agents whose values add up to one estimate, so that they cannot conflict."""

    optional_tables: ClassVar[tuple[str, ...]] = ("reward_statistics", "change_detector")

    omega: Steps | None = setting(  # type: ignore[assignment]
        None, "Ω: the number of exploration steps; default by the tables' size, at least 600,000"
    )
    alpha: Rate | None = setting(  # type: ignore[assignment]
        None,
        "α before its decay, or a schedule that multiplies it; default 0.6, or 0.2 if episodic",
    )
    gamma: Annotated[Fraction, Field(lt=1)] | None = setting(  # type: ignore[assignment]
        None, "γ: the discount factor; default 0.9995, or 0.985 if episodic"
    )
    initial_value: Number | None = setting(None, "the initial value in every table; default 0")
    lambda_: Fraction | None = setting(  # type: ignore[assignment]
        None, "λ: the decay rate of eligibility traces; default 0.85, or 0.75 if episodic"
    )
    k: Count | None = setting(
        None, "use all tables of this many variables, instead of the default tables", static=True
    )
    first_epsilon: Fraction | None = setting(None, "ε at step 0, which decays over Ω; default 0.2")
    optimism: NonNegative | None = setting(
        None, "c, added to Q, in units of the largest |reward|; default 0, or 2 if episodic"
    )
    anchored: bool = setting(
        True, "whether every table includes the environment's anchor variables", static=True
    )
    bonus: NonNegative | None = setting(
        None, "b at step 0, in standard deviations of the reward; default 0.1, or 0 if episodic"
    )
    final_alpha_fraction: Fraction = setting(0.0025, "the fraction of α that remains after 1.25 Ω")
    restart_fraction: Fraction = setting(
        0.6, "the last fraction of the schedules, which a drop in reward repeats; 0 for none"
    )
    memory: bool = setting(
        True, "whether to add a table over each coarsened variable and its age", static=True
    )

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        ignored.pop("omega", None)  # Ω controls more than the decay of ε
        if self.combinations is not None:
            ignored |= dict.fromkeys(("anchored", "memory"), "combinations is set")
        if not self._has_decaying_epsilon:
            ignored["first_epsilon"] = "epsilon or temperature is set"
        return ignored

    @override
    def variables(self, spec: Spec) -> Combinations:
        if self.combinations is not None:
            return self.combinations
        anchors = spec.anchors * self.anchored
        if self.k is None:
            combinations = select_combinations(spec, anchors)
        else:
            order = min(max(self.k, len(anchors)), len(spec.names))
            combinations = combinations_of(spec, order, anchors)
        ages = get_age_names(spec) if self.memory else {}
        return combinations + tuple(tuple(dict.fromkeys(anchors + pair)) for pair in ages.items())

    @override
    def layout(self, spec: Spec) -> Layout:
        return Layout(add_age_variables(self._restrict_memory(spec)), self.variables(spec))

    @override
    def init(self, spec: Spec, key: Array) -> StableState:
        state, memory = super().init(spec, key), AgeMemory.create(self._restrict_memory(spec))
        return StableState(
            state.layout, state.q, memory, RewardStatistics.create(), ChangeDetector.create()
        )

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> StableDraw:
        uniform_samples = convert_to_uniform(sample_words(key, len(t), 2)[:, 0])
        return StableDraw(*self.for_world(spec).create_draw(key, t), t, uniform_samples)

    @override
    def start(
        self, state: StableState, observation: Array, draw: StableDraw
    ) -> tuple[StableState, Choice]:
        state = state.replace(memory=state.memory.reset(observation))
        draw = self.for_world(state.layout.spec)._apply_schedules(state, draw)
        return super().start(state, state.memory.observation, draw)

    @override
    def step(
        self, state: StableState, outcome: Outcome, draw: StableDraw
    ) -> tuple[StableState, Choice]:
        state = state.replace(memory=state.memory.update(outcome.observation))
        learner = self.for_world(state.layout.spec)
        draw = learner._apply_schedules(state, draw)._replace(terminated=outcome.terminated)
        outcome = outcome._replace(observation=state.memory.observation)
        return MultiTableSarsa.step(learner, state, outcome, draw)

    @override
    def preferences(self, state: StableState, rows: Array) -> Array:
        return sum_pairwise(state.q.read_rows(rows, state.layout.actions))

    @override
    def update(
        self,
        state: StableState,
        pairs: Array,
        value: Array,
        reward: Array,
        ahead: Array,
        draw: StableDraw,
    ) -> StableState:
        """Update every table with the TD error of Q, and then detect a change."""
        assert draw.bonus is not None and draw.terminated is not None  # `step` sets them
        gamma, reward = _require(self.gamma), jnp.float32(reward)
        next_mean = multiply_without_fma(sum_pairwise(ahead), 1 / len(value))
        mean = multiply_without_fma(sum_pairwise(value), 1 / len(value))
        statistics = state.statistics.add_reward(reward, next_mean - mean, draw.alpha)
        rho = 0 if state.layout.spec.episodic else statistics.mean
        b = multiply_without_fma(statistics.deviation, draw.bonus)
        c = multiply_without_fma(statistics.magnitude, _require(self.optimism))
        next_q = jnp.where(draw.terminated, 0, next_mean + c)
        delta = reward - rho - b + multiply_without_fma(gamma, next_q) - (mean + c)

        tolerance = multiply_without_fma(statistics.deviation, MIN_REWARD_DROP)
        detector = state.detector.add_reward(reward, draw.t, tolerance)
        state = state.replace(statistics=statistics, detector=detector)
        return self.learn(state, pairs, delta * _compute_table_rates(state), draw)

    @override
    def explain(
        self, state: StableState, rows: Array, action: Array, draw: StableDraw
    ) -> dict[str, ArrayLike | Labelled]:
        """Report the decayed `step_size`, which shows each restart, and any `ages`."""
        info: dict[str, ArrayLike | Labelled] = {"step_size": draw.alpha}
        if names := state.memory.age_names:
            info["ages"] = Labelled(state.memory.ages, "age", names)
        return info

    @override
    def compute_action_values(self, spec: Spec, state: StableState, observation: Array) -> Array:
        sums = super().compute_action_values(
            spec, state, state.memory.reset(observation).observation
        )
        return sums / len(state.layout) + _require(self.optimism) * state.statistics.magnitude

    @override
    def tables(self, state: StableState) -> dict[str, Table]:
        return super().tables(state) | {
            "reward_statistics": (("reward_statistic",), jnp.stack(state.statistics)),
            "change_detector": (("detector_statistic",), jnp.stack(state.detector)),
        }

    @override
    def restore(self, state: StableState, tables: Mapping[str, Array]) -> StableState:
        statistics = map(jnp.asarray, tables.get("reward_statistics", state.statistics))
        detector = map(jnp.asarray, tables.get("change_detector", state.detector))
        state = state.replace(
            statistics=RewardStatistics(*statistics), detector=ChangeDetector(*detector)
        )
        return super().restore(state, tables)

    @property
    @override
    def decay(self) -> float:
        """γλ. Until `for_world` selects them, the larger defaults give an upper bound."""
        learner = self._replace_unset(CONTINUING_DEFAULTS)
        return _require(learner.gamma) * _require(learner.lambda_)

    @override
    def first_value(self, spec: Spec) -> float:
        return 0 if self.initial_value is None else self.initial_value

    @override
    def fading(self, t: Array) -> Array:
        return _require(self.first_epsilon) * super().fading(t)

    @override
    def default_steps(self) -> int:
        return round(ALPHA_DURATION * (self.omega or MIN_DEFAULT_OMEGA))

    @override
    def for_world(self, spec: Spec) -> Self:
        defaults = EPISODIC_DEFAULTS if spec.episodic else CONTINUING_DEFAULTS
        omega = _compute_default_omega(spec)
        return self._replace_unset(defaults | {"omega": omega, "first_epsilon": FIRST_EPSILON})

    def _replace_unset(self, defaults: Mapping[str, float]) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)  # type: ignore[arg-type]

    @property
    def _has_decaying_epsilon(self) -> bool:
        return self.epsilon is None and self.temperature is None

    def _restrict_memory(self, spec: Spec) -> Spec:
        """Return `spec` with only those variables `coarsened` whose ages index a table."""
        names = set().union(*self.variables(spec)) - set(spec.names)
        coarsened = tuple(name for name, age in get_age_names(spec).items() if age in names)
        return dataclasses.replace(spec, coarsened=coarsened)

    def _apply_schedules(self, state: StableState, draw: StableDraw) -> StableDraw:
        """Evaluate α, ε and b. Each depends on the fraction of the schedules that remains."""
        rate = 1 / (ALPHA_DURATION * _require(self.omega))
        steps_since_change = jnp.maximum(draw.t - state.detector.change_step, 0)
        restarted = self.restart_fraction - multiply_without_fma(steps_since_change, rate)
        remaining = jnp.maximum(jnp.maximum(1 - multiply_without_fma(draw.t, rate), restarted), 0)
        exploration = jnp.maximum(1 - multiply_without_fma(1 - remaining, ALPHA_DURATION), 0)

        final = self.final_alpha_fraction
        alpha = draw.alpha * (final + multiply_without_fma(remaining, 1 - final))
        if self._has_decaying_epsilon:
            epsilon = _require(self.first_epsilon) * exploration
            explore = draw.dice.explore | (draw.uniform_sample < epsilon)
            draw = draw._replace(dice=draw.dice._replace(explore=explore))
        return draw._replace(alpha=alpha, bonus=_require(self.bonus) * exploration**2)


def _compute_default_omega(spec: Spec) -> float:
    """Scale Ω with the smallest table that has the anchors and `DEFAULT_ORDER` variables."""
    sizes = dict(spec.variables)
    anchor_sizes = [sizes.pop(name, 1) for name in spec.anchors]
    other_sizes = sorted(sizes.values())[: max(DEFAULT_ORDER - len(anchor_sizes), 0)]
    value_count = math.prod((*anchor_sizes, *other_sizes, len(spec.actions)))
    return max(MIN_DEFAULT_OMEGA, float(OMEGA_PER_VALUE * value_count))


def _compute_table_rates(state: StableState) -> np.ndarray:
    """Compute each table's factor on α, whose mean is 1.

    The tables of one order, with or without an age, form a group. Each group has an equal part of
    every change to Q, so that the many tables of a high order do not dominate.
    """
    age_names = set(state.memory.age_names)
    groups = [(len(names), age_names.isdisjoint(names)) for names in state.layout.combinations]
    sizes = collections.Counter(groups)
    return np.array([len(groups) / (len(sizes) * sizes[group]) for group in groups], np.float32)


def _require(value: float | None) -> float:
    """Return a setting that `for_world` fills in."""
    if value is None:
        raise InputError("StableSVC has unset defaults: call for_world(env.spec) first")
    return value
