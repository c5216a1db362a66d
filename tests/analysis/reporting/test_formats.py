"""A report as text, JSON, CSV and LaTeX, from Python and from the command line."""

import json

import numpy as np

import hrljax
from hrljax import analysis
from tests.analysis.factories import GRID_REWARDS, GRID_SWEEP, create_continuing_run
from tests.analysis.reporting.tables import parse_csv


def test_formats_keep_special_characters_in_names_literal(run_directories, cli):
    def run_report(*flags):
        return cli("report", *run_directories, *flags)[1]

    assert "=flat [b]$x$" in run_report()
    result, rows = json.loads(run_report("--json")), parse_csv(run_report("--csv"))
    assert [row["run"] for row in rows] == ["flat", "'=flat [b]$x$"]
    assert float(rows[0]["mean"]) == result["runs"][0]["mean"]
    assert result["comparisons"][0]["against"] == "flat"
    assert run_report("--comparisons").startswith("run,against,difference")


def test_large_sweep_is_truncated_only_in_default_text(cli, monkeypatch):
    rewards = np.arange(60.0) + np.array([[0], [1]])
    run = create_continuing_run(rewards, sweep={"alpha": list(range(60))}, epsilon=rewards < 5)
    report = analysis.report(run)
    lines = str(report).splitlines()
    assert [line.split()[2] for line in lines[3:6]] == ["59", "58", "57"]
    assert len(lines) <= 26 and "Of 60 rows (5 still exploring)" in lines[-1]
    assert (len(report.runs), len(report.comparisons), report.to_csv().count("\n")) == (60, 59, 61)
    monkeypatch.setattr(hrljax, "load", lambda _: run, raising=False)
    assert cli("report", "directory", "--all")[1].count("flat |") == 60


def test_latex_escapes_labels():
    name = "[a]_&%$#{}~^\\<|é Ωλ漢"
    runs = {name: create_continuing_run([-1, -3]), "b": create_continuing_run([1, 2])}
    lines = analysis.report(runs).to_latex().splitlines()
    assert lines[5].startswith(
        r"{}[a]\_\&\%\$\#\{\}\textasciitilde{}\textasciicircum{}\textbackslash{}$<$$|$\'{e} "
        r"$\Omega$$\lambda$? & 2 & $-$2.00 [$-$14.71, 10.71] &"
    )


def test_latex_rows_match_column_specification(cli, monkeypatch):
    run = create_continuing_run(GRID_REWARDS, sweep=GRID_SWEEP)
    monkeypatch.setattr(hrljax, "load", lambda _: run, raising=False)
    lines = cli("report", "directory", "--latex")[1].splitlines()
    assert lines[1] == r"\begin{tabular}{rrrrrrr}" and lines[5].startswith("0.2 & 0.5 & 3 & 60.0")
    assert {line.count("&") for line in lines if line.endswith(r"\\")} == {6}
