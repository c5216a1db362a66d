"""The modular deep Q-network of Dulberg et al. (2023)."""

from typing import ClassVar, override

import jax
import jax.numpy as jnp
import numpy as np
from flax.typing import VariableDict
from jax import Array

from hrljax.envs import Outcome, Spec
from hrljax.errors import create_unknown_name_error
from hrljax.fields import Count, Fraction, override_default
from hrljax.learners.deep.dqn import DQN
from hrljax.ops.random import split_key
from hrljax.parts.needs import get_need_rewards, get_needs
from hrljax.parts.networks import init_network
from hrljax.parts.schedules import Steps


class ModularDQN(DQN):
    """One network per need, trained on that need's reward. The action maximises the sum of Q."""

    reads_parts: ClassVar[bool] = True

    # With a larger discount factor, the greedy policy often stays in one cell.
    gamma: Fraction = override_default(DQN, "gamma", 0.8)
    # Each module bootstraps as if it alone chose the actions, so on greedy experience the modules
    # converge to a policy that neglects some needs. These defaults end learning while ε is still
    # above 0.15, and before the buffer drops a transition.
    buffer: Count = override_default(DQN, "buffer", 250_000)
    anneal_steps: Steps | None = override_default(DQN, "anneal_steps", 100_000.0)
    epsilon_floor: Fraction = override_default(DQN, "epsilon_floor", 0.01)  # as in the paper's code

    @override
    def first_variables(self, spec: Spec, key: Array, inputs: Array) -> VariableDict:
        keys = split_key(key, len(get_needs(spec)))
        return jax.vmap(lambda key: init_network(self._get_network(spec), key, inputs))(keys)

    @override
    def outputs(
        self, spec: Spec, variables: VariableDict, key: Array, inputs: Array, is_training: bool
    ) -> tuple[Array, VariableDict]:
        """Apply each module, with zeros for the variables that its need does not list."""
        masks = np.ones((len(spec.needs), inputs.shape[1]), np.float32)
        input_variables = np.repeat(spec.names, [size for _, size in spec.variables])
        for mask, need in zip(masks, spec.needs, strict=True):
            for name in set(need.variables) - set(spec.names):
                raise create_unknown_name_error("variable", name, spec.names)
            mask *= np.isin(input_variables, need.variables) if need.variables else 1

        def apply_module(
            variables: VariableDict, key: Array, mask: Array | np.ndarray
        ) -> tuple[Array, VariableDict]:
            return self._apply_network(spec, variables, key, inputs * mask, is_training)

        return jax.vmap(apply_module)(variables, split_key(key, len(masks)), masks)

    @override
    def rewards(self, spec: Spec, outcome: Outcome) -> Array:
        return get_need_rewards(spec, outcome)

    @override
    def no_reward(self, spec: Spec) -> Array:
        return jnp.zeros(len(get_needs(spec)), jnp.float32)
