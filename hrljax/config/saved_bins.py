"""The bins of each sweep point's environment, in the form that a run saves."""

from collections.abc import Sequence
from typing import TypedDict

from hrljax.config.sweep import SweepPoint
from hrljax.envs.bin_reuse import Bins, get_bins, reuse_bins
from hrljax.envs.discretization import Discretization
from hrljax.settings.serialization import serialize_value


class _SavedEntry(TypedDict):
    points: list[int]  # the indices of the sweep points that have these bins
    edges: list[list[list[float]]]  # by `Binned`, then by feature
    groups: list[list[list[int]]]  # by `Binned`


type SavedBins = list[_SavedEntry]


def serialize_bins(points: Sequence[SweepPoint]) -> SavedBins | None:
    """Serialize the bins of each sweep point's environment, or return None if none has any."""
    points_by_bins: dict[Bins, list[int]] = {}
    for index, (env, _) in enumerate(points):
        if bins := get_bins(env):
            points_by_bins.setdefault(bins, []).append(index)
    return [
        _SavedEntry(
            points=indices,
            edges=serialize_value([discretization.edges for discretization in bins]),
            groups=serialize_value([discretization.groups for discretization in bins]),
        )
        for bins, indices in points_by_bins.items()
    ] or None


def parse_bins(saved: SavedBins | None, point_count: int) -> Sequence[Bins]:
    """Invert `serialize_bins`."""
    bins_by_point: list[Bins] = [()] * point_count
    for entry in saved or []:
        bins = tuple(
            Discretization(tuple(map(tuple, edges)), tuple((start, stop) for start, stop in groups))
            for edges, groups in zip(entry["edges"], entry["groups"], strict=True)
        )
        for index in entry["points"]:
            bins_by_point[index] = bins
    return bins_by_point


def reuse_point_bins(points: Sequence[SweepPoint], bins: Sequence[Bins]) -> list[SweepPoint]:
    """Apply `reuse_bins` to each point's environment."""
    return [
        point._replace(env=reuse_bins(point.env, point_bins))
        for point, point_bins in zip(points, bins, strict=True)
    ]
