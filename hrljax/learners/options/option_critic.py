"""The tabular option-critic architecture (Bacon, Harb and Precup 2017)."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, NamedTuple, Self, override

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from pydantic import Field

from hrljax.envs import Outcome, Spec
from hrljax.fields import Count, Fraction, Number, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.options.choice import create_choice
from hrljax.learners.tabular import Draw, Tabular, Temperature
from hrljax.ops.arithmetic import multiply_without_fma
from hrljax.ops.indexing import gather, set_row, update_toward_target
from hrljax.ops.random import convert_to_uniform, sample_words, split_key
from hrljax.parts import Layout, Rate, Table, boltzmann
from hrljax.parts.exploration import compute_boltzmann_probabilities
from hrljax.parts.options import Caller, compute_arrival_value
from hrljax.parts.schedules import Steps
from hrljax.settings.ignored import allow_ignored_settings

LearningRate = Annotated[Number, Field(ge=0)]


class OptionCriticDraw(NamedTuple):
    option: Draw  # for the policy over options, with the critic's learning rate
    termination_sample: Array  # uniform in [0, 1)
    action_sample: Array  # uniform in [0, 1)


class OptionCriticState(struct.PyTreeNode):
    """Each table has one row for each state-option pair."""

    caller: Caller  # Q_Ω
    q_u: Array  # Q_U: the value of each action
    policy: Array  # θ: the logit of each action
    termination: Array  # ϑ: the logit of β


class OptionCritic(Tabular[OptionCriticState, OptionCriticDraw]):
    """Option-critic, which learns option policies and terminations by policy gradient.

    After option ω takes action a in s and reaches s', with U the value upon arrival:

    - Q_Ω(s, ω) and Q_U(s, ω, a) move toward r + γ U(s', ω).
    - θ ← θ + α_θ ∇log π(a | s, ω) (Q_U(s, ω, a) - Q_Ω(s, ω)).
    - ϑ ← ϑ - α_ϑ ∇β(s', ω) (Q_Ω(s', ω) - max Q_Ω(s', ·) + ξ).

    This is the paper's Algorithm 1. As in the authors' code, Q_Ω has its own table and serves as
    the baseline, and the policy gradient is not divided by the temperature.
    """

    home: ClassVar[str] = "four-rooms"

    options: Annotated[Count, Field(le=64)] = setting(4, "the number of options", static=True)
    omega: Steps = override_default(Tabular, "omega", 50_000.0)
    alpha: Rate = setting(0.25, "α: the critic's learning rate, or a schedule")
    gamma: Fraction = override_default(Tabular, "gamma", 0.99)
    policy_alpha: LearningRate = setting(0.25, "the learning rate of the option policies")
    termination_alpha: LearningRate = setting(0.25, "the learning rate of the option terminations")
    policy_temperature: Temperature = setting(1.0, "the softmax temperature of the option policies")
    baseline: bool = setting(
        True, "whether the policy gradient subtracts Q_Ω from Q_U", static=True
    )
    margin: Number = setting(0.0, "ξ: added to an option's advantage, to delay its termination")

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.options == 1:
            keys = "omega", "epsilon", "epsilon_floor", "temperature", "final_temperature"
            ignored |= dict.fromkeys((*keys, "termination_alpha", "margin"), "options is 1")
        return ignored

    @override
    def init(self, spec: Spec, key: Array) -> OptionCriticState:
        caller = Caller.create(spec, self.options, self.first_value(spec))
        Layout(spec, (spec.names,) * self.options)  # raises InputError if Q_U would be too large
        q_u = jnp.repeat(caller.q[:, None], len(spec.actions), 1)
        return OptionCriticState(caller, q_u, jnp.zeros_like(q_u), jnp.zeros_like(caller.q))

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> OptionCriticDraw:
        option_key, sample_key = split_key(key, 2)
        samples = convert_to_uniform(sample_words(sample_key, len(t), 2))
        return OptionCriticDraw(self.create_draw(option_key, t), *samples.T)

    @override
    def start(
        self, state: OptionCriticState, observation: Array, draw: OptionCriticDraw
    ) -> tuple[OptionCriticState, Choice]:
        return self._select_action(state, observation, draw, option_ended=True)

    @override
    def step(
        self, state: OptionCriticState, outcome: Outcome, draw: OptionCriticDraw
    ) -> tuple[OptionCriticState, Choice]:
        caller, alpha = state.caller, draw.option.alpha
        option, action = caller.running.option, caller.action
        pair, next_pair = caller.here + option, caller.row(outcome.observation) + option

        # Options evaluation: both critics move toward r + γ U(s', ω).
        termination_logit = gather(state.termination, next_pair)
        beta = jax.nn.sigmoid(termination_logit)
        next_value, best_value = gather(caller.q, next_pair), caller.best(outcome)
        arrival_value = compute_arrival_value(beta, next_value, best_value)
        arrival_value = jnp.where(outcome.terminated, 0, arrival_value)
        target = outcome.reward + multiply_without_fma(self.gamma, arrival_value)
        q = update_toward_target(caller.q, pair, target, alpha)
        q_u = update_toward_target(state.q_u, (pair, action), target, alpha)

        # Options improvement: the intra-option policy gradient in s.
        action_advantage = gather(q_u, (pair, action)) - (gather(q, pair) if self.baseline else 0)
        logits = gather(state.policy, pair)
        is_taken = np.arange(len(logits), dtype=np.int32) == action
        score = is_taken - compute_boltzmann_probabilities(logits, self.policy_temperature)
        logits += multiply_without_fma(self.policy_alpha * action_advantage, score)
        policy = set_row(state.policy, pair, logits)

        # Options improvement: the termination gradient in s'.
        option_advantage = jnp.where(outcome.terminated, 0, next_value - best_value + self.margin)
        termination_logit -= multiply_without_fma(
            self.termination_alpha * option_advantage, beta * (1 - beta)
        )
        termination = set_row(state.termination, next_pair, termination_logit)

        state = OptionCriticState(caller.replace(q=q), q_u, policy, termination)
        return self._select_action(state, outcome.observation, draw, draw.termination_sample < beta)

    def _select_action(
        self,
        state: OptionCriticState,
        observation: Array,
        draw: OptionCriticDraw,
        option_ended: Array | bool,
    ) -> tuple[OptionCriticState, Choice]:
        caller = state.caller.call(observation, draw.option.dice, when=option_ended)
        logits = gather(state.policy, caller.here + caller.running.option)
        action = boltzmann(logits, self.policy_temperature, draw.action_sample)
        caller = caller.replace(action=action)
        return state.replace(caller=caller), create_choice(caller)

    @override
    def frozen(self) -> Self:
        """Turn off learning and exploration. Option policies and terminations stay stochastic."""
        with allow_ignored_settings():
            return super().frozen().replace(policy_alpha=0.0, termination_alpha=0.0)

    @override
    def tables(self, state: OptionCriticState) -> dict[str, Table]:
        dims, q = state.caller.table(state.caller.q)
        return {
            "q": (dims, q),
            "q_u": ((*dims, "action"), state.q_u.reshape(*q.shape, -1)),
            "policy": ((*dims, "action"), state.policy.reshape(*q.shape, -1)),
            "termination": state.caller.table(state.termination),
        }

    @override
    def restore(self, state: OptionCriticState, tables: Mapping[str, Array]) -> OptionCriticState:
        return OptionCriticState(
            caller=state.caller.with_values(tables["q"]),
            q_u=jnp.reshape(tables["q_u"], state.q_u.shape),
            policy=jnp.reshape(tables["policy"], state.policy.shape),
            termination=jnp.ravel(tables["termination"]),
        )
