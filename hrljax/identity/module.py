"""The StableHLO of a transition: its structure, its constants, and copies with one changed."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.extend.mlir import ir, serialize_portable_artifact
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context

from hrljax.identity.transitions import Transition
from hrljax.ops.export import anonymize_functions

CONSTANT_TOLERANCE = 1e-6  # relative; NumPy can round a constant differently on another processor

# A stored module is run only if its custom calls are mathematical functions or annotations.
_PURE_CUSTOM_CALL = re.compile(r"Sharding|lapack_\w+|(mhlo|chlo|stablehlo)\.\w+|ApproxTopK")
_CONSTANT_TEXT = re.compile(r"(?<=stablehlo\.constant )dense<[^>]*>")
_NUMERIC_TYPE = re.compile(r"f(16|32|64)|i(8|16|32|64)")  # unsigned integers are random bits


class Constant(NamedTuple):
    """The value of one `stablehlo.constant` operation."""

    values: np.ndarray  # a scalar if all entries are equal
    is_index: bool  # whether it is used only to compute indices
    is_from_source: bool  # whether it is in the jaxpr, and not added by a primitive's lowering


class Mutation(NamedTuple):
    """A change to some entries of one constant."""

    constant_index: int
    mask: np.ndarray


class Module:
    """A deserialized transition. Raises `ValueError` if it is unsafe to run."""

    def __init__(self, transition: Transition) -> None:
        self.exported = jax.export.deserialize(bytearray(transition.serialized))
        with make_ir_context():
            module = self.exported.mlir_module(serialized=False)
            operations = list(_iterate_operations(module.operation))
            text = anonymize_functions(module.operation.get_asm(enable_debug_info=False))
            value_operations = _find_value_operations(operations)
            self.constants = []
            for operation in filter(_is_numeric_constant, operations):
                values, is_index = _read_constant(operation), operation not in value_operations
                is_from_source = values.ndim or are_close(values, transition.literals).any()
                self.constants.append(Constant(values, is_index, bool(is_from_source)))
        for target in re.findall(r'custom_call @"?([^"(]+)', text):
            if not _PURE_CUSTOM_CALL.fullmatch(target):
                raise ValueError(f"it has the custom call {target!r}")
        self.structure = _CONSTANT_TEXT.sub("", text)

    def find_unshared_constants(
        self, other: "Module", other_settings: Sequence[np.ndarray]
    ) -> Iterator[Mutation]:
        """Yield the entries of this module's constants that `other` and its settings lack.

        A table is compared by position, if `other` has one of its shape. Indices, zeros and
        extreme values are ignored, because JAX adds its own.
        """
        arrays = [*(constant.values for constant in other.constants), *other_settings]
        known_values = np.unique(np.concatenate([[0.0], *(array.ravel() for array in arrays)]))
        known_values = known_values[np.isfinite(known_values)]
        for index, (values, is_index, is_from_source) in enumerate(self.constants):
            if is_index or not is_from_source:
                continue
            tables = [array for array in arrays if values.ndim and array.shape == values.shape]
            if tables:
                masks = [np.asarray(~are_close(values, table)) for table in tables]
                mask = min(masks, key=lambda candidate: int(candidate.sum()))
            else:
                upper = np.searchsorted(known_values, values)
                neighbors = known_values.take([upper - 1, upper], mode="clip")
                mask = np.asarray(~are_close(values, neighbors).any(0))
            limits = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
            mask &= (limits.min < values) & (values < limits.max)
            if mask.any():
                yield Mutation(index, mask)

    def mutate(self, mutation: Mutation) -> jax.export.Exported:
        """Return a copy in which the selected entries of one constant differ slightly."""
        values = self.constants[mutation.constant_index].values
        # Most values move toward zero, and none reaches it, so that loops still terminate.
        if values.dtype.kind == "f":
            changed = np.where(values == 0, 1, 0.9 * values)
        else:
            changed = np.where(
                abs(values) > 1, values - np.sign(values), 2 * values + (values == 0)
            )
        values = np.where(mutation.mask, changed, values).astype(values.dtype)
        with make_ir_context():
            module = self.exported.mlir_module(serialized=False)
            constants = list(filter(_is_numeric_constant, _iterate_operations(module.operation)))
            operation = constants[mutation.constant_index]
            entries = np.broadcast_to(values, operation.result.type.shape).copy()
            operation.attributes["value"] = ir.DenseElementsAttr.get(
                entries, type=operation.result.type
            )
            serialized = serialize_portable_artifact(module, stablehlo.get_current_version())
        return dataclasses.replace(self.exported, mlir_module_serialized=serialized)


are_close = functools.partial(np.isclose, rtol=CONSTANT_TOLERANCE, atol=0, equal_nan=True)


def _iterate_operations(parent: ir.Operation) -> Iterator[ir.Operation]:
    for region in parent.regions:
        for block in region.blocks:
            for child in block.operations:
                yield child.operation
                yield from _iterate_operations(child.operation)


def _is_numeric_constant(operation: ir.Operation) -> bool:
    return operation.name == "stablehlo.constant" and bool(
        _NUMERIC_TYPE.fullmatch(str(operation.result.type.element_type))
    )


def _read_constant(operation: ir.Operation) -> np.ndarray:
    attribute = ir.DenseElementsAttr(operation.attributes["value"])
    values = np.asarray(attribute)
    return np.array(values.flat[0] if attribute.is_splat and values.size else values)


def _find_value_operations(operations: Sequence[ir.Operation]) -> set[ir.Operation]:
    """Find the operations that a result depends on, other than through an index."""
    pending = [operation for operation in operations if operation.name.endswith(".return")]
    visited = set(pending)
    while pending:
        operation = pending.pop()
        operands = list(operation.operands)
        match operation.name.removeprefix("stablehlo."):
            case "gather" | "dynamic_slice":
                operands = operands[:1]
            case "dynamic_update_slice":
                operands = operands[:2]
            case "scatter":
                del operands[len(operands) // 2]
        for operand in operands:
            if not isinstance(operand.owner, ir.Block) and operand.owner.operation not in visited:
                visited.add(operand.owner.operation)
                pending.append(operand.owner.operation)
    return visited
