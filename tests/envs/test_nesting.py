"""Environments that are settings of a user's environment."""

import pytest

from hrljax import InputError, setting
from hrljax.config.experiment import Experiment
from hrljax.config.options import Options
from hrljax.envs import Env, Survival, Taxi
from hrljax.learners import QLearning
from tests.helpers import Corridor


class Nesting(Corridor):
    world: Env = setting(Survival(), "any environment")
    optional: Env[object, object] | None = setting(None, "a generic annotation in a union")
    taxis: tuple[Taxi, ...] = setting((), "a subclass in a container")


def test_nested_environments_round_trip_through_a_config():
    env = Nesting(world=Corridor(5), optional=Survival(size=4), taxis=[Taxi(slip=0.5)])
    sweep = {"env.world.length": [5, 7]}
    config = Experiment.create(env, QLearning(), sweep, Options.create({})).to_config()
    envs = [point.env for point in Experiment.from_config(config).points]
    assert envs == [env, env.replace(world=Corridor(7))]


def test_nested_environment_accepts_names_and_dotted_keys():
    assert Nesting.create({"world.size": 4}).world == Survival(size=4)
    assert Nesting.create({"world": "taxi", "world.slip": 0.5}).world == Taxi(slip=0.5)
    with pytest.raises(InputError, match=r"env\.taxis should be an environment of class Taxi"):
        Nesting(taxis=["survival"])


def test_dotted_key_changes_a_nested_environment_of_a_local_class():
    class Local(Corridor):
        pass

    assert Nesting(world=Local()).changed({"world.length": 9}).world == Local(9)
