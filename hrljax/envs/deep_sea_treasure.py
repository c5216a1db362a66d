"""Deep Sea Treasure (Vamplew et al. 2011), with the map and values of MO-Gymnasium's default."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from hrljax.envs.base import Env, Outcome
from hrljax.envs.grid import MOVES, apply_move
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.fields import Count, Number, setting
from hrljax.ops.arithmetic import multiply_without_fma

SIZE = 11
# Column x has one treasure, at y = DEPTHS[x], with rock below it. The last column has neither.
DEPTHS = (1, 2, 3, 4, 4, 4, 7, 7, 9, 10, SIZE)
TREASURES = (0.7, 8.2, 11.5, 14.0, 15.1, 16.1, 19.6, 20.3, 22.4, 23.7, 0.0)

Weight = Annotated[Number, Field(ge=0, le=1e6)]


class DeepSeaTreasureState(NamedTuple):
    x: Array
    y: Array
    steps: Array  # steps since the episode began


class DeepSeaTreasure(Env[DeepSeaTreasureState, None]):
    """Steer a submarine to one of ten treasures. Its two objectives are treasure and time."""

    weights: tuple[Weight, Weight] = setting(
        (0.9, 0.1), "[treasure, time]: the weights of a treasure's value and of -1 per step"
    )
    time_limit: Count = setting(100, "steps after which an episode is truncated")

    @property
    def spec(self) -> Spec:
        treasure_weight, time_weight = self.weights
        return Spec(
            MOVES,
            (Variable("x", SIZE), Variable("y", SIZE)),
            episodic=True,
            max_reward=treasure_weight * max(TREASURES) - time_weight,
            anchors=("x", "y"),
            needs=(Need("treasure", ("x", "y")), Need("time", ("x", "y"))),
        )

    def get_objective_weights(self) -> Mapping[str, float]:
        return dict(zip(("treasure", "time"), self.weights, strict=True))

    def draw(self, key: Array, steps: int) -> None:
        """Return None: this environment is deterministic."""

    def reset(self, draw: None = None) -> tuple[DeepSeaTreasureState, Array]:
        return DeepSeaTreasureState(*3 * [jnp.int32(0)]), jnp.zeros(2, jnp.int32)

    def step(
        self, state: DeepSeaTreasureState, action: Array, draw: None = None
    ) -> tuple[DeepSeaTreasureState, Outcome]:
        x, y = apply_move(state.x, state.y, action, SIZE)
        depth = jnp.asarray(np.array(DEPTHS, np.int32))[x]
        is_rock, terminated = y > depth, y == depth
        treasure = jnp.where(terminated, jnp.asarray(np.array(TREASURES, np.float32))[x], 0)
        x, y = jnp.where(is_rock, state.x, x), jnp.where(is_rock, state.y, y)
        treasure_weight, time_weight = map(jnp.float32, self.weights)
        parts = {"treasure": multiply_without_fma(treasure_weight, treasure), "time": -time_weight}
        return DeepSeaTreasureState(x, y, state.steps + 1), Outcome(
            jnp.stack([x, y]),
            parts["treasure"] + parts["time"],
            terminated=terminated,
            truncated=~terminated & (state.steps + 1 >= self.time_limit),
            parts=parts,
            objectives={"treasure": treasure, "time": jnp.float32(-1)},
        )

    def timeless(self, state: DeepSeaTreasureState) -> DeepSeaTreasureState:
        return state._replace(steps=jnp.int32(0))
