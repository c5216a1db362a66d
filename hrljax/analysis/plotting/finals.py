"""Plots of final metrics: histograms over seeds, or a heat map of a sweep."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hrljax.analysis.plotting.colours import COLOURS
from hrljax.analysis.plotting.heat_map import (
    MAX_PANEL_COUNT,
    count_panels,
    get_varied_settings,
    plot_heat_map,
)
from hrljax.analysis.plotting.panels import (
    draw_best_known_lines,
    format_curve_label,
    format_ensemble_labels,
    select_panel_curves,
    set_percent_scale,
)
from hrljax.analysis.plotting.style import (
    NARROW_WIDTH,
    compute_figure_size,
    finalise_figure,
    new_figure,
    wrap_if_narrow,
)
from hrljax.analysis.reporting.ensembles import Ensemble, Sources, create_ensembles
from hrljax.analysis.reporting.statistics import (
    STATISTIC_LABELS,
    Estimate,
    estimate,
    validate_statistic,
)
from hrljax.errors import format_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

_PANEL_WIDTH_RATIOS = (2, 1, 1.3)


def plot_finals(
    *runs: Sources,
    statistic: str = "mean",
    histograms: bool = False,
    width: float | None = None,
    search: bool = True,
    ax: "Axes | None" = None,
) -> "Figure":
    """Plot a histogram of each ensemble's final metrics, which shows clusters that a mean hides.

    The metric is the reward per step or, in episodic environments, the return beside any success
    rate and the episode length. Seeds that diverged or ended no episode are counted in the label,
    rank last, and make the mean undefined. A single sweep over two or more settings is plotted as
    a heat map of the primary metric.

    Args:
        *runs: runs, run directories, lists of either, or mappings from names to either.
        statistic: the statistic to mark or to map: `"mean"`, `"median"` or `"iqm"`.
        histograms: whether to plot histograms even for a sweep over two or more settings.
        width: as for `plot_curves`.
        search: whether to search for the best known reward of a survival layout that has none.
        ax: existing axes in which to plot only the first metric, instead of a new figure.

    Returns:
        The figure. Its first axes hold the primary metric.
    """
    ensembles = create_ensembles(*runs)
    validate_statistic(statistic)
    metrics = select_panel_curves(ensembles, None)[: 1 if ax else None]
    settings = get_varied_settings(ensembles)
    max_panel_count = 1 if ax else MAX_PANEL_COUNT
    if not histograms and len(settings) > 1 and count_panels(settings) <= max_panel_count:
        values = [_estimate_metric(point, metrics[0], statistic).value for point in ensembles]
        seeds = format_count(ensembles[0].planned_seed_count, "seed")
        name = format_curve_label(metrics[0], ensembles)
        label = f"final {name}\n({STATISTIC_LABELS[statistic]} of {seeds})"
        return plot_heat_map(ensembles, np.array(values), label, width, ax)
    axes = [ax] if ax else _create_axes(len(metrics), len(ensembles), width)
    handles = _draw_histograms(axes, ensembles, metrics, statistic, search)
    _label_rows(axes[0], ensembles)
    return finalise_figure(axes, handles, owns_figure=not ax)


def _create_axes(panel_count: int, row_count: int, width: float | None) -> list["Axes"]:
    """Create the panels side by side or, in a narrow figure, stacked vertically."""
    ratios = _PANEL_WIDTH_RATIOS[:panel_count]
    width, _ = compute_figure_size((4 + 1.5 * sum(ratios), 1), width)
    height = min(1.2 + 0.7 * row_count, 40)
    if width < NARROW_WIDTH:
        figure, _ = new_figure(panel_count, 1, (width, 0.8 * height * panel_count), sharey=True)
    else:
        figure, _ = new_figure(1, panel_count, (width, height), sharey=True, width_ratios=ratios)
    return figure.axes


def _draw_histograms(
    axes: Sequence["Axes"],
    ensembles: Sequence[Ensemble],
    metrics: Sequence[str],
    statistic: str,
    search: bool,
) -> list["Line2D"]:
    """Draw one panel per metric and one row per ensemble, and return the legend handles."""
    best_known_lines = draw_best_known_lines(ensembles, search, axes[0].axvline)
    for ax, metric in zip(axes, metrics, strict=True):
        is_primary = ax is axes[0]
        samples = [ensemble.get_final_values(metric) for ensemble in ensembles]
        all_values = np.concatenate([*samples, *(line.get_xdata() for line in best_known_lines)])
        bin_edges = np.histogram_bin_edges(
            all_values[~np.isnan(all_values)],
            bins=60 if is_primary else 30,
            range=(0, 1) if metric == "success" else None,
        )
        for row, (ensemble, sample) in enumerate(zip(ensembles, samples, strict=True)):
            centre = _estimate_metric(ensemble, metric, statistic)
            marker = _draw_row(ax, sample, bin_edges, row, centre)
        name = format_curve_label(metric, ensembles)
        label = f"final {name} (histogram over seeds)" if is_primary else name
        ax.set_xlabel(wrap_if_narrow(ax, label, 1.8))
        ax.grid(alpha=0.25)
        if metric == "success":
            set_percent_scale(ax.xaxis, ax.set_xlim)
    marker.set_label(f"{STATISTIC_LABELS[statistic]}, 95% interval")
    return [marker, *best_known_lines]


def _draw_row(
    ax: "Axes", sample: np.ndarray, bin_edges: np.ndarray, row: int, centre: Estimate
) -> "Line2D":
    """Draw one ensemble's histogram and interval, and return the marker of `centre`."""
    counts, _ = np.histogram(sample[~np.isnan(sample)], bin_edges)
    bar_tops = row - 0.7 * counts / counts.max(initial=1)
    ax.stairs(bar_tops, bin_edges, baseline=row, fill=True, color=COLOURS[row % len(COLOURS)])
    ax.plot([centre.low, centre.high], [row + 0.1] * 2, color="black", linewidth=1.2)
    return ax.plot(centre.value, row + 0.1, "o", color="black", markersize=3.5)[0]


def _label_rows(ax: "Axes", ensembles: Sequence[Ensemble]) -> None:
    masks = [ensemble.finished_mask for ensemble in ensembles]
    labels = [
        wrap_if_narrow(ax, label, 1.1) for label in format_ensemble_labels(ensembles, masks, "\n")
    ]
    has_tall_label = any(label.count("\n") > 1 for label in labels)
    ax.set_yticks(
        range(len(ensembles)), labels, va="center" if has_tall_label else "bottom", parse_math=False
    )
    ax.set_ylim(len(ensembles) - 0.7, -0.85)


def _estimate_metric(ensemble: Ensemble, metric: str, statistic: str) -> Estimate:
    """Estimate a statistic of the final values, in which a seed without a value ranks worst."""
    result = estimate(ensemble.compute_imputed_values(metric), statistic=statistic)
    return Estimate(*(field if np.isfinite(field) else np.nan for field in result))
