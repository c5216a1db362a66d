"""A discrete choice among continuous policies: Borga (1993), interpreted from thesis §2.7."""

import functools
from collections.abc import Mapping
from typing import Annotated, ClassVar, NamedTuple, Self, override

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from pydantic import Field

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, setting
from hrljax.labelled import Labelled
from hrljax.learners.base import Choice, Learner
from hrljax.ops.indexing import gather, set_row
from hrljax.ops.random import sample_normal, split_key
from hrljax.parts import Dice, Rate, Table, epsilon_greedy, rate_at, roll
from hrljax.settings.ignored import allow_ignored_settings

MAX_BASIS_SIZE = 100_000  # every step reads and writes the weights of all basis functions


class StrategiesDraw(NamedTuple):
    exploration_sample: Dice  # for the selection of a strategy
    noise: Array  # [action size]
    alpha: Array
    actor_alpha: Array


class StrategiesState(struct.PyTreeNode):
    spec: Spec = struct.field(pytree_node=False)
    actor: Array  # θ: [strategy, action size, basis size]
    critic: Array  # w: [strategy, basis size]
    # The current episode:
    strategy: Array
    basis: Array  # φ of the observation on which the latest action was selected
    actor_trace: Array
    critic_trace: Array


class Strategies(Learner[StrategiesState, StrategiesDraw]):
    """Several linear actor-critics, called strategies, of which one controls each episode.

    With basis functions φ(s), strategy k takes the action θₖφ(s) + noise and estimates the value
    wₖφ(s). The upper level selects a strategy ε-greedily by its value in the initial state. Only
    that strategy learns, by TD(λ): with δ = r + γ wₖφ(s') - wₖφ(s), θₖ and wₖ each change by their
    learning rate times δ times their eligibility trace.
    """

    home: ClassVar[str] = "obstacle"
    continuous: ClassVar[bool] = True

    strategies: Annotated[Count, Field(le=64)] = setting(
        2, "the number of strategies; 1 is a flat actor-critic", static=True
    )
    resolution: Annotated[Count, Field(ge=2)] = setting(
        5, "the number of basis functions per feature; fewer make a policy smoother", static=True
    )
    alpha: Rate = setting(0.1, "the critics' learning rate, or a schedule")
    actor_alpha: Rate = setting(0.03, "the actors' learning rate, or a schedule")
    gamma: Fraction = setting(0.98, "γ: the discount")
    lambda_: Fraction = setting(0.8, "λ: the decay of eligibility traces")
    noise: Rate = setting(0.5, "the standard deviation of the action noise, or a schedule")
    epsilon: Rate = setting(0.1, "the probability of a random strategy, or a schedule")

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.strategies == 1:
            ignored["epsilon"] = "strategies is 1"
        return ignored

    @override
    def init(self, spec: Spec, key: Array) -> StrategiesState:
        if not (spec.features and spec.episodic):
            raise InputError(
                f"{type(self).__name__} needs an episodic environment with a feature vector"
            )
        basis_size = self.resolution**spec.features
        if basis_size > MAX_BASIS_SIZE:
            raise InputError(
                f"resolution={self.resolution} over {spec.features} features needs more than "
                f"{MAX_BASIS_SIZE:,} basis functions: lower resolution, or observe fewer features"
            )
        # Each strategy starts as one random action, taken in every state.
        initial_actions = 0.1 * sample_normal(key, self.strategies, len(spec.actions))
        actor = jnp.broadcast_to(initial_actions[..., None], (*initial_actions.shape, basis_size))
        return StrategiesState(
            spec=spec.hashable(),
            actor=actor,
            critic=jnp.zeros((self.strategies, basis_size), jnp.float32),
            strategy=jnp.int32(0),
            basis=jnp.zeros(basis_size, jnp.float32),
            actor_trace=jnp.zeros(actor.shape[1:], jnp.float32),
            critic_trace=jnp.zeros(basis_size, jnp.float32),
        )

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> StrategiesDraw:
        strategy_key, noise_key = split_key(key, 2)
        noise_scale = rate_at(self.noise, t)[:, None]
        return StrategiesDraw(
            exploration_sample=roll(strategy_key, self.epsilon_at(t)),
            noise=noise_scale * sample_normal(noise_key, len(t), len(spec.actions)),
            alpha=rate_at(self.alpha, t),
            actor_alpha=rate_at(self.actor_alpha, t),
        )

    @override
    def epsilon_at(self, t: Array) -> Array:
        """Return the probability of a random strategy at the step numbers `t`."""
        return rate_at(self.epsilon, t)

    @override
    def start(
        self, state: StrategiesState, observation: Array, draw: StrategiesDraw
    ) -> tuple[StrategiesState, Choice]:
        basis = self._compute_basis(state.spec, observation)
        strategy = epsilon_greedy(
            lambda: _apply_weights(state.critic, basis), draw.exploration_sample
        )
        state = state.replace(
            strategy=strategy,
            actor_trace=jnp.zeros_like(state.actor_trace),
            critic_trace=jnp.zeros_like(basis),
        )
        return self._select_action(state, basis, draw)

    @override
    def step(
        self, state: StrategiesState, outcome: Outcome, draw: StrategiesDraw
    ) -> tuple[StrategiesState, Choice]:
        next_basis = self._compute_basis(state.spec, outcome.observation)
        actor, critic = gather(state.actor, state.strategy), gather(state.critic, state.strategy)
        next_value = jnp.where(outcome.terminated, 0, _apply_weights(critic, next_basis))
        target = jnp.float32(outcome.reward + self.gamma * next_value)
        td_error = target - _apply_weights(critic, state.basis)
        actor += draw.actor_alpha * td_error * state.actor_trace
        critic += draw.alpha * td_error * state.critic_trace
        state = state.replace(
            actor=set_row(state.actor, state.strategy, actor),
            critic=set_row(state.critic, state.strategy, critic),
        )
        return self._select_action(state, next_basis, draw)

    def _select_action(
        self, state: StrategiesState, basis: Array, draw: StrategiesDraw
    ) -> tuple[StrategiesState, Choice]:
        """Sample an action, and add the gradients to the eligibility traces."""
        action = _apply_weights(gather(state.actor, state.strategy), basis) + draw.noise
        decay = jnp.float32(self.gamma * self.lambda_)
        # noise × φ is the gradient of the action's log-probability, times the noise variance.
        state = state.replace(
            basis=basis,
            actor_trace=decay * state.actor_trace + draw.noise[:, None] * basis[None],
            critic_trace=decay * state.critic_trace + basis,
        )
        # Scaling into [-1, 1] preserves the direction. The clip only corrects rounding errors.
        action = jnp.clip(action / jnp.maximum(abs(action).max(), 1), -1, 1)
        names = tuple(map(str, range(self.strategies)))
        info = {"strategy": Labelled.one_hot(state.strategy, "number", names)}
        return state, Choice(action, info)

    def _compute_basis(self, spec: Spec, observation: Array) -> Array:
        """Compute φ: normalized Gaussians on a grid over [-1, 1], with σ half the grid spacing."""
        features = spec.split(observation)[0]
        centres = jnp.linspace(-1, 1, self.resolution, dtype=jnp.float32)
        distances = (features[:, None] - centres[None]) * ((self.resolution - 1) / 2)
        return functools.reduce(jnp.kron, list(jax.nn.softmax(-2 * distances**2, axis=1)))

    @override
    def tables(self, state: StrategiesState) -> dict[str, Table]:
        return {
            "actor": (("strategy", "action", "basis"), state.actor),
            "critic": (("strategy", "basis"), state.critic),
        }

    @override
    def restore(self, state: StrategiesState, tables: Mapping[str, Array]) -> StrategiesState:
        return state.replace(
            actor=jnp.asarray(tables["actor"]), critic=jnp.asarray(tables["critic"])
        )

    @override
    def frozen(self) -> Self:
        with allow_ignored_settings():
            return self.replace(alpha=0.0, actor_alpha=0.0, noise=0.0, epsilon=0.0)

    @override
    def default_steps(self) -> int:
        return 200_000


def _apply_weights(weights: Array, basis: Array) -> Array:
    """Compute `weights @ basis` as a sum, which XLA keeps inside the loop's single kernel."""
    return (weights * jnp.broadcast_to(basis, weights.shape)).sum(-1)
