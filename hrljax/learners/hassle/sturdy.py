"""Sturdy HASSLE, a variant original to hrljax: hindsight replay, and a filter for sensor noise."""

from typing import Annotated, Self, override

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from hrljax.envs import Outcome, Spec
from hrljax.fields import Count, Fraction, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.hassle.base import Positive
from hrljax.learners.hassle.hassle import Hassle
from hrljax.learners.hassle.state import SUBPOLICY_SAMPLE, AttemptResult, HassleDraw, HassleState
from hrljax.learners.hassle.value_rules import compute_lambda_returns
from hrljax.ops.indexing import gather, set_row
from hrljax.ops.trees import tree_where
from hrljax.parts import Linear, Rate, rate_at
from hrljax.parts.optimisers import Params, apply_gradient_step, resolve_optimiser


class SturdyState(HassleState):
    recent_features: Array  # a ring buffer of the attempt's latest steps, [replay, features]
    recent_actions: Array
    # Each high level's latest result, whose update is deferred. Empty until the first episode.
    pending_results: list[AttemptResult]


class SturdyHassle(Hassle):
    """HASSLE whose subpolicies also learn in hindsight, with the reached observation as subgoal."""

    replay: Annotated[Count, Field(le=10_000)] = setting(
        64, "the number of an attempt's last steps that are replayed in hindsight", static=True
    )
    lambda_: Fraction = setting(0.95, "λ of the returns in hindsight replay")
    warmth: Rate = setting(
        Linear(0.045, 0.0, steps=8e6, begin=4e6), "an offset added to temperature during training"
    )
    temperature: Positive = override_default(Hassle, "temperature", 0.015)
    alpha: Rate = override_default(Hassle, "alpha", Linear(0.001, 0.0003, steps=8e6, begin=4e6))
    high_alpha: Rate = override_default(Hassle, "high_alpha", 0.02)
    high_temperature: Positive = override_default(Hassle, "high_temperature", 0.08)
    miss_rate: Rate = override_default(Hassle, "miss_rate", 1.0)

    @override
    def init(self, spec: Spec, key: Array) -> SturdyState:
        return SturdyState(
            **vars(super().init(spec, key)),
            recent_features=jnp.zeros((self.replay, spec.features), jnp.float32),
            recent_actions=jnp.zeros(self.replay, jnp.int32),
            pending_results=[],
        )

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> HassleDraw:
        draw = super().draw(spec, key, t)
        return draw._replace(low=draw.low._replace(temperature_offset=rate_at(self.warmth, t)))

    @override
    def is_exploring(self, t: Array) -> Array:
        current, final = rate_at(self.warmth, jnp.stack([jnp.float32(t), jnp.float32(1e13)]))
        return current > final + 0.01 * self.temperature

    @override
    def start(
        self, state: HassleState, observation: Array, draw: HassleDraw
    ) -> tuple[HassleState, Choice]:
        state, choice = super().start(state, observation, draw)
        assert isinstance(state, SturdyState)
        if not state.pending_results:
            false = jnp.bool_(False)
            unfinished_results = [
                AttemptResult(level.attempt, level.attempt.start, false, jnp.float32(0), false)
                for level in state.levels
            ]
            state = state.replace(pending_results=unfinished_results)
        return state, choice

    @override
    def step(
        self, state: HassleState, outcome: Outcome, draw: HassleDraw
    ) -> tuple[HassleState, Choice]:
        assert isinstance(state, SturdyState)
        slot = state.levels[0].attempt.step_count % self.replay
        state = state.replace(
            recent_features=set_row(state.recent_features, slot, state.inputs[0]),
            recent_actions=set_row(state.recent_actions, slot, state.action),
        )
        return super().step(state, outcome, draw)

    @override
    def conclude(
        self, state: HassleState, results: list[AttemptResult], draw: HassleDraw
    ) -> HassleState:
        """Defer each result until the next. If that reverses it in one step, discard both."""
        assert isinstance(state, SturdyState)
        due_results, pending_results = [], []
        for old, new in zip(state.pending_results, results, strict=True):
            is_reversal = (new.attempt.start == old.reached) & (new.reached == old.attempt.start)
            is_spurious = (
                old.has_ended & is_reversal & (new.attempt.step_count == 1) & new.has_moved
            )
            due_results.append(old._replace(has_ended=old.has_ended & new.has_ended & ~is_spurious))
            pending_results.append(
                tree_where(new.has_ended, new._replace(has_ended=~is_spurious), old)
            )
        state = self.hindsight(state, results[0], draw)
        return super().conclude(state, due_results, draw).replace(pending_results=pending_results)

    def hindsight(self, state: SturdyState, result: AttemptResult, draw: HassleDraw) -> SturdyState:
        """Replay an attempt's last steps as a success, for the observation that it reached.

        The subpolicy to train is sampled by its C-value for that task.
        """
        attempt, rule = result.attempt, self.get_network_rule(draw.low)
        task = attempt.start, result.reached
        subpolicy = self.pick_subpolicy(
            state.levels[0], *task, draw.uniform_samples[0][SUBPOLICY_SAMPLE]
        )
        ages = jnp.arange(self.replay, dtype=jnp.int32)
        slots = (attempt.step_count - 1 - ages) % self.replay
        features = gather(state.recent_features, slots)

        def compute_values(params: Params) -> Array:
            return jax.vmap(
                lambda row: self.compute_advantages(state.spec, params, (row, *task)), out_axes=1
            )(features)

        def compute_targets(values: Array) -> Array:
            state_values = rule.compute_state_value(values)
            returns = compute_lambda_returns(1, state_values, rule.gamma, self.lambda_)
            return rule.compute_target(values, returns)

        network = apply_gradient_step(
            compute_values,
            state.get_network(subpolicy),
            gather(state.recent_actions, slots),
            compute_targets,
            jnp.where(result.has_moved & (ages < attempt.step_count), draw.low.alpha, 0),
            resolve_optimiser(self.optimiser),
        )
        return state.set_network(subpolicy, network)

    @override
    def frozen(self) -> Self:
        return super().frozen().replace(warmth=0.0)

    @override
    def default_steps(self) -> int:
        return 15_000_000
