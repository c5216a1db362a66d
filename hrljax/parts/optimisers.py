"""Gradient updates of a network's parameters, by plain SGD or with any optax optimiser."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax.typing import VariableDict
from jax import Array
from pydantic import AfterValidator

from hrljax.errors import InputError
from hrljax.ops.trees import is_prng_key, tree_where
from hrljax.settings.registry import resolve_object

if TYPE_CHECKING:  # optax is slow to import, so functions import it when they need it
    import optax

type Params = Mapping[str, Array | Params]


def resolve_optimiser(value: object) -> "optax.GradientTransformation | None":
    """Return the optimiser that a setting holds or names as `module:name`, or None if unset."""
    optimiser = resolve_object("optimiser", value)
    if not (optimiser is None or (hasattr(optimiser, "init") and hasattr(optimiser, "update"))):
        raise InputError("should be an optax optimiser, such as optax.adam(1e-3)")
    return optimiser


def _validate_optimiser(value: object) -> object:
    resolve_optimiser(value)
    return value


OptimiserSetting = Annotated[object, AfterValidator(_validate_optimiser)]


class TrainState(NamedTuple):
    """A network's variables, and the state of their optimiser.

    The optimiser computes in at least `float32`, whatever the parameters' dtype.

    Attributes:
        params: the parameters.
        optimiser_state: None for plain SGD.
        collections: the other variables, such as `batch_stats`.
        rounding_errors: for each parameter narrower than `float32`, the part of its exact value
            that it cannot hold. Without them, `bfloat16` would round most updates to 0.
    """

    params: Params
    optimiser_state: "optax.OptState | None" = None
    collections: VariableDict = {}  # noqa: RUF012  # never mutated
    rounding_errors: Params | None = None

    @classmethod
    def create(
        cls, variables: VariableDict, optimiser: "optax.GradientTransformation | None"
    ) -> Self:
        """Create the untrained state from the result of `init_network`."""
        collections = dict(variables)
        params = collections.pop("params", {})
        wide_params = _widen(params)
        is_narrow = any(leaf.dtype.itemsize < 4 for leaf in jax.tree.leaves(params))
        errors = jax.tree.map(jnp.zeros_like, wide_params) if is_narrow else None
        optimiser_state = None if optimiser is None else _init_optimiser(optimiser, wide_params)
        return cls(params, optimiser_state, collections, errors)

    @property
    def variables(self) -> VariableDict:
        """The argument of `apply_network`."""
        return {"params": self.params, **self.collections}

    def minimise_loss(
        self,
        compute_loss: Callable[[VariableDict], tuple[Array, VariableDict]],
        optimiser: "optax.GradientTransformation",
    ) -> "TrainState":
        """Take one gradient step.

        Args:
            compute_loss: maps variables to a scalar loss and the network's new collections.
            optimiser: an optax optimiser. It may use the loss, or evaluate it elsewhere.
        """

        def compute_from_params(params: Params) -> tuple[Array, VariableDict]:
            return compute_loss({"params": params, **self.collections})

        differentiate = jax.value_and_grad(compute_from_params, has_aux=True)
        (loss, collections), gradients = differentiate(self.params)
        updated = self.apply_gradients(
            gradients, loss, lambda params: compute_from_params(params)[0], optimiser
        )
        return updated._replace(collections=collections)

    def apply_gradients(
        self,
        gradients: Params,
        loss: Array,
        compute_loss: Callable[[Params], Array],
        optimiser: "optax.GradientTransformation",
    ) -> "TrainState":
        """Take the optimiser's step, given the `loss` and its `gradients` at `params`."""
        import optax

        exact_params, gradients = _widen(self.params), _widen(gradients)
        if self.rounding_errors is not None:
            exact_params = jax.tree.map(jnp.add, exact_params, self.rounding_errors)
        try:
            updates, optimiser_state = optax.with_extra_args_support(optimiser).update(
                gradients,
                self.optimiser_state,
                exact_params,
                value=loss,
                grad=gradients,
                value_fn=lambda params: compute_loss(_cast_like(params, self.params)),
            )
        except (TypeError, ValueError) as error:
            raise InputError(
                "optimiser failed with the extra arguments value, grad and value_fn, which are "
                f"the only ones that it can receive: {error}"
            ) from error
        exact_params = optax.apply_updates(exact_params, updates)
        updated = self._replace(
            params=exact_params, optimiser_state=_cast_like(optimiser_state, self.optimiser_state)
        )
        if self.rounding_errors is None:
            return updated
        rounded = jax.tree.map(_round_like, exact_params, self.params)
        errors = jax.tree.map(jnp.subtract, exact_params, rounded)
        return updated._replace(params=_cast_like(rounded, self.params), rounding_errors=errors)


def _init_optimiser(optimiser: "optax.GradientTransformation", params: Params) -> "optax.OptState":
    import optax

    def is_lookahead(node: object) -> bool:
        return isinstance(node, optax.LookaheadState)

    state = optimiser.init(params)
    if any(map(is_lookahead, jax.tree.leaves(state, is_leaf=is_lookahead))):
        raise InputError(
            "optimiser cannot be optax.lookahead, which needs a fast and a slow copy of the "
            "parameters: pass its fast optimiser instead"
        )
    return state


def _widen(params: Params) -> Params:
    return jax.tree.map(lambda x: x.astype(jnp.float32) if x.dtype.itemsize < 4 else x, params)


def _round_like(array: Array, template: Array) -> Array:
    """Round to the precision of `template`. XLA may remove a pair of casts that would do so."""
    limits = jnp.finfo(template.dtype)
    return jax.lax.reduce_precision(array, limits.nexp, limits.nmant)


def _cast_like[TreeT](tree: TreeT, template: TreeT) -> TreeT:
    def cast(new: Array, old: Array) -> Array:
        return new if is_prng_key(old) else jnp.asarray(new, jnp.result_type(old))

    return jax.tree.map(cast, tree, template)


def apply_gradient_step(
    compute_values: Callable[[Params], Array],
    network: TrainState,
    action: Array,
    compute_target: Callable[[Array], Array],
    learning_rate: Array,
    optimiser: "optax.GradientTransformation | None",
) -> TrainState:
    """Move the value of `action` toward a target, by one semi-gradient step on the squared error.

    For a batch of steps, the values have shape `[actions, steps]`; the action, the target and the
    learning rate have shape `[steps]`; and the steps' gradients are summed.

    Args:
        compute_values: maps parameters to the values of all actions.
        network: the parameters to update, and their optimiser's state.
        action: the index of the action that was taken.
        compute_target: maps the values of all actions to the target. It is not differentiated.
        learning_rate: the SGD step size. An optimiser has its own step size, so with one this only
            masks the batch: steps whose `learning_rate` is 0 are ignored.
        optimiser: an optax optimiser, or None for plain SGD.

    Returns:
        The updated network.
    """
    values, pullback = jax.vjp(compute_values, network.params)
    is_taken = jax.lax.broadcasted_iota(jnp.int32, values.shape, 0) == action[None]
    targets = compute_target(values)[None]

    def backpropagate_errors(scale: Array) -> Params:
        return pullback(jnp.where(is_taken, scale[None] * jnp.float32(targets - values), 0))[0]

    if optimiser is None:
        updates = backpropagate_errors(learning_rate)
        return TrainState(jax.tree.map(jnp.add, network.params, updates))

    def compute_loss(values: Array) -> Array:
        is_counted = is_taken & (learning_rate != 0)[None]
        return jnp.where(is_counted, jnp.float32(targets - values) ** 2 / 2, 0).sum()

    updated = network.apply_gradients(
        backpropagate_errors(-jnp.float32(learning_rate != 0)),
        compute_loss(values),
        lambda params: compute_loss(compute_values(params)),
        optimiser,
    )
    return tree_where(learning_rate.any(), updated, network)
