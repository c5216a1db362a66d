"""`hrljax report`."""

from pathlib import Path
from typing import Literal

import click

from hrljax.errors import InputError


@click.command()
@click.argument("run_directories", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--threshold",
    type=float,
    help="a seed below this reward per step counts as failed; default 5% of the best known",
)
@click.option("--all", "all_rows", is_flag=True, help="print every row of a long report")
@click.option("--json", "as_json", is_flag=True, help="print summaries and comparisons as JSON")
@click.option("--csv", "as_csv", is_flag=True, help="print the summaries as CSV")
@click.option("--comparisons", is_flag=True, help="print the comparisons as CSV")
@click.option("--latex", "as_latex", is_flag=True, help="print the tables as LaTeX")
@click.option("--no-search", is_flag=True, help="do not solve or search a new environment")
@click.option("--import-code", is_flag=True, help="import your own environment, to solve it")
@click.option(
    "--curves", "curves_path", type=Path, metavar="FILE.png", help="plot the learning curves"
)
@click.option("--show", "curve", metavar="CURVE", help="the curve to plot, such as episode_steps")
@click.option(
    "--by",
    "x_axis",
    type=click.Choice(["step", "episode"]),
    help="the x axis of --curves; default step",
)
@click.option(
    "--finals", "finals_path", type=Path, metavar="FILE.png", help="plot the seeds' final metrics"
)
@click.option(
    "--histograms", is_flag=True, help="plot --finals as histograms, not as a sweep's heat map"
)
@click.option(
    "--statistic",
    type=click.Choice(["mean", "median", "iqm"]),
    help="the statistic to plot; iqm is the interquartile mean; default mean",
)
@click.option("--width", type=float, metavar="INCHES", help="the plots' width; 3.3 is one column")
def report(
    run_directories: tuple[Path, ...],
    threshold: float | None,
    all_rows: bool,
    as_json: bool,
    as_csv: bool,
    comparisons: bool,
    as_latex: bool,
    no_search: bool,
    import_code: bool,
    curves_path: Path | None,
    curve: str | None,
    x_axis: Literal["step", "episode"] | None,
    finals_path: Path | None,
    histograms: bool,
    statistic: Literal["mean", "median", "iqm"] | None,
    width: float | None,
) -> None:
    """Summarise and compare saved runs."""
    as_csv = as_csv or comparisons
    if as_json and as_csv:
        raise InputError("choose JSON or CSV, not both")
    if as_latex and (as_json or as_csv):
        raise InputError("choose LaTeX, JSON or CSV, not two of them")
    if (statistic or width is not None) and not (curves_path or finals_path):
        raise InputError("--statistic and --width apply to plots: add --curves or --finals FILE")
    if histograms and not finals_path:
        raise InputError("--histograms applies to the final metrics: add --finals FILE.png")
    if curves_path and curves_path == finals_path:
        raise InputError(f"--curves and --finals should be two files, not both {curves_path}")
    if x_axis and not curves_path:
        raise InputError("--by is the x axis of the learning curves: add --curves FILE.png")

    from hrljax import analysis, load
    from hrljax.analysis.plotting.saving import validate_picture_path

    for path in filter(None, (curves_path, finals_path)):
        validate_picture_path(path)
    runs = [load(run_directory) for run_directory in run_directories]
    search, statistic = not no_search, statistic or "mean"
    summary = analysis.report(*runs, threshold=threshold, search=search, import_code=import_code)
    if curves_path:
        figure = analysis.plot_curves(
            *runs, curve=curve, by=x_axis or "step", statistic=statistic, width=width, search=search
        )
        analysis.save_picture(figure, curves_path)
    if finals_path:
        figure = analysis.plot_finals(
            *runs, histograms=histograms, statistic=statistic, width=width, search=search
        )
        analysis.save_picture(figure, finals_path)
    if as_latex:
        click.echo(summary.to_latex())
    elif as_csv:
        click.echo(summary.to_csv(comparisons), nl=False)
    else:
        click.echo(summary.to_json() if as_json else summary.to_text(all_rows))
