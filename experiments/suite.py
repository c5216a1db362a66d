"""Train learners with their defaults on every task of the suite, and print normalised scores."""

import sys
from pathlib import Path

import click
import numpy as np
from common import ROOT
from suite_tasks import TASKS, load_references

import hrljax
from hrljax.analysis import estimate
from hrljax.analysis.reporting.report_latex import format_latex
from hrljax.config.blueprint import resolve_learner_class
from hrljax.envs import Binned, OneHot


def train_task(task_name, learner, seeds=8, steps=None, **options):
    """Train on a task. A learner that rejects its observations gets them binned or one-hot.

    Raises `InputError` if the learner applies to neither.
    """
    env, options = TASKS[task_name].create_env(), {"keep": 0} | options
    try:
        return hrljax.train(env, learner, seeds, steps, **options)
    except hrljax.InputError as error:
        if learner.continuous:
            raise
        wrapper = OneHot if env.spec.variables else Binned
        try:
            return hrljax.train(wrapper(env), learner, seeds, steps, **options)
        except hrljax.InputError as wrapped_error:
            raise (error if wrapper is OneHot else wrapped_error) from None


def score_run(task_name, run):
    """Return each seed's normalised score. It is 0 if the seed diverged or ended no episode."""
    references = load_references(task_name)
    if TASKS[task_name].minimises_steps:
        scores = -run.curves["final_episode_steps"]
    else:
        scores = run.curves[f"final_{references.metric}"]
    return references.normalise_score(scores).where(~run.curves["diverged"]).fillna(0)


def estimate_aggregate(scores_by_task):
    """Estimate the mean over tasks. Each seed's mean is one independent sample of it."""
    return estimate(np.mean(list(scores_by_task.values()), axis=0))


def create_rows(task_names, scores_by_learner):
    """Create a row for each task and each aggregate, with a column for each learner."""
    rows = []
    for name in task_names:
        references = load_references(name)
        rows.append(
            {
                "environment": name,
                "0": f"{references.random:.4g}",
                "100": f"{references.optimal:.4g}",
            }
            | {"source of 100": TASKS[name].source}
            | {
                learner: f"{estimate(scores[name]):.1f}" if name in scores else "n/a"
                for learner, scores in scores_by_learner.items()
            }
        )
    formatters = {
        "mean": lambda scores: f"{estimate_aggregate(scores):.1f}",
        "minimum": lambda scores: f"{min(np.mean(sample) for sample in scores.values()):.1f}",
        "environments": lambda scores: f"{len(scores)} of {len(task_names)}",
    }
    for label, format_cell in formatters.items():
        cells = {key: format_cell(s) if s else "n/a" for key, s in scores_by_learner.items()}
        rows.append(dict.fromkeys(rows[0], "") | {"environment": label} | cells)
    return rows


def run_suite(learner_names, task_names, output_directory, **options):
    """Train or resume every run. Return the scores by learner and task, and why any are missing."""
    learners = {name: resolve_learner_class(name)() for name in learner_names}
    scores, notes = {name: {} for name in learners}, []
    for name, learner in learners.items():
        for task_name in task_names:
            print(f"{name} on {task_name}", file=sys.stderr)
            run_directory = output_directory / name.replace(":", "-") / task_name
            try:
                run = train_task(task_name, learner, out=run_directory, **options)
            except hrljax.InputError as error:
                notes.append(f"{name} does not apply to {task_name}: {error}")
            else:
                scores[name][task_name] = score_run(task_name, run).values
    return scores, notes


@click.command(help=__doc__)
@click.argument("learner_names", metavar="LEARNER...", nargs=-1, required=True)
@click.option("--task", "task_names", type=click.Choice(TASKS), multiple=True, help="default all")
@click.option("--seeds", type=click.IntRange(1), default=8, show_default=True)
@click.option("--steps", type=click.IntRange(1), help="default each learner's own")
@click.option("--workers", type=click.IntRange(1), help="default one per core")
@click.option("--out", type=Path, default=ROOT / "runs/suite", help="default runs/suite")
def main(learner_names, task_names, out, **options):
    task_names = task_names or tuple(TASKS)
    try:
        scores, notes = run_suite(learner_names, task_names, out, **options)
    except hrljax.HrljaxError as error:
        raise click.ClickException(str(error)) from None
    rows = create_rows(task_names, scores)
    out.mkdir(parents=True, exist_ok=True)
    latex = format_latex({"Normalised scores, with 95% intervals": rows}, notes)
    (out / "scores.tex").write_text(latex + "\n", "utf-8")
    columns = [[heading, *(row[heading] for row in rows)] for heading in rows[0]]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns)
    lines = ("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
    print(*lines, "", *notes, f"LaTeX: {out / 'scores.tex'}", sep="\n")


if __name__ == "__main__":
    main()
