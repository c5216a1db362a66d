"""Names that users choose stay literal text in every output."""

import csv
import io
from xml.etree import ElementTree

import numpy as np

from hrljax import analysis
from hrljax.analysis.inspection.grid_map import abbreviate_names
from hrljax.envs import Survival
from tests.analysis.factories import WINDOW_COUNT, create_continuing_run, create_run

NAME = "=a\r=4+4\x1b[2J$\\bad{$"
ESCAPED_NAME = r"=a\r=4+4\x1b[2J$\bad{$"


def test_control_characters_are_escaped_in_tables(cli):
    run = create_continuing_run([[1, 2], [3, 4]], sweep={"=key": ["x\x1b=1", "y;=2"]})
    report = analysis.report({NAME: run})
    error_message = cli("report", NAME)[2]
    for text in (report.to_text(), report.to_latex(), report.to_csv(), error_message):
        assert "x1b" in text and text.replace("\n", "").isprintable()
    rows = list(csv.DictReader(io.StringIO(report.to_csv())))
    assert [row["'=key"] for row in rows] == ["y;'=2", r"x\x1b=1"]
    assert rows[0]["sweep"] == f"'{ESCAPED_NAME}"


def test_names_are_literal_in_svg(tmp_path):
    record = {r"$\bad{$": np.ones((2, WINDOW_COUNT))}
    runs = {NAME: create_run(Survival(), {"reward": [1, 2]}, **record)}
    for figure, expected in (
        (analysis.plot_curves(runs, curve=r"$\bad{$"), r"$\bad{$ (mean"),
        (analysis.plot_finals(runs), ESCAPED_NAME),
    ):
        analysis.save_picture(figure, tmp_path / "figure.svg")
        text = "".join(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
        assert ESCAPED_NAME in text and expected in text


def test_abbreviated_action_names_are_distinct():
    assert abbreviate_names(["pickup", "dropoff"], 4) == ["pick", "drop"]
    assert abbreviate_names(["reboot0", "reboot1", "wait"], 4) == ["r…t0", "r…t1", "wait"]
    assert abbreviate_names(["move_a_left", "move_b_left"], 4) == ["#0", "#1"]
