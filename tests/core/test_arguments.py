"""Which states the pure functions accept. The states are abstract, so nothing is compiled."""

import jax
import jax.numpy as jnp
import pytest

import hrljax
from hrljax import InputError, learners
from hrljax.core.arguments import validate_env_state, validate_learner_state
from hrljax.envs import Rooms, SimpleSurvival, Survival
from hrljax.learners import DQN, SVC, Flat, QLearning
from tests.core.cases import create_env_and_learner
from tests.helpers import Corridor

ENV = SimpleSurvival(size=3)


def call_with_state(env, learner, function):
    jax.eval_shape(lambda: function(hrljax.init(env, learner, 0)))


@pytest.mark.parametrize(
    ("original", "other", "message"),
    [
        (SVC(k=1), SVC(k=2), r"static settings of SVC: state.mind.q is float32\["),
        (SVC(combinations=[["x"]]), SVC(combinations=[["y"]]), "other static fields"),
        (SVC(k=1), Flat(), "state.mind has type SVCState, not SarsaState"),
        (DQN(hidden=[2], buffer=9), DQN(hidden=[2], buffer=5), r"state.mind.replay.*\[9"),
    ],
)
def test_every_function_rejects_state_of_another_learner(original, other, message):
    def call_each_function(state):
        for function in (
            lambda: hrljax.step(ENV, other, state),
            lambda: hrljax.unroll(ENV, other, state, 10),
            lambda: hrljax.tables(other, state),
            lambda: hrljax.policy(other, state),
        ):
            with pytest.raises(InputError, match=message):
                function()

    call_with_state(ENV, original, call_each_function)


@pytest.mark.parametrize(
    ("original", "other", "message"),
    [
        (Survival(size=3), Survival(size=4), "differ in variables"),
        (Rooms(map="G..\n.#.\n"), Rooms(map="G..\n..#\n"), "differ in map"),
        (Rooms(), Rooms(next_goals=[(1, 1)]), "has type FiniteState, not MovingGoalState"),
    ],
)
def test_state_of_another_env_is_rejected_under_jit(original, other, message):
    with pytest.raises(InputError, match=message):
        call_with_state(original, Flat(), lambda state: jax.jit(hrljax.step)(other, Flat(), state))


@pytest.mark.parametrize("name", learners.BY_NAME)
def test_frozen_learner_accepts_state(name):
    env, learner = create_env_and_learner(name)

    def validate(state):
        validate_env_state(env, state)
        validate_learner_state(learner.frozen(), state)

    call_with_state(env, learner, validate)


def test_settings_that_keep_the_state_type_may_change():
    other = SVC(k=1, lambda_=0.0, arbitration="weighted")
    call_with_state(ENV, SVC(k=1), lambda state: validate_learner_state(other, state))
    call_with_state(Rooms(), Flat(), lambda state: validate_env_state(Rooms(goal=(1, 1)), state))


class History(QLearning):
    """Its state's size has headroom."""

    length: int = hrljax.setting(1, "the number of entries in use")
    capacity: int = hrljax.setting(0, "the number of allocated entries", static=True)

    @classmethod
    def unify_shapes(cls, learners, headroom=False):
        capacity = max(learner.length for learner in learners)
        return [learner.replace(capacity=capacity) for learner in learners]

    def init(self, spec, key):
        return jnp.zeros(self.capacity)

    def start(self, state, observation, draw):
        return state, learners.Choice(jnp.int32(0))


def test_headroom_admits_smaller_settings_only():
    def validate(state):
        validate_learner_state(History(length=2), state)
        with pytest.raises(InputError, match=r"float32\[4\], not float32\[5\]"):
            validate_learner_state(History(length=5), state)

    call_with_state(Corridor(), History(length=4), validate)
