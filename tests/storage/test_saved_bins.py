"""The bins by which a run's tables are indexed are saved, and reused wherever the tables are."""

import json

import jax.numpy as jnp
import numpy as np
import pytest

import hrljax
from hrljax import analysis, setting
from hrljax.config.experiment import Experiment
from hrljax.config.options import Options
from hrljax.engine.origin import resolve_origin
from hrljax.envs import Binned, Env, Gymnax, Outcome, Spec, Wrapper
from hrljax.envs.wrappers import unwrap_env
from hrljax.learners import QLearning
from hrljax.storage import migrations
from hrljax.tuning.successive_halving import _validate_experiment
from tests.helpers import Corridor
from tests.storage.fixtures import DATA_DIRECTORY, train_config_file, train_in_process

HIGH_CUE = 4


class Cue(Env):
    """The cue is `low` or `HIGH_CUE`, plus 0.5. Action 1 has reward 1 if it is the latter."""

    low: float = setting(0.0, "the lower cue")

    spec = Spec(("a", "b"), features=1, episodic=True, max_reward=1)

    def draw(self, key, steps):
        return jnp.arange(steps) // 3 % 2

    def reset(self, is_high):
        return is_high, jnp.float32(jnp.where(is_high, HIGH_CUE, self.low) + 0.5)[None]

    def step(self, is_high, action, draw):
        observation = self.reset(is_high)[1]
        return is_high, Outcome(observation, jnp.float32(action == is_high), terminated=True)


class Negated(Wrapper):
    @property
    def spec(self):
        return self.world.spec

    def observation(self, inner):
        return -inner


def get_edges(env):
    return env.discretization.edges


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bins")
    train_in_process(Binned(Cue(), bins=2), QLearning(omega=100), 2, 1000, out=directory)
    return hrljax.load(directory)


def test_rollout_in_another_environment_uses_the_trained_bins(run):
    env = Binned(Cue(low=3.0), bins=2)  # with its own bins, the agent would always be right
    rollout = run.creature(0).rollout(60, env=env)
    assert get_edges(run.creature(0).env) == ((0.5,),) != get_edges(env)
    assert (rollout["action"] == 1).all()


def test_start_from_uses_and_saves_the_trained_bins_unless_edges_are_set(run):
    def resolve(env, source):
        options = Options.create({"start_from": source})
        return resolve_origin(Experiment.create(env, QLearning(), None, options), None)[0]

    env = Binned(Cue(low=3.0))
    for source in (run.creature(0), run.folder, next(run.folder.glob("tables/*"))):
        experiment = resolve(env, source)
        assert get_edges(experiment.points[0].env) == ((0.5,),)
    assert get_edges(Experiment.from_config(experiment.to_config()).points[0].env) == ((0.5,),)
    assert get_edges(resolve(Binned(Cue(), edges=[[1]]), run).points[0].env) == ((1,),)


def test_saved_bins_are_used_when_fitting_gives_others(run, monkeypatch):
    monkeypatch.setattr("hrljax.envs.discretization._split_at_quantiles", lambda *_: (2.0,))
    assert get_edges(Binned(Cue(), bins=2)) == ((2,),)
    assert get_edges(hrljax.load(run.folder).creature(0).env) == ((0.5,),)
    resumed = train_config_file(run.folder / "config.toml", out=run.folder)
    assert get_edges(resumed.creature(0).env) == ((0.5,),)


def test_observation_wrappers_have_the_task_of_their_environment(run):
    class Rewarded(Negated):
        def step(self, state, action, draw):
            state, outcome = super().step(state, action, draw)
            return state, outcome._replace(reward=outcome.reward + 1)

    assert unwrap_env(Negated(Rewarded(Cue()))) == Rewarded(Cue())
    env = Binned(Negated(Cue()), edges=[[-2]])
    other_run = train_in_process(env, QLearning(omega=100), 2, 1000)
    report = json.loads(analysis.report({"a": run, "b": other_run}).to_json())
    assert report["comparisons"][0]["difference"] == 0


def test_format_2_run_keeps_its_quantile_bins():
    agent = hrljax.load(DATA_DIRECTORY / "run-v2-binned").creature(0)
    expected = json.loads((DATA_DIRECTORY / "run-v2-binned.json").read_text())
    np.testing.assert_array_equal(get_edges(agent.env), expected["edges"])
    rollout = agent.rollout(50)
    np.testing.assert_array_equal(rollout["observation"][:, 0], expected["observation"])
    np.testing.assert_array_equal(rollout["action"], expected["action"])


def test_format_2_edges_override_bins_and_box_spaces_are_not_flattened():
    world = {"kind": "gymnax", "id": "MountainCar-v0", "options": {}, "params": {}, "max_reward": 1}
    saved = {"learner": "q-learning", "env": "binned"}
    saved["set"] = {"env": {"world": world, "bins": 6, "edges": [[0], [0]]}}
    env = Experiment.from_config(migrations.upgrade_config(saved, 2, {})).points[0].env
    assert env == Binned(Gymnax("MountainCar-v0"), edges=[[0], [0]])


def test_tune_accepts_a_sweep_over_bins_but_not_over_the_wrapped_task():
    def validate_sweep(sweep):
        experiment = Experiment.create(Binned(Corridor()), QLearning(), sweep, Options.create({}))
        _validate_experiment(experiment, False)

    validate_sweep({"env.bins": [2, 4]})
    with pytest.raises(hrljax.InputError, match="the sweep changes the task"):
        validate_sweep({"env.world.length": [2, 4]})
