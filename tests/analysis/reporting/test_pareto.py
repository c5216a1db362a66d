import itertools
import json

import numpy as np
import pytest

from hrljax import InputError, analysis
from tests.analysis.factories import create_continuing_run, create_episodic_run

# [seed, sweep point, objective]. The last point is dominated, and the second repeats the first.
RETURNS = [
    [[1, 4], [1 + 1e-7, 4], [3, 2], [1, 1]],
    [[1, 4], [1, 4], [5, 2], [np.nan, np.nan]],
    [[1, 4], [1, 4], [4, 2], [2, 1]],
]


@pytest.fixture
def run():
    run = create_episodic_run(np.full((3, 4), 9), sweep={"alpha": [0.1, 0.2, 0.3, 0.4]})
    run.curves["final_episode_objectives"] = ("seed", "alpha", "need"), RETURNS
    run.curves.coords["need"] = ["gold", "$time$"]
    return run


def test_hypervolume_matches_inclusion_exclusion():
    points = np.random.default_rng(0).uniform(-0.2, 1, (7, 3))
    expected = sum(
        -((-1) ** size) * np.min(subset, 0).clip(0).prod()
        for size in range(1, 8)
        for subset in itertools.combinations(points, size)
    )
    assert analysis.compute_hypervolume(points - 5, [-5] * 3) == pytest.approx(expected)
    with pytest.raises(InputError, match="each of the 3 objectives"):
        analysis.compute_hypervolume(points, [0, 0])


def test_front_and_hypervolume_of_sweep(run):
    front = analysis.compute_pareto_front(run)
    assert front.points["on_front"].tolist() == [True, True, True, False]
    assert front.get_estimates("gold")[2] == pytest.approx(analysis.estimate([3, 5, 4]))
    assert front.estimate_hypervolume([0, 0]) == pytest.approx(analysis.estimate([8, 12, 10]))
    ax = analysis.plot_pareto_front(front, exact=[[5, 2]]).axes[0]
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[1, 4], [1, 4], [4, 2]], 1e-6)
    assert ax.get_ylabel() == "$time$ (return)" and not ax.yaxis.label.get_parse_math()


def test_report_has_each_objective(run):
    report = analysis.report(run, search=False)
    assert report.runs["objective.gold"].tolist() == pytest.approx([1, 1, 4, np.nan], nan_ok=True)
    assert "gold [95% CI]" in report.to_text() and "4.00 [1.52, 6.48]" in report.to_latex()


def test_command_prints_hypervolume(run, cli, monkeypatch):
    monkeypatch.setattr("hrljax.analysis.reporting.ensembles.load", lambda path: run)
    assert "Hypervolume [95% CI]: 10 [" in cli("pareto", "run", "--reference", "[0,0]")[1]
    (record,) = json.loads(cli("pareto", "run", "--reference", "[0,0]", "--json")[1])
    assert record["hypervolume"]["value"] == pytest.approx(10)


def test_run_without_record_is_rejected():
    with pytest.raises(InputError, match="--record objectives"):
        analysis.compute_pareto_front(create_continuing_run([1, 2]))
