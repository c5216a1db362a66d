"""Differential Q-learning (Wan, Naik and Sutton 2021), which maximises the average reward."""

from collections.abc import Mapping
from typing import Annotated, override

import jax.numpy as jnp
from flax import struct
from jax import Array
from pydantic import Field

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import Number, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.tabular import Draw, Tabular
from hrljax.ops.arithmetic import max_pairwise, multiply_without_fma
from hrljax.ops.indexing import gather_in_branch, set_row
from hrljax.parts import Layout, Rate, Table, epsilon_greedy


class DifferentialQState(struct.PyTreeNode):
    layout: Layout = struct.field(pytree_node=False)
    q: Array
    average_reward: Array  # ρ, which estimates the optimal reward per step
    pair: Array  # the index of the pair that the next step updates
    value: Array  # that pair's Q. Carrying it keeps XLA from copying `q` to compute δ twice.


class DifferentialQ(Tabular[DifferentialQState, Draw]):
    """Differential Q-learning: δ = r - ρ + max Q(s', ·) - Q(s, a) updates both Q and ρ."""

    alpha: Rate = override_default(Tabular, "alpha", 0.1)
    eta: Annotated[Number, Field(gt=0)] = setting(0.125, "η: ρ's learning rate is ηα")

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        return super().find_ignored_settings() | {
            "gamma": "the average reward is not discounted",
            "initial_value": "δ depends only on differences of Q",
        }

    @override
    def init(self, spec: Spec, key: Array) -> DifferentialQState:
        if spec.episodic:
            raise InputError(
                "DifferentialQ maximises the reward per step, so it needs a continuing "
                "environment such as survival or sysadmin: with episodes, use q-learning"
            )
        layout, zero = Layout(spec, (spec.names,)), jnp.float32(0)
        return DifferentialQState(layout, jnp.full(layout.size, zero), zero, jnp.int32(0), zero)

    @override
    def start(
        self, state: DifferentialQState, observation: Array, draw: Draw
    ) -> tuple[DifferentialQState, Choice]:
        action = epsilon_greedy(lambda: _read_q_values(state, observation), draw.dice)
        pair = state.layout.rows(observation)[0] + action
        return state.replace(pair=pair, value=gather_in_branch(state.q, pair)), Choice(action)

    @override
    def step(
        self, state: DifferentialQState, outcome: Outcome, draw: Draw
    ) -> tuple[DifferentialQState, Choice]:
        next_value = max_pairwise(list(_read_q_values(state, outcome.observation)))
        delta = outcome.reward - state.average_reward + next_value - state.value
        change = multiply_without_fma(draw.alpha, delta)
        state = state.replace(
            q=set_row(state.q, state.pair, state.value + change),
            average_reward=state.average_reward + multiply_without_fma(self.eta, change),
        )
        return self.start(state, outcome.observation, draw)

    @override
    def tables(self, state: DifferentialQState) -> dict[str, Table]:
        return state.layout.split("q", state.q) | {"average_reward": ((), state.average_reward)}

    @override
    def restore(self, state: DifferentialQState, tables: Mapping[str, Array]) -> DifferentialQState:
        q = state.layout.join("q", tables)
        return state.replace(q=q, average_reward=tables["average_reward"])


def _read_q_values(state: DifferentialQState, observation: Array) -> Array:
    return gather_in_branch(state.q, state.layout.rows(observation), state.layout.actions)[0]
