"""`hrljax train`."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hrljax.cli.flags import add_run_flags, format_help, load_config, parse_run_flags

if TYPE_CHECKING:
    import xarray as xr

    from hrljax.results.run import Run

_FINAL_METRICS = ("final_reward", "final_episode_return", "final_episode_steps", "final_success")


@click.command(add_help_option=False)
@add_run_flags()
def train(
    config_path: Path | None, as_json: bool, quiet: bool, show_help: bool, **flags: Any
) -> None:
    """Train an ensemble of agents.

    LEARNER is a name such as flat or svc, or module:Name for a class of your own.
    """
    if show_help:
        click.echo(format_help(flags["learner"], flags["env"]))
        return
    config = load_config(config_path, parse_run_flags(**flags))

    from hrljax.config.experiment import Experiment
    from hrljax.engine.training import run_experiment

    run = run_experiment(Experiment.from_config(config), progress=not quiet)
    if as_json:
        points = [_serialize_point(run, settings, curves) for settings, curves in run.cells()]
        click.echo(json.dumps(points if run.config["sweep"] else points[0], allow_nan=False))
        return

    from hrljax.analysis import report

    report(run, search=False).print()
    click.echo(
        f"{run.steps_per_second:,.0f} agent steps per second, "
        f"after {run.compile_seconds:.1f} s of compilation"
    )


def _serialize_point(
    run: "Run", settings: Mapping[str, object], curves: "xr.Dataset"
) -> dict[str, object]:
    """Return the JSON object of one sweep point. A metric that is not finite becomes null."""
    result: dict[str, object] = {"settings": settings} if settings else {}
    result |= {"steps_per_second": run.steps_per_second, "compile_seconds": run.compile_seconds}
    result["kernel"] = run.kernel
    if run.fallback_reason:
        result["fallback_reason"] = run.fallback_reason
    for name in _FINAL_METRICS:
        if name in curves:
            values = curves[name].values.tolist()
            result[name] = [value if math.isfinite(value) else None for value in values]
    if "final_success" in result and not curves.attrs.get("has_goal"):
        result["final_success"] = [None] * curves.sizes["seed"]
    if curves["exploring"].any():
        result["still_exploring"] = True
    if curves["diverged"].any():
        result["diverged_seeds"] = curves["seed"].values[curves["diverged"].values].tolist()
    return result
