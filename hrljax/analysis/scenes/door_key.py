"""The scene of the DoorKey environment."""

from typing import override

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.patches import Rectangle, RegularPolygon

from hrljax.analysis.scenes.base import Scene
from hrljax.analysis.scenes.drawing import (
    BLACK,
    BROWN,
    FLOOR_COLOUR,
    ORANGE,
    PINK,
    WALL_COLOUR,
    add_caption,
    add_grid_axes,
    add_patch,
    draw_goal,
    format_caption_lines,
)
from hrljax.envs import DoorKey
from hrljax.envs.door_key import GOAL, SIZE, WALL_X


class DoorKeyScene(Scene[DoorKey]):
    """The agent as an arrowhead, the key, and the door, which is filled while it is closed."""

    parts = ("x", "y", "heading", "key_x", "key_y", "door_y", "has_key", "door_open")

    @override
    def build(self) -> list[Artist]:
        ax = add_grid_axes(self.figure, SIZE)
        ax.add_patch(Rectangle((WALL_X - 0.5, -0.5), 1, SIZE, color=WALL_COLOUR))
        draw_goal(ax, *GOAL)
        door = Rectangle((0, 0), 1, 1, facecolor=BROWN, edgecolor=BROWN, lw=2, label="door")
        agent = RegularPolygon((0, 0), 3, radius=0.4, facecolor=PINK, edgecolor=BLACK)
        self.door, self.agent = add_patch(ax, door), add_patch(ax, agent)
        (self.key,) = ax.plot([], [], "D", color=ORANGE, markeredgecolor=BLACK, ms=8, label="key")
        ax.legend(loc=(1.05, 0.7), frameon=False)
        self.caption = add_caption(self.figure, top=0.37)
        return [self.door, self.agent, self.key, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        x, y, heading, key_x, key_y, door_y, has_key, door_open = (
            self.part(step, name) for name in self.parts
        )
        self.agent.xy, self.agent.orientation = (x, y), (heading - 1) * np.pi / 2
        self.key.set_data(np.array([[x], [y]] if has_key else [[key_x], [key_y]]))
        self.door.set(
            xy=(WALL_X - 0.5, door_y - 0.5), facecolor=FLOOR_COLOUR if door_open else BROWN
        )
        self.caption.set_text("\n".join(format_caption_lines(step, self.env.spec)))
