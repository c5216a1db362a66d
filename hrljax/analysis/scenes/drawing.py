"""Colours, axes, markers and captions that the built-in scenes share."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from numpy.typing import ArrayLike

from hrljax.analysis.plotting.colours import COLOURS, MANY_COLOURS
from hrljax.envs import Spec

BLUE, RED, GREEN, PINK, ORANGE, SKY_BLUE, BLACK = COLOURS
BROWN, TAN, YELLOW = "#8B5A2B", "#DDB58A", "#F0E442"
FLOOR_COLOUR, FLOOR_MARKING_COLOUR, WALL_COLOUR = "#F4F1E6", "#D8D3C0", "#666666"

MAP_BOUNDS = (0.02, 0.03, 0.5, 0.88)  # left, bottom, width and height, as fractions of the figure


class Trajectory:
    """A scatter plot of visited positions, each in the colour of its latest visit."""

    def __init__(self, ax: Axes, marker_size: float) -> None:
        self.artist = ax.scatter([], [], s=marker_size, linewidths=0)
        self._colour_by_position: dict[tuple[float, ...], str] = {}

    def add_position(self, position: np.ndarray, colour: str) -> None:
        colours = self._colour_by_position
        colours[tuple(position)] = colour
        self.artist.set(offsets=list(colours), facecolor=list(colours.values()))

    def clear(self) -> None:
        self._colour_by_position.clear()


def get_palette_colour(index: int) -> str:
    """Return a colour of `MANY_COLOURS`, cycling through the palette."""
    return MANY_COLOURS[index % len(MANY_COLOURS)]


def add_patch[PatchT: Patch](ax: Axes, patch: PatchT) -> PatchT:
    """Call `Axes.add_patch`, keeping the patch's static type."""
    ax.add_patch(patch)
    return patch


def add_grid_axes(figure: Figure, size: int, grid_lines: bool = True) -> Axes:
    """Add axes for a square grid of `size` cells per side, with y increasing downward."""
    ax = figure.add_axes(MAP_BOUNDS, facecolor=FLOOR_COLOUR, aspect="equal")
    edges = np.arange(size + 1) - 0.5
    low, high = edges[0], edges[-1]
    ax.set(xlim=(low, high), ylim=(high, low), xticks=[], yticks=[])
    if grid_lines:
        line_width = min(1, 12 / size)
        for draw_lines in (ax.hlines, ax.vlines):
            draw_lines(edges, low, high, color=FLOOR_MARKING_COLOUR, linewidth=line_width, zorder=0)
    return ax


def add_caption(figure: Figure, top: float, left: float = 0.545, line_spacing: float = 1.7) -> Text:
    """Add an empty multi-line caption, by default to the right of `MAP_BOUNDS`."""
    return figure.text(
        left, top, "", va="top", fontsize=9, linespacing=line_spacing, parse_math=False
    )


def add_footer(figure: Figure) -> Text:
    """Add an empty one-line caption at the bottom of the figure."""
    return figure.text(0.02, 0.03, "", fontsize=9, parse_math=False)


def draw_goal(ax: Axes, x: ArrayLike, y: ArrayLike) -> Line2D:
    """Draw a star at each goal position."""
    return ax.plot(x, y, "*", color=YELLOW, markeredgecolor=BLACK, markersize=13, zorder=3)[0]


def get_active_label(one_hot: xr.DataArray) -> str:
    """Return the label of the nonzero entry of a one-hot record."""
    return str(one_hot[one_hot.dims[0]].values[one_hot.values.argmax()])


def format_caption_lines(step: xr.Dataset, spec: Spec) -> list[str]:
    """Format a step's action and reward, and the mean reward. An initial frame has no lines."""
    if "action" not in step:
        return []
    action, reward = step["action"].values, float(step["reward"])
    if spec.continuous:
        action_label = "(" + ", ".join(f"{entry:+.2f}" for entry in action) + ")"
    else:
        action_label = spec.actions[int(action)]
    reward_format = "+,.0f" if abs(reward) >= 100 else "+.3g"
    reward_label = f", reward {reward:{reward_format}}" if reward else ""
    return [
        f"step {int(step['step'])}: {action_label}{reward_label}",
        f"reward per step so far: {float(step['mean_reward']):,.3g}",
    ]
