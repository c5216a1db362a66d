"""The survival gridworld of Robertson (2005), chapter 3."""

import functools
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from pydantic import Field

from hrljax.envs.base import Env, Outcome
from hrljax.envs.grid import MOVES, Cell, apply_move, validate_cells
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.errors import InputError
from hrljax.fields import Count, Number, setting
from hrljax.labelled import Labelled
from hrljax.settings.base import is_traced

ACTIONS = (*MOVES, "rest")
LEFT, RIGHT, UP, DOWN, REST = range(5)
LEVELS = ("nourishment", "hydration", "health", "shelter")
EVENTS = ("eat", "drink", "fetch", "repair", "rest", "hazard")
HAZARD_REWARD = -1000
# Each need's variables besides x and y (§3.1). Resting requires repairs, so it includes theirs.
NEEDS = {
    "eat": ("nourishment",),
    "drink": ("hydration",),
    "rest": ("health", "shelter", "wood", "cooldown"),
    "hazard": (),
}

SmallCount = Annotated[Count, Field(le=10_000)]  # keeps the squared sum of levels within int32


class SurvivalState(NamedTuple):
    x: Array
    y: Array
    nourishment: Array
    hydration: Array
    health: Array
    shelter: Array
    wood: Array
    clock: Array  # steps since nourishment, hydration and shelter last decayed
    health_clock: Array  # steps since health last decayed
    cooldown: Array  # steps until resting is rewarded again


class Survival(Env[SurvivalState, None]):
    """A continuing task: eat, drink, fetch wood, repair the shelter, rest, and avoid the hazard."""

    size: Annotated[SmallCount, Field(ge=3)] = setting(6, "cells along a side", static=True)
    food: Cell | None = setting(None, "[x, y], with y increasing downward; default top left")
    drink: Cell | None = setting(None, "[x, y]; default top right")
    shelter: Cell | None = setting(None, "[x, y]; default bottom left")
    wood: Cell | None = setting(None, "[x, y]; default bottom right")
    hazard: Cell | None = setting(None, "[x, y]; default up and left of the centre")
    start: Cell | None = setting(None, "[x, y]; default down and right of the centre")
    decay_period: Count = setting(4, "steps per unit decay of nourishment, hydration and shelter")
    health_period: Count = setting(10, "steps per unit decay of health")
    rest_cooldown: Count = setting(10, "steps after a rest during which resting has no reward")
    max_level: SmallCount = setting(20, "the maximum of each level", static=True)
    coarsening: SmallCount = setting(5, "consecutive levels observed as one value", static=True)
    observe: Literal["default", "rich"] = setting(
        "default",
        "rich adds exact nourishment and hydration, the cooldown and the clock",
        static=True,
    )
    eat_weight: Number | None = setting(None, "multiplies the reward for eating; default 1")
    drink_weight: Number | None = setting(None, "multiplies the reward for drinking; default 1")
    rest_weight: Number | None = setting(None, "multiplies the reward for resting; default 1")
    hazard_weight: Number | None = setting(None, "multiplies the hazard's -1000; default 1")

    rewards_rest: ClassVar[bool] = True

    @property
    def cells(self) -> dict[str, Cell]:
        """The cell of each item."""
        last, middle = self.size - 1, self.size // 2
        defaults = {
            "food": (0, 0),
            "drink": (last, 0),
            "shelter": (0, last),
            "wood": (last, last),
            "hazard": (middle - 1, middle - 1) if self.size > 3 else (middle, 0),
        }
        return {item: self._get_cell(item, default) for item, default in defaults.items()}

    @property
    def start_cell(self) -> Cell:
        """The agent's initial cell."""
        return self._get_cell("start", (self.size // 2, self.size // 2))

    @property
    def weights(self) -> dict[str, float]:
        """The factor on each need's reward."""
        weights = self.eat_weight, self.drink_weight, self.rest_weight, self.hazard_weight
        return {
            need: 1 if weight is None else weight
            for need, weight in zip(NEEDS, weights, strict=True)
        }

    def get_objective_weights(self) -> dict[str, float]:
        return self.weights

    def payment(self, state: SurvivalState) -> ArrayLike:
        """Compute the unweighted reward for eating, drinking or resting. It may be overridden.

        Args:
            state: the state just after the event.

        Returns:
            A scalar. `spec.max_reward` assumes that it is largest when every level is full.
        """
        return (state.nourishment + state.hydration + 2 * state.health) ** 2

    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if not self.rewards_rest:
            ignored["rest_weight"] = "resting has no reward"
        return ignored

    def check(self) -> None:
        validate_cells({f"env.{item}": cell for item, cell in self.cells.items()}, self.size)
        validate_cells({"env.start": self.start_cell}, self.size)

    @property
    def spec(self) -> Spec:
        sizes = {"x": self.size, "y": self.size, "wood": 2}
        sizes |= {level: -(-self.max_level // self._get_bin_width(level)) + 1 for level in LEVELS}
        if self.observe == "rich":
            sizes["cooldown"], sizes["clock"] = self._get_timer_sizes()
        return Spec(
            actions=ACTIONS,
            variables=tuple(Variable(name, sizes[name]) for name in self._observed),
            max_reward=self._compute_max_reward(),
            anchors=("x", "y"),
            needs=tuple(
                Need(need, tuple(name for name in self._observed if name in ("x", "y", *variables)))
                for need, variables in NEEDS.items()
            ),
            coarsened=tuple(
                name for name in self._observed if name in LEVELS and self._get_bin_width(name) > 1
            ),
        )

    def compute_static_shapes(self) -> tuple[int | None, int | None]:
        """Compute the sizes of the variables `cooldown` and `clock`: None if hidden or traced."""
        if self.observe != "rich":
            return None, None
        cooldown, period = self.rest_cooldown, self.decay_period
        if np.ndim(cooldown) or np.ndim(period):  # a batch of environments shares one spec
            return self.static_shapes
        return (
            None if is_traced(cooldown) else int(cooldown) + 1,
            None if is_traced(period) else int(period),
        )

    def draw(self, key: Array, steps: int) -> None:
        """Return None: this environment is deterministic."""

    def reset(self, draw: None = None) -> tuple[SurvivalState, Array]:
        state = SurvivalState(*map(jnp.int32, self._get_initial_values(*self.start_cell)))
        return state, self.observation(state)

    def step(
        self, state: SurvivalState, action: Array, draw: None = None
    ) -> tuple[SurvivalState, Outcome]:
        max_level, reward_threshold = self.max_level, 3 * self.max_level // 4
        x, y = apply_move(state.x, state.y, action, self.size)

        clock = _advance_clock(state.clock, self.decay_period)
        health_clock = _advance_clock(state.health_clock, self.health_period)
        nourishment = _decrement_if(state.nourishment, clock == 0)
        hydration = _decrement_if(state.hydration, clock == 0)
        shelter = _decrement_if(state.shelter, clock == 0)
        health = _decrement_if(state.health, health_clock == 0)

        is_at = {item: (x == cell[0]) & (y == cell[1]) for item, cell in self.cells.items()}
        has_moved = (x != state.x) | (y != state.y)
        eats, drinks, fetches, is_hurt = (
            has_moved & is_at[item] for item in ("food", "drink", "wood", "hazard")
        )
        repairs = has_moved & is_at["shelter"] & (state.wood == 1)
        rests = (action == REST) & is_at["shelter"]
        is_eat_rewarded = eats & (nourishment <= reward_threshold)
        is_drink_rewarded = drinks & (hydration <= reward_threshold)
        is_rest_rewarded = rests & (shelter > 0) & (state.cooldown == 0) & self.rewards_rest

        rested_health = jnp.minimum(health + shelter, max_level)
        next_state = SurvivalState(
            x=x,
            y=y,
            nourishment=jnp.where(eats, max_level, nourishment),
            hydration=jnp.where(drinks, max_level, hydration),
            health=jnp.where(is_hurt, 0, jnp.where(rests, rested_health, health)),
            shelter=jnp.where(repairs, max_level, shelter),
            wood=jnp.where(fetches, 1, jnp.where(repairs, 0, state.wood)),
            clock=clock,
            health_clock=health_clock,
            cooldown=jnp.where(
                rests, jnp.int32(self.rest_cooldown), _decrement_if(state.cooldown, True)
            ),
        )
        reward, parts, objectives = self._compute_rewards(
            next_state, (is_eat_rewarded, is_drink_rewarded, is_rest_rewarded, is_hurt)
        )
        gains_wood = fetches & (state.wood == 0)
        events = is_eat_rewarded, is_drink_rewarded, gains_wood, repairs, is_rest_rewarded, is_hurt
        levels = [getattr(next_state, level) for level in LEVELS]
        info = {
            "events": Labelled(jnp.stack(events), "event", EVENTS),
            "levels": Labelled(jnp.stack(levels), "level", LEVELS),
        }
        return next_state, Outcome(
            self.observation(next_state), reward, info=info, parts=parts, objectives=objectives
        )

    def observation(self, state: SurvivalState) -> Array:
        """Return the observed variables, with the levels coarsened as in §4.2."""
        values = state._asdict()
        for level in LEVELS:
            # Unsigned division takes half as many instructions as signed division.
            width = jnp.uint32(self._get_bin_width(level))
            values[level] = jnp.int32(lax.div(jnp.uint32(values[level]) + width - 1, width))
        return jnp.stack([values[name] for name in self._observed])

    @property
    def _observed(self) -> tuple[str, ...]:
        """The names of the state's fields that are observed."""
        timers = ("cooldown", "clock") if self.observe == "rich" else ()
        return ("x", "y", *LEVELS, "wood", *timers)

    def _compute_rewards(
        self, state: SurvivalState, events: tuple[Array, ...]
    ) -> tuple[Array, dict[str, Array], dict[str, Array]]:
        """Compute the reward, parts and objectives, from a boolean in `events` for each need."""
        base_reward = jnp.float32(self.payment(state))
        # Multiply instead of selecting: LLVM turns a select into branches that are mispredicted.
        *factors, hazard_factor = (
            weight * jnp.int32(event)
            for weight, event in zip(self.weights.values(), events, strict=True)
        )
        penalty = jnp.float32(HAZARD_REWARD * hazard_factor)
        reward = base_reward * jnp.float32(sum(factors)) + penalty
        parts = *(base_reward * jnp.float32(factor) for factor in factors), penalty
        amounts = base_reward, base_reward, base_reward, jnp.float32(HAZARD_REWARD)
        objectives = {
            need: amount * jnp.float32(event)
            for need, amount, event in zip(NEEDS, amounts, events, strict=True)
        }
        return reward, dict(zip(NEEDS, parts, strict=True)), objectives

    def _compute_max_reward(self) -> float:
        *weights, hazard_weight = self.weights.values()
        # Python integers keep the result concrete under jit.
        base_reward = self.payment(SurvivalState._make(self._get_initial_values(0, 0)))
        rewards: list[Any] = [0, hazard_weight * HAZARD_REWARD]
        rewards += [weight * base_reward for weight in weights]
        return functools.reduce(jnp.maximum if any(map(is_traced, rewards)) else max, rewards)

    def _get_initial_values(self, x: int, y: int) -> tuple[int, ...]:
        """Return the fields of a state at this cell in which every level is full."""
        return x, y, *4 * [self.max_level], 0, 0, 0, 0

    def _get_timer_sizes(self) -> tuple[int, int]:
        for cooldown_size, clock_size in (self.compute_static_shapes(), self.static_shapes):
            if cooldown_size is not None and clock_size is not None:
                return cooldown_size, clock_size
        raise InputError(
            "with observe=rich, rest_cooldown and decay_period set the sizes of observed "
            "variables, so they cannot be traced"
        )

    def _get_cell(self, item: str, default: Cell) -> Cell:
        cell = getattr(self, item)
        return default if cell is None else (cell[0], cell[1])

    def _get_bin_width(self, level: str) -> int:
        is_exact = self.observe == "rich" and level in ("nourishment", "hydration")
        return 1 if is_exact else self.coarsening


class SimpleSurvival(Survival):
    """The simplified task of §5.6, in which resting has no reward.

    The agent observes only its position, nourishment and hydration.
    """

    rewards_rest: ClassVar[bool] = False

    @property
    def _observed(self) -> tuple[str, ...]:
        return ("x", "y", "nourishment", "hydration")

    def payment(self, state: SurvivalState) -> ArrayLike:
        return (state.nourishment + state.hydration) ** 2


def _advance_clock(clock: Array, period: int) -> Array:
    return jnp.where(clock + 1 >= period, 0, clock + 1)


def _decrement_if(value: Array, condition: Array | bool) -> Array:
    """Subtract 1 from `value` if `condition` holds, stopping at 0."""
    return jnp.maximum(value - jnp.int32(condition), 0)
