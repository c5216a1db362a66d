"""The decision whether a saved computation and another are the same."""

from typing import NamedTuple

import jax
import numpy as np

from hrljax.identity.module import Module, are_close
from hrljax.identity.probes import create_agent_probe, create_env_probe, describe_signature
from hrljax.identity.transitions import Computation, Scope


class Difference(NamedTuple):
    """Why two computations do not count as the same."""

    cause: str
    is_certain: bool = True  # False if they could not be compared
    subject: str = "the environment"

    def __str__(self) -> str:
        return f"{self.subject} {'has' if self.is_certain else 'may have'} changed ({self.cause})"


def compare_computations(
    old: Computation, new: Computation, scope: Scope, *, should_probe: bool = True
) -> Difference | None:
    """Return None if the two compute the same, to within rounding.

    The checks are ordered by cost:

    1. Equal hashes are the same.
    2. Equal structures differ if any constant does, however rarely it matters.
    3. Otherwise both are run on the same inputs, and their outputs must agree.
    4. A constant that only one has must affect those outputs. If it does not, the probe never
       reached the case in which it is used, such as a rare reward.

    Without `should_probe`, only the second check can find a difference.
    """
    has_equal_settings = len(old.settings) == len(new.settings) and all(
        map(np.array_equal, old.settings, new.settings)
    )
    if has_equal_settings and old.transition.digest == new.transition.digest:
        return None
    if not (old.transition.serialized and new.transition.serialized):
        cause = "the programs differ, and cannot be exported for a comparison"
        return Difference(cause, False) if should_probe else None
    try:
        modules = Module(old.transition), Module(new.transition)
    except Exception as error:  # JAX has no exception type for an incompatible export
        cause = " ".join(str(error).split())[:80]
        cause = f"jax {jax.__version__} cannot run the saved program: {cause}"
        return Difference(cause, False) if should_probe else None
    if description := _describe_changed_constant(*modules):
        return Difference(description)
    if not should_probe:
        return None
    if describe_signature(modules[0].exported) != describe_signature(modules[1].exported):
        return Difference("the state or the outputs have other shapes or types")
    with jax.default_device(jax.devices("cpu")[0]):
        description = _describe_probed_difference(modules, (old, new), scope)
    return Difference(description) if description else None


def _describe_changed_constant(old: Module, new: Module) -> str | None:
    if old.structure != new.structure:
        return None
    for old_constant, new_constant in zip(old.constants, new.constants, strict=True):
        old_values, new_values = np.broadcast_arrays(old_constant.values, new_constant.values)
        is_float = old_values.dtype.kind == "f"
        is_changed = ~are_close(old_values, new_values) if is_float else old_values != new_values
        if is_changed.any() and (old_constant.is_from_source or new_constant.is_from_source):
            return (
                f"a constant was {old_values[is_changed][0]!s} and is {new_values[is_changed][0]!s}"
            )
    return None


def _describe_probed_difference(
    modules: tuple[Module, Module], computations: tuple[Computation, Computation], scope: Scope
) -> str | None:
    (old, new), (old_settings, new_settings) = modules, (c.settings for c in computations)
    create_probe = create_agent_probe if scope == "agent" else create_env_probe
    probe = create_probe(old.exported, old_settings)
    if name := probe(new.exported, new_settings):
        return f"the same inputs give a different {name}"
    for module, settings, other, other_settings, change in (
        (new, new_settings, old, old_settings, "added"),
        (old, old_settings, new, new_settings, "removed"),
    ):
        for mutation in module.find_unshared_constants(other, other_settings):
            if not probe(module.mutate(mutation), settings):
                value = module.constants[mutation.constant_index].values[mutation.mask][0]
                return f"the constant {value!s} was {change}, in a case too rare to sample"
    return None
