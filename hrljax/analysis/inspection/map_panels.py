"""The rows of `inspect` that need a map: occupancy with action values, and the policy."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from hrljax.analysis.inspection.behaviour import Behaviour, find_frequent_rows
from hrljax.analysis.inspection.grid_map import GridMap
from hrljax.analysis.inspection.panel_style import (
    SubAgentPalette,
    format_assignments,
    set_category_labels,
    set_row_title,
)
from hrljax.errors import create_unknown_name_error
from hrljax.results.creature import Creature
from hrljax.results.observations import count_visits
from hrljax.results.queries import get_sub_agent_labels, has_action_values
from hrljax.text import escape_unprintable

MAX_POLICY_MAPS = 4
MAX_TABLE_ROWS = 10
MAX_HORIZONTAL_LABEL_CHARACTERS = 50
_COLOUR_BAR_BOUNDS = (1.03, 0.1, 0.04, 0.8)  # as fractions of its map's axes


def draw_occupancy_row(
    row: SubFigure, agent: Creature, behaviour: Behaviour, grid: GridMap
) -> None:
    """Draw the occupancy, the obeyed sub-agents, and Q at the most frequent observation."""
    spec, steps, palette = (
        agent.env.spec,
        behaviour.typical_steps,
        SubAgentPalette.create(behaviour),
    )
    widths = [1, 1, 1.6] if palette.names else [1, 1]
    axes = row.subplots(1, len(widths), width_ratios=widths)
    observations, decisions = steps["decision_observation"].values, behaviour.decision_steps

    visits = count_visits(spec, observations, [grid.y_name, grid.x_name]).values
    percentages = np.where(visits > 0, 100 * (visits / len(observations)), np.nan)
    image = grid.draw_values(axes[0], percentages, "Wistia", vmin=0)
    row.colorbar(image, axes[0].inset_axes(_COLOUR_BAR_BOUNDS), format="%.3g%%")
    source = "\nof the worst episode" if behaviour.is_episodic else " taken"
    axes[0].set_title(f"Occupancy, and the actions{source}")
    if not spec.continuous:
        is_taken = np.zeros((*grid.shape, len(spec.actions)), bool)
        cells = grid.get_cell_indices(decisions["decision_observation"].values)
        is_taken[*cells, decisions["next_action"].values] = True
        grid.draw_actions(axes[0], is_taken)

    if palette.names:
        counts = np.zeros((*grid.shape, len(palette.names) + 1))
        cells = grid.get_cell_indices(observations)
        np.add.at(counts, (*cells, palette.get_obeyed_indices(steps)), 1)
        colour_indices = np.where(visits > 0, counts.argmax(-1), np.nan)
        grid.draw_values(axes[1], colour_indices, palette.colour_map, *palette.limits)
        axes[1].set_title("The most obeyed sub-agent in each cell")

    (observation,) = find_frequent_rows(decisions["decision_observation"].values, 1)
    _draw_action_values(axes[-1], agent, observation, palette)


def draw_policy_row(
    row: SubFigure,
    agent: Creature,
    behaviour: Behaviour,
    grid: GridMap,
    requested_slices: Sequence[Mapping[str, int]],
) -> None:
    """Draw the greedy actions and the maximum value in each cell, for a few slices of the state.

    A slice fixes the variables that are not on the map. By default the most frequent are drawn.
    """
    spec, has_values, names = agent.env.spec, has_action_values(agent), grid.other_names
    for name in {name for fixed in requested_slices for name in fixed} - set(names):
        raise create_unknown_name_error("variable to hold fixed", name, names)
    observed, decided = (
        grid.select_variables(steps["decision_observation"].values, names)
        for steps in (behaviour.typical_steps, behaviour.decision_steps)
    )
    frequent = find_frequent_rows(decided, 1) + find_frequent_rows(observed, MAX_POLICY_MAPS)
    defaults = [dict(zip(names, values, strict=True)) for values in dict.fromkeys(frequent)]
    slices = [{**defaults[0], **fixed} for fixed in requested_slices] or defaults[:MAX_POLICY_MAPS]

    for ax, fixed in zip(row.subplots(1, len(slices), squeeze=False)[0], slices, strict=True):
        if has_values:
            values = agent.values(**fixed).transpose(grid.y_name, grid.x_name, ...).values
            max_values = values.max(-1)
            # Unvisited pairs keep their initial value, which would dominate the colour scale.
            limits = np.quantile(max_values[~grid.walls], [0.1, 0.9])
            image = grid.draw_values(ax, max_values, "summer", *limits)
            row.colorbar(image, ax.inset_axes(_COLOUR_BAR_BOUNDS), extend="both", format="%.4g")
            grid.draw_actions(ax, values == max_values[..., None])
        else:
            grid.draw_values(ax, np.full(grid.shape, np.nan))
            if not spec.continuous:
                policy = agent.policy(**fixed).transpose(grid.y_name, grid.x_name).values
                grid.draw_actions(ax, policy[..., None] == np.arange(len(spec.actions)))
        if fixed:
            fraction = (observed == list(fixed.values())).all(1).mean()
            ax.set_title(f"{format_assignments(fixed, 36)}\n({fraction:.0%} of steps)")
    if has_values:
        set_row_title(row, "Greedy actions, ties included, over the maximum action value")
    else:
        set_row_title(row, "Greedy actions, as at the start of an episode")


def _draw_action_values(
    ax: Axes, agent: Creature, observation: tuple[int, ...], palette: SubAgentPalette
) -> None:
    """Draw Q at one observation: a table if there are sub-agents, or else a dot plot."""
    spec, title = agent.env.spec, "Q at the modal observation"
    if len(get_sub_agent_labels(agent)) > 1:
        if _draw_sub_agent_table(ax, agent, observation, palette):
            title += "; boxed: minimum variance"
    elif has_action_values(agent):
        ax.plot(agent.values(observation), range(len(spec.actions)), "o", color="black")
        ax.grid(alpha=0.25)
        set_category_labels(ax, spec.actions)
    else:
        ax.set_axis_off()
        return
    assignments = format_assignments(dict(zip(spec.names, observation, strict=True)), 52)
    ax.set_title(f"{title}\n{assignments}")


def _draw_sub_agent_table(
    ax: Axes, agent: Creature, observation: tuple[int, ...], palette: SubAgentPalette
) -> bool:
    """Tabulate Q for the most relevant sub-agents, and return whether any entries are boxed.

    For each action, the entry of the sub-agent with the minimum variance is boxed.
    """
    actions, opinions = agent.env.spec.actions, agent.opinions(observation)
    q, labels = opinions["q"], opinions["sub_agent"].values
    has_variance = "variance" in opinions
    min_variance_names = list(labels[opinions["variance"].values.argmin(0)]) if has_variance else []
    obeyed_names = [name for name in palette.names if name in labels]
    names_by_range = labels[np.argsort(-np.ptp(q.values, axis=1), kind="stable")]
    names = list(dict.fromkeys([*min_variance_names, *obeyed_names, *names_by_range]))
    names = names[:MAX_TABLE_ROWS]

    table = np.vstack([q.sel(sub_agent=names), agent.values(observation)])
    ranges = np.ptp(table, axis=1, keepdims=True)
    shades = (table - table.min(1, keepdims=True)) / np.where(ranges > 0, ranges, 1)
    ax.imshow(shades, cmap="Greens", vmin=0, vmax=2, aspect="auto")
    for (index, action), value in np.ndenumerate(table):
        is_boxed = (
            has_variance and index < len(names) and names[index] == min_variance_names[action]
        )
        box = {"fill": False, "pad": 2} if is_boxed else None
        text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        ax.text(action, index, text, ha="center", va="center", fontsize=7, bbox=box)
    ax.axhline(len(names) - 0.5, color="black", linewidth=1)
    ax.set_xticks(range(len(actions)), list(map(escape_unprintable, actions)), parse_math=False)
    if sum(map(len, actions)) > MAX_HORIZONTAL_LABEL_CHARACTERS:
        ax.tick_params("x", labelrotation=90)
    set_category_labels(ax, [*names, "combined"])
    for tick_label, name in zip(ax.get_yticklabels(), names, strict=False):
        tick_label.set_color(palette.get_label_colour(name))
    return has_variance
