"""The last row of `inspect`: rewards, levels, actions and obeyed sub-agents, step by step."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from hrljax.analysis.inspection.behaviour import Behaviour, split_record
from hrljax.analysis.inspection.panel_style import (
    SubAgentPalette,
    set_category_labels,
    set_row_title,
)
from hrljax.analysis.plotting.colours import MANY_COLOURS
from hrljax.envs import Spec

_MAX_LEGEND_ROWS = 4
_ACTIONS_PER_PANEL = 6  # the labels that fit in a panel of the standard height
_MAX_ACTION_PANEL_SCALE = 5


def compute_timeline_height(spec: Spec) -> float:
    """Compute the row's height in inches, which grows with the number of actions."""
    return 3.0 + 0.8 * _compute_action_panel_scale(spec)


def draw_timeline_row(row: SubFigure, spec: Spec, behaviour: Behaviour) -> None:
    """Draw one panel for each kind of record that the rollout has."""
    steps, palette = behaviour.timeline_steps, SubAgentPalette.create(behaviour)
    step_numbers, levels = steps["step"].values, split_record(steps, "levels")
    heights = (
        [1] * (1 + bool(levels)) + [_compute_action_panel_scale(spec)] + [1] * bool(palette.names)
    )
    axes = row.subplots(len(heights), 1, sharex=True, height_ratios=heights)
    panels = iter(axes)
    _draw_rewards(next(panels), steps)
    if levels:
        _draw_levels(next(panels), step_numbers, levels)
    _draw_actions(next(panels), spec, steps)
    if palette.names:
        _draw_obeyed(next(panels), behaviour, palette)
    axes[-1].set(xlabel="rollout step", xlim=(step_numbers[0] - 0.5, step_numbers[-1] + 0.5))
    axes[-1].locator_params("x", integer=True)
    for ax in axes:
        _add_legend(ax)
    if behaviour.is_episodic:
        set_row_title(row, "The worst episode, step by step")
    else:
        set_row_title(row, "The cycle, step by step" if behaviour.period else "The last steps")


def _compute_action_panel_scale(spec: Spec) -> float:
    return min(max(len(spec.actions) / _ACTIONS_PER_PANEL, 1), _MAX_ACTION_PANEL_SCALE)


def _draw_rewards(ax: Axes, steps: xr.Dataset) -> None:
    step_numbers, rewards = steps["step"].values, steps["reward"].values
    ax.vlines(step_numbers, 0, rewards, color="black")
    ax.axhline(0, color="black", linewidth=0.5)
    ax.set_ylabel("reward")
    events = split_record(steps, "events")
    for colour, (name, counts) in zip(MANY_COLOURS, events.items(), strict=False):
        if counts.any():
            x, y = step_numbers[counts > 0], rewards[counts > 0]
            ax.plot(x, y, "o", color=colour, label=name, clip_on=False)


def _draw_levels(ax: Axes, step_numbers: np.ndarray, levels: dict[str, np.ndarray]) -> None:
    for index, (colour, name) in enumerate(zip(MANY_COLOURS, levels, strict=False)):
        dashes = (4, index % 4) if index % 4 else ()  # so that overlapping lines stay visible
        ax.step(step_numbers, levels[name], where="post", color=colour, label=name, dashes=dashes)
    ax.set_ylabel("levels")


def _draw_actions(ax: Axes, spec: Spec, steps: xr.Dataset) -> None:
    if spec.continuous:
        ax.plot(steps["step"].values, steps["action"], label=spec.actions)
    else:
        ax.plot(steps["step"].values, steps["action"], "s", color="black", markersize=2.5)
        set_category_labels(ax, spec.actions)


def _draw_obeyed(ax: Axes, behaviour: Behaviour, palette: SubAgentPalette) -> None:
    steps, fractions = behaviour.timeline_steps, behaviour.compute_obeyed_fractions()
    indices, (vmin, vmax) = palette.get_obeyed_indices(steps), palette.limits
    x = steps["step"].values + 1  # a step's `obeyed` belongs to the next step's action
    ax.scatter(x, indices, 14, indices, marker="s", cmap=palette.colour_map, vmin=vmin, vmax=vmax)
    labels = [f"{name} ({fractions[name]:.0%})" for name in palette.names]
    set_category_labels(ax, [*labels, "others"] if indices.max() == len(labels) else labels)
    ax.set_ylabel("obeyed")
    ax.yaxis.tick_right()


def _add_legend(ax: Axes) -> None:
    if label_count := len(ax.get_legend_handles_labels()[1]):
        ax.legend(
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            ncols=-(-label_count // _MAX_LEGEND_ROWS),
            frameon=False,
            fontsize=7,
            labelspacing=0.2,
        )
