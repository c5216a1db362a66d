"""Learners with their default settings: full-length runs, and the compiled loop."""

import re

import jax
import numpy as np
import pytest
from scipy import stats

import hrljax
from hrljax.config.experiment import Experiment
from hrljax.engine.export.cache import load_or_trace_program
from hrljax.engine.export.request import ProgramRequest
from hrljax.engine.worker.compilation import get_argument_shapes
from hrljax.envs import Survival
from hrljax.learners import SVC, Flat

pytestmark = pytest.mark.usefixtures("optimized_compilation")


def test_default_steps_and_maximum_final_period():
    run = hrljax.train(Survival(), Flat(), seeds=1)
    assert run.curves["step"][-1] == 750_000
    assert run.final_reward.item() == pytest.approx(run.curves["reward"][0, -100:].mean().item())


def test_flat_ensemble_matches_an_independent_implementation():
    """There, 512 seeds have a mean of 422 and a standard deviation of 37."""
    rewards = hrljax.train(Survival(), Flat(), seeds=96).final_reward
    assert abs(rewards.mean() - 422) < 3.5 * 37 * np.sqrt(1 / 96 + 1 / 512)
    assert rewards.std() == pytest.approx(37, rel=0.3)


def test_svc_ensemble_has_the_clusters_of_an_independent_implementation():
    """There, 20% of 128 seeds end under 25 and 9% over 300, with a mean of 131 and an sd of 115."""
    rewards = hrljax.train(Survival(), SVC(), seeds=64, workers=1).final_reward.values
    assert abs(rewards.mean() - 131) < 3 * 115 * np.sqrt(1 / 64 + 1 / 128)
    assert 100 < np.median(rewards) < 140
    counts = np.histogram(rewards, [-np.inf, 25, 300, np.inf])[0]
    assert counts.all() and stats.chi2_contingency([counts, [26, 90, 12]]).pvalue > 0.01


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("learner", ["flat", "svc", "feudal"])
def test_compiled_loop_copies_no_table(learner, width):
    loop = Experiment.from_config({"learner": learner}).loops[0]
    program = load_or_trace_program(ProgramRequest(loop, "cpu", width)).program
    exported = jax.export.deserialize(bytearray(program.functions["advance"]))
    lowered = jax.jit(exported.call, donate_argnums=1).lower(*get_argument_shapes(exported))
    # Copies are inserted before LLVM runs, so its optimisations would only cost time.
    hlo = lowered.compile({"xla_backend_optimization_level": 0}).as_text()
    loop_hlo = hlo[: hlo.index("\nENTRY")]
    assert f"{max(leaf.shape[-1] for leaf in exported.in_avals)}]" in loop_hlo
    assert not re.findall(r"\d{5,}\]\S* (?:copy|select)\(", loop_hlo)
