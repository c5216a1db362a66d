import numpy as np
import pytest

from hrljax.analysis import solve_pareto_front, value_iteration
from hrljax.envs import DeepSeaTreasure

# Treasure by step count: CONVEX_FRONT of MO-Gymnasium 1.3.3.
PARETO_FRONT = {
    1: 0.7, 3: 8.2, 5: 11.5, 7: 14, 8: 15.1, 9: 16.1, 13: 19.6, 14: 20.3, 17: 22.4, 19: 23.7,
}  # fmt: skip


def test_optimal_return_matches_known_value():
    assert value_iteration(DeepSeaTreasure()).start_value == pytest.approx(19.43, abs=1e-5)


def test_pareto_front_matches_mo_gymnasium():
    expected = [(treasure, -step_count) for step_count, treasure in PARETO_FRONT.items()]
    np.testing.assert_allclose(solve_pareto_front(DeepSeaTreasure(weights=(1, 0))), expected, 1e-6)
