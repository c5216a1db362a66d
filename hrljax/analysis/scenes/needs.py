"""Scenes of the grids that have one resource per need: homeostasis and fruit collection."""

from typing import override

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from hrljax.analysis.scenes.base import Scene
from hrljax.analysis.scenes.drawing import (
    BLACK,
    RED,
    add_caption,
    add_grid_axes,
    add_patch,
    format_caption_lines,
    get_active_label,
    get_palette_colour,
)
from hrljax.envs import Env, Fruit, Homeostasis, fruit

MAX_LABELLED_NEEDS = 16  # the names of more needs do not fit beside their bars


class _GridScene[EnvT: Env](Scene[EnvT]):
    """An agent on a grid, with a caption that names the obeyed sub-agent."""

    def _build_grid(self, size: int, caption_top: float) -> Axes:
        """Add the grid, the agent and the caption, and return the grid's axes."""
        ax = add_grid_axes(self.figure, size)
        self.agent = add_patch(ax, Circle((0, 0), 0.2, facecolor="white", edgecolor=BLACK, lw=2))
        self.caption = add_caption(self.figure, caption_top, line_spacing=1.5)
        return ax

    @override
    def show(self, step: xr.Dataset) -> None:
        self.agent.set_center((self.part(step, "x"), self.part(step, "y")))
        lines = format_caption_lines(step, self.env.spec)
        if "obeyed" in step:
            lines.append(f"obeying {get_active_label(step['obeyed'])}"[:44])
        self.caption.set_text("\n".join(lines))


class HomeostasisScene(_GridScene[Homeostasis]):
    """The grid with its resources, beside a bar chart of the levels and their set points."""

    parts = ("x", "y", "levels", "sources")

    @override
    def build(self) -> list[Artist]:
        ax, names = self._build_grid(self.env.side, caption_top=0.2), self.env.names
        rows = np.arange(len(names))
        colours = list(map(get_palette_colour, range(len(names))))
        self.sources = [add_patch(ax, Circle((0, 0), 0.38, color=colour)) for colour in colours]
        chart = self.figure.add_axes((0.68, 0.3, 0.29, 0.6))
        self.bars = chart.barh(rows, self.env.max_level, color=colours)
        set_points = chart.vlines(
            self.env.of_each("set_point"), rows - 0.5, rows + 0.5, color=BLACK
        )
        labels = [name[:12] for name in names] if len(names) <= MAX_LABELLED_NEEDS else []
        chart.set_yticks(range(len(labels)), labels, parse_math=False)
        chart.set(xlim=(0, max(self.env.max_level, 1)), ylim=(len(rows) - 0.4, -0.6))
        chart.set_title("levels and set points", fontsize=9, pad=3)
        chart.tick_params(labelsize=8)
        chart.spines[["top", "right"]].set_visible(False)
        return [*self.sources, self.agent, *self.bars, set_points, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        super().show(step)
        for source, position in zip(self.sources, self.array(step, "sources"), strict=True):
            source.set_center(tuple(position))
        for bar, level in zip(self.bars, self.array(step, "levels"), strict=True):
            bar.set_width(level)


class FruitScene(_GridScene[Fruit]):
    """The grid, with a circle at each fruit site that is filled while it has fruit."""

    parts = ("x", "y", "fruit")

    @override
    def build(self) -> list[Artist]:
        ax = self._build_grid(fruit.SIZE, caption_top=0.6)
        self.sites = [add_patch(ax, Circle(site, 0.36, color=RED)) for site in fruit.SITES]
        return [*self.sites, self.agent, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        super().show(step)
        for site, has_fruit in zip(self.sites, self.array(step, "fruit"), strict=True):
            site.set_fill(bool(has_fruit))
