"""A saved config reproduces exactly the run that it came from."""

import jax
import optax
import pytest
from flax import linen as nn

import hrljax
from hrljax import InputError
from hrljax.config.config_file import apply_overrides
from hrljax.config.experiment import Experiment
from hrljax.config.options import Options
from hrljax.config.parsing import parse_config
from hrljax.envs import Office, Rooms
from hrljax.learners import SVC, Hassle, QLearning
from hrljax.parts import ARAVQ, Rate
from hrljax.storage.migrations import read_saved_config
from tests.helpers import Corridor, assert_runs_identical
from tests.storage.fixtures import train_config_file, train_in_process


def sum_scaled(values, variances, scale=1):
    return scale * values.sum(0), values


class QLearningWithEpsilon(QLearning):
    epsilon: Rate | None = hrljax.setting(0.02, "a setting whose default is not None")


class QLearningWithNetwork(QLearning):
    network: nn.Module | None = hrljax.setting(None, "a module", static=True)
    optimiser: optax.GradientTransformation = hrljax.setting(optax.sgd(0.1), "", static=True)


class CustomClusterer(ARAVQ):
    width: float = hrljax.setting(1.0, "the width of a bin")


@pytest.mark.parametrize(
    ("create_learner", "key"),
    [
        (lambda x: SVC(arbitration=jax.tree_util.Partial(sum_scaled, scale=x)), "arbitration"),
        (lambda x: QLearning(alpha=optax.linear_schedule(0.5 / x, 0.1, 500)), "alpha"),
    ],
)
def test_setting_without_an_importable_name_trains_and_resumes(create_learner, key, tmp_path):
    def train(parameter, seeds, out=tmp_path):
        return train_in_process(Corridor(), create_learner(parameter), seeds, 1000, out=out)

    train(2, seeds=1)
    assert_runs_identical(train(2, seeds=2), train(2, seeds=2, out=None))
    with pytest.raises(hrljax.FolderError, match="its learner or a record has changed"):
        train(3, seeds=3)
    with pytest.raises(InputError, match=f"{key}.*no name to import it by"):
        _ = hrljax.load(tmp_path).creature().learner


def test_module_and_optimiser_are_valid_settings(tmp_path):
    learner = QLearningWithNetwork(network=nn.Dense(3), optimiser=optax.adam(0.1))
    train_in_process(Corridor(), learner, 1, 1000, out=tmp_path)
    config = hrljax.load(tmp_path).config
    assert config["learner"] == f"{__name__}:QLearningWithNetwork"
    assert "<Dense>" in config["set"]["network"]
    with pytest.raises(InputError, match="optimiser should be a GradientTransformation"):
        QLearningWithNetwork(optimiser=0.1)


def test_none_setting_survives_saving(tmp_path):
    run = train_in_process(Rooms(), QLearningWithEpsilon(epsilon=None), 1, 2000, out=tmp_path / "a")
    assert hrljax.load(tmp_path / "a").creature().learner.epsilon is None
    train_config_file(tmp_path / "a/config.toml", out=tmp_path / "b")
    assert_runs_identical(hrljax.load(tmp_path / "b"), run)
    schedule = {"epsilon.start": 1, "epsilon.end": 0, "epsilon.steps": 9}
    assert parse_config(apply_overrides(run.config, {"set": schedule}))[1].epsilon.steps == 9


def test_custom_clusterer_is_rebuilt_from_its_config():
    learner = Hassle(clustering=CustomClusterer(width=2))
    config = Experiment.create(Office(), learner, {}, Options()).to_config()
    assert parse_config(config)[1] == learner


def test_gymnasium_options_survive_saving(tmp_path, cli):
    flags = "--env gym:FrozenLake-v1 --set env.options.is_slippery=false --seeds 1 --steps 1000"
    status, _, stderr = cli("train", "q-learning", *flags.split(), "--out", tmp_path / "run")
    assert status == 0, stderr
    lake = hrljax.load(tmp_path / "run").creature().env
    assert lake == hrljax.envs.Gym(options={"is_slippery": False})
    assert hrljax.analysis.value_iteration(lake).start_value == 1

    config = 'learner = "flat"\nenv = "gym:FrozenLake-v1"\nset.env.options.is_slippery = false'
    (tmp_path / "lake.toml").write_text(config)
    assert parse_config(read_saved_config(tmp_path / "lake.toml"))[0] == lake


def test_passing_every_setting_still_validates(tmp_path):
    (map_path := tmp_path / "map.txt").write_text("..G\n")
    assert Rooms(map=map_path, start=None, goal=None, time_limit=5).map == "..G\n"
    with pytest.raises(InputError, match="time_limit"):
        Rooms(map=map_path, start=None, goal=None, time_limit=0)
    with pytest.raises(InputError, match="unreachable"):
        Rooms(map=".G#G.\n", goal=(0, 0))


def test_swept_maps_have_short_labels():
    run = train_in_process(
        Rooms(), QLearning(), 1, 1000, sweep={"env.map": ["..G\n.#.\n", "two-rooms"]}
    )
    label = run.curves["env.map"].values[0]
    assert label.startswith("3x2-") and run.creature(where={"env.map": label}).cell == 0
