"""Obstacle avoidance on a plane: an interpretation of Borga (1993), from thesis §2.7."""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from hrljax.envs.base import Env, Outcome
from hrljax.envs.spec import Spec
from hrljax.fields import Count, Fraction, Number, setting
from hrljax.ops.random import convert_to_uniform, sample_words

# x and y are from -1 to 1, with y increasing upward. The obstacle is centred on the origin.
START_Y, GOAL, GOAL_RADIUS, STEP_LENGTH = -0.8, (0.0, 0.8), 0.15, 0.1


class ObstacleState(NamedTuple):
    place: Array  # the position [x, y], which roll-outs expose as `world.place`
    steps: Array  # steps since the episode began


class Obstacle(Env[ObstacleState, Array]):
    """Move in any direction, from a start line to a goal behind a circular obstacle."""

    radius: Annotated[Number, Field(ge=0, le=0.6)] = setting(
        0.4, "the obstacle's radius, up to 0.6"
    )
    spread: Fraction = setting(0.5, "episodes start at an x between -spread and spread")
    bump_cost: Annotated[Number, Field(ge=0)] = setting(
        10.0, "the cost of a collision, in addition to the cost of 1 for every step"
    )
    time_limit: Count = setting(200, "steps after which an episode is truncated")

    @property
    def spec(self) -> Spec:
        return Spec(
            ("x", "y"),
            features=2,
            episodic=True,
            max_reward=-1,
            continuous=True,
            has_goal=True,
            bounds=2 * ((-1, 1),),
        )

    def draw(self, key: Array, steps: int) -> Array:
        """Sample a position on the start line, from -1 to 1, for each step."""
        return 2 * convert_to_uniform(sample_words(key, steps, 1)[:, 0]) - 1

    def reset(self, draw: Array) -> tuple[ObstacleState, Array]:
        position = jnp.stack([jnp.float32(self.spread * draw), jnp.float32(START_Y)])
        return ObstacleState(position, jnp.int32(0)), position

    def step(
        self, state: ObstacleState, action: Array, draw: Array
    ) -> tuple[ObstacleState, Outcome]:
        """Move a fixed distance in the action's direction, unless that ends inside the obstacle."""
        direction = action / jnp.maximum(_compute_norm(action), 1e-12)
        target = jnp.clip(state.place + STEP_LENGTH * direction, -1, 1)
        collides = _compute_norm(target) < self.radius
        position, step_count = jnp.where(collides, state.place, target), state.steps + 1
        terminated = _compute_norm(position - jnp.array(GOAL, jnp.float32)) < GOAL_RADIUS
        reward = jnp.float32(jnp.where(collides, -1 - self.bump_cost, -1))
        truncated = ~terminated & (step_count >= self.time_limit)
        outcome = Outcome(position, reward, terminated, truncated, {"bump": collides})
        return ObstacleState(position, step_count), outcome


def _compute_norm(vector: Array) -> Array:
    return jnp.sqrt(vector[0] ** 2 + vector[1] ** 2)
