"""File input and output for a run directory: atomic, checksummed, and without pickle."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from hrljax.errors import FolderError
from hrljax.parts import Table
from hrljax.storage.store import AgentId

if TYPE_CHECKING:
    import xarray as xr

PARTIAL_SUFFIX = ".partial"
_METADATA_KEY = "about.json"
_RETRAIN_HINT = "; rerun the training command to regenerate it"


@contextlib.contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` once it has been flushed to disk."""
    partial_path = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        path.parent.mkdir(exist_ok=True)
        with partial_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    except OSError as error:
        raise FolderError(
            f"cannot write {path}: {error.strerror}; fix that, then rerun the command to resume"
        ) from error
    finally:
        with contextlib.suppress(OSError):
            partial_path.unlink()


@contextlib.contextmanager
def translate_read_errors(path: Path, hint: str = "") -> Iterator[None]:
    """Convert any exception to a `FolderError` that names `path` and ends with `hint`.

    Each parser has its own exception types for corrupt input.
    """
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise FolderError(f"cannot read {path}: {os.strerror(error.errno or 2)}{hint}") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:80]
        raise FolderError(f"{path} is corrupt ({cause}){hint}") from error


def write_text(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode())


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    with open_atomic(path) as file:
        encoded = {name: _encode_dtype(np.asarray(array)) for name, array in arrays.items()}
        np.savez(file, allow_pickle=False, **encoded)


def read_arrays(path: Path, hint: str = "") -> dict[str, np.ndarray]:
    with (
        translate_read_errors(path, hint),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file) as arrays,
    ):
        return {name: _decode_dtype(array) for name, array in arrays.items()}


def _encode_dtype(array: np.ndarray) -> np.ndarray:
    """Make one of JAX's own dtypes, which `.npy` cannot name, the name of a record's only field.

    `bfloat16` needs no name, because it is the only one that NumPy writes as a 2-byte void.
    """
    dtype = array.dtype
    if dtype.type.__module__ != "ml_dtypes" or dtype == jnp.bfloat16:
        return array
    return array.view([(dtype.name, f"V{dtype.itemsize}")])


def _decode_dtype(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind != "V":
        return array
    return array.view(jnp.dtype(array.dtype.names[0] if array.dtype.names else jnp.bfloat16))


def write_tables(path: Path, tables: Mapping[str, Table], agent_id: AgentId) -> None:
    dims = {name: table_dims for name, (table_dims, _) in tables.items()}
    arrays = {name: array for name, (_, array) in tables.items()}
    metadata = json.dumps({**agent_id.to_metadata(), "dims": dims})
    write_arrays(path, {**arrays, _METADATA_KEY: np.array(metadata)})


def read_tables(path: Path, hint: str = _RETRAIN_HINT) -> tuple[dict[str, Table], AgentId]:
    arrays = read_arrays(path, hint)
    with translate_read_errors(path):
        metadata = json.loads(str(arrays[_METADATA_KEY]))
        agent_id, dims = AgentId.from_metadata(metadata), metadata["dims"]
        return {name: (tuple(dims[name]), arrays[name]) for name in dims}, agent_id


def write_dataset(path: Path, dataset: "xr.Dataset") -> None:
    checksum_encoding = {
        name: {"fletcher32": True}
        for name, variable in dataset.variables.items()
        if variable.dtype.kind in "fib" and variable.size
    }
    # Serialize in memory, because HDF5 does not recover from a full disk.
    content = dataset.to_netcdf(engine="h5netcdf", encoding=checksum_encoding)
    with open_atomic(path) as file:
        file.write(content)


def read_dataset(path: Path) -> "xr.Dataset":
    import xarray as xr

    with translate_read_errors(path, _RETRAIN_HINT):
        return xr.load_dataset(path, engine="h5netcdf")
