"""A sweep's final metric as a heat map over two settings, with panels for further settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hrljax.analysis.plotting.style import (
    compute_figure_size,
    finalise_figure,
    get_root_figure,
    new_figure,
    wrap_text,
)
from hrljax.analysis.reporting.ensembles import Ensemble
from hrljax.analysis.reporting.formatting import format_number, format_setting, select_number_format
from hrljax.config.sweep import Sweep, get_listed_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

MAX_PANEL_COUNT = 24
MAX_LABELS_PER_AXIS = 12  # with more values than this, ticks are thinned and values not printed


def get_varied_settings(ensembles: Sequence[Ensemble]) -> Sweep:
    """Return the swept settings that have several values, if all ensembles are of one grid."""
    sweep = ensembles[0].config.sweep
    if len({ensemble.run_name for ensemble in ensembles}) > 1 or get_listed_points(sweep):
        return {}
    return {key: values for key, values in sweep.items() if len(values) > 1}


def count_panels(settings: Sweep) -> int:
    """Count the combinations of the settings after the first two."""
    return math.prod(map(len, list(settings.values())[2:]))


def plot_heat_map(
    ensembles: Sequence[Ensemble],
    values: np.ndarray,
    label: str,
    width: float | None,
    ax: "Axes | None",
) -> "Figure":
    """Plot one value per sweep point, with the first setting as rows and the second as columns."""
    settings = get_varied_settings(ensembles)
    axes = [ax] if ax else _create_axes(settings, width)
    figure = get_root_figure(axes[0])
    row_key, column_key, *panel_keys = settings
    shape = (len(settings[row_key]), len(settings[column_key]), -1)
    has_caveat = [bool(point.list_caveats() or point.diverged_mask.any()) for point in ensembles]
    caveat_mask, values = np.reshape(has_caveat, shape), values.reshape(shape)
    finite_values = values[np.isfinite(values)]
    low, high = (finite_values.min(), finite_values.max()) if finite_values.size else (0, 1)
    combinations = itertools.product(*(settings[key] for key in panel_keys))
    for index, (panel, combination) in enumerate(zip(axes, combinations, strict=True)):
        image = panel.imshow(values[..., index], vmin=low, vmax=high, cmap="cividis", aspect="auto")
        _annotate_values(panel, values[..., index], caveat_mask[..., index], low, high)
        _label_axis(panel.xaxis, column_key, settings[column_key])
        _label_axis(panel.yaxis, row_key, settings[row_key])
        if sum(len(tick.get_text()) + 1 for tick in panel.get_xticklabels()) > 30:
            panel.tick_params("x", labelrotation=45)
        if panel_keys:
            _set_title(panel, dict(zip(panel_keys, combination, strict=True)), settings)
    if any(has_caveat):
        label += "\n* partial, still exploring or diverged"
    figure.colorbar(image, ax=axes, label=label)
    return finalise_figure(axes, [], owns_figure=not ax)


def _count_columns(settings: Sweep) -> int:
    """Return the largest column count, up to 4, that divides the last setting's value count."""
    value_count = min(len(list(settings.values())[-1]), count_panels(settings))
    return max(count for count in range(1, 5) if value_count % count == 0)


def _create_axes(settings: Sweep, width: float | None) -> list["Axes"]:
    column_count = _count_columns(settings)
    row_count = count_panels(settings) // column_count
    size = compute_figure_size((2.7 + 2.3 * column_count, 1.4 + 2.2 * row_count), width)
    figure, _ = new_figure(row_count, column_count, size)
    return figure.axes


def _annotate_values(
    ax: "Axes", values: np.ndarray, caveat_mask: np.ndarray, low: float, high: float
) -> None:
    """Print each value if there is space, with an asterisk for a caveat."""
    number_format = select_number_format(low, high)
    show_values = max(values.shape) <= MAX_LABELS_PER_AXIS
    for (y, x), value in np.ndenumerate(values):
        text = (format_number(value, number_format) or "none") if show_values else ""
        if caveat_mask[y, x]:
            text += "*"
        colour = "white" if value < (low + high) / 2 or value == low == high else "black"
        ax.text(x, y, text, ha="center", va="center", color=colour, fontsize="small")


def _label_axis(axis: "Axis", key: str, values: Sequence[object]) -> None:
    stride = math.ceil(len(values) / MAX_LABELS_PER_AXIS)
    labels = [format_setting(value) for value in values[::stride]]
    axis.set_ticks(range(0, len(values), stride), labels, parse_math=False)
    axis.set_label_text(key, parse_math=False)


def _set_title(ax: "Axes", panel_settings: Mapping[str, object], settings: Sweep) -> None:
    title = " ".join(f"{key}={format_setting(value)}" for key, value in panel_settings.items())
    width_inches = 0.8 * get_root_figure(ax).get_figwidth() / _count_columns(settings)
    ax.set_title(wrap_text(title, width_inches, 8), fontsize="small", parse_math=False)
    ax.label_outer()
