"""The abstract interpreter that walks a jaxpr and applies one translation rule to each equation."""

import collections
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Var

from hrljax.kernel.aliasing import order_equations
from hrljax.kernel.builder import Builder, Index
from hrljax.kernel.ir import UnsupportedError
from hrljax.kernel.memory import Frame, Memory
from hrljax.kernel.scalars import UINT64, Atom, get_array_type
from hrljax.kernel.values import Value

# A lazy value that is used repeatedly is stored if it costs more than this and is not too large.
_MAX_RECOMPUTED_COST = 5
_MAX_SHARED_SIZE = 4096
_MAX_LAZY_COST = 200  # bounds the code for one element
_MAX_LAZY_DEPTH = 64  # bounds the recursion in `Lazy.get_element`, at 5 Python frames a level

type Rule = Callable[["Interpreter", JaxprEqn, list[Value]], Value | Sequence[Value]]

RULES: dict[str, Rule] = {}


def register_rule(*primitive_names: str) -> Callable[[Rule], Rule]:
    """Return a decorator that makes a function the translation of these primitives."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitive_names, rule))
        return rule

    return register


class Interpreter:
    """Translates jaxprs into the statements of `builder`."""

    def __init__(self, lane_count: int) -> None:
        self.builder = Builder(lane_count)
        self.memory = Memory(self.builder)

    def evaluate(self, jaxpr: Jaxpr, operands: Sequence[Value]) -> list[Value]:
        """Emit `jaxpr` inline. A variable leaves the frame at its last use."""
        uses = [*(eqn.invars for eqn in jaxpr.eqns), jaxpr.outvars]
        use_counts = collections.Counter(x for atoms in uses for x in atoms if isinstance(x, Var))
        constants = map(self._create_constant, jaxpr.constvars, jaxpr.consts)
        bindings = zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *operands], strict=True)
        frame: Frame = {var: value for var, value in bindings if use_counts[var]}

        def consume(atom: Atom) -> Value:
            if isinstance(atom, Literal):
                return self._create_constant(atom, atom.val)
            use_counts[atom] -= 1
            return frame[atom] if use_counts[atom] else frame.pop(atom)

        with self.memory.keep_alive(frame):
            for eqn in order_equations(jaxpr):
                if (rule := RULES.get(eqn.primitive.name)) is None:
                    raise UnsupportedError(f"the primitive {eqn.primitive.name}")
                result = rule(self, eqn, list(map(consume, eqn.invars)))
                results = [result] if isinstance(result, Value) else result
                for var, value in zip(eqn.outvars, results, strict=True):
                    if use_counts[var]:
                        frame[var] = self.share(value, use_counts[var])
            return list(map(consume, jaxpr.outvars))

    def share(self, value: Value, use_count: float) -> Value:
        """Store `value` if evaluating each element `use_count` times would cost more."""
        is_repeated = use_count > 1 and value.size <= _MAX_SHARED_SIZE
        limit = _MAX_RECOMPUTED_COST if is_repeated else _MAX_LAZY_COST
        is_stored = value.cost > limit or value.depth > _MAX_LAZY_DEPTH
        return self.memory.materialize(value) if is_stored else value

    def create_result(
        self,
        eqn: JaxprEqn,
        compute: Callable[[Index], str],
        operands: Sequence[Value] = (),
        is_elementwise: bool = False,
    ) -> Value:
        """Return the first output of `eqn`, whose elements `compute` derives from `operands`."""
        shape, dtype = get_array_type(eqn.outvars[0])
        return self.memory.create_value(shape, dtype, compute, operands, is_elementwise)

    def _create_constant(self, atom: Atom, constant: jax.Array) -> Value:
        if isinstance(constant, jax.core.Tracer):
            raise UnsupportedError("a traced value that a nested function closes over")
        shape, dtype = get_array_type(atom)
        if isinstance(constant, jax.Array) and constant.dtype != dtype == UINT64:
            with jax.ensure_compile_time_eval():
                words = np.asarray(jax.random.key_data(constant), UINT64)
            high, low = words[..., 0], words[..., 1]
            keys: np.ndarray = high << 32 | low
            return self.memory.create_constant(np.asarray(keys))
        return self.memory.create_constant(np.asarray(constant, dtype).reshape(shape))
