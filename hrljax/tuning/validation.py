"""Checks, before the search starts, of what `tune` would otherwise find invalid only after it."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import jax

from hrljax.config.experiment import Experiment
from hrljax.config.sweep import SweepPoint
from hrljax.engine.export.tracing import compute_state_bytes
from hrljax.engine.memory import get_available_memory
from hrljax.engine.plan import CURVE_COPIES, Plan
from hrljax.errors import InputError, format_bytes
from hrljax.results.curves import compute_curves
from hrljax.storage.checkpoint import Checkpoint, estimate_checkpoint_bytes
from hrljax.tuning.measures import Measure


class PointValidator(Protocol):
    """Validates the run that `tune` would train in the subdirectory `name`."""

    def __call__(self, name: str, point: SweepPoint, seeds: Sequence[int]) -> Plan: ...


def validate_test_runs(
    experiment: Experiment,
    defaults: SweepPoint,
    test_seeds: Sequence[int],
    validate_point: PointValidator,
) -> None:
    """Validate the runs on the fresh seeds: the defaults', and that of the largest sweep point.

    The first round validates every sweep point's settings before it trains any.
    """
    indices = {jax.tree.structure(loop): index for index, loop in enumerate(experiment.loops)}
    largest = max(indices.values(), key=lambda index: compute_state_bytes(experiment.loops[index]))
    for name, point in (("winner", experiment.points[largest]), ("defaults", defaults)):
        try:
            _validate_memory_for_both_runs(validate_point(name, point, test_seeds))
        except InputError as error:
            raise InputError(
                f"cannot test the {name} on {len(test_seeds):,} fresh seeds: {error} "
                "(fresh_seeds=0 skips the test)"
            ) from error


def validate_measure(measure: Measure, plan: Plan) -> None:
    """Apply `measure` to placeholder curves of `plan`, to check its keys and result shape."""
    config = dataclasses.replace(plan.config, seeds=2, first_seed=0, keep=0)
    checkpoint = Checkpoint(config, plan.quantities)
    checkpoint.current_steps[:], checkpoint.sums[:] = checkpoint.timeline.end, 1
    try:
        measure.compute_values(compute_curves(checkpoint))
    except InputError:
        raise
    except (KeyError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"measure cannot read the run's curves: {cause:.200}") from error
    except (ArithmeticError, LookupError, RuntimeError, ValueError):
        return  # the placeholder values may be the cause


def _validate_memory_for_both_runs(plan: Plan) -> None:
    """Check that the winner's curves can stay in memory while the defaults train."""
    curve_bytes = (CURVE_COPIES + 1) * estimate_checkpoint_bytes(plan.config, plan.quantities)
    if curve_bytes > (free_bytes := get_available_memory()):
        raise InputError(
            f"the curves of both runs would need {format_bytes(curve_bytes)} of memory, but only "
            f"{format_bytes(free_bytes)} is free: increase window, or reduce fresh_seeds"
        )
