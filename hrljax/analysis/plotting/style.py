"""The common style of the plots: figure sizes, font sizes, and a legend outside the axes."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from hrljax.fields import Number
from hrljax.settings.validation import validate_value

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NARROW_WIDTH = 5  # inches; a narrower figure uses the small font
SMALL_FONT_SIZE = 7.5  # points
_POINTS_PER_INCH = 72
_CHARACTER_WIDTH = 0.58  # of an average character, as a fraction of the font size


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 4.2), **options: Any
) -> tuple["Figure", Any]:
    """Create an empty figure in the style of the library's plots.

    Args:
        rows: the number of rows of axes.
        columns: the number of columns of axes.
        size: the width and height, in inches.
        **options: keyword arguments of `matplotlib.figure.Figure.subplots`, such as `sharex`.

    Returns:
        The figure, and its single `Axes` or an array of them.
    """
    from hrljax.analysis.plotting.figure import TrueTypeFigure

    figure = TrueTypeFigure(figsize=size, layout="constrained", dpi=120)
    axes = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def compute_figure_size(
    default_size: tuple[float, float], width: float | None
) -> tuple[float, float]:
    """Scale `default_size` to `width`. The height scales sublinearly, as the font size does."""
    width = validate_value("width", Annotated[Number, Field(ge=2, le=100)] | None, width)
    if width is None:
        return default_size
    default_width, default_height = default_size
    return width, default_height * (width / default_width) ** 0.7


def get_root_figure(ax: "Axes") -> "Figure":
    """Return the top-level figure of `ax`, which may be in a subfigure."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def is_narrow(ax: "Axes") -> bool:
    """Return whether the figure of `ax` is narrower than `NARROW_WIDTH`."""
    return get_root_figure(ax).get_figwidth() < NARROW_WIDTH


def wrap_text(text: str, width_inches: float, font_size: float) -> str:
    """Wrap each line of `text` to approximately `width_inches`."""
    line_length = max(int(width_inches * _POINTS_PER_INCH / (_CHARACTER_WIDTH * font_size)), 8)
    return "\n".join(textwrap.fill(line, line_length) for line in text.split("\n"))


def wrap_if_narrow(ax: "Axes", text: str, width_inches: float) -> str:
    """Wrap a label of `ax` for the small font if its figure is narrow."""
    return wrap_text(text, width_inches, SMALL_FONT_SIZE) if is_narrow(ax) else text


def finalise_figure(
    axes: Sequence["Axes"], legend_handles: Sequence["Artist"], owns_figure: bool
) -> "Figure":
    """Add the legend and return the figure. A caller's figure keeps its size and its fonts."""
    figure = get_root_figure(axes[0])
    if owns_figure:
        for ax in filter(is_narrow, figure.axes):
            _shrink_fonts(ax)
    if legend_handles:
        _add_legend(axes, legend_handles, owns_figure)
    return figure


def _shrink_fonts(ax: "Axes") -> None:
    ax.tick_params(which="both", labelsize=SMALL_FONT_SIZE - 0.5, pad=2)
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts):
        text.set_fontsize(min(float(text.get_fontsize()), SMALL_FONT_SIZE))


def _add_legend(axes: Sequence["Axes"], handles: Sequence["Artist"], owns_figure: bool) -> None:
    """Add a legend outside the first axes: above a vertical stack of axes, and otherwise below.

    With `owns_figure`, the figure grows by the legend's height.
    """
    from matplotlib.transforms import ScaledTranslation, blended_transform_factory

    ax, figure = axes[0], get_root_figure(axes[0])
    font_size = SMALL_FONT_SIZE - 0.5 if is_narrow(ax) else 8.5
    is_above = ax.bbox.y0 > axes[-1].bbox.y0
    spans_figure = owns_figure and (is_above or len(axes) == 1)
    layout_engine = figure.get_layout_engine()
    if layout_engine and not spans_figure:
        layout_engine.execute(figure)

    width_inches = (figure if spans_figure else ax).bbox.width / figure.dpi - 0.15
    labels = [wrap_text(str(item.get_label()), width_inches - 0.4, font_size) for item in handles]
    max_line_length = max(len(line) for label in labels for line in label.split("\n"))
    column_width = _CHARACTER_WIDTH * max_line_length + 3.5  # in units of the font size
    column_count = int(width_inches * _POINTS_PER_INCH / font_size / column_width)

    x_axis_box = None if is_above else ax.xaxis.get_tightbbox()
    offset_inches = 0 if x_axis_box is None else (ax.bbox.y0 - x_axis_box.y0) / figure.dpi
    x_transform = figure.transFigure if spans_figure else ax.transAxes
    y_transform = ax.transAxes + ScaledTranslation(0, -offset_inches, figure.dpi_scale_trans)
    legend = ax.legend(
        handles,
        labels,
        loc="lower center" if is_above else "upper center",
        bbox_to_anchor=(0.5, int(is_above)),
        bbox_transform=blended_transform_factory(x_transform, y_transform),
        ncols=min(max(column_count, 1), len(labels)),
        fontsize=font_size,
        frameon=False,
        columnspacing=1,
        handlelength=1.6,
        borderaxespad=0.2,
    )

    for text in legend.get_texts():
        text.set_parse_math(False)
    legend_height = legend.get_window_extent().height
    if owns_figure:
        figure.set_figheight(figure.get_figheight() + legend_height / figure.dpi)
    elif not layout_engine:  # shrink the axes to make space, as a colour bar does
        left, bottom, width, height = ax.get_position().bounds
        fraction = min(legend_height / ax.bbox.height, 0.6)
        ax.set_position((left, bottom + fraction * height, width, (1 - fraction) * height))
