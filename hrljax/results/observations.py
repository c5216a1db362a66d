"""Labelled arrays of observations: creating and validating them, and indexing tables with them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hrljax.core.observations import validate_observations, validate_variable_values
from hrljax.envs import Spec
from hrljax.errors import InputError, create_unknown_name_error

MAX_OBSERVATION_COUNT = 2_000_000
_COMPONENT_DIM = "reading"  # the last dimension of an array of observations


def create_observations(
    spec: Spec, observations: ArrayLike | None, fixed_values: Mapping[str, int]
) -> xr.DataArray:
    """Validate `observations` or, if it is None, enumerate all that match `fixed_values`."""
    if observations is None:
        if not spec.variables:
            raise InputError(
                "pass observations: the environment has a feature vector, so they cannot be "
                "enumerated"
            )
        return _enumerate_observations(spec, fixed_values)
    if fixed_values:
        raise InputError("pass either observations or the values of variables, not both")
    values = validate_observations(spec, np.asarray(observations))
    if isinstance(observations, xr.DataArray):
        labelled = observations.copy(data=values)
    else:
        labelled = xr.DataArray(values)
    return labelled.rename({labelled.dims[-1]: _COMPONENT_DIM})


def label_like(observations: xr.DataArray, values: ArrayLike, *dims: str) -> xr.DataArray:
    """Label `values`, which has the batch dimensions of `observations` and then `dims`."""
    batch = observations.isel({_COMPONENT_DIM: 0}, drop=True)
    return xr.DataArray(values, batch.coords, [*batch.dims, *dims])


def read_table(table: xr.DataArray, spec: Spec, observations: xr.DataArray) -> xr.DataArray:
    """Return the entries of `table` at each observation, for every action if it has that axis."""
    names = [str(name) for name in table.dims if name != "action"]
    index = tuple(observations.values[..., spec.names.index(name)] for name in names)
    entries = table.transpose(*names, ...).values[index]
    return label_like(observations, entries, *["action"] * ("action" in table.dims))


def count_visits(spec: Spec, observations: np.ndarray, variables: Sequence[str]) -> xr.DataArray:
    """Count the `observations` that have each combination of the values of `variables`."""
    if not spec.variables:
        raise InputError(
            "visits are counted by discrete variables, but the environment has a feature vector: "
            "use rollout() instead"
        )
    sizes = _get_variable_sizes(spec, variables or spec.anchors or spec.names)
    _validate_combination_count(sizes)
    counts = np.zeros(list(sizes.values()), int)
    np.add.at(counts, tuple(observations[:, spec.names.index(name)] for name in sizes), 1)
    return xr.DataArray(counts, _create_coords(sizes), list(sizes), "visits")


def _enumerate_observations(spec: Spec, fixed_values: Mapping[str, int]) -> xr.DataArray:
    for name, size in _get_variable_sizes(spec, list(fixed_values)).items():
        if np.ndim(fixed_values[name]):
            raise InputError(f"{name} should be one value, not {fixed_values[name]!r:.60}")
        validate_variable_values(name, size, np.asarray(fixed_values[name]))
    free_sizes = {name: size for name, size in spec.variables if name not in fixed_values}
    _validate_combination_count(free_sizes)
    shape = tuple(free_sizes.values())
    columns = {**dict(zip(free_sizes, np.indices(shape), strict=True)), **fixed_values}
    grid = np.stack([np.broadcast_to(columns[name], shape) for name in spec.names], -1)
    dims = [*free_sizes, _COMPONENT_DIM]
    return xr.DataArray(grid.astype(np.int32), _create_coords(free_sizes), dims)


def _create_coords(sizes: Mapping[str, int]) -> dict[str, np.ndarray]:
    return {name: np.arange(size) for name, size in sizes.items()}


def _get_variable_sizes(spec: Spec, names: Sequence[str]) -> dict[str, int]:
    sizes = dict(spec.variables)
    for name in set(names) - sizes.keys():
        raise create_unknown_name_error("variable", name, sizes)
    return {name: sizes[name] for name in names}


def _validate_combination_count(sizes: Mapping[str, int]) -> None:
    if (count := math.prod(sizes.values())) > MAX_OBSERVATION_COUNT:
        raise InputError(
            f"{', '.join(sizes):.80} have {count:,} combinations, but the limit is "
            f"{MAX_OBSERVATION_COUNT:,}: leave fewer variables free"
        )
