"""Start-up, help, and the reporting of invalid input. No test here trains."""

import subprocess
import sys

import pytest

import hrljax
from hrljax.envs import Survival
from hrljax.learners import SVC


def test_help_does_not_import_jax():
    code = "import sys, hrljax.cli; hrljax.cli.main(['--help']); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_help_lists_learner_and_env_settings(cli):
    _, stdout, _ = cli("train", "svc", "--help")
    assert "lambda=0.9" in stdout and "env.hazard" in stdout and "--first-seed" in stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian svc", "did you mean 'train'"),
        ("train svcc", "unknown learner 'svcc'; did you mean 'svc'"),
        ("train", "name a learner"),
        ("train svc --env survivl", "did you mean 'survival'"),
        ("train nowhere:Mine", "cannot import learner"),
        ("train json:dumps", "should be a subclass"),
        ("train svc --seed 3", "--seeds"),
        ("train svc --set alpah=0.1", "did you mean 'alpha'"),
        ("train svc --set env.fod=[0,1]", "did you mean 'env.food'"),
        ("train svc --set size=8", "did you mean 'env.size'"),
        ("train svc --set alpha", "takes KEY=VALUE"),
        ("train svc --set alpha=fast", "alpha should be a valid number"),
        ("train svc --set alpha=true", "alpha should be a number"),
        ("train svc --set alpha=nan", "alpha should be a finite number"),
        ("train svc --set alpha.start=0.2", "needs a value for end"),
        ("train svc --set omega=500,000", "omega should be a valid number"),
        ("train svc --set k=2.5", "k should be a valid integer"),
        ("train svc --set k=8", "k should be from 1 to 7"),
        ("train svc --set arbitration=wieghted", "did you mean 'weighted'"),
        ("train svc --set combinations=[[x,helth]]", "did you mean 'health'"),
        ("train svc --set combinations=[[x,x]]", "repeat"),
        ("train svc --set gamma=1 --set lambda=1", "gamma × lambda should be at most"),
        ("train svc --set env.observe=ritch", "did you mean 'rich'"),
        ("train svc --set env.food=[0,1", "check its brackets"),
        ("train svc --set env.food=[1]", "env.food should be a list"),
        ("train svc --set env.food=[5,0]", "env.food and env.drink are on the same cell"),
        ("train svc --seeds 0", "seeds should be greater than or equal to 1"),
        ("train svc --seeds [1,1]", "each seed once"),
        ("train svc --seeds 1e9", "seeds should be less than"),
        ("train svc --first-seed 4294967295", "below 2^32"),
        ("train svc --steps -5", "steps should be greater"),
        ("train svc --keep [99]", "not in the run"),
        ("train flat --record obeyed", "unknown record 'obeyed'"),
        ("train flat --sweep alpha=0.1,0.1", "each value once"),
        ("train flat --sweep alpha=0.1,7", "alpha should be less than or equal to 1"),
        ("train flat --sweep alpha=0.1 --set alpha=0.2", "both"),
        ("train flat --set env.size=5000", "tables are too large"),
        ("train flat --env homeostasis --set env.needs=500", "too large: 5.1e+503 values"),
        (
            "train dqn --set hidden=[10000] --set batch=100000 --width 1000",
            "the network or its batch is too large for memory",
        ),
        ("train flat --set env.size=500 --width 1000", "too large for memory"),
        ("train flat --steps 1e12 --window 1", "curves would need"),
        ("train flat --device tpu", "unknown device"),
        ("train --config nowhere.toml", "cannot read nowhere.toml"),
    ],
)
def test_invalid_input_prints_one_error_line(cli, arguments, message):
    status, stdout, stderr = cli(*arguments.split())
    assert status == 2 and not stdout
    assert message in stderr and stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        ("--set alpha=7", lambda: SVC(alpha=7)),
        ("--set alpah=1", lambda: SVC(alpah=1)),
        ("--set env.food=[9,9]", lambda: Survival(food=(9, 9))),
        ("--set gamma=2", lambda: hrljax.train(Survival(), SVC().replace(gamma=2))),
        ("--seeds 0", lambda: hrljax.train(Survival(), SVC(), seeds=0)),
    ],
)
def test_error_message_matches_python_api(cli, flags, call):
    with pytest.raises(hrljax.InputError) as error_info:
        call()
    _, _, stderr = cli("train", "svc", *flags.split())
    assert stderr == f"error: {error_info.value}\n"
