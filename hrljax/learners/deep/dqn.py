"""The deep Q-network of Mnih et al. (2015)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self, TypedDict, override

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from flax.typing import VariableDict
from jax import Array
from jax.typing import ArrayLike
from pydantic import BeforeValidator, Field

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, ensure_list, setting
from hrljax.learners.base import Choice, Learner
from hrljax.learners.deep.networks import MLP, encode_observations
from hrljax.learners.deep.replay import ReplayBuffer
from hrljax.ops.random import sample_words, split_key, wrap_key
from hrljax.ops.sharding import cond
from hrljax.ops.trees import tree_where
from hrljax.parts import Dice, Linear, Rate, Table, epsilon_greedy, rate_at, roll
from hrljax.parts.networks import NetworkSetting, apply_network, init_network, resolve_network
from hrljax.parts.optimisers import OptimiserSetting, Params, TrainState, resolve_optimiser
from hrljax.parts.schedules import Steps
from hrljax.parts.serialization import convert_tables_to_tree, convert_tree_to_tables

if TYPE_CHECKING:  # optax is slow to import, so methods import it when they need it
    import optax

_TRAINING_KEYS = (
    *("optimiser", "alpha", "anneal_steps", "gamma", "omega", "epsilon_floor"),
    *("buffer", "batch", "warm_up", "update_every", "target_every"),
)


class Transition(NamedTuple):
    observation: Array
    action: Array
    reward: Array  # [modules]
    next_observation: Array
    terminated: Array


class Networks(NamedTuple):
    """The part of the state that a gradient update changes."""

    online: TrainState
    target: VariableDict
    updates_since_copy: Array


class DQNState(struct.PyTreeNode):
    spec: Spec = struct.field(pytree_node=False)
    networks: Networks
    replay: ReplayBuffer[Transition]
    scale: Array  # the largest absolute reward so far
    steps_since_update: Array
    observation: Array
    action: Array

    @property
    def q_unit(self) -> Array:
        """The reward that corresponds to a network output of 1."""
        return jnp.where(self.scale > 0, self.scale, 1)


class DQNDraw(NamedTuple):
    exploration_sample: Dice
    alpha: Array
    batch_key: Array

    def derive_network_key(self, index: int) -> Array:
        """Return the key of one application of the network. It costs nothing if it is unused."""
        return jax.random.fold_in(self.batch_key, ~jnp.uint32(index))


class DQN(Learner[DQNState, DQNDraw]):
    """Q-learning with a neural network, a replay buffer and a target network.

    Unlike the paper, it divides rewards by the largest absolute reward so far. Values have a
    leading axis over modules, which has length 1 here; `ModularDQN` has one module per need.
    """

    gpu_width: ClassVar[int] = 1024
    creatures_per_core: ClassVar[int] = 100
    overriding_keys: ClassVar[tuple[str, ...]] = ("learns",)

    network: NetworkSetting = setting(
        None, "module:name of a flax module, from [batch, inputs] to [batch, actions]", static=True
    )
    hidden: Annotated[
        tuple[Annotated[Count, Field(le=10_000)], ...], BeforeValidator(ensure_list)
    ] = setting((64, 64), "the hidden layer sizes of the default network", static=True)
    optimiser: OptimiserSetting = setting(
        None, "module:name of an optax optimiser, instead of Adam at rate α", static=True
    )
    alpha: Rate | None = setting(
        None, "α: Adam's learning rate or a schedule; default 0.001, to 0.00002 from Ω to 2Ω"
    )
    anneal_steps: Steps | None = setting(
        None, "if set, the default α instead falls to 0 over this many steps, from Ω / 2"
    )
    gamma: Fraction = setting(0.95, "γ: the discount factor")
    omega: Steps = setting(300_000.0, "Ω: the number of steps over which ε decays from 1")
    epsilon_floor: Fraction = setting(0.0, "the minimum ε")
    buffer: Count = setting(100_000, "the replay buffer's capacity, in transitions", static=True)
    batch: Annotated[Count, Field(le=100_000)] = setting(
        32, "the number of transitions per update", static=True
    )
    warm_up: Count = setting(1000, "the number of transitions stored before the first update")
    update_every: Count = setting(4, "the number of steps between updates")
    target_every: Count = setting(200, "the number of updates between target network copies")
    learns: bool = setting(True, "whether updates and exploration are enabled", static=True)

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.network is not None:
            ignored["hidden"] = "network is set"
        if self.optimiser is not None:
            ignored["alpha"] = ignored["anneal_steps"] = "optimiser is set"
        elif self.alpha is not None:
            ignored["anneal_steps"] = "alpha is set"
        if not self.learns:
            ignored |= dict.fromkeys(_TRAINING_KEYS, "learns is false")
        return ignored

    @override
    def validate_training(self, spec: Spec, start_step: int) -> None:
        is_annealed = self.learns and self.alpha is None and self.optimiser is None
        if not (start_step and is_annealed and self.anneal_steps):
            return
        if start_step >= (last_step := self.omega / 2 + self.anneal_steps):
            raise InputError(
                f"start_from is at step {start_step:,}, but the default α is 0 from step "
                f"{last_step:,.0f}, so nothing would be learned: set alpha, raise omega, or set "
                "learns=false"
            )

    @override
    def init(self, spec: Spec, key: Array) -> DQNState:
        zero = jnp.int32(0)
        observation = jnp.zeros(spec.observation_size, jnp.int32 if spec.variables else jnp.float32)
        inputs = encode_observations(spec, observation[None])
        online = TrainState.create(
            self.first_variables(spec, key, inputs), self._create_optimiser(0.0)
        )
        networks = Networks(online, online.variables, zero)
        transition = Transition(
            observation, zero, self.no_reward(spec), observation, jnp.bool_(False)
        )
        replay = ReplayBuffer.create(transition, self.buffer if self.learns else 1)
        return DQNState(spec.hashable(), networks, replay, jnp.float32(0), zero, observation, zero)

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> DQNDraw:
        exploration_key, batch_key = (jax.random.fold_in(key, stream) for stream in range(2))
        batch_keys = split_key(batch_key, len(t))
        alpha = rate_at(self._get_alpha_schedule(), t)
        return DQNDraw(roll(exploration_key, self.epsilon_at(t)), alpha, batch_keys)

    @override
    def epsilon_at(self, t: Array) -> Array:
        return jnp.maximum(1 - t / self.omega, self.epsilon_floor) * self.learns

    @override
    def start(self, state: DQNState, observation: Array, draw: DQNDraw) -> tuple[DQNState, Choice]:
        action = epsilon_greedy(
            lambda: self._sum_module_values(state, observation, draw.derive_network_key(0)),
            draw.exploration_sample,
        )
        return state.replace(observation=observation, action=action), Choice(action)

    @override
    def step(self, state: DQNState, outcome: Outcome, draw: DQNDraw) -> tuple[DQNState, Choice]:
        if self.learns:
            reward, terminated = self.rewards(state.spec, outcome), jnp.bool_(outcome.terminated)
            transition = Transition(
                state.observation, state.action, reward, outcome.observation, terminated
            )
            state = state.replace(
                replay=state.replay.add_item(transition),
                scale=jnp.maximum(state.scale, abs(reward).max()),
                steps_since_update=(state.steps_since_update + 1) % jnp.int32(self.update_every),
            )
            is_warmed_up = state.replay.item_count >= jnp.minimum(self.warm_up, self.buffer)
            is_due = is_warmed_up & (state.steps_since_update == 0)
            if self.anneal_steps is not None and self.optimiser is None:
                is_due &= draw.alpha != 0
            networks = cond(
                is_due,
                lambda: self._update_networks(state, draw),
                lambda: state.networks,
            )
            state = state.replace(networks=networks)
        return self.start(state, outcome.observation, draw)

    def first_variables(self, spec: Spec, key: Array, inputs: Array) -> VariableDict:
        """Initialise the network's variables, given a batch of example `inputs`."""
        return init_network(self._get_network(spec), key, inputs)

    def outputs(
        self, spec: Spec, variables: VariableDict, key: Array, inputs: Array, is_training: bool
    ) -> tuple[Array, VariableDict]:
        """Map `inputs`, `[batch, inputs]`, to `[modules, batch, actions]` and new collections."""
        values, collections = self._apply_network(spec, variables, key, inputs, is_training)
        return values[None], collections

    def rewards(self, spec: Spec, outcome: Outcome) -> Array:
        """Return each module's reward, `float32[modules]`."""
        return jnp.float32(outcome.reward)[None]

    def no_reward(self, spec: Spec) -> Array:
        """Return zeros with the shape and dtype of `rewards`."""
        return jnp.zeros(1, jnp.float32)

    def q(
        self,
        spec: Spec,
        variables: VariableDict,
        key: Array,
        observations: Array,
        is_training: bool = False,
    ) -> tuple[Array, VariableDict]:
        """Compute `outputs` for a batch of observations. Q is in units of `DQNState.q_unit`."""
        inputs = encode_observations(spec, observations)
        return self.outputs(spec, variables, key, inputs, is_training)

    @override
    def compute_action_values(self, spec: Spec, state: DQNState, observation: Array) -> Array:
        """Compute the sum of the modules' Q, in the environment's units of reward."""
        key = wrap_key(jnp.zeros(2, jnp.uint32))
        return state.q_unit * self._sum_module_values(state, observation, key)

    @override
    def frozen(self) -> Self:
        return self.replace(learns=False)

    @override
    def tables(self, state: DQNState) -> dict[str, Table]:
        """Return the online network and the reward scale, without the buffer or optimiser state."""
        return convert_tree_to_tables("", _get_saved_tree(state))

    @override
    def restore(self, state: DQNState, tables: Mapping[str, Array]) -> DQNState:
        saved = convert_tables_to_tree("", _get_saved_tree(state), tables)
        online = state.networks.online._replace(
            params=saved["weights"], collections=saved["constants"]
        )
        networks = state.networks._replace(online=online, target=online.variables)
        return state.replace(networks=networks, scale=saved["reward_scale"])

    @override
    def default_steps(self) -> int:
        if self.anneal_steps is None:
            return 2 * int(self.omega) + 100_000
        return int(max(self.omega, self.omega / 2 + self.anneal_steps)) + 100_000

    def _get_alpha_schedule(self) -> Rate:
        if self.alpha is not None:
            return self.alpha
        if self.anneal_steps is None:
            return Linear(1e-3, 2e-5, self.omega, self.omega)
        return Linear(1e-3, 0.0, self.anneal_steps, self.omega / 2)

    def _update_networks(self, state: DQNState, draw: DQNDraw) -> Networks:
        """Take one gradient step on each module's Huber loss of r + γ max Q⁻(s', ·) - Q(s, a)."""
        import optax

        spec, (online, target, update_count) = state.spec, state.networks
        online_key, target_key = draw.derive_network_key(1), draw.derive_network_key(2)
        batch = state.replay.sample_items(sample_words(draw.batch_key, self.batch, 1)[:, 0])
        next_values = self.q(spec, target, target_key, batch.next_observation)[0].max(-1)
        next_values = jnp.where(batch.terminated, 0, next_values)
        targets = batch.reward.T / state.q_unit + self.gamma * next_values
        is_taken = jax.nn.one_hot(batch.action, len(spec.actions), dtype=jnp.float32)

        def compute_loss(variables: VariableDict) -> tuple[Array, VariableDict]:
            q, collections = self.q(
                spec, variables, online_key, batch.observation, is_training=True
            )
            return optax.huber_loss((q * is_taken).sum(-1), targets).mean(1).sum(), collections

        online = online.minimise_loss(compute_loss, self._create_optimiser(draw.alpha))
        update_count = (update_count + 1) % jnp.int32(self.target_every)
        target = tree_where(update_count == 0, online.variables, target)
        return Networks(online, target, update_count)

    def _sum_module_values(self, state: DQNState, observation: Array, key: Array) -> Array:
        q, _ = self.q(state.spec, state.networks.online.variables, key, observation[None])
        return q.sum(0)[0]

    def _apply_network(
        self, spec: Spec, variables: VariableDict, key: Array, inputs: Array, is_training: bool
    ) -> tuple[Array, VariableDict]:
        network, action_count = self._get_network(spec), len(spec.actions)
        values, collections = apply_network(
            network, variables, key, inputs, is_training=is_training
        )
        actual = getattr(values, "shape", type(values).__name__)
        if actual != (len(inputs), action_count):
            raise InputError(
                f"network must map [batch, {inputs.shape[1]}] into [batch, {action_count}], one "
                f"value per action, but returned {actual}"
            )
        return jnp.float32(values), collections

    def _get_network(self, spec: Spec) -> nn.Module:
        network = resolve_network(self.network)
        return MLP((*self.hidden, len(spec.actions))) if network is None else network

    def _create_optimiser(self, alpha: ArrayLike) -> "optax.GradientTransformation":
        import optax

        return resolve_optimiser(self.optimiser) or optax.adam(alpha)


class _SavedTree(TypedDict):
    """The arrays to save. The keys are table names in saved runs."""

    weights: Params
    constants: VariableDict  # the collections other than `params`
    reward_scale: Array


def _get_saved_tree(state: DQNState) -> _SavedTree:
    online = state.networks.online
    return {"weights": online.params, "constants": online.collections, "reward_scale": state.scale}
