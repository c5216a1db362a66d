"""What rollouts and queries need to know of a trained agent."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol, cast

import jax
import numpy as np
import xarray as xr
from jax import Array

from hrljax.core.loop import Loop, create_key
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.identity.alignment import TableAligner
from hrljax.identity.record import SpecNames
from hrljax.learners import Learner
from hrljax.parts import Table
from hrljax.storage.store import TableStore


class TrainedAgent(Protocol):
    """The read-only interface of `Creature`, which documents each member."""

    @property
    def env(self) -> Env: ...

    @property
    def learner(self) -> Learner: ...

    @property
    def tables(self) -> xr.Dataset: ...

    @property
    def final_state(self) -> list[np.ndarray]: ...

    @property
    def table_store(self) -> TableStore: ...

    @property
    def cell(self) -> int: ...

    @property
    def seed(self) -> int: ...

    @property
    def step(self) -> int: ...

    def arrays(self) -> dict[str, np.ndarray]: ...


def restore_agent(loop: Loop, agent: TrainedAgent, seed: int) -> tuple[Array, object]:
    """Return the random key for `seed`, and a learner state that holds the agent's tables."""
    tables = TableAligner(load_spec_names(agent), loop).align_tables(get_tables(agent))
    # A user's `restore` may need concrete arrays. A built-in one compiles faster as one program.
    restore = _restore_with_jit if loop.token is None else _restore_from_seed
    return restore(loop, np.uint32(seed), tables)


def _restore_from_seed(
    loop: Loop, seed: Array | np.uint32, tables: Mapping[str, Array | np.ndarray]
) -> tuple[Array, object]:
    key = create_key(cast(Array, seed))
    return key, loop.restore_learner_state(key, tables)


_restore_with_jit = jax.jit(_restore_from_seed)


def get_tables(agent: TrainedAgent) -> dict[str, Table]:
    arrays = agent.arrays().items()
    return {name: (tuple(map(str, agent.tables[name].dims)), array) for name, array in arrays}


def load_spec_names(agent: TrainedAgent) -> SpecNames | None:
    """Return the names in the spec that the agent was trained with, or None if they are unknown."""
    if identity := agent.table_store.load_identity():
        return identity.get_group(agent.cell).names
    try:
        return SpecNames.from_spec(agent.env.spec)
    except InputError:  # its class cannot be imported
        return None


def use_cpu() -> AbstractContextManager[None]:
    """Make the CPU the default device. A GPU is far slower for a single agent."""
    return jax.default_device(jax.devices("cpu")[0])
