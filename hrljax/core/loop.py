"""The training loop for one agent. It depends on no particular learner or environment."""

import enum
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from hrljax.core import contracts
from hrljax.core.kernels import run_steps
from hrljax.envs import Env, Outcome, Spec
from hrljax.errors import InputError
from hrljax.fields import KernelChoice
from hrljax.learners import Choice, Learner
from hrljax.ops.control_flow import update_if
from hrljax.ops.indexing import gather
from hrljax.ops.random import BLOCK_SIZE, split_key, wrap_key
from hrljax.ops.sharding import match_varying_axes
from hrljax.ops.trees import remove_weak_types
from hrljax.parts.needs import get_weights
from hrljax.settings.base import has_user_code

MAX_STEPS = BLOCK_SIZE * (2**31 - 2)


class _Stream(enum.IntEnum):
    """The independent random streams of an agent. Every result depends on these numbers."""

    LEARNER_INIT = 0
    FIRST_EPISODE = 1
    ENV = 2
    LEARNER = 3
    RESET = 4
    EVALUATION = 5


class Episode(NamedTuple):
    """An episode's return and length so far."""

    reward: Array
    steps: Array


class State[EnvStateT, LearnerStateT](struct.PyTreeNode):
    """An agent between two steps, as `hrljax.init` creates it. It is a pytree of arrays.

    Attributes:
        spec: the environment's `Spec`, which is static.
        world: the environment's state.
        mind: the learner's state.
        action: the action that has been chosen, and that the next step takes.
        episode: the current episode's return and length, or None in a continuing environment.
        key: `uint32[2]`, the data of the agent's random key. It never changes.
        block: the number of steps taken, divided by 1,000.
        offset: the remainder of that division. Split so, the count does not overflow at 2³¹.
    """

    spec: Spec = struct.field(pytree_node=False)
    world: EnvStateT
    mind: LearnerStateT
    action: Array
    episode: Episode | None
    key: Array
    block: Array
    offset: Array


class Moment[EnvStateT, LearnerStateT](NamedTuple):
    """One transition. `hrljax.step` returns it, and a record's function receives it.

    Attributes:
        action: the action that was taken.
        outcome: the resulting observation, reward and end of episode.
        world: the environment's state after the action, before any restart.
        mind: the learner's state after the step.
        choice: the next action, and the learner's recordable `info`.
        episode: the episode's return and length including this step, or None in a continuing
            environment.
        observation: the observation on which the next action was chosen. After a restart, it is
            the new episode's first.
    """

    action: Array
    outcome: Outcome
    world: EnvStateT
    mind: LearnerStateT
    choice: Choice
    episode: Episode | None = None
    observation: Array = None  # type: ignore[assignment]  # the loop always sets it


class Draws(NamedTuple):
    """The random numbers and scheduled values of one step, or of several along a leading axis."""

    env: object
    learner: object  # on a restart, the step's choice is discarded and `start` reuses this draw
    reset: object = None  # the environment's draw for a restart


class Loop[EnvStateT, LearnerStateT](struct.PyTreeNode):
    """A learner in an environment.

    Attributes:
        spec: the environment's spec, which may have been read before tracing.
        env: the environment.
        learner: the learner as it was configured. The loop runs `resolved_learner`.
        token: `jit` reuses a trace only for the same token, so a changed global is never missed.
    """

    spec: Spec = struct.field(pytree_node=False)
    env: Env[EnvStateT, Any]
    learner: Learner[LearnerStateT, Any]
    token: object = struct.field(pytree_node=False, default_factory=object)

    def __post_init__(self) -> None:
        contracts.validate_action_space(self.env, self.spec, self.learner)

    @classmethod
    def create(cls, spec: Spec, env: Env, learner: Learner, *records: object) -> Self:
        """Create a loop whose traces are reused only if it runs no code from outside hrljax."""
        return cls(spec, env, learner, object() if has_user_code((env, learner, records)) else None)

    @property
    def resolved_learner(self) -> Learner[LearnerStateT, Any]:
        """The learner with its environment-dependent defaults filled in.

        They are filled in during tracing, where they are compile-time constants. As leaves of the
        loop they would be traced, and arithmetic on them would round differently.
        """
        learner = self.learner.for_world(self.spec)
        if learner.reads_objectives:
            return learner.bind_weights(get_weights(self.env, self.spec))
        return learner

    def create_learner_state(self, key: Array) -> LearnerStateT:
        """Create the untrained learner state of the agent with this `key`."""
        return self.resolved_learner.init(self.spec, _derive_key(key, _Stream.LEARNER_INIT))

    def restore_learner_state(
        self, key: Array, tables: Mapping[str, Array | np.ndarray]
    ) -> LearnerStateT:
        """Create a learner state from saved `tables`. Raise `InputError` if they do not fit."""
        learner, initial_state = self.resolved_learner, self.create_learner_state(key)
        converted = {}
        for name, (dims, expected) in learner.tables(initial_state).items():
            if name not in tables and name in learner.optional_tables:
                continue
            if name not in tables:
                raise InputError(
                    f"the saved tables do not fit this learner and environment: no table {name}"
                )
            if tables[name].shape != expected.shape:
                raise InputError(
                    f"the saved tables do not fit this environment: {name}, over "
                    f"{', '.join(dims)}, has shape {tables[name].shape} and needs {expected.shape}"
                )
            converted[name] = tables[name].astype(expected.dtype)
        return learner.restore(initial_state, cast(Mapping[str, Array], {**tables, **converted}))

    def create_state(
        self,
        key: Array,
        learner_state: LearnerStateT,
        block: Array | int = 0,
        offset: Array | int = 0,
        previous_env_state: EnvStateT | None = None,
    ) -> tuple[State[EnvStateT, LearnerStateT], Array]:
        """Start an episode at step `block * BLOCK_SIZE + offset`. Also return its observation.

        The environment is reset, or restarted if `previous_env_state` is given.
        """
        block, offset = jnp.int32(block), jnp.int32(offset)
        keys = split_key(_derive_key(key, _Stream.FIRST_EPISODE, block), 2)
        draws = get_step_draws(self.sample_draws(keys[0], keys[1], block, 1), 0)
        env_state, observation, learner_state, choice = self._start_episode(
            previous_env_state, learner_state, draws.env, draws.learner
        )
        episode = Episode(jnp.float32(0), jnp.int32(0)) if self.spec.episodic else None
        spec, action = self.spec.hashable(), self.spec.as_action(choice.action)
        state = State(spec, env_state, learner_state, action, episode, key, block, offset)
        return remove_weak_types(state), observation

    def create_evaluation(self, state: State) -> tuple[Self, State]:
        """Create a greedy loop that does not learn, and a state for it with its own random key.

        The state starts a new episode if the environment is episodic, and otherwise continues.
        """
        loop = self.replace(learner=self.learner.frozen())
        key = jax.random.key_data(_derive_key(state.key, _Stream.EVALUATION))
        if self.spec.episodic:
            return loop, loop.create_state(key, state.mind, state.block, 0, state.world)[0]
        return loop, state.replace(key=key, offset=jnp.int32(0))

    def generate_draws(self, key: Array, block: Array) -> Draws:
        """Generate one block's draws, each array with a leading axis over its steps."""
        env_key = _derive_key(key, _Stream.ENV, block)
        learner_key = _derive_key(key, _Stream.LEARNER, block)
        reset_draws = None
        if self.spec.episodic:
            reset_draws = self.env.draw(_derive_key(key, _Stream.RESET, block), BLOCK_SIZE)
        draws = self.sample_draws(env_key, learner_key, block, BLOCK_SIZE)
        return draws._replace(reset=reset_draws)

    def sample_draws(
        self, env_key: Array, learner_key: Array, block: Array, step_count: int
    ) -> Draws:
        """Sample the draws of a block's first `step_count` steps, without those for restarts."""
        env, learner = self.env, self.resolved_learner
        # float32 is precise enough for a schedule's argument.
        t = block.astype(jnp.float32) * BLOCK_SIZE + jnp.arange(step_count, dtype=jnp.float32)
        return Draws(
            contracts.validate_draws(env, step_count, env.draw(env_key, step_count)),
            contracts.validate_draws(learner, step_count, learner.draw(self.spec, learner_key, t)),
        )

    @jax.jit
    def step(self, state: State, draws: Draws) -> tuple[State, Moment]:
        """Act, learn, choose the next action, and restart an episode that has ended.

        The caller advances `block` and `offset`.
        """
        env, learner, spec = self.env, self.resolved_learner, self.spec
        env_state, outcome = contracts.validate_env_step(
            env, spec, state.world, env.step(state.world, state.action, draws.env)
        )
        learner_state, choice = contracts.validate_learner_step(
            learner, spec, state.mind, learner.step(state.mind, outcome, draws.learner)
        )
        next_env_state, observation = env_state, outcome.observation
        episode, next_episode = None, None
        if state.episode is not None:
            has_ended = jnp.logical_or(outcome.terminated, outcome.truncated)
            next_env_state, observation, learner_state, choice = update_if(
                has_ended,
                functools.partial(self._restart_episode, env_state, learner_state, choice, draws),
                (env_state, observation, learner_state, choice),
            )
            reward = jnp.asarray(outcome.reward, jnp.float32)
            episode = Episode(state.episode.reward + reward, state.episode.steps + 1)
            next_episode = jax.tree.map(lambda total: jnp.where(has_ended, 0, total), episode)
        next_state = state.replace(
            world=next_env_state,
            mind=learner_state,
            action=spec.as_action(choice.action),
            episode=next_episode,
        )
        return remove_weak_types(next_state), Moment(
            state.action, outcome, env_state, learner_state, choice, episode, observation
        )

    def run[TotalsT](
        self,
        state: State,
        draws: Draws,
        start: Array | int,
        stop: Array | int,
        accumulate: Callable[[TotalsT, Array, Moment], TotalsT],
        totals: TotalsT,
        kernel: KernelChoice = "xla",
    ) -> tuple[State, TotalsT]:
        """Take steps `start` to `stop` of `draws`, and fold each `Moment` into `totals`.

        With Python integers as bounds, this is a `scan` and can be differentiated.
        """

        def take_step(i: Array, carry: tuple[State, TotalsT]) -> tuple[State, TotalsT]:
            state, totals = carry
            next_state, moment = self.step(state, get_step_draws(draws, i))
            return match_varying_axes(next_state, state), accumulate(totals, i, moment)

        return run_steps(kernel, start, stop, take_step, (state, totals))

    def sample_moment(self, state: State) -> Moment:
        """Take an arbitrary step from `state`, to infer the shapes of what can be recorded."""
        return self.step(state, get_step_draws(self.generate_draws(state.key, state.block), 0))[1]

    def _start_episode(
        self,
        previous_env_state: EnvStateT | None,
        learner_state: LearnerStateT,
        env_draw: object,
        learner_draw: object,
    ) -> tuple[EnvStateT, Array, LearnerStateT, Choice]:
        env, learner = self.env, self.resolved_learner
        if previous_env_state is None:
            result = env.reset(env_draw)
        else:
            result = env.restart(previous_env_state, env_draw)
        env_state, observation = contracts.validate_env_reset(env, self.spec, result)
        learner_state, choice = contracts.validate_learner_start(
            learner, self.spec, learner.start(learner_state, observation, learner_draw)
        )
        return env_state, observation, learner_state, choice

    def _restart_episode(
        self, env_state: EnvStateT, learner_state: LearnerStateT, choice: Choice, draws: Draws
    ) -> tuple[EnvStateT, Array, LearnerStateT, Choice]:
        """Start the next episode, with results of the same types as those of the last step."""
        new_env_state, observation, new_learner_state, first_choice = self._start_episode(
            env_state, learner_state, draws.reset, draws.learner
        )
        contracts.validate_state_type(self.env, "reset", env_state, new_env_state)
        contracts.validate_state_type(self.learner, "start", learner_state, new_learner_state)
        first_choice = contracts.complete_start_info(self.learner, choice, first_choice)
        return new_env_state, observation, new_learner_state, first_choice


def create_key(seed: Array | int) -> Array:
    """Return the data of `jax.random.key(seed)`, independent of JAX's PRNG configuration."""
    return jnp.stack([jnp.uint32(0), jnp.uint32(seed)])


def get_step_draws[DrawsT](draws: DrawsT, index: Array | int) -> DrawsT:
    """Return one step's slice of a block's draws."""
    return jax.tree.map(lambda leaf: gather(leaf, index), draws)


def _derive_key(key: Array, stream: _Stream, *counters: Array) -> Array:
    return functools.reduce(jax.random.fold_in, (stream.value, *counters), wrap_key(key))
