"""Benchmark every learner on its default environment, through the CLI and from Python.

Pass learner names, or `envs` for the table of other environments, to benchmark only those.
"""

import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path

from measure import describe_machine, measure_cli, measure_python, print_header, print_row

from hrljax import envs, learners

print(
    f"{describe_machine()}. Each entry is one process: seconds, million steps per second, peak MB."
)


def format_measurement(measurement):
    return f"{measurement.seconds:.1f} s, {measurement.speed:.3g}, {measurement.megabytes:.0f} MB"


print_header("learner", "first run", "again", "in Python", "Python: 7 × 2M", "shell: 1,000 × 10k")
for name, learner_class in learners.BY_NAME.items():
    if sys.argv[1:] and name not in sys.argv[1:]:
        continue
    constructors = f"{envs.BY_NAME[learner_class.home].__name__}(), {learner_class.__name__}"
    uses_omega = issubclass(learner_class, learners.Tabular) and learner_class.epsilon is None
    changed_setting = "omega=1e5" if uses_omega else "gamma=0.9"
    size_divisor = (
        100 if issubclass(learner_class, learners.DQN) else 1
    )  # DQN steps are much slower
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        print_row(
            f"`{name}`",
            f"{measure_cli(f'{name} --seeds 1 --steps 1e4').seconds:.1f} s",
            f"{measure_cli(f'{name} --seeds 1 --steps 1e4 --set {changed_setting}').seconds:.1f} s",
            f"{measure_python(f'{constructors}(), seeds=1, steps=10_000').seconds:.1f} s",
            format_measurement(
                measure_python(f"{constructors}(), seeds=7, steps={2_000_000 // size_divisor}")
            ),
            format_measurement(measure_cli(f"{name} --seeds {1000 // size_divisor} --steps 1e4")),
        )
    del os.environ["XDG_CACHE_HOME"]

if "envs" in (sys.argv[1:] or ["envs"]):
    print_header("learner and environment", "shell: 1 × 10k", "Python: 8 × 500k")
    for flags, constructors in {
        "hra --env fruit": "Fruit(), HRA()",
        "gm-sarsa --env homeostasis": "Homeostasis(), GMSarsa()",
        "stable-svc --env homeostasis --set env.needs=8": "Homeostasis(8), StableSVC()",
        "stable-svc --env gymnax:CartPole-v1": "Binned(Gymnax()), StableSVC()",
        "flat-mlp --env one-hot:survival": "OneHot(Survival()), FlatMLP()",
    }.items():
        small_run = measure_cli(f"{flags} --seeds 1 --steps 1e4")
        print_row(
            f"`{flags}`",
            f"{small_run.seconds:.1f} s",
            format_measurement(measure_python(f"{constructors}, 8, 500_000")),
        )
if sys.argv[1:]:
    raise SystemExit

print_header("`hrljax train svc --seeds 16`", "")
with tempfile.TemporaryDirectory() as directory:
    for flags in (
        "--sweep lambda=0.5,0.9",
        "--record events,levels",
        "--record obeyed",
        "--evaluate-every 50000",
        "--window 10",
        "--keep all --out DIR",
    ):
        print_row(
            f"`{flags}`",
            format_measurement(measure_cli(f"svc --seeds 16 {flags.replace('DIR', directory)}")),
        )

print_header("a user's learner", "")
page = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
    Path("mine.py").write_text(
        "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]), "utf-8"
    )
    for name in ("flat", "mine:ExpectedSarsa"):
        print_row(f"`{name} --seeds 64`", format_measurement(measure_cli(f"{name} --seeds 64")))
