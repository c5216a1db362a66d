import jax
import optax
import pytest
from flax.linen import Dense

from hrljax import InputError, Linear, envs, learners
from hrljax.cli.flags import load_config
from hrljax.config.config_file import format_config
from hrljax.config.expansion import expand_sweep
from hrljax.config.experiment import Experiment
from hrljax.config.options import Options
from hrljax.envs import OneHot, Taxi
from hrljax.learners import DQN, Flat, Hassle
from hrljax.settings.ignored import allow_ignored_settings
from tests.storage.fixtures import FORMAT_2_DIRECTORY

SGD = optax.sgd(0.1)
CASES = [  # a class, settings that disable another, and that setting
    (DQN, {"optimiser": SGD}, {"alpha": 0.0}),
    (learners.ModularDQN, {"network": Dense(5)}, {"hidden": (8,)}),
    (learners.FlatMLP, {"optimiser": SGD}, {"alpha": Linear(0.1, 0, 10)}),
    (Hassle, {"levels": 2}, {"middle_timeout": 5}),
    (Hassle, {"subpolicies": 1}, {"c_gamma": 0.5}),
    (Flat, {"temperature": 1}, {"omega": 10}),
    (Flat, {"epsilon": 0.1}, {"omega": 10}),
    (Flat, {"epsilon": 0.1}, {"epsilon_floor": 0.05}),
    (Flat, {}, {"final_temperature": 1}),
    (learners.SVC, {"combinations": [["x"]]}, {"k": 2}),
    (learners.SVC, {"arbitration": "greatest-mass"}, {"variance_alpha": 0.5}),
    (learners.MaxQ, {"all_states": False}, {"trail": 4}),
    (learners.MaxQ, {}, {"polling_fall": 1}),
    (learners.FeudalMaze, {"levels": 1}, {"failure": 2}),
    (learners.OptionCritic, {"options": 1}, {"margin": 0.1}),
    (learners.OptionCritic, {"options": 1}, {"temperature": 1}),
    (learners.Strategies, {"strategies": 1}, {"epsilon": 0.5}),
    (Taxi, {}, {"fickleness": 0.5}),
    (envs.Rooms, {}, {"move_after": 5}),
    (envs.SimpleSurvival, {}, {"rest_weight": 2}),
    (envs.Homeostasis, {"needs": [{"name": "food", "intake": 1}]}, {"intake": 2}),
]


@pytest.mark.parametrize(("cls", "settings", "ignored"), CASES)
def test_ignored_setting_is_rejected(cls, settings, ignored):
    valid, message = cls(**settings), f"^{cls.key_prefix}{next(iter(ignored))} has no effect when"
    with pytest.raises(InputError, match=message):
        cls(**settings, **ignored)
    with pytest.raises(InputError, match=message):
        valid.replace(**ignored)
    with pytest.raises(InputError, match=message):
        valid.changed(ignored)
    assert cls.create(valid.values()) == valid
    if isinstance(valid, learners.Learner):
        assert valid.frozen().changed({}) == valid.frozen()


def test_replace_may_override_a_schedule_but_not_disable_a_setting_structurally():
    assert Flat(omega=10).replace(epsilon=0.0).omega == 10
    assert Flat(omega=10).changed({"epsilon": 0}).omega == 10
    with pytest.raises(InputError, match="alpha has no effect when optimiser is set"):
        DQN(alpha=0.1).replace(optimiser=SGD)


def test_only_the_replaced_setting_is_checked_under_tracing():
    learner = DQN(optimiser=SGD)
    assert jax.eval_shape(lambda learner: learner.replace(gamma=0.5), learner).optimiser is SGD
    assert jax.tree.map(lambda _: 0, Flat(epsilon=0.1)).replace(omega=None).omega is None
    with pytest.raises(InputError, match="alpha has no effect"):
        jax.eval_shape(lambda alpha: learner.replace(alpha=alpha), 0.1)


def test_sweep_is_rejected_only_if_every_point_ignores_a_setting():
    points, _ = expand_sweep(Taxi(), Hassle(), {"levels": [2, 3], "refinement": [2, 4]})
    assert [point.learner.refinement for point in points] == [2, 4, 2, 4]
    for env, learner, sweep, key in [
        (Taxi(), DQN(optimiser=SGD), {"alpha": [0, 0.01]}, "alpha"),
        (Taxi(), DQN(alpha=0.1), {"optimiser": [SGD, optax.sgd(1)]}, "alpha"),
        (OneHot(Taxi()), DQN(), {"env.world.fickleness": [0.3, 0.5]}, "env.world.fickleness"),
    ]:
        with pytest.raises(InputError, match=f"^{key} has no effect"):
            expand_sweep(env, learner, sweep)


def test_config_is_checked_across_its_sweep():
    config = {"learner": "hassle", "set": {"refinement": 4}}
    assert len(Experiment.from_config(config | {"sweep": {"levels": [2, 3]}}).points) == 2
    with pytest.raises(InputError, match="refinement has no effect"):
        Experiment.from_config(config | {"sweep": {"timeout": [2, 3]}})


def test_saved_config_may_list_an_ignored_setting_but_flags_may_not(tmp_path):
    with allow_ignored_settings():
        saved = Experiment.create(Taxi(fickleness=0.5), Flat(), {}, Options.create({"seeds": 1}))
    (tmp_path / "config.toml").write_text(format_config(saved.to_config()))
    (tmp_path / "run.json").write_text("{}")

    def load_experiment(settings):
        flags = {"set": settings, "device": "gpu"}  # for the CPU, a worker would be started
        return Experiment.from_config(load_config(tmp_path / "config.toml", flags))

    assert load_experiment({"alpha": 0.5}).points[0].env.fickleness == 0.5
    with pytest.raises(InputError, match=r"env\.fickleness has no effect"):
        load_experiment({"env.fickleness": 0.6})


def test_copy_of_a_released_config_may_list_an_ignored_setting_but_not_sweep_it(tmp_path):
    text, path = (FORMAT_2_DIRECTORY / "feudal-maze/config.toml").read_text(), tmp_path / "a.toml"

    def load_points(sweep):
        path.write_text(text + sweep)  # the last table is `[sweep]`
        return Experiment.from_config(load_config(path, {"device": "gpu"})).points

    points = load_points("env.time_limit = [5, 6]")
    assert [point.env.time_limit for point in points] == [5, 6]
    assert (points[0].learner.omega, points[0].learner.timeout_per_cell) == (1500, 7)
    with pytest.raises(InputError, match="omega has no effect"):
        load_points("omega = [5, 6]")
