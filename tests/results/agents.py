"""Agents that are loaded or constructed without training."""

from pathlib import Path

import jax
import numpy as np
import xarray as xr

import hrljax
from hrljax.storage.store import MemoryStore

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def load_stored_agent(learner_name):
    """Load the agent of a stored format-2 run."""
    return hrljax.load(DATA_DIRECTORY / "format2" / learner_name).creature()


def create_random_agent(env, learner):
    """Create an agent whose tables are uniform random numbers."""
    rng, dims = np.random.default_rng(0), {}

    def create_arrays():
        resolved = learner.for_world(env.spec)
        tables = resolved.tables(resolved.init(env.spec, jax.random.key(0)))
        dims.update({name: table[0] for name, table in tables.items()})
        return {name: table[1] for name, table in tables.items()}

    tables = {
        name: (dims[name], rng.random(array.shape, np.float32))
        for name, array in jax.eval_shape(create_arrays).items()
    }
    # The two class attributes replace the properties that read the run's experiment.
    agent_class = type("RandomAgent", (hrljax.Creature,), {"env": env, "learner": learner})
    return agent_class(xr.Dataset(tables), [], 0, 0, 0, experiment=None, table_store=MemoryStore())
