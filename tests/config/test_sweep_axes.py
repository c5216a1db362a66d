"""Sweeps over listed points, learners and environments, without training."""

import tomllib

import optax
import pytest

from hrljax import InputError, Linear
from hrljax.cli.values import parse_point
from hrljax.config.config_file import apply_overrides, format_config, read_config
from hrljax.config.experiment import Experiment
from hrljax.config.options import Options
from hrljax.config.run_config import references_user_code
from hrljax.config.sweep import find_point_index, get_swept_settings
from hrljax.envs import Maze, Survival, Taxi
from hrljax.learners import DQN, SVC, Flat, QLearning
from tests.helpers import Corridor


def create_experiment(sweep, env=None, learner=None):
    return Experiment.create(env or Taxi(), learner or Flat(alpha=0.3), sweep, Options())


def list_settings(experiment):
    return [get_swept_settings(experiment.sweep, i) for i in range(len(experiment.points))]


def test_listed_point_changes_only_its_own_settings():
    experiment = create_experiment({"point": [{"alpha": 0.1}, {"gamma": 0.5}], "lambda_": [0, 1]})
    expected = [Flat(alpha=0.1), Flat(alpha=0.3, gamma=0.5)]
    assert [point.learner for point in experiment.points] == [
        learner.changed({"lambda": value}) for learner in expected for value in (0, 1)
    ]


def test_name_of_the_argument_class_selects_the_argument():
    experiment = create_experiment({"learner": ["q-learning", "flat", Flat(alpha=0.5)]})
    learners = [point.learner for point in experiment.points]
    assert learners == [QLearning(), Flat(alpha=0.3), Flat(alpha=0.5)]
    labels = [settings["learner"] for settings in list_settings(experiment)]
    assert labels == ["q-learning", "flat alpha=0.3", "flat alpha=0.5"]


def test_label_omits_only_the_settings_that_its_own_point_changes():
    points = [{"learner": Flat(alpha=0.1)}, {"learner": Flat(alpha=0.2)}, {"alpha": 0.5}]
    labels = [settings["learner"] for settings in list_settings(create_experiment(points))]
    assert labels == ["flat alpha=0.1", "flat alpha=0.2", "flat"]


def test_learners_with_unnamed_settings_are_numbered():
    learners = [DQN(optimiser=optax.sgd(rate)) for rate in (0.1, 0.2)]
    labels = [point["learner"] for point in list_settings(create_experiment({"learner": learners}))]
    assert labels == ["dqn optimiser=#1", "dqn optimiser=#2"]


@pytest.mark.parametrize(
    "sweep",
    [
        [{"alpha": 0.1}, {}, {"epsilon": Linear(1, 0, 100), "env": {"slip": 0.1}}],
        [{"alpha": 0.1, "gamma": 0.5}, {"alpha": 0.2}],
        [{"learner": SVC(k=2), "env": Survival(size=8)}, {"env": "maze", "alpha": 0.1}, {}],
        {"learner": ["flat", QLearning(epsilon=0.2)], "env": ["taxi", Maze()], "alpha": [0.1, 1]},
    ],
)
def test_saved_config_recreates_the_points_and_itself(sweep, tmp_path):
    experiment = create_experiment(sweep)
    (tmp_path / "run.toml").write_text(format_config(experiment.to_config()))
    loaded = Experiment.from_config(read_config(tmp_path / "run.toml"))
    assert loaded.points == experiment.points
    assert loaded.to_config() == experiment.to_config()


def test_set_applies_to_each_swept_learner_that_has_the_setting():
    config = {"set": {"alpha": 0.1, "k": 2}, "sweep": {"learner": ["flat", "svc"]}}
    experiment = Experiment.from_config(config)
    assert [point.learner for point in experiment.points] == [Flat(alpha=0.1), SVC(alpha=0.1, k=2)]

    saved = experiment.to_config()
    overridden = Experiment.from_config(apply_overrides(saved, {"set": {"alpha": 0.5}}))
    assert [point.learner for point in overridden.points] == [Flat(alpha=0.5), SVC(alpha=0.5, k=2)]
    replaced = Experiment.from_config(apply_overrides(saved, {"learner": "svc"}))
    assert [point.learner for point in replaced.points] == [SVC()]


def test_points_in_toml_and_flags_are_equivalent():
    text = 'learner = "flat"\nsweep = [{env.food = [1, 0], alpha = 0.1}, {learner = "svc", k = 2}]'
    flags = list(map(parse_point, ["env.food=[1,0],alpha=0.1", "learner=svc, k=2"]))
    expected = [(Survival(food=(1, 0)), Flat(alpha=0.1)), (Survival(), SVC(k=2))]
    for config in (
        apply_overrides(tomllib.loads(text), {}),
        apply_overrides({}, {"learner": "flat", "sweep": {"point": flags}}),
    ):
        assert Experiment.from_config(config).points == expected


def test_where_selects_a_listed_point_by_settings_or_index():
    points = [{"alpha": 0.1, "gamma": 0.5}, {"alpha": 0.1}, {"alpha": 0.2, "gamma": 0.5}]
    sweep = create_experiment(points).sweep
    selections = points[0], points[1], {"alpha": 0.2}, {"point": 1}
    assert [find_point_index(sweep, where) for where in selections] == [0, 1, 2, 1]
    assert find_point_index(create_experiment([*points, {}]).sweep, {}) == 3
    for where in ({}, {"gamma": 0.5}, {"alpha": 0.7}):
        with pytest.raises(InputError, match="choose one of the sweep points"):
            find_point_index(sweep, where)


def test_swept_user_class_counts_as_user_code():
    for env, expected in ((Corridor(), True), (Maze(), False)):
        for sweep in ({"env": ["taxi", env]}, [{}, {"env": env}]):
            assert references_user_code(create_experiment(sweep).to_config()) == expected


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sweep": []}, "has no values"),
        ({"sweep": [0.1, 0.2]}, "should be a table of settings"),
        ({"sweep": [{"alpha": 0.1}, {"alpha": 0.1}]}, "each value once"),
        ({"sweep": {"learner": ["flat", "FLAT"]}}, "each value once"),
        ({"sweep": {"point": [{"alpha": 0.1}], "alpha": [0.2]}}, "both swept and set by a point"),
        ({"sweep": {"learner": ["flat", 3]}}, "should be a learner or its name"),
        ({"sweep": {"learner": ["svc", "flat"], "k": [2]}}, "Flat in Survival: unknown setting"),
        ({"sweep": {"learner": ["svc", "flat"]}, "set": {"alhpa": 1}}, "did you mean 'alpha'"),
        ({"sweep": {"learner": ["flat", "maxq"]}}, "different default environments"),
    ],
)
def test_invalid_sweep_is_rejected(config, message):
    with pytest.raises(InputError, match=message):
        Experiment.from_config({"learner": "flat"} | config)
