"""A hash of an object and of all the code and data that it can reach, as loaded in this process."""

import functools
import hashlib
import pickle
import sys
from contextvars import ContextVar
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import TypeVar

from jax.extend.core import Primitive

# Libraries are hashed by name only, so the cache key has the versions of those that compute.
NUMERIC_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy")
_TRUSTED_PACKAGES = {"hrljax", *NUMERIC_LIBRARIES, "pydantic", "pydantic_core", "annotated_types"}
_TRUSTED_PACKAGES |= sys.stdlib_module_names - {"unittest"}  # a mock can return anything


def compute_fingerprint(root: object) -> str | None:
    """Hash the pickle of `root`, in which functions and hrljax's classes and modules are values.

    Returns:
        The hash, or None if a reachable object is unpicklable or comes from an untrusted package.
    """
    digest, pending, indices = hashlib.sha256(), [root], dict[object, int]()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> object:
            match value:
                case ModuleType() | FunctionType() | type():
                    if value not in indices:
                        indices[value] = len(pending)
                        pending.append(_get_contents(value))
                    return indices[value]
                case CodeType():
                    return value.co_code, value.co_consts, value.co_names, value.co_varnames
                case TypeVar() | Primitive():
                    return repr(value)
                case ContextVar():
                    return [value.name, value.get(None)]
                case set() | frozenset():
                    return sorted(map(repr, value))
                case property(fget=function) | functools.cached_property(func=function):
                    return [function]
                case object(__wrapped__=function):
                    return [function, _get_attributes(value)]
            return None

    pickler = Pickler(SimpleNamespace(write=digest.update))
    pickler.fast = True  # a memo would make the bytes depend on the identity of equal objects
    try:
        for value in pending:
            pickler.dump(value)
    except Exception:  # `__reduce__` can raise anything
        return None
    return digest.hexdigest()


def _get_contents(value: ModuleType | FunctionType | type) -> object:
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        module = sys.modules.get(value.__globals__.get("__name__", ""), value.__globals__.keys())
        return value.__code__, value.__defaults__, value.__kwdefaults__, closure, module
    module_name = value.__module__ if isinstance(value, type) else value.__name__
    if (package := module_name.partition(".")[0]) not in _TRUSTED_PACKAGES:
        raise pickle.PicklingError(f"{module_name} is not in a trusted package")
    if package != "hrljax":
        return module_name, value.__name__
    return getattr(value, "__bases__", ()), _get_attributes(value)


def _get_attributes(value: object) -> dict[str, object]:
    """Return a namespace without the interpreter's metadata, and without loaded submodules."""
    return {
        name: item
        for name, item in getattr(value, "__dict__", {}).items()
        if not name.startswith(("__annotate", "_abc"))
        and (isinstance(item, FunctionType) or not name.startswith("__"))
        and not (isinstance(item, ModuleType) and hasattr(value, "__path__"))
    }
