"""`hrljax pareto`."""

import json
from pathlib import Path

import click

from hrljax.cli.values import parse_value
from hrljax.errors import InputError


@click.command()
@click.argument("run_directories", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--reference", metavar="[X,Y]", help="each objective's lower bound, for the hypervolume"
)
@click.option("--plot", "plot_path", type=Path, metavar="FILE.png", help="plot the fronts")
@click.option(
    "--objective",
    "objectives",
    multiple=True,
    metavar="NAME",
    help="an objective to plot; default all",
)
@click.option("--width", type=float, metavar="INCHES", help="the plot's width; 3.3 is one column")
@click.option("--json", "as_json", is_flag=True, help="print the result as JSON")
def pareto(
    run_directories: tuple[Path, ...],
    reference: str | None,
    plot_path: Path | None,
    objectives: tuple[str, ...],
    width: float | None,
    as_json: bool,
) -> None:
    """Show the Pareto front of each saved sweep."""
    if (objectives or width is not None) and not plot_path:
        raise InputError("--objective and --width apply to the plot: add --plot FILE.png")

    from hrljax import analysis
    from hrljax.analysis.plotting.saving import validate_picture_path
    from hrljax.analysis.reporting.formatting import convert_to_json_records
    from hrljax.fields import Number
    from hrljax.settings.validation import validate_value

    if plot_path:
        validate_picture_path(plot_path)
    parsed_reference = None if reference is None else parse_value(reference)
    bounds = validate_value("--reference", list[Number] | None, parsed_reference)
    has_unique_names = len({path.name for path in run_directories}) == len(run_directories)
    fronts = [
        analysis.compute_pareto_front(path, None if has_unique_names else path.as_posix())
        for path in run_directories
    ]
    volumes = [None if bounds is None else front.estimate_hypervolume(bounds) for front in fronts]
    if plot_path:
        figure = analysis.plot_pareto_front(*fronts, objectives=objectives or None, width=width)
        analysis.save_picture(figure, plot_path)
    if as_json:
        import pandas as pd

        records = [
            {
                "run": front.name,
                "points": convert_to_json_records(front.points),
                "hypervolume": volume and convert_to_json_records(pd.DataFrame([volume]))[0],
            }
            for front, volume in zip(fronts, volumes, strict=True)
        ]
        click.echo(json.dumps(records))
        return
    blocks = (
        f"{front}\nHypervolume [95% CI]: {volume:.5g}" if volume else str(front)
        for front, volume in zip(fronts, volumes, strict=True)
    )
    click.echo("\n\n".join(blocks))
