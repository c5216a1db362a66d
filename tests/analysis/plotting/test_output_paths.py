"""The commands check their output paths before they open a run."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report missing --curves plot.pgn", "unknown picture format 'pgn'"),
        ("report missing --curves a.png --finals x/y/b.png", "x is not a directory"),
        ("inspect missing --out directory.png", "it is a directory"),
        ("watch missing --out x/y/agent.gif", "x is not a directory"),
    ],
)
def test_invalid_output_path_is_rejected_first(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "directory.png").mkdir()
    status, _, error = cli(*arguments.split())
    assert status and message in error
