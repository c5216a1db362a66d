"""Q-learning for reward machines (Toro Icarte, Klassen, Valenzano and McIlraith 2018)."""

from typing import ClassVar, override

import jax.numpy as jnp
from jax import Array

from hrljax.envs import Outcome, Spec
from hrljax.envs.reward_machine import MACHINE_VARIABLE, get_machine_steps
from hrljax.errors import InputError
from hrljax.learners.base import Choice
from hrljax.learners.q_learning import QLearning, QState
from hrljax.learners.tabular import Draw
from hrljax.ops.arithmetic import max_pairwise, multiply_without_fma
from hrljax.ops.indexing import gather_in_branch, scatter


class QRM(QLearning):
    """QRM: each step updates Q for every state that a reward machine could have been in."""

    home: ClassVar[str] = "reward-machine"

    @override
    def init(self, spec: Spec, key: Array) -> QState:
        if spec.names[-1:] != (MACHINE_VARIABLE,):
            raise InputError(
                f"QRM needs the variable {MACHINE_VARIABLE} of a reward machine: use "
                "--env reward-machine, or RewardMachine(env, edges)"
            )
        return super().init(spec, key)

    @override
    def step(self, state: QState, outcome: Outcome, draw: Draw) -> tuple[QState, Choice]:
        assert state.pair is not None
        steps = get_machine_steps(state.layout.spec, outcome)
        # The machine is the last variable, so each state of the world has one contiguous block.
        action_count = state.layout.actions
        block_size = len(steps.rewards) * action_count
        offsets = action_count * jnp.arange(len(steps.rewards), dtype=jnp.int32)
        pairs = state.pair - state.pair % block_size + state.pair % action_count + offsets

        next_block = state.layout.rows(outcome.observation.at[-1].set(0))
        next_q = gather_in_branch(state.q, next_block + action_count * steps.targets, action_count)
        next_values = jnp.where(steps.terminated, 0, max_pairwise(list(next_q.T)))
        targets = steps.rewards + multiply_without_fma(self.gamma, next_values)
        values = gather_in_branch(state.q, pairs)
        q = scatter(state.q, pairs, values + multiply_without_fma(draw.alpha, targets - values))
        return self.start(state.replace(q=q), outcome.observation, draw)
