from xml.etree import ElementTree

from hrljax.analysis import report
from tests.analysis.factories import GRID_REWARDS, GRID_SWEEP, create_continuing_run

MARKUP = "<b>$a & b$</b>"


def parse_first_table(html):
    root = ElementTree.fromstring(html)
    assert root.find(".//b") is None
    headings, *rows = ([cell.text for cell in row] for row in root.find("table").iter("tr"))
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_report_html_has_the_text_tables_with_literal_names():
    runs = {MARKUP: create_continuing_run([1, 2, 3]), "other": create_continuing_run([4, 5, 6])}
    summary = report(runs, search=False)
    rows = parse_first_table(summary._repr_html_())
    assert [row["run"] for row in rows] == list(runs)
    assert rows[0]["mean [95% CI]"].startswith("2.00 [")
    assert all(cell in summary.to_text() for row in rows for cell in row.values())


def test_run_html_shows_each_sweep_point_with_literal_values():
    run = create_continuing_run(GRID_REWARDS, sweep=GRID_SWEEP | {"gamma": [MARKUP, "plain"]})
    run.config["learner"] = run.config["set"][MARKUP] = MARKUP
    rows = parse_first_table(run._repr_html_())
    assert len(rows) == 6
    assert rows[2] == {"alpha": "0.2", "gamma": MARKUP, "final_reward": "60"}
