"""The summary line and the progress bar of a run, both on stderr."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec

from hrljax.engine.backends.base import Backend
from hrljax.engine.plan import Plan
from hrljax.errors import format_bytes, format_count
from hrljax.storage.checkpoint import Checkpoint


@contextlib.contextmanager
def show_progress(
    summary: str, checkpoint: Checkpoint, enabled: bool | None
) -> Iterator[Callable[[int, str], None] | None]:
    """Print `summary`, and yield a function that updates the bar, or None if there is no bar.

    That function takes the count of new agent-steps and a status.
    If `enabled` is None, output is shown only in a terminal or a notebook.
    """
    is_notebook = "ipykernel" in sys.modules
    if enabled is None:
        enabled = sys.stderr.isatty() or is_notebook
    if enabled:
        print(summary, file=sys.stderr)
    if not (enabled and (find_spec("ipywidgets") if is_notebook else sys.stderr.isatty())):
        yield None
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    status_column = progress.TextColumn("{task.description}")
    stderr, initial_steps = console.Console(stderr=True), checkpoint.completed_steps
    with progress.Progress(
        *columns, status_column, console=stderr, transient=True, refresh_per_second=4
    ) as bar:
        task = bar.add_task("", total=checkpoint.total_steps, completed=initial_steps)
        yield lambda steps, status: bar.update(
            task, completed=initial_steps + steps, description=status
        )


def format_summary(plan: Plan, checkpoint: Checkpoint, backend: Backend, worker_count: int) -> str:
    """Describe what is about to be trained, on what hardware, and where it is saved."""
    config, experiment = plan.config, plan.experiment
    points = f"{len(experiment.points):,} sweep points × " if config.sweep else ""
    text = (
        f"Training {config.describe_subject()}: {points}"
        f"{format_count(len(experiment.seeds), 'seed')} × {format_count(config.steps, 'step')}, "
        f"on {format_count(worker_count, backend.worker_label)} at width {config.width:,}"
    )
    if plan.fallback_reason:
        text += f", with XLA because {plan.fallback_reason} rules out the fused kernel"
    text += ", with the fused kernel; " if plan.kernel == "fused" else "; "
    if not (output_directory := experiment.options.out):
        return text + "nothing is saved to disk."
    disk_bytes = plan.estimate_disk_bytes(worker_count)
    text += f"up to {format_bytes(disk_bytes)} of disk in {output_directory}."
    if checkpoint.completed_steps:
        text += f" Resuming at {checkpoint.completed_steps / checkpoint.total_steps:.0%}."
    if checkpoint.restart_count:
        text += f" {format_count(checkpoint.restart_count, 'agent')} must be retrained."
    return text
