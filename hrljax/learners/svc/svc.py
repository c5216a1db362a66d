"""State Variable Combination (thesis chapter 6)."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, Self, override

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import Number, setting
from hrljax.labelled import Labelled
from hrljax.learners.base import Choice
from hrljax.learners.multi_table import MultiTableSarsa, SarsaState
from hrljax.learners.svc.arbitration import Arbitration, resolve_rule
from hrljax.learners.svc.combinations import CombinationsMixin
from hrljax.ops.arithmetic import multiply_without_fma
from hrljax.ops.indexing import gather, gather_in_branch, gather_rows, scatter
from hrljax.ops.sharding import cond
from hrljax.parts import Dice, Rate, Table, combinations_of, rate_at

_NAN_CHECK_PERIOD = 16  # the mean number of steps between checks of a user's arbitration rule


class SVCState(SarsaState):
    variance: Array  # the running mean of δ² for each pair, with the layout of Q


class SVCDraw(NamedTuple):
    dice: Dice
    alpha: Array
    variance_alpha: Array


class SVC(CombinationsMixin, MultiTableSarsa[SVCState, SVCDraw]):
    """Sub-agents learn independently, and are trusted by the variance of their predictions."""

    arbitration: Arbitration = setting(
        "min-variance",
        "min-variance, highest-prediction, weighted, weighted-square, greatest-mass or module:name",
        static=True,
    )
    variance_alpha: Rate | None = setting(
        None, "the variance's learning rate, or a schedule; default α"
    )
    initial_variance: Annotated[Number, Field(ge=0)] = setting(0.0, "the initial variance")

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.arbitration in ("highest-prediction", "greatest-mass"):
            condition = f"arbitration is {self.arbitration}"
            ignored |= dict.fromkeys(("variance_alpha", "initial_variance"), condition)
        return ignored

    @override
    def variables(self, spec: Spec) -> tuple[tuple[str, ...], ...]:
        return self.combinations or combinations_of(spec, self.k)

    @override
    def init(self, spec: Spec, key: Array) -> SVCState:
        state = super().init(spec, key)
        variance = jnp.full(state.layout.size, self.initial_variance, jnp.float32)
        return SVCState(state.layout, state.q, variance)

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> SVCDraw:
        rate = self.alpha if self.variance_alpha is None else self.variance_alpha
        return SVCDraw(*self.create_draw(key, t), rate_at(rate, t))

    @override
    def step(self, state: SVCState, outcome: Outcome, draw: SVCDraw) -> tuple[SVCState, Choice]:
        """Take a Sarsa step. On one step in 16, NaN from a user's rule counts as divergence."""
        state, choice = super().step(state, outcome, draw)
        if isinstance(self.arbitration, str):
            return state, choice
        rows = state.q.pairs - choice.action
        is_nan = cond(
            draw.dice.bits % _NAN_CHECK_PERIOD == 0,
            lambda: jnp.isnan(self.preferences(state, rows)).any(),
            lambda: jnp.bool_(False),
        )
        return state.replace(q=state.q.credit(jnp.where(is_nan, jnp.nan, 0))), choice

    @override
    def preferences(self, state: SVCState, rows: Array) -> Array:
        return self._arbitrate(state, rows)[0]

    @override
    def learn(self, state: SVCState, pairs: Array, delta: Array, draw: SVCDraw) -> SVCState:
        """Update each sub-agent's Q, and move the variance of its pair toward δ² (§6.3)."""
        old_variance = gather_in_branch(state.variance, pairs)
        error = multiply_without_fma(delta, delta) - old_variance
        new_variance = old_variance + multiply_without_fma(draw.variance_alpha, error)
        variance = scatter(state.variance, pairs, new_variance)
        return super().learn(state, pairs, delta, draw).replace(variance=variance)

    @override
    def explain(
        self, state: SVCState, rows: Array, action: Array, draw: SVCDraw
    ) -> dict[str, ArrayLike | Labelled]:
        """Report as `obeyed` the sub-agent with the largest weight, or none for a random action."""
        weights = gather(self._arbitrate(state, rows)[1].T, action)
        sub_agent = jnp.where(draw.dice.explore, -1, jnp.int32(jnp.argmax(weights)))
        return {"obeyed": Labelled.one_hot(sub_agent, "sub_agent", state.layout.labels)}

    @override
    def frozen(self) -> Self:
        return super().frozen().replace(variance_alpha=None)

    @override
    def tables(self, state: SVCState) -> dict[str, Table]:
        return super().tables(state) | state.layout.split("variance", state.variance)

    @override
    def restore(self, state: SVCState, tables: Mapping[str, Array]) -> SVCState:
        variance = state.layout.join("variance", tables)
        return super().restore(state, tables).replace(variance=variance)

    def _arbitrate(self, state: SVCState, rows: Array) -> tuple[Array, Array]:
        values = state.q.read_rows(rows, state.layout.actions)
        # min-variance reads the values after the variances, and is faster with both reads fused.
        read_rows = gather_rows if self.arbitration == "min-variance" else gather_in_branch
        variances = read_rows(state.variance, rows, state.layout.actions)
        result = resolve_rule(self.arbitration)(values, variances)
        if (shapes := jax.tree.map(jnp.shape, result)) != (values.shape[1:], values.shape):
            raise InputError(
                f"the arbitration should return preferences {list(values.shape[1:])} "
                f"and weights {list(values.shape)} as a tuple, but returned the shapes {shapes}"
            )
        return result
