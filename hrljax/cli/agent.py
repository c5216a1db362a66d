"""`hrljax watch` and `hrljax inspect`, which each visualise one trained agent."""

from pathlib import Path
from typing import Any

import click

from hrljax.cli.values import parse_assignments

_run_directory_argument = click.argument("run_directory", metavar="DIR", type=Path)
_seed_option = click.option(
    "--seed", type=int, help="the agent's seed; default the best of the kept seeds"
)
_where_option = click.option(
    "--where", multiple=True, metavar="KEY=VALUE", help="select a sweep point"
)


@click.command()
@_run_directory_argument
@_seed_option
@_where_option
@click.option("--steps", default=150, show_default=True, help="the number of steps to show")
@click.option("--fps", default=5.0, show_default=True, help="steps per second")
@click.option(
    "--out",
    "output_path",
    type=Path,
    metavar="FILE.gif",
    help="default DIR/watch.gif, or a name with the seed if that file shows another agent",
)
def watch(
    run_directory: Path,
    seed: int | None,
    where: tuple[str, ...],
    steps: int,
    fps: float,
    output_path: Path | None,
) -> None:
    """Write a GIF of a trained agent in its environment."""
    point = parse_assignments("--where", where)

    from hrljax import analysis

    click.echo(
        analysis.watch(run_directory, output_path, seed=seed, where=point, steps=steps, fps=fps)
    )


@click.command()
@_run_directory_argument
@_seed_option
@_where_option
@click.option(
    "--at",
    multiple=True,
    metavar="NAME=N,...",
    help="observed levels to map the policy at, up to four times; default the most frequent",
)
@click.option("--steps", default=5000, show_default=True, help="the length of the rollout")
@click.option(
    "--out", "output_path", type=Path, metavar="FILE.png", help="default DIR/inspect-seedN.png"
)
def inspect(
    run_directory: Path,
    seed: int | None,
    where: tuple[str, ...],
    at: tuple[str, ...],
    steps: int,
    output_path: Path | None,
) -> None:
    """Plot a trained agent's behaviour and action values."""
    point = parse_assignments("--where", where)
    levels: list[dict[str, Any]] = [parse_assignments("--at", text.split(",")) for text in at]

    from hrljax import analysis, load
    from hrljax.analysis.plotting.saving import validate_picture_path

    if output_path:
        validate_picture_path(output_path)
    run = load(run_directory)
    agent = run.creature(run.best_kept(point) if seed is None else seed, point)
    point_suffix = f"-cell{agent.cell}" if run.config["sweep"] else ""
    output_path = output_path or run_directory / f"inspect{point_suffix}-seed{agent.seed}.png"
    figure = analysis.inspect(run, seed=agent.seed, where=point, at=levels, steps=steps)
    analysis.save_picture(figure, output_path)
    click.echo(output_path)
