"""The low-level policy that HASSLE and its flat baselines share: a network of advantages."""

from typing import Annotated, ClassVar, NamedTuple, Self, override

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from hrljax.envs import Spec
from hrljax.errors import InputError
from hrljax.fields import Fraction, Integer, Number, setting
from hrljax.learners.base import Learner
from hrljax.learners.hassle.networks import Network
from hrljax.learners.hassle.value_rules import RuleName, ValueRule
from hrljax.parts import Rate, boltzmann
from hrljax.parts.clustering import ClustererSetting
from hrljax.parts.optimisers import (
    OptimiserSetting,
    Params,
    TrainState,
    apply_gradient_step,
    resolve_optimiser,
)

Positive = Annotated[Number, Field(gt=0)]
Kappa = Annotated[Positive, Field(le=1)]
UnitCount = Annotated[Integer, Field(ge=0, le=10_000)]
NetworkInputs = tuple[Array, ...]  # the features, then the index of each one-hot input
CLUSTER_INDEX_DESCRIPTION = "the cluster index returned by Clusterer.observe"


class NetworkDraw(NamedTuple):
    action_sample: Array  # uniform in [0, 1)
    alpha: Array
    temperature_offset: Array | None = None


class NetworkTransition(NamedTuple):
    inputs: NetworkInputs
    action: Array
    reward: Array
    next_inputs: NetworkInputs
    is_terminal: Array | bool


class AdvantageLearner[StateT, DrawT](Learner[StateT, DrawT]):
    """The base class of learners that select actions by Boltzmann over a network's advantages."""

    home: ClassVar[str] = "office"

    alpha: Rate = setting(0.0001, "α: the networks' learning rate, or a schedule")
    gamma: Fraction = setting(0.98, "γ: the networks' discount factor")
    kappa: Kappa = setting(0.2, "κ: values below 1 widen the gaps between action values")
    temperature: Positive = setting(0.03, "the Boltzmann temperature for actions")
    hidden: UnitCount = setting(
        0, "the number of hidden units; 0 for a linear network", static=True
    )
    clustering: ClustererSetting | None = setting(
        None, "the clusterer that produces high-level observations, if any"
    )
    rule: RuleName = setting("advantage", "the value rule of every level", static=True)
    optimiser: OptimiserSetting = setting(
        None, "module:name of an optax optimiser, instead of SGD at rate α", static=True
    )

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        is_frozen = isinstance(self.alpha, int | float) and self.alpha == 0
        if self.optimiser is not None and not is_frozen:
            ignored["alpha"] = "optimiser is set, except that 0 disables learning"
        return ignored

    def init_network(self, spec: Spec, key: Array, one_hot_count: int) -> TrainState:
        """Initialise a network over the features and `one_hot_count` high-level observations."""
        if not spec.features:
            raise InputError(
                f"{type(self).__name__} requires an environment with a feature vector, but "
                "spec.features is 0. The OneHot wrapper converts discrete variables to features."
            )
        inputs = jnp.zeros(spec.features, jnp.float32), *[jnp.int32(0)] * one_hot_count
        variables = self._create_network(spec).init(key, *inputs)
        return TrainState.create(variables, resolve_optimiser(self.optimiser))

    def compute_advantages(self, spec: Spec, params: Params, inputs: NetworkInputs) -> Array:
        """Apply the network. Its outputs are Q-values unless `rule` is `advantage`."""
        return jnp.asarray(self._create_network(spec).apply({"params": params}, *inputs))

    def get_network_rule(self, draw: NetworkDraw) -> ValueRule:
        offset = draw.temperature_offset
        temperature = self.temperature if offset is None else self.temperature + offset
        return ValueRule(self.rule, self.gamma, self.kappa, temperature)

    def sample_action(
        self, spec: Spec, network: TrainState, inputs: NetworkInputs, draw: NetworkDraw
    ) -> Array:
        advantages = self.compute_advantages(spec, network.params, inputs)
        return boltzmann(advantages, self.get_network_rule(draw).temperature, draw.action_sample)

    def update_network(
        self, spec: Spec, network: TrainState, transition: NetworkTransition, draw: NetworkDraw
    ) -> TrainState:
        """Apply the slides' low-level rule: move A(s, a) toward the target for r + γV(s')."""
        rule = self.get_network_rule(draw)
        next_advantages = self.compute_advantages(spec, network.params, transition.next_inputs)
        next_value = jnp.where(transition.is_terminal, 0, rule.compute_state_value(next_advantages))
        return apply_gradient_step(
            lambda params: self.compute_advantages(spec, params, transition.inputs),
            network,
            transition.action,
            lambda values: rule.compute_target(values, transition.reward + rule.gamma * next_value),
            draw.alpha,
            resolve_optimiser(self.optimiser),
        )

    @override
    def frozen(self) -> Self:
        """Disable learning. Actions stay stochastic, since greedy ones loop on aliased sensors."""
        return self.replace(alpha=0.0, clustering=self.clustering and self.clustering.frozen())

    @override
    def default_steps(self) -> int:
        return 30_000_000

    def _create_network(self, spec: Spec) -> Network:
        category_count = self.clustering.capacity + 1 if self.clustering else 0
        return Network(len(spec.actions), self.hidden, category_count)
