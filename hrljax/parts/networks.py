"""Initialisation and application of a user's flax module, in training or evaluation mode."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import flax.linen as nn
import jax
from flax.core import DenyList
from flax.typing import VariableDict
from jax import Array
from pydantic import AfterValidator

from hrljax.errors import InputError
from hrljax.settings.registry import resolve_object

if TYPE_CHECKING:
    from flax import nnx

# The conventional names of a module's mode flag, each with its value in training.
_TRAINING_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}
_STATE_COLLECTIONS = DenyList(["params", "intermediates"])


def resolve_network(value: object) -> nn.Module | None:
    """Return the module that a setting holds or names as `module:name`, or None if unset."""
    network = resolve_object("network", value)
    if not (network is None or isinstance(network, nn.Module)):
        raise InputError(
            "should be an instance of flax.linen.Module (flax.nnx.bridge.to_linen converts an NNX "
            "module)"
        )
    return network


def _validate_network(value: object) -> object:
    resolve_network(value)
    return value


NetworkSetting = Annotated[object, AfterValidator(_validate_network)]


def init_network(network: nn.Module, key: Array, *inputs: Array) -> VariableDict:
    """Create a network's variables: `params`, and any other collection, such as `batch_stats`.

    Args:
        network: the module.
        key: a random key.
        *inputs: a batch of example inputs.
    """
    with nn.intercept_methods(_create_mode_interceptor(is_training=True)):
        return network.init(_create_random_streams(key), *inputs)


def apply_network(
    network: nn.Module, variables: VariableDict, key: Array, *inputs: Array, is_training: bool
) -> tuple[Any, VariableDict]:
    """Apply a network to a batch.

    Args:
        network: the module.
        variables: the result of `init_network`, or `TrainState.variables`.
        key: a random key, from which every random stream derives.
        *inputs: the module's arguments.
        is_training: if true, dropout is active and batch normalization uses the batch's statistics.
            If false, dropout is off, running averages are used, and no collection changes.

    Returns:
        The module's output, and the new values of the collections other than `params`.
    """
    collections = {name: tree for name, tree in variables.items() if name != "params"}
    with nn.intercept_methods(_create_mode_interceptor(is_training)):
        output, updated = network.apply(
            variables, *inputs, rngs=_create_random_streams(key), mutable=_STATE_COLLECTIONS
        )
    if not is_training:
        return output, collections
    for name, tree in updated.items():
        old_structure: object = jax.tree.structure(collections.get(name, {}))
        if old_structure != jax.tree.structure(tree):
            raise InputError(
                f"network changes the structure of its collection {name!r} when it is applied, "
                "so it cannot be carried between steps: sow into 'intermediates' instead"
            )
    return output, jax.tree.map(
        lambda old, new: new.astype(old.dtype), collections, {k: updated[k] for k in collections}
    )


def _create_random_streams(key: Array) -> dict[str, Array]:
    """Linen derives any stream that is not listed from `params`, and NNX from `default`."""
    return {"params": key, "default": jax.random.fold_in(key, 1)}


def _create_mode_interceptor(is_training: bool) -> Callable[..., object]:
    """Create an interceptor that sets the mode of each module, at any depth.

    flax has no global mode, and `nn.Sequential` passes no flag to its layers.
    """

    def call_in_mode(
        method: Callable[..., object],
        args: tuple[object, ...],
        kwargs: dict[str, object],
        context: nn.module.InterceptorContext,
    ) -> object:
        if context.method_name != "__call__":
            return method(*args, **kwargs)
        if hasattr(context.module, "nnx_class") and "nnx_method" not in kwargs:  # from `to_linen`
            return method(*args, **kwargs, nnx_method=call_nnx_module)
        return _call_with_flags(context.module, method, args, kwargs, is_training)

    def call_nnx_module(module: "nnx.Module", *args: object, **kwargs: object) -> object:
        if not is_training:  # NNX layers are created in training mode
            module.eval()
        return _call_with_flags(module, module, args, kwargs, is_training)

    return call_in_mode


def _call_with_flags(
    module: object,
    method: Any,
    args: tuple[object, ...],
    kwargs: dict[str, object],
    is_training: bool,
) -> object:
    """Call `method` with each mode flag set, as an attribute of `module` or else as an argument.

    In training, a value that a layer was given explicitly is kept, so a frozen layer stays frozen.
    """
    signature = inspect.signature(type(module).__call__)
    call = signature.bind_partial(module, *args, **kwargs)
    is_root = not isinstance(getattr(module, "parent", None), nn.Module)
    for name, training_value in _TRAINING_FLAGS.items():
        value, attribute = training_value == is_training, vars(module).get(name)
        if isinstance(attribute, bool):
            if is_root or not is_training:
                object.__setattr__(module, name, value)  # a bound copy, not the user's object
        elif name in signature.parameters:
            if not is_training or call.arguments.get(name) is None:
                call.arguments[name] = value
        elif name in vars(module) and attribute is None:
            object.__setattr__(module, name, value)
    return method(*call.args[1:], **call.kwargs)
