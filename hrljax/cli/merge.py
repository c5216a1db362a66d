"""`hrljax merge`."""

from pathlib import Path

import click

import hrljax


@click.command()
@click.argument("run_directories", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--out", "output_directory", required=True, type=Path, metavar="DIR", help="a new directory"
)
def merge(run_directories: tuple[Path, ...], output_directory: Path) -> None:
    """Join saved runs that differ only in their seeds."""
    run = hrljax.merge_runs(*run_directories, out=output_directory)
    click.echo(f"{run!r} in {output_directory}")
