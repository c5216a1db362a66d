import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrljax.core.loop import Loop
from hrljax.envs import Env, OneHot, Outcome, Spec, Survival, survival
from hrljax.identity import probes
from hrljax.identity.comparison import compare_computations
from hrljax.identity.module import Module
from hrljax.identity.transitions import (
    Computation,
    Transition,
    create_env_computation,
    export_agent,
)
from hrljax.learners import Choice, Learner
from tests.helpers import Corridor

UNREACHABLE = 777_777


@pytest.fixture(autouse=True)
def shorten_probes(monkeypatch):
    monkeypatch.setattr(probes, "ENV_STEP_COUNT", 256)
    monkeypatch.setattr(probes, "AGENT_STEP_COUNT", 512)


def export_counter(compute_reward, scope="task", observe=lambda action: action):
    """Export an environment whose state is a step count and the sum of the actions."""

    class Counter(Env):
        spec = Spec(("stay", "add"), (("previous", 2),))

        def draw(self, key, steps):
            return None

        def reset(self, draw):
            return (jnp.int32(0), jnp.int32(0)), jnp.zeros(1, jnp.int32)

        def step(self, state, action, draw):
            outcome = Outcome(observe(action)[None], compute_reward(*state, action))
            return (state[0] + 1, state[1] + action), outcome

    return create_env_computation(Counter(), scope)


def compute_rare_reward(steps, total, action):
    return jnp.where(total == UNREACHABLE, 3.0, 0) + action / 4


def test_changed_constant_is_detected_without_running(monkeypatch):
    old = create_env_computation(Survival(), "task")
    monkeypatch.setattr(survival, "HAZARD_REWARD", -1001)
    difference = compare_computations(old, create_env_computation(Survival(), "task"), "task")
    assert str(difference) == "the environment has changed (a constant was -1000 and is -1001)"


def test_task_excludes_the_observation():
    envs = Survival(), Survival(observe="rich"), OneHot(Survival())
    assert len({create_env_computation(env, "task").transition.digest for env in envs}) == 1


@pytest.mark.parametrize(
    ("compute_reward", "expected"),
    [
        # Each is spelled differently from `compute_rare_reward`, as by another version of JAX.
        (lambda _, total, action: 0.25000003 * action + 3.0 * (total == UNREACHABLE), None),
        (lambda _, total, action: action / 4 + 5.0 * (total == UNREACHABLE), "5.0 was added"),
        (lambda _, total, action: action / 4, "was removed, in a case too rare to sample"),
        # A walk never has total > steps, so only a mixture of two states reveals this.
        (lambda *x: compute_rare_reward(*x) + (x[1] > x[0]), "give a different reward"),
    ],
)
def test_respelled_rewards(compute_reward, expected):
    old, new = export_counter(compute_rare_reward), export_counter(compute_reward)
    assert old.transition.digest != new.transition.digest
    difference = compare_computations(old, new, "task")
    assert difference is None if expected is None else expected in difference.cause


def test_unreachable_entry_of_a_table_is_compared_by_position():
    old_table, new_table = np.float32([[0, 1, 0, 1], [0, 1, 1, 0]])
    old = export_counter(lambda _, total, action: jnp.asarray(old_table)[action])
    new = export_counter(lambda _, total, action: jnp.asarray(new_table)[action] + 0)
    assert "too rare to sample" in compare_computations(old, new, "task").cause


def test_only_constants_of_the_source_must_be_sampled():
    """Between 0.11 and 0.12, JAX replaced the polynomials to which it lowers `erf_inv`."""
    bonus = jnp.float32(7)
    add_bonus = jax.jit(lambda reward: jax.lax.cond(reward > 0, lambda: bonus, lambda: reward))
    computation = export_counter(lambda _, total, action: add_bonus(jax.lax.erf_inv(action / 4)))
    constants = Module(computation.transition).constants
    assert {float(c.values) for c in constants if c.is_from_source} <= {0, 1, 2, 4, 7}
    assert any(c.is_from_source and c.values == 7 for c in constants) and len(constants) > 15


def test_changed_observation_is_a_different_environment():
    old = export_counter(compute_rare_reward, "env")
    new = export_counter(compute_rare_reward, "env", lambda action: 1 - action)
    assert "different observation" in compare_computations(old, new, "env").cause


def test_programs_that_cannot_be_run_are_not_assumed_equal():
    def print_reward(steps, total, action):
        jax.debug.print("{}", action)
        return action

    old, with_callback = export_counter(compute_rare_reward), export_counter(print_reward)
    assert compare_computations(with_callback, export_counter(print_reward), "task") is None
    for new in with_callback, Computation(Transition("other", b"not an export", 0), []):
        assert not compare_computations(old, new, "task").is_certain


def test_saved_program_with_an_unknown_custom_call_is_not_run():
    call = jax.ffi.ffi_call("unregistered", jax.ShapeDtypeStruct((), np.float32))
    check = jax.export.DisabledSafetyCheck.custom_call("unregistered")
    serialized = jax.export.export(jax.jit(call), disabled_checks=[check])(1.0).serialize()
    saved = Computation(Transition("other", bytes(serialized), 0), [])
    difference = compare_computations(saved, export_counter(compute_rare_reward), "task")
    assert "custom call 'unregistered'" in difference.cause


def export_learner(update):
    class Accumulator(Learner):
        def init(self, spec, key):
            return jnp.float32(0)

        def draw(self, spec, key, t):
            return t

        def start(self, state, observation, draw):
            return state, Choice(1)

        def step(self, state, outcome, draw):
            return update(state, draw), Choice(1)

    loop = Loop.create(Corridor().spec, Corridor(), Accumulator())
    settings = [np.asarray(jnp.asarray(leaf)) for leaf in jax.tree.leaves(loop)]
    return Computation(export_agent(loop, (), evaluates=False), settings)


def test_learner_is_compared_at_late_steps():
    old = export_learner(lambda total, t: total + (t > 1e6))
    respelled = export_learner(lambda total, t: jnp.where(t > 1e6, total + 1, total))
    assert compare_computations(old, respelled, "agent") is None
    edited = export_learner(lambda total, t: total - (t > 1e6))
    assert "different next state" in compare_computations(old, edited, "agent").cause
