import jax
import numpy as np

from hrljax.envs import Spec
from hrljax.parts import AgeMemory
from tests.reference.stable_svc import append_ages

SPEC = Spec(("a",), (("u", 2), ("v", 2), ("w", 2)), coarsened=("w", "u"))


def test_ages_match_reference():
    def update_memory(memory, observation):
        memory = memory.update(observation)
        return memory, memory.observation

    observations = np.int32(np.random.default_rng(0).random((200, 3)) < 0.2)
    memory = AgeMemory.create(SPEC, max_age=4).reset(observations[0])
    extended = jax.lax.scan(update_memory, memory, observations[1:])[1]
    assert memory.spec.variables[3:] == (("u_age", 5), ("w_age", 5))
    assert extended.tolist() == append_ages(observations, (0, 2), 4)[1:] and extended.max() == 4


def test_reset_zeroes_the_ages_that_are_not_given():
    memory = AgeMemory.create(SPEC).reset(np.array([1, 0, 1, 3, 2]))
    assert memory.ages.tolist() == [3, 2]
    assert memory.reset(np.array([1, 0, 1])).ages.tolist() == [0, 0]
