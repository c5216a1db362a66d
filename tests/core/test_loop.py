import os
import re
import subprocess
import sys

import jax
import pytest

import hrljax
from hrljax.learners import Choice, Flat, QLearning
from tests.helpers import Corridor, unroll_from_seed


def test_reset_runs_once_per_episode():
    reset_calls = []

    class CountingCorridor(Corridor):
        def reset(self, draw):
            jax.debug.callback(lambda: reset_calls.append(1))
            return super().reset(draw)

    hrljax.train(CountingCorridor(length=4), Flat(), 1, 1000, devices=jax.devices()[:1])
    unroll_from_seed(CountingCorridor(length=4), Flat(), 0, 1000)
    jax.effects_barrier()
    assert len(reset_calls) == 2 * 251


def test_start_may_omit_info_entries():
    class ReportingLearner(QLearning):
        def start(self, *arguments):
            state, choice = super().start(*arguments)
            return state, Choice(choice.action, {"option": 100})

        def step(self, *arguments):
            state, choice = super().step(*arguments)
            return state, Choice(choice.action, {"loss": 0, "option": 200})

    env, learner = Corridor(length=4), ReportingLearner()
    curves = unroll_from_seed(env, learner, 0, 1000, record=["loss", "option"])[1]
    assert (curves["loss"].item(), curves["option"].item()) == (0, pytest.approx(175))


def test_loop_runs_result_of_for_world():
    class SpecDependentLearner(QLearning):
        def for_world(self, spec):
            return self.replace(initial_value=float(len(spec.actions)))

    state = hrljax.init(Corridor(), SpecDependentLearner(), 0)
    assert set(state.mind.q.tolist()) == {2}


def test_loop_compiles_to_one_kernel_in_multithreaded_process():
    """XLA logs when it splits the loop, which makes flat Sarsa 40 times slower."""
    code = """if True:
        import sys, jax, hrljax
        from hrljax.envs import Survival
        from hrljax.learners import *
        for env, learner in [
            (Survival(), Flat()), (Survival(), Feudal()), (Survival(), QLearning()),
            (Survival(observe="rich"), SVC(arbitration="weighted")),
        ]:
            run = lambda seed: hrljax.unroll(env, learner, hrljax.init(env, learner, seed), 2000)[1]
            lowered = jax.jit(lambda seeds: jax.lax.map(run, seeds)).lower(jax.numpy.arange(2))
            lines = lowered.compile().as_text().splitlines()
            seed_loop = next(x for x in lines if " while(" in x and '"jit(<lambda>)/while"' in x)
            print("SEED LOOP", seed_loop.split("%")[1].split()[0], file=sys.stderr, flush=True)
    """
    variables = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    variables.update(TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="thunk_emitter=1", PJRT_NPROC="2")
    variables["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "False"  # compile as users do
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Conditional branch" not in result.stderr
    # The loop over seeds may split: it also scans the tables for divergence, once for each seed.
    cases = re.findall(r"(.*?)SEED LOOP (\S+)", result.stderr, re.DOTALL)
    assert len(cases) == 4
    for log, seed_loop in cases:
        assert set(re.findall(r"While body (\S+)", log)) <= {seed_loop}
