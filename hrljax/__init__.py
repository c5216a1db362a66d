"""Hierarchical reinforcement learning for conflicting needs, as seed ensembles in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hrljax import analysis as analysis
    from hrljax import envs as envs
    from hrljax import learners as learners
    from hrljax import parts as parts
    from hrljax import testing as testing
    from hrljax.core.api import init as init
    from hrljax.core.api import policy as policy
    from hrljax.core.api import step as step
    from hrljax.core.api import tables as tables
    from hrljax.core.api import unroll as unroll
    from hrljax.core.loop import Moment as Moment
    from hrljax.core.loop import State as State
    from hrljax.engine.training import train as train
    from hrljax.errors import DivergenceWarning as DivergenceWarning
    from hrljax.errors import FolderError as FolderError
    from hrljax.errors import HrljaxError as HrljaxError
    from hrljax.errors import InputError as InputError
    from hrljax.errors import PartialRunWarning as PartialRunWarning
    from hrljax.fields import setting as setting
    from hrljax.labelled import Labelled as Labelled
    from hrljax.parts import Linear as Linear
    from hrljax.results.creature import Creature as Creature
    from hrljax.results.merging import merge_runs as merge_runs
    from hrljax.results.run import Run as Run
    from hrljax.results.run import load as load
    from hrljax.tuning.result import Tuning as Tuning
    from hrljax.tuning.successive_halving import tune as tune

__version__ = "0.3.0"

# Names are imported on first use, so that `hrljax --help` does not import JAX.
_SUBMODULES = ("analysis", "envs", "learners", "parts", "testing")
_MODULE_BY_NAME = {
    "Creature": "results.creature",
    "DivergenceWarning": "errors",
    "FolderError": "errors",
    "HrljaxError": "errors",
    "InputError": "errors",
    "Labelled": "labelled",
    "Linear": "parts",
    "Moment": "core.loop",
    "PartialRunWarning": "errors",
    "State": "core.loop",
    **dict.fromkeys(("init", "policy", "step", "tables", "unroll"), "core.api"),
    "Run": "results.run",
    "load": "results.run",
    "merge_runs": "results.merging",
    "setting": "fields",
    "train": "engine.training",
    "tune": "tuning.successive_halving",
    "Tuning": "tuning.result",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"hrljax.{name}")
    if name in _MODULE_BY_NAME:
        return getattr(importlib.import_module(f"hrljax.{_MODULE_BY_NAME[name]}"), name)
    raise AttributeError(f"module 'hrljax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_SUBMODULES, *_MODULE_BY_NAME])
