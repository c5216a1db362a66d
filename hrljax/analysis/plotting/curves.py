"""Plots of learning curves with confidence bands."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from hrljax.analysis.plotting.colours import COLOURS
from hrljax.analysis.plotting.panels import (
    GREEDY_PREFIX,
    draw_best_known_lines,
    format_curve_label,
    format_ensemble_labels,
    select_panel_curves,
    set_percent_scale,
)
from hrljax.analysis.plotting.series import (
    Series,
    compute_episode_series,
    compute_step_series,
    split_by_label,
)
from hrljax.analysis.plotting.style import (
    compute_figure_size,
    finalise_figure,
    is_narrow,
    new_figure,
    wrap_if_narrow,
)
from hrljax.analysis.reporting.bands import compute_band
from hrljax.analysis.reporting.ensembles import Sources, create_ensembles
from hrljax.analysis.reporting.statistics import STATISTIC_LABELS, validate_statistic
from hrljax.errors import InputError, create_unknown_name_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

_LINE_STYLES = ("-", "--", ":", "-.")
_PANEL_HEIGHTS = (3.2, 1.3, 1.8)  # inches
_INCOMPLETE_LABEL = "only some seeds have a value"


def plot_curves(
    *runs: Sources,
    curve: str | None = None,
    by: Literal["step", "episode"] = "step",
    edges: Sequence[int] | None = None,
    points: int = 200,
    seeds: int = 0,
    statistic: str = "mean",
    width: float | None = None,
    search: bool = True,
    ax: "Axes | None" = None,
) -> "Figure":
    """Plot each ensemble's mean learning curve, with its 95% t interval as a band.

    Where only some seeds have a value, as when the others diverged or ended no episode, their mean
    is dotted and has no band.

    Args:
        *runs: runs, run directories, lists of either, or mappings from names to either.
        curve: any curve over windows or greedy evaluations. The default is `reward` or, in
            episodic environments, the return and the episode length. In an environment with a
            goal, any episode metric is plotted with the success rate. A record with labels, such
            as `reward_parts` or `obeyed`, gets a line for each of its seven largest entries.
        by: the unit of the x axis, `"step"` or `"episode"`.
        edges: with `by="episode"`, the episode numbers that bound the bins, from 0.
        points: the maximum number of points. Adjacent windows or bins are pooled to meet it.
        seeds: the number of individual seeds to plot as well, as faint lines.
        statistic: `"mean"`, `"median"` or `"iqm"` (interquartile mean), as in `estimate`.
        width: the figure's width in inches. Below 5, as for a paper's column, fonts are smaller.
        search: whether to search for the best known reward of a survival layout that has none.
        ax: existing axes in which to plot only the first curve, instead of a new figure.

    Returns:
        The figure. Its first axes hold the primary curve and the legend.
    """
    from matplotlib.ticker import EngFormatter

    validate_statistic(statistic)
    if by not in ("step", "episode"):
        raise create_unknown_name_error("axis", by, ("step", "episode"))
    if edges is not None and by == "step":
        raise InputError('edges are episode numbers, so they require by="episode"')
    compute_series = (
        functools.partial(compute_step_series, max_points=points)
        if by == "step"
        else functools.partial(compute_episode_series, max_points=points, edges=edges)
    )
    ensembles = [
        labelled
        for ensemble in create_ensembles(*runs)
        for labelled in split_by_label(ensemble, curve, len(COLOURS))
    ]
    names = select_panel_curves(ensembles, curve)[: 1 if ax else None]
    axes = [ax] if ax else _create_axes(len(names), width)
    labels = format_ensemble_labels(ensembles, [item.started_mask for item in ensembles], " ")

    incomplete_handles: list[Line2D] = []
    for panel, name in zip(axes, names, strict=True):
        all_series = [compute_series(ensemble, name) for ensemble in ensembles]
        handles = []  # the lines look the same in every panel, so the legend uses the last
        for index, (series, label) in enumerate(zip(all_series, labels, strict=True)):
            handles.append(_draw_series(panel, series, name, index, seeds, statistic))
            handles[-1].set_label(label)
        if any(np.isfinite(series.values[:, ~series.is_complete]).any() for series in all_series):
            incomplete_handles = panel.plot([], [], ":", color="grey", label=_INCOMPLETE_LABEL)
        _configure_panel(panel, name, max(all_series[-1].x, default=1))
        _set_y_label(panel, format_curve_label(name, ensembles), statistic, panel is axes[0])
    handles += incomplete_handles
    if names[0].removeprefix(GREEDY_PREFIX) == "reward":
        handles += draw_best_known_lines(ensembles, search, axes[0].axhline)
    axes[-1].set_xlabel(by)
    axes[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    return finalise_figure(axes, handles, owns_figure=not ax)


def _create_axes(panel_count: int, width: float | None) -> list["Axes"]:
    heights = _PANEL_HEIGHTS[:panel_count]
    size = compute_figure_size((7, 0.8 + sum(heights)), width)
    figure, _ = new_figure(panel_count, 1, size, sharex=True, height_ratios=heights)
    return figure.axes


def _draw_series(
    ax: "Axes", series: Series, curve: str, index: int, seed_count: int, statistic: str
) -> "Line2D":
    """Draw the ensemble at `index` and its first `seed_count` seeds, and return the main line."""
    colour = COLOURS[index % len(COLOURS)]
    line_style = _LINE_STYLES[index // len(COLOURS) % len(_LINE_STYLES)]
    x, values, is_complete = series
    centre, low, high = compute_band(values, statistic)
    if curve.endswith("episode_steps"):  # keep the band positive on the logarithmic axis
        low = np.maximum(low, np.nanmin(values, initial=np.inf))
    ax.plot(x, values[:seed_count].T, color=colour, alpha=0.3, linewidth=0.6)
    has_value = ~np.isnan(centre)
    if not is_complete.all():
        ax.plot(x[has_value], centre[has_value], ":", color=colour, linewidth=1)
    is_solid = is_complete & has_value
    ax.fill_between(x, low, high, is_solid, color=colour, alpha=0.2, linewidth=0)
    # A line through a single point is invisible, so isolated points get a marker.
    padded = np.pad(is_solid, 1)
    is_isolated = is_solid & ~padded[:-2] & ~padded[2:]
    ax.plot(x[is_isolated], centre[is_isolated], ".", color=colour, markersize=3)
    solid_values, marker = np.where(is_solid, centre, np.nan), "o" if len(x) < 10 else ""
    return ax.plot(x, solid_values, color=colour, linestyle=line_style, marker=marker)[0]


def _configure_panel(ax: "Axes", curve: str, max_x: float) -> None:
    """Set the grid and the y scale of a drawn panel, or mark the panel as empty."""
    has_data = np.isfinite(ax.dataLim.intervaly).all()
    if not has_data:
        ax.set(xlim=(0, max_x), yticks=[])
        ax.text(0.5, 0.5, "no seed has a value", ha="center", transform=ax.transAxes)
    if curve.removeprefix(GREEDY_PREFIX) == "success":
        set_percent_scale(ax.yaxis, ax.set_ylim)
    elif curve.endswith("episode_steps") and has_data:
        ax.set_yscale("log")
    ax.grid(alpha=0.25)


def _set_y_label(ax: "Axes", label: str, statistic: str, is_primary: bool) -> None:
    """Label the y axis. Only the primary panel names the statistic."""
    if is_primary:
        separator = "\n" if is_narrow(ax) or statistic == "iqm" else " "
        label += f"{separator}({STATISTIC_LABELS[statistic]}, 95% interval)"
    ax.set_ylabel(wrap_if_narrow(ax, label, 1.4 if is_primary else 0.8), parse_math=False)
