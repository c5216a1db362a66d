"""`inspect`: one figure that shows what a trained agent does, and why."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hrljax.analysis.inspection.agents import has_diverged, select_agent
from hrljax.analysis.inspection.behaviour import Behaviour
from hrljax.analysis.reporting.ensembles import Source, create_ensembles, select_metric
from hrljax.analysis.reporting.formatting import format_setting
from hrljax.errors import InputError
from hrljax.fields import ensure_list
from hrljax.results.creature import Creature
from hrljax.results.run import Run
from hrljax.text import escape_lines

if TYPE_CHECKING:  # matplotlib is slow to import, so `inspect` imports the panels on demand
    from matplotlib.figure import Figure

MAX_MAP_CELLS = 10_000
MAX_OTHER_SEEDS = 11  # whose final results are listed


def inspect(
    source: Creature | Source,
    *,
    seed: int | None = None,
    where: Mapping[str, object] | None = None,
    at: Mapping[str, int] | Sequence[Mapping[str, int]] = (),
    steps: int = 5000,
) -> "Figure":
    """Draw an overview of a trained agent, from a greedy rollout with learning off.

    The figure shows the time spent in each cell and the sub-agent obeyed there, the policy and the
    values on the map, the sub-agents' action values, and the agent's limit cycle or worst episode.
    Panels that do not apply to the environment or the learner are omitted.

    Args:
        source: a `Creature`, a `Run`, or a run directory.
        seed: the seed of one of the run's kept agents. The default is the best.
        where: in a sweep, the value of each swept setting.
        at: the observed values at which to draw the policy, such as `{"health": 4}`, or a list of
            up to four such mappings. Omitted variables take their most frequent values.
        steps: the length of the rollout.

    Returns:
        The figure.
    """
    from hrljax.analysis.inspection import map_panels
    from hrljax.analysis.inspection.grid_map import GridMap
    from hrljax.analysis.inspection.timeline_panels import (
        compute_timeline_height,
        draw_timeline_row,
    )

    agent, run = select_agent(source, seed, where)
    notes = [] if run is None else _describe_training(run, agent, where or {})
    spec, slices = agent.env.spec, [dict(fixed) for fixed in ensure_list(at) if fixed]
    if len(slices) > map_panels.MAX_POLICY_MAPS:
        raise InputError(
            f"at should list at most {map_panels.MAX_POLICY_MAPS} maps, not {len(slices)}"
        )
    if has_diverged(agent):
        notes.append("It diverged: its tables contain NaN.")

    behaviour = Behaviour.record(agent, steps)
    grid = GridMap(agent.env, behaviour.rollout.isel(step=-1)) if len(spec.variables) > 1 else None
    if grid is None or math.prod(grid.shape) > MAX_MAP_CELLS:
        reason = "is too large to map" if grid else "has no two observed variables to map"
        if slices:
            raise InputError(f"at selects the policy maps, but this environment {reason}")
        grid, notes = None, [*notes, f"This environment {reason}."]

    paragraphs = [["The agent acts greedily, with learning off.", *behaviour.summarise()], notes]
    height = compute_timeline_height(spec)
    figure = _create_figure(agent, paragraphs, [3.5, 3.7, height] if grid else [height])
    if grid:
        map_panels.draw_occupancy_row(figure.subfigs[1], agent, behaviour, grid)
        map_panels.draw_policy_row(figure.subfigs[2], agent, behaviour, grid, slices)
    draw_timeline_row(figure.subfigs[-1], spec, behaviour)
    _set_font_sizes(figure)
    _escape_texts(figure)
    return figure


def _describe_training(run: Run, agent: Creature, where: Mapping[str, object]) -> list[str]:
    """Return sentences on the agent's final result in training, and on its run."""
    ensemble = create_ensembles(run)[agent.cell]
    metric, best_known = select_metric([ensemble]), ensemble.env.get_best_known_reward(search=False)
    other_seeds = [seed for seed in run.kept if seed != agent.seed][:MAX_OTHER_SEEDS]
    finals = ensemble.curves[f"final_{metric}"].sel(seed=[agent.seed, *other_seeds]).values
    result, *other_results = ("none" if np.isnan(value) else f"{value:.4g}" for value in finals)
    sentences = [f"In training its final {metric.replace('_', ' ')} was {result}."]
    if np.isfinite(best_known):
        sentences.append(f"The best known is {best_known:.1f}.")
    if other_seeds:
        pairs = zip(other_seeds, other_results, strict=True)
        listed = ", ".join(f"{value} (seed {seed})" for seed, value in pairs)
        sentences.append(f"Other kept agents: {listed}.")
    settings = [f"{key}={format_setting(value)}" for key, value in where.items()]
    if remarks := settings + ensemble.list_caveats():
        sentences.append(f"Its run: {'; '.join(remarks)}.")
    return sentences


def _create_figure(
    agent: Creature, paragraphs: list[list[str]], row_heights: list[float]
) -> "Figure":
    """Create a figure whose subfigures are a header with the text, and then the empty rows."""
    from hrljax.analysis.plotting.figure import TrueTypeFigure

    lines = [line for sentences in paragraphs for line in textwrap.wrap(" ".join(sentences), 160)]
    heights = [0.35 + 0.22 * len(lines), *row_heights]
    figure = TrueTypeFigure(figsize=(13, sum(heights)), layout="constrained", dpi=110)
    figure.subfigures(len(heights), 1, height_ratios=heights)
    header = figure.subfigs[0]
    title = (
        f"{type(agent.learner).__name__} in {type(agent.env).__name__}, "
        f"seed {agent.seed}, after {agent.step:,} steps"
    )
    header.text(0.01, 0.93, title, weight="bold", fontsize=13, va="top")
    header.text(0.01, 1 - 0.37 / heights[0], "\n".join(lines), va="top")
    return figure


def _set_font_sizes(figure: "Figure") -> None:
    colour_bars = [child for ax in figure.axes for child in ax.child_axes]
    for ax in [*figure.axes, *colour_bars]:
        ax.tick_params(labelsize=8)
        ax.title.set_fontsize(9)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(8)


def _escape_texts(figure: "Figure") -> None:
    """Show every text literally, since users name the variables, actions and records."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set(text=escape_lines(text.get_text()), parse_math=False)
