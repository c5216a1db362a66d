"""The settings that learners with eligibility traces share (thesis §4.1)."""

from collections.abc import Sequence
from typing import Self, cast, override

import jax
import jax.numpy as jnp
import numpy as np

from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, setting
from hrljax.learners.tabular import Tabular
from hrljax.parts import TracedTables
from hrljax.parts.traces import MAX_DECAY, MAX_SLOTS, MIN_SLOTS, find_traced_tables, slots_for
from hrljax.settings.base import is_traced

# `static_shapes` is part of the pytree structure. It takes few values, so that most learners can
# be stacked. The smaller counts are used only where γλ is concrete.
_STATIC_SLOT_COUNTS = (128, 512, 1024, MAX_SLOTS)
_SLOT_COUNTS = (MIN_SLOTS, 32, *_STATIC_SLOT_COUNTS)


class Sarsa[StateT, DrawT](Tabular[StateT, DrawT]):
    """A base for tabular learners with eligibility traces."""

    lambda_: Fraction = setting(0.9, "λ: the decay rate of eligibility traces")
    trace_slots: Count | None = setting(
        None, "the maximum lifetime of a trace, in steps; default what γλ requires", static=True
    )

    @property
    def decay(self) -> float:
        """γλ: the factor by which a trace decays on each step."""
        return self.gamma * self.lambda_

    @override
    def check(self) -> None:
        min_slots = slots_for(self.decay)
        if not min_slots <= (self.trace_slots or min_slots) <= MAX_SLOTS:
            raise InputError(
                f"trace_slots should be from {min_slots} to {MAX_SLOTS} for this gamma and lambda, "
                f"not {self.trace_slots}"
            )

    @override
    def check_state(self, state: StateT) -> None:
        slot_count = max((tables.slots for tables in find_traced_tables(state)), default=MAX_SLOTS)
        if not is_traced(decay := self.decay) and slots_for(decay) > slot_count:
            raise InputError(
                f"gamma × lambda = {decay:g} needs more than the state's {slot_count} trace slots: "
                f"pass hrljax.init a learner with trace_slots={slots_for(decay)}"
            )

    def traced_tables(self, size: int, tables: int, value: float) -> TracedTables:
        """Create tables whose traces last as long as γλ requires.

        Args:
            size: the total number of values in all tables, such as `Layout.size`.
            tables: the number of tables.
            value: the initial value of every state-action pair.
        """
        values = jnp.full(size, value, jnp.float32)
        return TracedTables.create(values, tables, self._count_slots(headroom=True))

    @override
    def compute_static_shapes(self) -> int:
        """Compute the slot count for traced γλ. A setting that is traced already counts as 1."""
        if self.trace_slots is not None:
            return self.trace_slots
        max_decay = jax.tree.map(lambda leaf: 1.0 if is_traced(leaf) else leaf, self).decay
        if is_traced(max_decay):
            return MAX_SLOTS
        min_slots = slots_for(min(np.max(np.asarray(max_decay)), MAX_DECAY))
        return _round_up(min_slots, _STATIC_SLOT_COUNTS)

    @classmethod
    @override
    def unify_shapes(cls, learners: Sequence[Self], headroom: bool = False) -> Sequence[Self]:
        slot_count = max(learner._count_slots(headroom) for learner in learners)
        return [learner.replace(trace_slots=slot_count) for learner in learners]

    def _count_slots(self, headroom: bool) -> int:
        if self.trace_slots is not None:
            return self.trace_slots
        if is_traced(decay := self.decay):
            return cast(int, self.static_shapes)
        return _round_up(slots_for(decay), _SLOT_COUNTS) if headroom else slots_for(decay)


def _round_up(slot_count: int, candidates: Sequence[int]) -> int:
    return next(candidate for candidate in candidates if candidate >= slot_count)
