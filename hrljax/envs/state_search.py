"""The transition table of a deterministic MO-Gymnasium environment, found by running it."""

from typing import TYPE_CHECKING

import numpy as np

from hrljax.envs.spec import Variable
from hrljax.envs.transitions import Transitions
from hrljax.errors import InputError, import_extra

if TYPE_CHECKING:
    import gymnasium

MAX_STATES = 5_000
_VERIFIED_STEPS = 5_000


def search_transitions(env: "gymnasium.Env", env_id: str) -> tuple[Transitions, np.ndarray]:
    """Enumerate an unwrapped environment's observations by breadth-first search.

    Each is reached by replaying actions after a reset, since an environment cannot be copied.

    Returns:
        The table, whose rewards are 0, and the vector rewards, `[states, actions, objectives]`.
    """
    if not hasattr(env.action_space, "n") or env.action_space.shape:
        raise InputError(f"{env_id} should have discrete actions, not {env.action_space}")
    actions = range(env.action_space.n)
    space, flatten = env.observation_space, import_extra("gymnasium", "gym").spaces.flatten
    indices = {flatten(space, env.reset(seed=0)[0]).tobytes(): 0}
    paths: dict[int, tuple[int, ...]] = {0: ()}  # for each state that an episode continues from
    next_states = np.zeros((MAX_STATES, len(actions)), np.int32)
    ends = np.ones(next_states.shape, bool)
    rewards = np.zeros((*next_states.shape, *env.reward_space.shape), np.float32)
    queue, initial_generator_state = [0], np.random.default_rng(0).bit_generator.state
    for state in queue:  # it grows during the iteration
        for action in actions:
            env.reset()
            for previous_action in paths[state]:
                env.step(previous_action)
            observation, reward, terminated, *_ = env.step(action)
            if env.np_random.bit_generator.state != initial_generator_state:
                raise InputError(f"{env_id} is stochastic and has no transition table to compile")
            next_state = indices.setdefault(flatten(space, observation).tobytes(), len(indices))
            if len(indices) > MAX_STATES:
                raise InputError(f"{env_id} has over {MAX_STATES:,} states, too many to search")
            pair = state, action
            next_states[pair], rewards[pair], ends[pair] = next_state, reward, terminated
            if not terminated and next_state not in paths:
                paths[next_state] = (*paths[state], action)
                queue.append(next_state)

    # A hidden variable, such as a step counter, makes a random walk deviate from the table.
    state, _ = 0, env.reset()
    for action in np.random.default_rng(0).integers(len(actions), size=_VERIFIED_STEPS).tolist():
        observation, reward, terminated, truncated, _ = env.step(action)
        actual = indices.get(flatten(space, observation).tobytes()), terminated, truncated
        pair = state, action
        if actual != (next_states[pair], ends[pair], False) or not np.allclose(
            reward, rewards[pair]
        ):
            raise InputError(f"{env_id}'s observation and action do not determine its next step")
        state = 0 if terminated else int(next_states[pair])
        if terminated:
            env.reset()

    count = len(indices)
    table = Transitions(
        actions=tuple(map(str, actions)),
        variables=(Variable("state", count),),
        observations=np.arange(count, dtype=np.int32)[:, None],
        starts=np.eye(1, count)[0],
        probability=np.ones((count, len(actions), 1)),
        following=next_states[:count, :, None],
        reward=np.zeros((count, len(actions), 1), np.float32),
        ends=ends[:count, :, None],
    )
    return table, rewards[:count]
