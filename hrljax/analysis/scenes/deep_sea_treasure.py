"""The scene of the Deep Sea Treasure environment."""

from typing import override

import xarray as xr
from matplotlib.artist import Artist
from matplotlib.patches import Ellipse, Rectangle

from hrljax.analysis.scenes.base import Scene
from hrljax.analysis.scenes.drawing import (
    BLACK,
    PINK,
    SKY_BLUE,
    WALL_COLOUR,
    YELLOW,
    add_caption,
    add_grid_axes,
    add_patch,
    format_caption_lines,
)
from hrljax.envs import DeepSeaTreasure
from hrljax.envs.deep_sea_treasure import DEPTHS, SIZE, TREASURES


class DeepSeaTreasureScene(Scene[DeepSeaTreasure]):
    """The submarine, and the sea floor with the value of each treasure."""

    parts = ("x", "y")

    @override
    def build(self) -> list[Artist]:
        ax = add_grid_axes(self.figure, SIZE)
        ax.set_facecolor((SKY_BLUE, 0.35))
        for x, (y, value) in enumerate(zip(DEPTHS, TREASURES, strict=True)):
            if value:
                ax.add_patch(Rectangle((x - 0.5, y + 0.5), 1, SIZE, color=WALL_COLOUR))
                ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=YELLOW, ec=WALL_COLOUR))
                ax.text(x, y, f"{value:g}", ha="center", va="center_baseline", fontsize=7)
        self.agent = add_patch(ax, Ellipse((0, 0), 0.85, 0.5, facecolor=PINK, edgecolor=BLACK))
        self.caption = add_caption(self.figure, top=0.6)
        return [self.agent, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        self.agent.set_center((self.part(step, "x"), self.part(step, "y")))
        self.caption.set_text("\n".join(format_caption_lines(step, self.env.spec)))
