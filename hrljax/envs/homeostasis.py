"""Homeostatic regulation of many levels, with the drive of Keramati and Gutkin (2014).

The environment itself is hrljax's own.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, PlainValidator

from hrljax.envs.base import Env, Outcome
from hrljax.envs.grid import MOVES, Cell, apply_move, validate_cells
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.errors import InputError
from hrljax.fields import Count, Integer, Number, Seed, setting
from hrljax.labelled import Labelled
from hrljax.settings.base import Settings
from hrljax.settings.validation import validate_value

MAX_NEEDS = 500

Level = Annotated[Integer, Field(ge=0, le=1000)]
Exponent = Annotated[Integer, Field(ge=1, le=8)]
type PerNeedKey = Literal["set_point", "decay_period", "intake"]


class Resource(Settings):
    """One need of `Homeostasis`. A setting that is None defaults to the environment's."""

    name: Annotated[str, Field(pattern=r"^[^\W\d]\w*$")]
    source: Cell | None = setting(None, "[x, y]; default a cell chosen by env.layout")
    set_point: Level | None = setting(None, "the target level")
    decay_period: Count | None = setting(None, "steps per unit decay of the level")
    intake: Level | None = setting(None, "the increase in the level for each step at the source")
    weight: Annotated[Number, Field(ge=0, le=1e6)] = setting(
        1.0, "the weight of this need's term in the drive"
    )


def _parse_needs(value: object) -> int | tuple[Resource, ...]:
    """Parse a count, or a list whose items are names, `Resource`s or mappings of settings."""
    if not isinstance(value, list | tuple):
        return _validate_need_count(validate_value("the count", Integer, value))
    _validate_need_count(len(value))
    items = (item.values() if isinstance(item, Resource) else item for item in value)
    return tuple(
        Resource.create(item if isinstance(item, Mapping) else {"name": item}) for item in items
    )


def _validate_need_count(count: int) -> int:
    if not 1 <= count <= MAX_NEEDS:
        raise InputError(f"there can be from 1 to {MAX_NEEDS} needs, and {count:,} were given")
    return count


class HomeostasisState(NamedTuple):
    x: Array
    y: Array
    levels: Array  # [needs]
    clocks: Array  # [needs], steps since each level last decayed
    sources: Array  # [needs, 2]
    settled: Array  # steps since the sources last moved; always 0 if they never move


class Homeostasis(Env[HomeostasisState, None]):
    """Each need has a level that decays and a source that raises it. The reward is -drive."""

    needs: Annotated[int | tuple[Resource, ...], PlainValidator(_parse_needs)] = setting(
        4, "a count, or a list: [food, {name: water, source: [0, 5], weight: 2}]", static=True
    )
    size: Annotated[Count, Field(ge=2, le=1000)] | None = setting(
        None, "cells along a side; default 6, or enough for two cells per need", static=True
    )
    layout: Seed = setting(0, "the seed that positions the sources without a cell", static=True)
    max_level: Level = setting(9, "the maximum of each level", static=True)
    set_point: Level = setting(6, "the target and initial value of each level")
    decay_period: Count = setting(8, "steps per unit decay of a level")
    intake: Level = setting(3, "the increase in a level for each step at its source")
    move_every: Count | None = setting(
        None, "steps after which each source moves to the next need's cell; default never"
    )
    power: Exponent = setting(4, "n in the drive, (Σ |set point - level|ⁿ)^(1/m)", static=True)
    root: Exponent = setting(2, "m in the drive", static=True)
    observe: Literal["variables", "features"] = setting(
        "variables", "features are scaled, and add the offset to each source", static=True
    )

    @property
    def resources(self) -> tuple[Resource, ...]:
        """The needs, whether `needs` is a count or a list."""
        if isinstance(self.needs, int):
            return tuple(Resource(f"need{index}") for index in range(self.needs))
        return self.needs

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the needs."""
        return tuple(need.name for need in self.resources)

    @property
    def side(self) -> int:
        """The number of cells along a side: `size`, or its default."""
        return self.size or max(6, math.isqrt(2 * len(self.resources) - 1) + 1)

    @property
    def cells(self) -> dict[str, Cell]:
        """The initial cell of each need's source."""
        side, occupied_cells = self.side, {need.source for need in self.resources}
        # NumPy guarantees that RandomState's stream never changes.
        indices = np.random.RandomState(self.layout).permutation(side**2)
        shuffled_cells = (divmod(int(index), side) for index in indices)
        free_cells = (cell for cell in shuffled_cells if cell not in occupied_cells)
        return {need.name: need.source or next(free_cells) for need in self.resources}

    def of_each(self, key: PerNeedKey) -> list[int]:
        """Return each need's value of the setting `key`, which defaults to the environment's."""
        overrides = (getattr(need, key) for need in self.resources)
        return [getattr(self, key) if value is None else value for value in overrides]

    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if isinstance(self.needs, int):
            return ignored
        for key in ("layout", "set_point", "decay_period", "intake"):
            need_key = "source" if key == "layout" else key
            if all(getattr(need, need_key) is not None for need in self.needs):
                ignored[key] = f"every need has its own {need_key}"
        return ignored

    def check(self) -> None:
        if len({"x", "y", "action", *self.names}) < 3 + len(self.names):
            raise InputError("env.needs should have distinct names, other than x, y and action")
        if len(self.names) > self.side**2:
            raise InputError(f"{len(self.names)} needs do not fit on the grid: raise env.size")
        validate_cells({f"{name}'s source": cell for name, cell in self.cells.items()}, self.side)
        for name, set_point in zip(self.names, self.of_each("set_point"), strict=True):
            if set_point > self.max_level:
                raise InputError(
                    f"{name}'s set_point, {set_point}, is above env.max_level, {self.max_level}"
                )

    @property
    def spec(self) -> Spec:
        actions = (*MOVES, "rest")
        if self.observe == "features":
            needs = tuple(map(Need, self.names))
            count = 2 + 3 * len(needs)
            return Spec(actions, features=count, needs=needs, bounds=count * ((-1, 1),))
        position = Variable("x", self.side), Variable("y", self.side)
        return Spec(
            actions,
            (*position, *(Variable(name, self.max_level + 1) for name in self.names)),
            anchors=("x", "y"),
            needs=tuple(Need(name, ("x", "y", name)) for name in self.names),
        )

    def get_objective_weights(self) -> Mapping[str, float]:
        if self.root != 1:
            raise InputError(
                "Homeostasis's reward is a weighted sum of its objectives only if env.root is 1, "
                f"not {self.root}"
            )
        return {need.name: need.weight for need in self.resources}

    def draw(self, key: Array, steps: int) -> None:
        """Return None: this environment is deterministic."""

    def reset(self, draw: None = None) -> tuple[HomeostasisState, Array]:
        middle, levels = jnp.int32(self.side // 2), self._stack_setting("set_point")
        sources = jnp.int32(np.array(list(self.cells.values())))
        state = HomeostasisState(middle, middle, levels, 0 * levels, sources, jnp.int32(0))
        return state, self.observation(state)

    def step(
        self, state: HomeostasisState, action: Array, draw: None = None
    ) -> tuple[HomeostasisState, Outcome]:
        x, y = apply_move(state.x, state.y, action, self.side)
        decays = state.clocks + 1 >= self._stack_setting("decay_period")
        is_at_source = (state.sources[:, 0] == x) & (state.sources[:, 1] == y)
        levels = jnp.maximum(state.levels - decays, 0)
        levels = jnp.minimum(levels + is_at_source * self._stack_setting("intake"), self.max_level)
        sources, steps_since_move = state.sources, state.settled
        if self.move_every is not None:
            sources_move = steps_since_move + 1 >= self.move_every
            sources = jnp.where(sources_move, jnp.roll(sources, -1, axis=0), sources)
            steps_since_move = jnp.where(sources_move, 0, steps_since_move + 1)
        clocks = jnp.where(decays, 0, state.clocks + 1)
        next_state = HomeostasisState(x, y, levels, clocks, sources, steps_since_move)

        costs = jnp.float32(abs(self._stack_setting("set_point") - levels)) ** self.power
        drive, drive_by_need = self._compute_drive(costs)
        info = {"drive": drive, "levels": Labelled(levels, "level", self.names)}
        return next_state, Outcome(
            self.observation(next_state),
            -drive,
            info=info,
            parts=dict(zip(self.names, -drive_by_need, strict=True)),
            objectives=dict(zip(self.names, -costs, strict=True)),
        )

    def observation(self, state: HomeostasisState) -> Array:
        """Return the position and the levels. Features also include the offset to each source."""
        position = jnp.stack([state.x, state.y])
        if self.observe == "variables":
            return jnp.append(position, state.levels)
        deviations = (state.levels - self._stack_setting("set_point")) / max(self.max_level, 1)
        offsets = (state.sources - position[None]) / (self.side - 1)
        scaled_position = 2 * position / (self.side - 1) - 1
        return jnp.float32(jnp.concatenate([scaled_position, deviations, offsets.ravel()]))

    def _compute_drive(self, costs: Array) -> tuple[Array, Array]:
        """Compute the drive, and divide it among the needs in proportion to their terms."""
        weights = np.array([need.weight for need in self.resources], np.float32)
        terms = jnp.multiply(weights, costs)
        total = jnp.sum(terms)
        drive = jnp.sqrt(total) if self.root == 2 else total ** (1 / self.root)
        return drive, terms * (drive / jnp.where(total > 0, total, 1))

    def _stack_setting(self, key: PerNeedKey) -> Array:
        return jnp.asarray(self.of_each(key), jnp.int32)
