"""Successor features with generalised policy improvement (Barreto et al. 2017).

The features φ are the environment's objectives, so the reward is φ · w. The successor features
ψᵢ(s, a) are the discounted sum of φ under policy i, whose Q for any weights w is then ψᵢ · w.
"""

from collections.abc import Mapping
from typing import ClassVar, Self, override

import jax.numpy as jnp
from flax import struct
from jax import Array

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import Fraction, Number, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.tabular import Draw, Tabular
from hrljax.ops.arithmetic import max_pairwise, multiply_without_fma, sum_pairwise
from hrljax.ops.barriers import prevent_constant_folding
from hrljax.ops.indexing import gather_in_branch, update_toward_target
from hrljax.parts import Layout, Rate, Table, epsilon_greedy
from hrljax.parts.layout import MAX_PAIRS
from hrljax.parts.needs import get_needs, get_objectives
from hrljax.parts.schedules import Steps

type Weights = tuple[Number, ...]


class SuccessorState(struct.PyTreeNode):
    layout: Layout = struct.field(pytree_node=False)
    psi: Array  # [pairs, needs, policies], flattened
    weights: Array  # [needs, policies]; policy 0 has the weights that the agent acts on
    pair: Array  # the index of the pair that the next step updates


class SFGPI(Tabular[SuccessorState, Draw]):
    """Learn the successor features of several policies, and act on the best Q among them."""

    home: ClassVar[str] = "deep-sea-treasure"
    reads_objectives: ClassVar[bool] = True

    omega: Steps = override_default(Tabular, "omega", 50_000.0)
    alpha: Rate = override_default(Tabular, "alpha", 0.5)
    gamma: Fraction = override_default(Tabular, "gamma", 0.99)
    tasks: tuple[Weights, ...] | None = setting(
        None, "[[w1, w2], ...]: the weights of more policies to learn; default each need alone"
    )
    weights: Weights | None = setting(None, "the weights to act on; default the environment's")

    @override
    def bind_weights(self, weights: tuple[float, ...]) -> Self:
        return self.replace(weights=weights) if self.weights is None else self

    @override
    def init(self, spec: Spec, key: Array) -> SuccessorState:
        layout, weights = Layout(spec, (spec.names,)), self._stack_weights(spec)
        if (size := layout.size * weights.size) > MAX_PAIRS:
            raise InputError(f"psi would have {size:,} values, and the limit is {MAX_PAIRS:,}")
        # Policy 0 starts at the shortest ψ whose Q is the initial value, and the others at 0.
        # Training removes only the optimism along w, and any other would mislead a transfer.
        w = weights[:, 0]
        squared_norm = sum_pairwise(multiply_without_fma(w, w))
        first_psi = self.first_value(spec) * w / jnp.maximum(squared_norm, 1e-30)
        entry = prevent_constant_folding(jnp.zeros_like(weights).at[:, 0].set(first_psi))
        return SuccessorState(layout, jnp.tile(entry.ravel(), layout.size), weights, jnp.int32(0))

    @override
    def start(
        self, state: SuccessorState, observation: Array, draw: Draw
    ) -> tuple[SuccessorState, Choice]:
        spec = state.layout.spec
        if self.weights is not None:  # `hrljax.policy` has no environment, and keeps the state's
            state = state.replace(weights=self._stack_weights(spec))
        action = epsilon_greedy(
            lambda: self.compute_action_values(spec, state, observation), draw.dice
        )
        return state.replace(pair=state.layout.rows(observation)[0] + action), Choice(action)

    @override
    def step(
        self, state: SuccessorState, outcome: Outcome, draw: Draw
    ) -> tuple[SuccessorState, Choice]:
        """Move each ψᵢ(s, a) toward φ + γ ψᵢ(s', a'), where a' is greedy for policy i's weights."""
        next_psi = _read_psi(state, outcome.observation)
        next_q = _compute_q(next_psi, state.weights)
        best_psi, best_q = next_psi[0], next_q[0]
        for psi, q in zip(next_psi[1:], next_q[1:], strict=True):
            best_psi, best_q = jnp.where((q > best_q)[None], psi, best_psi), jnp.maximum(q, best_q)
        phi = get_objectives(state.layout.spec, outcome)[:, None]
        target = phi + multiply_without_fma(self.gamma, jnp.where(outcome.terminated, 0, best_psi))
        psi = update_toward_target(state.psi, state.pair * target.size, target.ravel(), draw.alpha)
        return self.start(state.replace(psi=psi), outcome.observation, draw)

    @override
    def compute_action_values(self, spec: Spec, state: SuccessorState, observation: Array) -> Array:
        """Compute maxᵢ ψᵢ(s, ·) · w, which is generalised policy improvement."""
        return max_pairwise(list(_compute_q(_read_psi(state, observation), state.weights[:, :1]).T))

    @override
    def tables(self, state: SuccessorState) -> dict[str, Table]:
        psi = state.psi.reshape(*state.layout.shapes[0], *state.weights.shape)
        return {"psi": ((*state.layout.spec.names, "action", "need", "policy"), psi)}

    @override
    def restore(self, state: SuccessorState, tables: Mapping[str, Array]) -> SuccessorState:
        return state.replace(psi=tables["psi"].ravel())

    def _stack_weights(self, spec: Spec) -> Array:
        """Return the weights of every policy, `float32[needs, policies]`."""
        names = [need.name for need in get_needs(spec)]
        unit_vectors = [[float(name == other) for other in names] for name in names]
        tasks = unit_vectors if self.tasks is None else self.tasks
        rows = [[1.0] * len(names) if self.weights is None else self.weights, *tasks]
        if any(len(row) != len(names) for row in rows):
            raise InputError(f"weights and each of tasks should have a number for each of {names}")
        return jnp.array(rows, jnp.float32).T


def _read_psi(state: SuccessorState, observation: Array) -> Array:
    """Return ψ in the observed state, `float32[actions, needs, policies]`."""
    layout, pair_size = state.layout, state.weights.size
    psi = gather_in_branch(
        state.psi, layout.rows(observation) * pair_size, layout.actions * pair_size
    )
    return psi.reshape(layout.actions, *state.weights.shape)


def _compute_q(psi: Array, weights: Array) -> Array:
    """Compute ψ · w, `float32[actions, policies]`."""
    return sum_pairwise(multiply_without_fma(psi, weights[None]).swapaxes(0, 1))
