"""Every learner's fused kernel against XLA, on the default backend."""

import functools
import itertools

import jax
import jax.numpy as jnp
import pytest

import hrljax
from hrljax import envs, learners
from hrljax.core.loop import Loop, create_key
from hrljax.ops.random import BLOCK_SIZE
from tests.kernel.helpers import assert_trees_match

BLOCK_COUNT, CHUNK_LENGTH = 2, 200
# These use `exp` or sum in the compiler's order, so they agree up to rounding.
INEXACT_NAMES = (
    "option-critic",
    "strategies",
    "hassle",
    "sturdy-hassle",
    "flat-",
    "dqn",
    "modular-",
)


@pytest.mark.parametrize("name", learners.BY_NAME)
def test_fused_kernel_matches_xla(name):
    learner_class = learners.BY_NAME[name]
    uses_omega = hasattr(learner_class, "omega") and name != "feudal-maze"
    settings = {"omega": 1500} if uses_omega else {}
    if "dqn" in name:
        settings |= {"hidden": (4,), "batch": 4, "buffer": 200, "warm_up": 100}
    learner, env = learner_class(**settings), envs.BY_NAME[learner_class.home]()
    if learner.home == "survival":
        env = envs.Survival(size=3, max_level=4)
    loop = Loop.create(env.spec, env, learner.unify_shapes([learner])[0])

    @jax.jit
    def start_block(loop, block):
        key = create_key(1)
        state, _ = loop.create_state(key, loop.create_learner_state(key))
        return state, loop.generate_draws(key, block)

    @functools.partial(jax.jit, static_argnums=0)
    def run_chunk(kernel, loop, state, draws, start):
        def add_reward(total, i, moment):
            return total + moment.outcome.reward

        stop = start + CHUNK_LENGTH
        return loop.run(state, draws, start, stop, add_reward, jnp.float32(0), kernel)

    blocks = [start_block(loop, block) for block in range(BLOCK_COUNT)]
    state, tolerance = blocks[0][0], 1e-3 if name.startswith(INEXACT_NAMES) else 0
    for (_, draws), start in itertools.product(blocks, range(0, BLOCK_SIZE, CHUNK_LENGTH)):
        # Each chunk starts from XLA's state, so that rounding differences cannot compound.
        expected = run_chunk("xla", loop, state, draws, start)
        assert_trees_match(run_chunk("fused", loop, state, draws, start), expected, tolerance)
        state = expected[0]


def test_unroll_under_vmap_is_one_kernel_and_equals_each_agent_alone():
    env = envs.Survival(size=3, max_level=4)

    def run_agent(seed, alpha, kernel):
        learner = learners.Flat(omega=500, alpha=alpha)
        state = hrljax.init(env, learner, seed)
        return hrljax.unroll(env, learner, state, 1000, 500, "levels", kernel)[1]

    arguments = jnp.arange(3), jnp.array([0.1, 0.3, 0.9])
    fused = jax.jit(jax.vmap(functools.partial(run_agent, kernel="fused")))
    assert str(fused.trace(*arguments).jaxpr).count("fused_call") == 1
    assert_trees_match(fused(*arguments), jax.lax.map(lambda x: run_agent(*x, "xla"), arguments))


def test_unroll_rejects_fused_kernel_for_large_network():
    env, learner = envs.Survival(), learners.DQN()
    state = jax.eval_shape(lambda: hrljax.init(env, learner, 0))
    with pytest.raises(hrljax.InputError, match="kernel is fused, but a matrix product"):
        jax.eval_shape(lambda state: hrljax.unroll(env, learner, state, 9, kernel="fused"), state)
