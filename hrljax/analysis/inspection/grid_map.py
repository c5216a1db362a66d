"""Two observed variables as a map with walls and landmarks, on which to draw values and actions."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.image import AxesImage

from hrljax.analysis.scenes.maps import find_goal_cells
from hrljax.envs import (
    DeepSeaTreasure,
    DoorKey,
    Env,
    Fruit,
    Homeostasis,
    Rooms,
    Survival,
    deep_sea_treasure,
    door_key,
    fruit,
    taxi,
)
from hrljax.envs.text_maps import parse_grid

_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_DIRECTIONS |= dict(zip(("west", "east", "north", "south"), _DIRECTIONS.values(), strict=True))
_SPATIAL_VARIABLES = [("x", "y"), ("column", "row")]


class GridMap:
    """The map of an environment with two or more variables. Arrays on it are indexed `[y, x]`.

    Args:
        env: the environment.
        frame: one step of a rollout, which locates any landmarks that move.
    """

    def __init__(self, env: Env, frame: xr.Dataset) -> None:
        self.env, spec = env, env.spec
        candidates = [*_SPATIAL_VARIABLES, spec.anchors[:2], spec.names[:2]]
        self.x_name, self.y_name = next(
            names for names in candidates if len(set(names) & set(spec.names)) == 2
        )
        self.is_spatial = (self.x_name, self.y_name) in _SPATIAL_VARIABLES
        self.other_names = [name for name in spec.names if name not in (self.x_name, self.y_name)]
        self.shape = tuple(dict(spec.variables)[name] for name in (self.y_name, self.x_name))
        self.walls = np.zeros(self.shape, bool)
        if isinstance(env, Rooms) and parse_grid(env.map).shape == self.shape:
            self.walls = parse_grid(env.map) == "#"
        elif isinstance(env, DeepSeaTreasure) and self.shape == 2 * (deep_sea_treasure.SIZE,):
            self.walls = np.arange(deep_sea_treasure.SIZE)[:, None] > deep_sea_treasure.DEPTHS
        self.landmarks = _find_landmarks(env, frame) if self.is_spatial else []

    def select_variables(self, observations: np.ndarray, names: list[str]) -> np.ndarray:
        return observations[:, [self.env.spec.names.index(name) for name in names]]

    def get_cell_indices(self, observations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the y indices and the x indices of the observations."""
        return tuple(self.select_variables(observations, [self.y_name, self.x_name]).T)

    def draw_values(
        self,
        ax: Axes,
        values: np.ndarray,
        cmap: Colormap | str | None = None,
        vmin: float | None = None,
        vmax: float | None = None,
    ) -> AxesImage:
        """Colour the cells whose value is not NaN, draw the map over them, and return the image."""
        masked_values = np.where(self.walls, np.nan, values)
        image = ax.imshow(masked_values, cmap, vmin=vmin, vmax=vmax, interpolation="nearest")
        wall_shades = np.where(self.walls, 0.6, np.nan)
        ax.imshow(wall_shades, "Greys", vmin=0, vmax=1, interpolation="nearest")
        if isinstance(self.env, taxi.Taxi):
            for row, column in taxi.WALLS_TO_THE_EAST:
                ax.vlines(column + 0.5, row - 0.5, row + 0.5, color="black", linewidth=2)
        box = {"facecolor": "white", "alpha": 0.75, "pad": 0.6, "linewidth": 0}
        for name, (x, y) in self.landmarks:
            _draw_label(ax, x, y + 0.47, name, "bottom", box)
        ax.set(xlabel=self.x_name, ylabel=self.y_name, facecolor="#F4F1E6")
        ax.locator_params(integer=True)
        ax.spines[:].set_visible(True)
        return image

    def draw_actions(self, ax: Axes, is_chosen: np.ndarray) -> None:
        """Draw `bool[y, x, actions]`: an arrow for a move, and a marker or a name for the rest."""
        actions, is_named = self.env.spec.actions, is_chosen & ~self.walls[..., None]
        for action, name in enumerate(actions):
            y, x = np.nonzero(is_named[..., action])
            # With a heading, left and right are turns.
            if self.is_spatial and name in _DIRECTIONS and "heading" not in self.other_names:
                dx, dy = (np.full(len(x), 0.38 * component) for component in _DIRECTIONS[name])
                _draw_arrows(ax, x, y, dx, dy)
            elif name == "rest" or max(self.shape) > 20:
                marker = "os^v"[action % 4]
                ax.scatter(x, y, 160 / max(self.shape), "black", marker=marker, lw=0, zorder=4)
            else:
                continue
            is_named[..., action] = False
        # A cell has room for this many characters on a line, and this many lines.
        width, line_count = max(24 // self.shape[1], 4), max(12 // self.shape[0], 2)
        labels = abbreviate_names(actions, width)
        for y, x in np.argwhere(is_named.any(-1)):
            lines = [labels[action] for action in np.flatnonzero(is_named[y, x])]
            if len(lines) > line_count:
                lines[line_count - 1 :] = [f"+{len(lines) - line_count + 1}"]
            _draw_label(ax, float(x), float(y), "\n".join(lines), "center")


def abbreviate_names(names: Sequence[str], width: int) -> list[str]:
    """Shorten names to distinct labels: their starts, else both ends, else their indices."""
    starts = [name[:width] for name in names]
    both_ends = [
        name if len(name) <= width else f"{name[: width - 3]}…{name[-2:]}" for name in names
    ]
    indices = [f"#{index}" for index in range(len(names))]
    return next(labels for labels in (starts, both_ends, indices) if len(set(labels)) == len(names))


def _draw_arrows(ax: Axes, *positions_and_offsets: np.ndarray) -> None:
    ax.quiver(
        *positions_and_offsets,
        angles="xy",
        units="xy",
        scale=1,
        width=0.06,
        headwidth=3.5,
        headlength=3,
        headaxislength=2.7,
        zorder=4,
    )


def _draw_label(
    ax: Axes, x: float, y: float, text: str, va: str, box: dict[str, object] | None = None
) -> None:
    ax.text(x, y, text, ha="center", va=va, fontsize=6, bbox=box, parse_math=False)


def _find_landmarks(env: Env, frame: xr.Dataset) -> list[tuple[str, Sequence[int]]]:
    """Return the name and the (x, y) position of each landmark."""
    if isinstance(env, Homeostasis) and "world.sources" in frame:
        return list(zip(env.names, frame["world.sources"].values, strict=True))
    if isinstance(env, Survival):
        return list(env.cells.items())
    if isinstance(env, DoorKey):
        return [("goal", door_key.GOAL)]
    if isinstance(env, DeepSeaTreasure):
        treasures = zip(
            deep_sea_treasure.TREASURES, enumerate(deep_sea_treasure.DEPTHS), strict=True
        )
        return [(f"{value:g}", cell) for value, cell in treasures if value]
    if isinstance(env, Fruit):
        return [(str(index), cell) for index, cell in enumerate(fruit.SITES)]
    if isinstance(env, taxi.Taxi):
        return [(str(index), cell[::-1]) for index, cell in enumerate(taxi.STANDS)]
    if isinstance(env, Rooms):
        goals = find_goal_cells(env, int(frame.get("world.goal", -1)))
        return [("goal", tuple(cell)) for cell in goals]
    return []
