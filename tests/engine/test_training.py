import json
import subprocess
import sys
import textwrap

import jax
import numpy as np
import pytest

import hrljax
from hrljax.envs import Maze, Survival
from hrljax.learners import SVC, Feudal, Flat, QLearning
from tests.helpers import Noisy, simulate_agent


@pytest.mark.parametrize("learner", [Flat(omega=2000), SVC(k=1, omega=2000)])
def test_curve_is_independent_of_other_seeds_and_of_worker_count(learner):
    ensemble = hrljax.train(Survival(), learner, seeds=100, steps=3000, workers=2).curves["reward"]
    single = hrljax.train(Survival(), learner, seeds=1, first_seed=57, steps=3000, workers=1)
    assert ensemble.dims == ("seed", "step")
    assert ensemble["step"].values.tolist() == [1000, 2000, 3000]
    assert ensemble.sel(seed=[57]).identical(single.curves["reward"])
    assert len(np.unique(ensemble, axis=0)) == 100


@pytest.fixture(scope="module")
def step_rewards():
    moments = simulate_agent(Survival(), Flat(omega=2000), 2503, seed=3)[1]
    return moments.outcome.reward.astype(float)


@pytest.mark.parametrize(
    ("steps", "window"), [(2503, 1000), (2503, 7), (2503, 1500), (1, 1000), (1100, 1), (2001, 1000)]
)
def test_windows_and_final_reward_are_means_of_step_rewards(step_rewards, steps, window):
    learner, rewards = Flat(omega=2000), step_rewards[:steps]
    run = hrljax.train(Survival(), learner, seeds=[3], steps=steps, window=window)
    inner_edges = [i for i in range(window, steps, window) if 2 * (steps - i) >= window]
    assert run.curves["step"].values.tolist() == [*inner_edges, steps]
    expected = [part.mean() for part in np.split(rewards, inner_edges)]
    np.testing.assert_allclose(run.curves["reward"][0], expected)
    assert run.final_reward.item() == pytest.approx(rewards[-max(steps // 5, 1) :].mean())
    wide = hrljax.train(Survival(), learner, [3, 4], steps, window=window, width=2)
    assert wide.curves.sel(seed=[3]).identical(run.curves)


def is_in_corner(moment):
    return (moment.world.x == 0) & (moment.world.y == 0)


def test_recording_and_evaluating_do_not_affect_training():
    learner = SVC(k=1, omega=2000)
    baseline = hrljax.train(Survival(), learner, seeds=2, steps=6000, workers=1)
    record = ["events", "levels", "obeyed", is_in_corner, lambda moment: {"x": moment.world.x}]
    options = {"record": record, "evaluate_every": 2500, "evaluate_steps": 1500, "workers": 1}
    recorded = hrljax.train(Survival(), learner, 2, 6000, **options)
    curves = recorded.curves
    assert curves["reward"].identical(baseline.curves["reward"])
    assert recorded.creature().tables.identical(baseline.creature().tables)
    assert curves["levels"].dims == ("seed", "step", "level")
    greedy_fractions = curves["obeyed"].sum("sub_agent")[0]
    np.testing.assert_allclose(greedy_fractions, [0.25, 0.75, 1, 1, 1, 1], atol=0.05)
    assert (curves["events"].sel(event="eat") <= curves["is_in_corner"]).all()
    assert curves["x"].max() <= 5
    assert curves["greedy_reward"]["evaluation_step"].values.tolist() == [2500, 5000]


def test_evaluation_is_greedy_while_training_explores():
    learner = QLearning(epsilon=1, gamma=0, alpha=0.02)
    curves = hrljax.train(Noisy(), learner, 2, 10_000, evaluate_every=5000, workers=1).curves
    np.testing.assert_allclose(curves["greedy_reward"], 1, atol=0.03)
    assert curves["reward"].mean() == pytest.approx(0.75, abs=0.03)


def test_run_that_ends_while_exploring_is_marked():
    sweep = {"omega": [1000, 10_000], "epsilon_floor": [0, 0.9]}
    curves = hrljax.train(Survival(), Flat(), 1, 5000, sweep=sweep).curves.isel(seed=0)
    assert curves["exploring"].values.tolist() == [[False, False], [True, False]]
    np.testing.assert_allclose(curves["final_epsilon"], [[0, 0.9], [0.55, 0.9]], atol=1e-6)


def test_episode_metrics_are_missing_where_no_episode_ended(cli):
    flags = "--seeds", 4, "--steps", 20, "--workers", 1, "--json"
    output = cli("train", "q-learning", "--env", "maze", *flags)[1]
    for name in ("episode_return", "episode_steps", "success"):
        assert json.loads(output)[f"final_{name}"] == [None] * 4
    run = hrljax.train(Maze(), QLearning(), 8, 10_000, workers=1)
    assert run.curves["episode_steps"].max() > 2000


def test_sweep_points_equal_separate_runs_and_share_a_program():
    sweep = {"lambda_": [0, 0.95], "env.food": [(0, 1), (1, 1)], "omega": [1000, 2e3]}
    run = hrljax.train(Survival(), SVC(k=1), seeds=2, steps=3000, sweep=sweep, workers=1)
    assert run.curves["reward"].dims == ("seed", "step", "lambda", "env.food", "omega")
    assert len({jax.tree.structure(loop) for loop in run.experiment.loops}) == 1
    for lambda_, food in [(0, (1, 1)), (0.95, (0, 1))]:
        learner = SVC(k=1, lambda_=lambda_, omega=1000)
        separate = hrljax.train(Survival(food=food), learner, 2, 3000, workers=1)
        where = {"lambda": lambda_, "env.food": f"[{food[0]},{food[1]}]", "omega": 1000}
        assert run.curves.sel(where, drop=True).identical(separate.curves)
        assert run.creature(1, where).tables.identical(separate.creature(1).tables)


def test_sweep_over_shapes_and_nested_settings():
    learner = QLearning(alpha=hrljax.Linear(0.5, 0.1, 1000), omega=1000)
    sweep = {"alpha.end": [0.1, 0.3], "env.size": [4, 6]}
    run = hrljax.train(Survival(), learner, 1, 2000, sweep=sweep, workers=1)
    agent = run.creature(0, {"env.size": 4, "alpha.end": 0.3})
    assert agent.learner.alpha.end == 0.3 and agent.table().shape[:2] == (4, 4)


def test_divergence_is_reported_and_excluded_from_means():
    with pytest.warns(hrljax.DivergenceWarning, match="2 of 4 agents diverged"):
        run = hrljax.train(Noisy(), QLearning(), 2, 2000, sweep={"env.scale": [1, 3e38]}, workers=1)
    assert run.curves["diverged"].values.tolist() == [[False, True]] * 2
    assert run.final_reward.isnull().values.tolist() == [[False, True]] * 2
    assert hrljax.analysis.report(run).runs["diverged"].tolist() == [0, 2]


def test_reused_table_retains_nothing_of_the_previous_agent():
    """Feudal's table is large enough that a worker undoes a short run instead of refilling it."""
    env, learner = Survival(size=4), Feudal(omega=2000)
    consecutive = hrljax.train(env, learner, 3, 3000, workers=1, keep=[2])
    single = hrljax.train(env, learner, [2], 3000)
    assert consecutive.curves.sel(seed=[2]).identical(single.curves)
    assert consecutive.creature().tables.identical(single.creature().tables)


def test_script_with_custom_classes_needs_no_main_guard(tmp_path):
    script = """
        import jax, jax.numpy as jnp, hrljax
        from flax import struct
        from hrljax.engine.worker.startup import is_jax_initialized
        from hrljax.envs import Env, Outcome, Spec, Variable
        assert not is_jax_initialized()

        class State(struct.PyTreeNode):
            count: jax.Array
            name: str = struct.field(pytree_node=False, default="custom")

        class Bonus(Env):
            bonus: float = 2.0
            spec = Spec(("a",), (Variable("v", 1),))
            def reset(self, key):
                return State(jnp.int32(0)), jnp.zeros(1, int)
            def step(self, state, action, key):
                return state.replace(count=state.count + 1), Outcome(jnp.zeros(1, int), self.bonus)

        learner = hrljax.learners.QLearning()
        run = hrljax.train(Bonus(), learner, 1, 10, sweep={"env.bonus": [3, 4]})
        print(run.final_reward.values.tolist())
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    command = [sys.executable, "script.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("[[3.0, 4.0]]\n", "")
