import tomllib

import pytest
import tomli_w

from hrljax import InputError
from hrljax.analysis import compute_reference_scores
from hrljax.envs import Office, RewardMachine, Rooms
from hrljax.envs.wrappers import is_observation_wrapper
from hrljax.settings.serialization import serialize_value

WORLD = Rooms(map="....G\n", start=(2, 0), time_limit=8)
EDGES = [
    {"source": "far.left", "target": "right", "when": {"x": 0}},
    {"source": "right", "target": "far.left", "when": {"x": [2, 3]}, "reward": 3},
]


def test_round_trips_through_toml_and_is_a_new_task():
    env = RewardMachine(WORLD, EDGES)
    assert RewardMachine.create(tomllib.loads(tomli_w.dumps(serialize_value(env.values())))) == env
    assert env.states == ("far.left", "right") and not is_observation_wrapper(env)


def test_solver_counts_two_round_trips_within_time_limit():
    assert compute_reference_scores(RewardMachine(WORLD, EDGES)).optimal == pytest.approx(6)


@pytest.mark.parametrize(
    ("world", "changes", "message"),
    [
        (WORLD, {"when": {"z": 0}}, "variable in env.edges"),
        (WORLD, {"when": {"x": 5}}, r"x should be from 0 to 4, not \[5\]"),
        (WORLD, {"rewards": 1}, "rewards"),
        (Office(), {}, "needs discrete variables"),
    ],
)
def test_rejects_invalid_machine(world, changes, message):
    with pytest.raises(InputError, match=message):
        RewardMachine(world, [EDGES[0] | changes])
