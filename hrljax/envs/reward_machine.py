"""Reward machines (Toro Icarte et al. 2018): tasks that are finite automata over observations."""

import functools
import operator
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from hrljax.envs.base import Env, Outcome
from hrljax.envs.finite import Finite
from hrljax.envs.rooms import FourRooms
from hrljax.envs.spec import Spec, Variable
from hrljax.envs.wrappers import Wrapper
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.fields import Integer, Number, ensure_list, override_default, setting

MACHINE_VARIABLE = "machine"
MAX_EDGES = 1000

Values = Annotated[
    tuple[Integer, ...], pydantic.Field(min_length=1), pydantic.BeforeValidator(ensure_list)
]


class Edge(pydantic.BaseModel, frozen=True):
    """A transition of the machine. Its field names are the keys in configs."""

    source: str
    target: str
    when: dict[str, Values] = {}  # the accepted values of some variables; by default always true
    reward: Number = 0.0

    @pydantic.model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, value: object) -> object:
        if isinstance(value, Mapping):
            for key in value.keys() - cls.model_fields.keys():
                raise create_unknown_name_error("key", key, cls.model_fields)
            if not value.keys() >= {"source", "target"}:
                raise InputError(f"each edge needs a source and a target, unlike {dict(value)}")
        return value

    def __hash__(self) -> int:
        return hash((self.source, self.target))

    def as_plain(self) -> Mapping[str, object]:
        return self.model_dump()


_CORNER_TOUR = (
    Edge(source="start", target="first", when={"x": (1,), "y": (1,)}),
    Edge(source="first", target="second", when={"x": (11,), "y": (1,)}),
    Edge(source="second", target="done", when={"x": (1,), "y": (11,)}, reward=1),
)


class MachineSteps(NamedTuple):
    """The result of one step of the world, for each state that the machine could have been in."""

    targets: Array
    rewards: Array
    terminated: Array


class MachineState(NamedTuple):
    inner: object
    machine: Array


class RewardMachine[DrawT](Wrapper[MachineState, DrawT]):
    """Replace an environment's reward with that of an automaton, whose state is observed."""

    world: Env = override_default(Wrapper, "world", FourRooms())
    edges: Annotated[tuple[Edge, ...], pydantic.Field(min_length=1, max_length=MAX_EDGES)] = (
        setting(
            _CORNER_TOUR,
            "[{source: a, target: b, when: {x: 1, y: [2, 3]}, reward: 1}, ...]",
            static=True,
        )
    )

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the machine's states, by index. The first is the initial state."""
        names = (name for edge in self.edges for name in (edge.source, edge.target))
        return tuple(dict.fromkeys(names))

    @property
    def time_limit(self) -> int | None:
        """The wrapped environment's time limit, for exact solvers."""
        world = self.world
        return world.last_step if isinstance(world, Finite) else getattr(world, "time_limit", None)

    def check(self) -> None:
        sizes = dict(self.world.spec.variables)
        if not sizes:
            raise InputError("a reward machine needs discrete variables: wrap Binned(env) instead")
        for edge in self.edges:
            for name, values in edge.when.items():
                if name not in sizes:
                    raise create_unknown_name_error("variable in env.edges", name, sizes)
                if not all(0 <= value < sizes[name] for value in values):
                    raise InputError(
                        f"in the edge from {edge.source!r} to {edge.target!r}, {name} should be "
                        f"from 0 to {sizes[name] - 1}, not {list(values)}"
                    )

    @property
    def spec(self) -> Spec:
        spec = self.world.spec
        return Spec(
            spec.actions,
            (*spec.variables, Variable(MACHINE_VARIABLE, len(self.states))),
            episodic=spec.episodic or bool(self._is_terminal.any()),
            max_reward=max(0, *(edge.reward for edge in self.edges)),
            anchors=(*spec.anchors, MACHINE_VARIABLE),
            continuous=spec.continuous,
        )

    def observation(self, inner: Array, machine: Array | int = 0) -> Array:
        return jnp.append(jnp.int32(inner), jnp.int32(machine))

    def reset(self, draw: DrawT) -> tuple[MachineState, Array]:
        inner, observation = self.world.reset(draw)
        return MachineState(inner, jnp.int32(0)), self.observation(observation)

    def restart(self, state: MachineState, draw: DrawT) -> tuple[MachineState, Array]:
        inner, observation = self.world.restart(state.inner, draw)
        return MachineState(inner, jnp.int32(0)), self.observation(observation)

    def step(self, state: MachineState, action: Array, draw: DrawT) -> tuple[MachineState, Outcome]:
        inner, outcome = self.world.step(state.inner, action, draw)
        steps = self._step_all_states(outcome)
        machine, reward, terminated = (values[state.machine] for values in steps)
        info = {f"machine_{name}": values for name, values in steps._asdict().items()}
        result = Outcome(
            self.observation(outcome.observation, machine), reward, info={**outcome.info, **info}
        )
        if self.spec.episodic:
            truncated = ~terminated & outcome.truncated
            result = result._replace(terminated=terminated, truncated=truncated)
        return MachineState(inner, machine), result

    def enumerate_step_draws(
        self, state: MachineState, action: Array
    ) -> tuple[DrawT, Array] | None:
        return self.world.enumerate_step_draws(state.inner, action)

    def timeless(self, state: MachineState) -> MachineState:
        return state._replace(inner=self.world.timeless(state.inner))

    @property
    def _is_terminal(self) -> np.ndarray:
        """For each state, whether no edge leaves it."""
        sources = {edge.source for edge in self.edges}
        return np.array([name not in sources for name in self.states])

    def _step_all_states(self, outcome: Outcome) -> MachineSteps:
        """Follow each state's first edge that accepts the observation, or else stay in it."""
        states, is_terminal = self.states, self._is_terminal
        observed = dict(zip(self.world.spec.names, outcome.observation, strict=True))
        rows = [
            (jnp.int32(index), jnp.float32(0), jnp.bool(terminal))
            for index, terminal in enumerate(is_terminal)
        ]
        for edge in reversed(self.edges):
            accepts = jnp.bool(True)
            for name, values in edge.when.items():
                accepts &= functools.reduce(operator.or_, (observed[name] == v for v in values))
            source, target = states.index(edge.source), states.index(edge.target)
            taken = np.int32(target), np.float32(edge.reward), is_terminal[target]
            rows[source] = jax.tree.map(functools.partial(jnp.where, accepts), taken, rows[source])
        targets, rewards, terminated = map(jnp.stack, zip(*rows, strict=True))
        return MachineSteps(targets, rewards, terminated | outcome.terminated)


def get_machine_steps(spec: Spec, outcome: Outcome) -> MachineSteps:
    """Return the `MachineSteps` that `RewardMachine.step` stored in `outcome.info`."""
    arrays = [outcome.info.get(f"machine_{name}", ()) for name in MachineSteps._fields]
    if any(len(array) != spec.variables[-1].size for array in arrays):
        raise InputError(
            f"the variable {MACHINE_VARIABLE} should be that of a RewardMachine, whose "
            "Outcome.info has an entry for each of its values"
        )
    return MachineSteps(*arrays)
