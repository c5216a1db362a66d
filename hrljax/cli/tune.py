"""`hrljax tune`."""

from pathlib import Path
from typing import Any

import click

from hrljax.cli.flags import add_run_flags, format_help, load_config, parse_run_flags
from hrljax.cli.values import parse_assignments


@click.command(add_help_option=False)
@click.option(
    "--measure",
    metavar="NAME",
    help="a final metric, or a function of a sweep point's curves as module:name; "
    "default final_reward, or final_episode_return in an episodic environment",
)
@click.option(
    "--minimise/--maximise",
    default=None,
    help="the measure's direction; by default only final_episode_steps is minimised",
)
@click.option(
    "--first-round", default=2, metavar="N", help="seeds that every sweep point gets; default 2"
)
@click.option(
    "--fresh-seeds", default=32, metavar="N", help="seeds for the test, or 0 for none; default 32"
)
@click.option("--all", "all_rows", is_flag=True, help="print every sweep point")
@add_run_flags(
    seeds="the maximum number of seeds per sweep point, or a list of seeds; default 8",
    steps="steps per agent; default the largest default of any sweep point",
    keep="how many of the test's agents keep their tables, or all; default up to 4",
    out="a directory to save the runs in, or to resume them from",
    start_from=None,
    start_step=None,
)
def tune(
    measure: str | None,
    minimise: bool | None,
    first_round: int,
    fresh_seeds: int,
    all_rows: bool,
    config_path: Path | None,
    as_json: bool,
    quiet: bool,
    show_help: bool,
    **flags: Any,
) -> None:
    """Find a sweep's best settings, and test them on fresh seeds.

    Each round eliminates the worse half of the sweep points and doubles the seeds. The winner is
    then compared with the defaults, including any --set, on seeds that were not used to select it.
    """
    if show_help:
        click.echo(format_help(flags["learner"], flags["env"]))
        return
    # A swept key may also be set: that value is the default that the winner is tested against.
    sweep_assignments = flags.pop("sweep_assignments")
    overrides = parse_run_flags(sweep_assignments=(), **flags)
    axes = parse_assignments("--sweep", sweep_assignments, multiple_values=True)
    overrides["sweep"] = axes | overrides["sweep"]
    config = load_config(config_path, overrides)

    import hrljax
    from hrljax.config.parsing import parse_config

    env, learner, sweep, options = parse_config(config, keep_defaults=True)
    tuning = hrljax.tune(
        env,
        learner,
        sweep=sweep,
        measure=measure,
        minimise=minimise,
        first_round=first_round,
        fresh_seeds=fresh_seeds,
        progress=not quiet,
        **vars(options),
    )
    click.echo(tuning.to_json() if as_json else tuning.to_text(all_rows))
