import pytest

from hrljax.analysis import inspect
from hrljax.envs import Homeostasis, Survival
from hrljax.learners import Flat
from tests.results.agents import create_random_agent, load_stored_agent


def test_inspect_explains_reward_of_agent_that_only_eats():
    agent = create_random_agent(Survival(), Flat())
    q = agent.tables["q"].transpose("x", "y", "nourishment", ..., "action").values
    q[1:, ..., 0] = 2  # move left to the wall,
    q[0, :, :4, ..., 2] = q[0, 2:, ..., 2] = 2  # up to the food when nourishment is low,
    q[0, 0, ..., 3] = q[0, 1, 4, ..., 4] = 3  # and one step down to rest
    visits = agent.visits(steps=5000)
    assert visits.dims == ("x", "y") and visits.sel(x=0, y=1) == pytest.approx(4750, abs=10)
    figure = inspect(agent, at={"health": 4})
    text = " ".join(figure.subfigs[0].texts[1].get_text().split())
    assert (
        "cycle of 20 steps, with a mean reward of 20 per step. Events: eat every 20 steps" in text
    )
    assert "(reward 400). Never: drink, fetch, repair, rest, hazard." in text
    assert "Always at 0: hydration, health" in text
    assert "nourishment=4 hydration=0 health=4" in figure.subfigs[2].axes[0].get_title()


def test_inspect_draws_action_values_of_dqn():
    _, occupancy_row, policy_row, _ = inspect(load_stored_agent("dqn"), steps=100).subfigs
    assert occupancy_row.axes[-1].get_title().startswith("Q at the modal observation")
    assert "maximum action value" in policy_row.get_suptitle()


def test_inspect_accepts_needs_named_like_tables():
    agent = create_random_agent(Homeostasis(needs=["q", "variance"]), Flat())
    assert list(agent.arrays()) == ["q"] and agent.table().dims[2:4] == ("q", "variance")
    assert "q=" in inspect(agent, steps=10).subfigs[2].axes[0].get_title()
