"""Scenes of the environments that are defined by text maps."""

from pathlib import Path
from typing import override

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon

from hrljax.analysis.scenes.base import Scene
from hrljax.analysis.scenes.drawing import (
    BLACK,
    BLUE,
    FLOOR_COLOUR,
    PINK,
    TAN,
    WALL_COLOUR,
    Trajectory,
    add_caption,
    add_footer,
    add_patch,
    draw_goal,
    format_caption_lines,
    get_active_label,
    get_palette_colour,
)
from hrljax.envs import Office, Rooms
from hrljax.envs.text_maps import COMPASS, parse_grid

_CELL_COLOURS = {"#": WALL_COLOUR, "D": TAN, ".": FLOOR_COLOUR, "G": FLOOR_COLOUR}


class OfficeScene(Scene[Office]):
    """The agent, and its trajectory in the current episode, coloured by subpolicy."""

    parts = ("pose", "steps")

    @override
    def build(self) -> list[Artist]:
        ax = self.figure.add_axes((0.01, 0.02, 0.72, 0.9))
        draw_map(ax, self.env.map)
        self.trajectory = Trajectory(ax, marker_size=9)
        self.agent = add_patch(ax, Polygon(np.zeros((3, 2)), facecolor="white", edgecolor=BLACK))
        self.caption = add_caption(self.figure, top=0.88, left=0.74)
        return [self.trajectory.artist, self.agent, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        cell_index, heading = divmod(self.part(step, "pose"), 4)
        position, (dx, dy) = self.env.floor.cells[cell_index], COMPASS[heading]
        scale = max(max(parse_grid(self.env.map).shape) / 70, 0.3)
        corners = np.array([(1.4 * dx, 1.4 * dy), (dy - dx, -dx - dy), (-dy - dx, dx - dy)])
        self.agent.set_xy(position + scale * corners)
        episode_step = self.part(step, "steps")
        if episode_step <= 1:
            self.trajectory.clear()
        lines, colour = [f"step {episode_step} of the episode"], BLUE
        if "subpolicy" in step:
            observation, subgoal, subpolicy = (
                get_active_label(step[name]) for name in ("high_level", "subgoal", "subpolicy")
            )
            lines += [f"observation {observation}", f"subgoal {subgoal}", f"subpolicy {subpolicy}"]
            colour = get_palette_colour(int(subpolicy))
        self.trajectory.add_position(position, colour)
        self.caption.set_text("\n".join(lines))


class RoomsScene(Scene[Rooms]):
    """The agent on its map."""

    parts = ("index",)

    @override
    def build(self) -> list[Artist]:
        ax = self.figure.add_axes((0.01, 0.1, 0.98, 0.8))
        self.goals = draw_map(ax, self.env.map, self.env.goal)
        self.agent = add_patch(ax, Circle((0, 0), 0.4, facecolor=PINK, edgecolor=BLACK, zorder=4))
        self.caption = add_footer(self.figure)
        return [self.goals, self.agent, self.caption]

    @override
    def show(self, step: xr.Dataset) -> None:
        self.agent.set_center(self.env.transitions.observations[self.part(step, "index")])
        goal_index = step.get(f"{self._prefix}goal", -1)
        self.goals.set_data(find_goal_cells(self.env, int(goal_index)).T)
        self.caption.set_text(";  ".join(format_caption_lines(step, self.env.spec)))


def find_goal_cells(env: Rooms, goal_index: int) -> np.ndarray:
    """Return the x and y of each goal, given `MovingGoalState.goal`, or -1 if it has not moved."""
    if goal_index >= 0:
        return env.transitions.observations[[goal_index]]
    return np.array([env.goal]) if env.goal else np.argwhere(parse_grid(env.map).T == "G")


def draw_map(ax: Axes, text_map: str | Path, goal: tuple[int, int] | None = None) -> Line2D:
    """Draw a text map, with walls in grey, doors in brown, and a star on the goal.

    Args:
        ax: the matplotlib axes to draw in.
        text_map: an environment's `map` setting.
        goal: the x and y of the star, instead of the map's own goal.

    Returns:
        The artist of the stars.
    """
    grid = parse_grid(text_map)
    pixels = [[to_rgb(_CELL_COLOURS[cell]) for cell in row] for row in grid]
    ax.imshow(pixels, interpolation="nearest")
    ax.set_axis_off()
    return draw_goal(ax, *(goal or np.nonzero(grid.T == "G")))
