"""Whether a map's goals can be reached with a given set of options."""

import numpy as np

from hrljax.envs.rooms import MapSpec
from hrljax.envs.text_maps import find_neighbours, parse_grid
from hrljax.errors import InputError
from hrljax.parts.options import UNAVAILABLE, Options


def validate_goals_are_reachable(spec: MapSpec, options: Options) -> None:
    """Raise `InputError` unless some sequence of `options` leads from every start to each goal."""
    if spec.has_slip:  # any sequence of moves can then occur
        return
    grid = parse_grid(spec.map)
    cells, neighbours = find_neighbours(grid)
    symbols = grid[cells[:, 1], cells[:, 0]]
    actions, stops = (np.asarray(table)[cells[:, 0], cells[:, 1]] for table in options)
    for goal in spec.goals:
        is_goal = (cells == goal).all(1) if goal else symbols == "G"
        is_start = (cells == spec.start).all(1) if spec.start else symbols == "."
        can_reach_goal = _find_cells_that_reach(is_goal, neighbours, actions, stops)
        for start in cells[is_start & ~can_reach_goal][:1].tolist():
            raise InputError(
                f"no sequence of options leads from {start} to the goal at "
                f"{cells[is_goal][0].tolist()}: set primitives=true, or move the goal to a hallway"
            )


def _find_cells_that_reach(
    is_goal: np.ndarray, neighbours: np.ndarray, actions: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Search backward from the goal, in a graph with a node per cell and per running option.

    `actions` and `stops` are `[cells, options]`. An episode also ends in the middle of an option.
    """
    from scipy import sparse

    cell_count = len(is_goal)
    cell, option = np.nonzero(actions != UNAVAILABLE)
    running_nodes = cell_count + np.arange(len(cell))
    node_by_pair = np.zeros(actions.shape, np.int32)
    node_by_pair[cell, option] = running_nodes
    next_cell = neighbours[cell, actions[cell, option]]
    has_ended = stops[next_cell, option] | is_goal[next_cell]
    next_nodes = np.where(has_ended, next_cell, node_by_pair[next_cell, option])
    edges = np.r_[running_nodes, next_nodes], np.r_[cell, running_nodes]  # reversed
    node_count = cell_count + len(cell)
    graph = sparse.csr_array((np.ones(len(edges[0])), edges), shape=(node_count, node_count))
    distances = sparse.csgraph.dijkstra(graph, indices=np.flatnonzero(is_goal), min_only=True)
    return np.isfinite(distances[:cell_count])
