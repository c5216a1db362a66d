import json
import shutil

import pytest

import hrljax
from hrljax import FolderError, InputError, merge_runs
from hrljax.analysis import report
from tests.helpers import assert_runs_identical
from tests.storage.fixtures import (
    DATA_DIRECTORY,
    read_files,
    spy_on_trained_steps,
    train_flat,
    train_until_interrupted,
)

SWEEP = {"alpha": [0.1, 0.2]}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """Runs of seed 0, and of seeds 1 and 2."""
    directory = tmp_path_factory.mktemp("shards")
    return [
        train_flat(directory / name, seeds=count, first_seed=first, sweep=SWEEP).folder
        for name, first, count in (("a", 0, 1), ("b", 1, 2))
    ]


def test_merged_run_equals_unbroken_run_and_extends(shards, tmp_path, cli, monkeypatch):
    initial_files = read_files(shards[0].parent)
    status, stdout, _ = cli("merge", *reversed(shards), "--out", tmp_path / "merged")
    assert status == 0 and "3 seeds" in stdout
    merged, expected = hrljax.load(tmp_path / "merged"), train_flat(sweep=SWEEP)
    assert_runs_identical(merged, expected)
    assert merged.config == expected.config
    assert read_files(shards[0].parent) == initial_files
    assert [path.name for path in tmp_path.iterdir()] == ["merged"]

    expected = train_flat(steps=10_000, sweep=SWEEP)
    trained_steps = spy_on_trained_steps(monkeypatch)
    assert_runs_identical(train_flat(merged.folder, steps=10_000, sweep=SWEEP), expected)
    assert sum(trained_steps) == 2 * (2 * 5000 + 10_000)  # the two kept seeds continue


def test_scattered_seeds_and_different_keeps_are_listed(shards, tmp_path):
    other = train_flat(tmp_path / "other", seeds=[9, 4], keep=1, sweep=SWEEP)
    merged = merge_runs([other, shards[0]], out=tmp_path / "merged")
    assert (merged.config["seeds"], merged.kept) == ([0, 4, 9], [0, 9])
    assert merged.curves.sel(seed=[9, 4]).identical(other.curves)


def test_report_on_shards_says_to_merge_them(shards):
    assert "hrljax merge" in report(*shards, search=False).to_text()
    assert "hrljax merge" not in report(shards[0], shards[0], search=False).to_text()


def test_invalid_inputs_are_refused_before_anything_is_written(shards, tmp_path):
    train_until_interrupted(tmp_path / "partial", 1, seeds=[5], keep=0)
    longer = train_flat(tmp_path / "longer", seeds=[5], steps=6000, sweep=SWEEP)
    corrupt = shutil.copytree(shards[1], tmp_path / "corrupt")
    next(corrupt.glob("tables/*seed1*")).write_text("truncated")
    for second, message in [
        (shards[0], "both have seed 0"),
        (longer, "steps is 5000 in the first, and 6000 in the second"),
        (tmp_path / "partial", "is unfinished"),
        (corrupt, "is corrupt"),
        (DATA_DIRECTORY / "run-v1", "arithmetic differs"),
        (train_flat(seeds=[5]), "only saved runs"),
    ]:
        with pytest.raises(hrljax.HrljaxError, match=message):
            merge_runs(shards[0], second, out=tmp_path / "out" / "merged")
    assert not any(tmp_path.glob("out/*"))
    with pytest.raises(InputError, match="outside the merged runs"):
        merge_runs(*shards, out=shards[1] / "merged")
    with pytest.raises(FolderError, match="is not empty"):
        merge_runs(*shards, out=tmp_path)


def test_different_programs_are_merged_only_if_their_identities_agree(shards, tmp_path):
    edited = shutil.copytree(shards[1], tmp_path / "edited")
    manifest = json.loads((edited / "run.json").read_text())
    (edited / "run.json").write_text(json.dumps(manifest | {"program": "another hash"}))
    assert merge_runs(shards[0], edited, out=tmp_path / "same").config["seeds"] == 3

    store = hrljax.load(edited).table_store
    (group,) = (identity := store.load_identity()).groups
    agent = group.transitions["agent"]._replace(digest="another digest", serialized=b"")
    group = group._replace(transitions={**group.transitions, "agent": agent})
    store.save_identity(identity._replace(groups=[group]))
    with pytest.raises(InputError, match="in the second, its learner or a record may have changed"):
        merge_runs(shards[0], edited, out=tmp_path / "different")
