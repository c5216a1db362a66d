"""The scene of the SysAdmin environment."""

from typing import override

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.patches import Circle, Patch

from hrljax.analysis.scenes.base import Scene
from hrljax.analysis.scenes.drawing import (
    BLACK,
    MAP_BOUNDS,
    RED,
    SKY_BLUE,
    WALL_COLOUR,
    add_caption,
    add_patch,
    format_caption_lines,
)
from hrljax.envs import SysAdmin

MAX_LABELLED_MACHINES = 24  # the indices of more machines do not fit in their circles


class SysAdminScene(Scene[SysAdmin]):
    """The ring of machines, clockwise from the top. The rebooted machine has an outline."""

    parts = ("up",)

    @override
    def build(self) -> list[Artist]:
        count = self.env.machines
        ax = self.figure.add_axes(
            MAP_BOUNDS, aspect="equal", xlim=(-1.25, 1.25), ylim=(-1.25, 1.25)
        )
        ax.set_axis_off()
        ax.add_patch(Circle((0, 0), 1, fill=False, color=WALL_COLOUR))
        angles = 2 * np.pi * np.arange(count) / count
        centres = list(zip(np.sin(angles), np.cos(angles), strict=True))
        radius = min(0.18, 2.6 / count)
        self.machines = [
            add_patch(ax, Circle(centre, radius, lw=12 * radius)) for centre in centres
        ]
        labels = [
            ax.text(*centre, str(index), ha="center", va="center_baseline", fontsize=9)
            for index, centre in enumerate(centres if count <= MAX_LABELLED_MACHINES else ())
        ]
        handles = [
            Patch(facecolor=SKY_BLUE, label="up"),
            Patch(facecolor=RED, label="down"),
            Patch(facecolor=SKY_BLUE, edgecolor=BLACK, linewidth=2, label="just rebooted"),
        ]
        ax.legend(handles=handles, loc=(1.05, 0.65), frameon=False)
        self.caption = add_caption(self.figure, top=0.37)
        return [*self.machines, *labels, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        action = int(step.get("action", -1))
        for index, is_up in enumerate(self.array(step, "up")):
            self.machines[index].set(
                facecolor=SKY_BLUE if is_up else RED, edgecolor=BLACK if index == action else "none"
            )
        self.caption.set_text("\n".join(format_caption_lines(step, self.env.spec)))
