"""Export of a jitted function to StableHLO that is independent of Python's names and locations."""

import contextlib
import re
from collections.abc import Iterator, Sequence

import jax
from jax.interpreters.mlir import make_ir_context

_PTX_CUSTOM_CALL = jax.export.DisabledSafetyCheck.custom_call("__gpu$xla.gpu.ptx")
_SYMBOL_NAME = r'@(?:[\w$.-]+|"[^"]*")'


def export_or_lower(
    function: jax.stages.Wrapped, shapes: Sequence[object], platform: str
) -> tuple[bytes | jax.stages.Lowered, str]:
    """Return the serialized or lowered function, and its StableHLO without source locations."""
    with _disable_tracebacks():
        function.trace(*shapes)  # raises any error of the user's code; JAX caches the trace
        # Export rejects host callbacks, and custom calls with no compatibility guarantee.
        with contextlib.suppress(NotImplementedError, ValueError):
            export = jax.export.export(
                function, platforms=[platform], disabled_checks=[_PTX_CUSTOM_CALL]
            )
            exported = export(*shapes)
            with make_ir_context():
                module = exported.mlir_module(serialized=False)
                module_text = module.operation.get_asm(enable_debug_info=False)
            return bytes(exported.serialize()), module_text
        with jax.default_device(jax.local_devices(backend=platform)[0]):
            lowered = function.lower(*shapes)
        return lowered, lowered.as_text()


def anonymize_functions(module_text: str) -> str:
    """Number the functions of a StableHLO module, so that renaming one preserves its hash."""
    names = re.findall(rf"(?:module|func\.func \w+) ({_SYMBOL_NAME})", module_text)
    numbers = {name: f"@{number}" for number, name in enumerate(names)}
    pattern = rf"(module |func\.func \w+ |\bcall )({_SYMBOL_NAME})"
    return re.sub(pattern, lambda match: match[1] + numbers[match[2]], module_text)


@contextlib.contextmanager
def _disable_tracebacks() -> Iterator[None]:
    """Omit Python tracebacks from lowered modules, which they make larger and slower to build."""
    option = "jax_traceback_in_locations_limit"
    previous_limit = getattr(jax.config, option)
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, previous_limit)
