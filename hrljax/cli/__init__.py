"""The command line. Each command parses its arguments, calls the library and prints the result.

Commands import JAX inside their functions, so that `hrljax --help` starts quickly.
"""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn, override

import click

import hrljax
from hrljax.cli.agent import inspect, watch
from hrljax.cli.merge import merge
from hrljax.cli.optimum import optimum
from hrljax.cli.pareto import pareto
from hrljax.cli.report import report
from hrljax.cli.train import train
from hrljax.cli.tune import tune
from hrljax.errors import HrljaxError, create_unknown_name_error
from hrljax.text import escape_lines, escape_unprintable


class _SuggestingGroup(click.Group):
    """A command group that suggests the closest name for an unknown command."""

    @override
    def resolve_command(
        self, context: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not args[0].startswith("-"):
            raise create_unknown_name_error("command", args[0], self.commands)
        return super().resolve_command(context, args)


@click.group(
    cls=_SuggestingGroup,
    commands=[train, tune, merge, report, pareto, inspect, watch, optimum],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(hrljax.__version__)
def commands() -> None:
    """Hierarchical reinforcement learning for conflicting needs, as seed ensembles."""


def program() -> None:
    """Run `main` as the process's entry point, with minimal garbage collection and teardown."""
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        main()
    finally:
        if cores := sys.modules.get("hrljax.engine.backends.cores"):
            cores.stop_workers_at_exit()
        gc.freeze()


def main(args: Sequence[str] | None = None) -> None:
    """Run one command. On an expected error, print one line and exit with a nonzero status.

    The status is 2 for invalid input, 128 plus the signal number for a signal, and otherwise 1.
    """
    sys.path.append(os.getcwd())  # noqa: PTH109  # so that `module:Name` imports the user's files
    signal.signal(signal.SIGTERM, lambda *_: _exit_with_error("terminated", 128 + signal.SIGTERM))
    warnings.formatwarning = lambda message, *_, **__: f"warning: {escape_lines(str(message))}\n"
    try:
        commands.main(args, "hrljax", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _exit_with_error(f"error: {error.format_message()}", 2)
    except HrljaxError as error:
        _exit_with_error(f"error: {error}", 2 if isinstance(error, ValueError) else 1)
    except OSError as error:
        if error.filename:
            _exit_with_error(f"error: cannot use {error.filename}: {error.strerror}", 1)
        sys.stdout = io.StringIO()  # flushing the remaining buffer at exit would fail again
        _exit_with_error(f"error: cannot write the output: {error.strerror}", 1)
    except click.Abort:
        _exit_with_error("interrupted", 128 + signal.SIGINT)


def _exit_with_error(message: str, exit_status: int) -> NoReturn:
    click.echo(escape_unprintable(message.replace("\n", " ")), err=True)
    sys.exit(exit_status)
