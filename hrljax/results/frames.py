"""Conversion of a run's curves to a tidy table."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal

import pandas as pd
import xarray as xr

from hrljax.errors import InputError, create_unknown_name_error
from hrljax.results.episodes import bin_by_episode

type RowKind = Literal["step", "seed", "episode", "evaluation_step"]

_TIME_DIMS = {"step", "evaluation_step", "episode", "episode_edge"}


def create_dataframe(curves: xr.Dataset, swept_dims: Sequence[str], by: RowKind) -> pd.DataFrame:
    """Tabulate the variables that are indexed by `by`, and by no other dimension of time."""
    if by not in (row_kinds := ("step", "seed", "episode", "evaluation_step")):
        raise create_unknown_name_error("value of by", by, row_kinds)
    if by == "evaluation_step" and by not in curves.dims:
        raise InputError("this run has no evaluations: train it with evaluate_every")
    curves = bin_by_episode(curves) if by == "episode" else curves
    time_dims = [] if by == "seed" else [by]
    row_dims = [*swept_dims, "seed", *time_dims]
    columns = {
        name: column
        for variable in curves.values()
        if _TIME_DIMS.intersection(variable.dims) == set(time_dims)
        for name, column in _split_into_columns(variable, row_dims)
    }
    frame = xr.Dataset(columns).to_dataframe(row_dims).reset_index()
    return frame[
        [*frame.columns.drop(["seed", *time_dims, *columns]), "seed", *time_dims, *columns]
    ]


def _split_into_columns(
    variable: xr.DataArray, row_dims: Sequence[str]
) -> Iterator[tuple[str, xr.DataArray]]:
    """Yield each entry of a vector record, named as in `levels[health]`, or a scalar one whole."""
    entry_dims = [dim for dim in variable.dims if dim not in row_dims]
    for position in itertools.product(*(range(variable.sizes[dim]) for dim in entry_dims)):
        indexer = dict(zip(entry_dims, position, strict=True))
        labels = [str(variable[dim].values[index]) for dim, index in indexer.items()]
        suffix = f"[{','.join(labels)}]" if labels else ""
        yield f"{variable.name}{suffix}", variable.isel(indexer, drop=True)
