import jax.numpy as jnp
import numpy as np
import pytest

from hrljax.storage.files import read_arrays, write_arrays


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e5m2, jnp.int4, np.float16])
def test_arrays_keep_their_dtype(dtype, tmp_path):
    arrays = {"matrix": np.array([[1, -2], [3, 4]], dtype).T, "scalar": np.array(3, dtype)}
    write_arrays(tmp_path / "a.npz", arrays)
    loaded = read_arrays(tmp_path / "a.npz")
    for name, expected in arrays.items():
        np.testing.assert_array_equal(loaded[name], expected, strict=True)
