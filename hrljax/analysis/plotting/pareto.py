"""Pareto fronts, with a panel for each pair of objectives."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hrljax.analysis.plotting.colours import MANY_COLOURS
from hrljax.analysis.plotting.style import compute_figure_size, finalise_figure, new_figure
from hrljax.analysis.reporting.pareto import ParetoFront
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.text import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_OBJECTIVES, _MAX_COLUMNS = 4, 3


def plot_pareto_front(
    *fronts: ParetoFront,
    objectives: Sequence[str] | None = None,
    exact: ArrayLike | None = None,
    width: float | None = None,
) -> "Figure":
    """Plot each sweep point's mean objectives with 95% intervals. A dominated point is hollow.

    Args:
        *fronts: results of `compute_pareto_front` that have the same objectives.
        objectives: two to four objectives to show. The default is all.
        exact: a known front, `[points, objectives]`, such as that of `solve_pareto_front`.
        width: the figure's width, in inches.

    Returns:
        The figure.
    """
    if not fronts or not all(isinstance(front, ParetoFront) for front in fronts):
        raise InputError("plot_pareto_front takes one or more results of compute_pareto_front")
    if len({(front.objectives, front.is_episodic) for front in fronts}) > 1:
        raise InputError("the fronts should have the same objectives")
    names = fronts[0].objectives
    shown_names = names if objectives is None else objectives
    for name in set(shown_names) - set(names):
        raise create_unknown_name_error("objective", name, names)
    if not 2 <= len(shown_names) <= _MAX_OBJECTIVES:
        raise InputError(
            f"a plot shows 2 to {_MAX_OBJECTIVES} objectives, not {len(shown_names)}: select them "
            "with objectives (--objective)"
        )
    if exact is not None and np.shape(exact)[1:] != (len(names),):
        raise InputError(f"exact should be [points, {len(names)}], not {list(np.shape(exact))}")

    pairs = list(itertools.combinations(shown_names, 2))
    column_count = min(len(pairs), _MAX_COLUMNS)
    row_count = len(pairs) // column_count
    size = compute_figure_size((6, 4) if len(pairs) == 1 else (10, 3.2 * row_count), width)
    axes = new_figure(row_count, column_count, size, squeeze=False)[1].ravel().tolist()
    unit = "return" if fronts[0].is_episodic else "reward per step"
    for ax, pair in zip(axes, pairs, strict=True):
        handles = [
            _draw_front(ax, front, pair, colour)
            for front, colour in zip(fronts, itertools.cycle(MANY_COLOURS))
        ]
        if exact is not None:
            x, y = (np.asarray(exact)[:, names.index(name)] for name in pair)
            handles += ax.plot(x, y, "D", color="0.6", fillstyle="none", ms=9, label="exact front")
        for set_label, name in zip((ax.set_xlabel, ax.set_ylabel), pair, strict=True):
            set_label(f"{escape_unprintable(name)} ({unit})", parse_math=False)
    return finalise_figure(axes, handles, owns_figure=True)


def _draw_front(ax: "Axes", front: ParetoFront, pair: Sequence[str], colour: str) -> "Artist":
    """Draw one run's points, and return its legend handle."""
    (x, x_low, x_high), (y, y_low, y_high) = (front.get_estimates(name).T for name in pair)
    is_on_front = front.points["on_front"].to_numpy()
    ax.hlines(y, x_low, x_high, colour, linewidth=1, alpha=0.6)
    ax.vlines(x, y_low, y_high, colour, linewidth=1, alpha=0.6)
    ax.plot(x[~is_on_front], y[~is_on_front], "o", color=colour, markerfacecolor="white", ms=5)
    return ax.plot(x[is_on_front], y[is_on_front], "o", color=colour, ms=5, label=front.name)[0]
