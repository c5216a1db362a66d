"""The colours and labels that the panels of `inspect` share."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import SubFigure

from hrljax.analysis.inspection.behaviour import Behaviour, split_record
from hrljax.analysis.plotting.colours import MANY_COLOURS
from hrljax.text import escape_unprintable

MAX_COLOURED_SUB_AGENTS = 6
_OTHER_COLOUR = "#BBBBBB"


class SubAgentPalette(NamedTuple):
    """A colour for each of the most obeyed sub-agents, and a last one for all the others."""

    names: list[str]

    @classmethod
    def create(cls, behaviour: Behaviour) -> Self:
        return cls(list(behaviour.compute_obeyed_fractions())[:MAX_COLOURED_SUB_AGENTS])

    @property
    def colour_map(self) -> ListedColormap:
        return ListedColormap([*MANY_COLOURS[: len(self.names)], _OTHER_COLOUR])

    @property
    def limits(self) -> tuple[float, float]:
        """The `vmin` and `vmax` at which `colour_map` maps each index to its colour."""
        return -0.5, len(self.names) + 0.5

    def get_label_colour(self, name: str) -> str:
        return MANY_COLOURS[self.names.index(name)] if name in self.names else "black"

    def get_obeyed_indices(self, steps: xr.Dataset) -> np.ndarray:
        """Return the colour index of the sub-agent that is obeyed at each step."""
        record = split_record(steps, "obeyed")
        is_obeyed = np.stack([record[name] for name in self.names], 1)
        return np.where(is_obeyed.any(1), is_obeyed.argmax(1), len(self.names))


def set_row_title(row: SubFigure, title: str) -> None:
    row.suptitle(title, x=0.01, ha="left", fontsize=10)


def set_category_labels(ax: Axes, names: Sequence[str]) -> None:
    """Label the y values 0, 1, ... with `names`, from the top down."""
    ax.set_yticks(range(len(names)), list(map(escape_unprintable, names)), parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)


def format_assignments(values: Mapping[str, int], width: int) -> str:
    """Format variables as `name=value`, on at most three lines of `width` characters."""
    text = " ".join(f"{name}={value}" for name, value in values.items())
    return textwrap.fill(text, width, max_lines=3)
