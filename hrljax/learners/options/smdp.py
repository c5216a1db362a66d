"""SMDP and intra-option Q-learning over predefined options (Sutton, Precup and Singh 1999)."""

from collections.abc import Callable, Mapping
from typing import Annotated, ClassVar, override

from jax import Array
from pydantic import PlainValidator

from hrljax.envs import Outcome, Spec
from hrljax.envs.rooms import MapSpec
from hrljax.errors import InputError
from hrljax.fields import Fraction, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.options.choice import create_choice
from hrljax.learners.tabular import Draw, Tabular
from hrljax.ops.arithmetic import multiply_without_fma
from hrljax.parts import Rate, Table
from hrljax.parts.hallways import hallway_options
from hrljax.parts.options import Caller, Options, compute_arrival_value
from hrljax.parts.reachability import validate_goals_are_reachable
from hrljax.parts.schedules import Steps
from hrljax.settings.registry import resolve_name

OptionFactory = Callable[[Spec], Options]


def _resolve_factory(value: object) -> OptionFactory:
    if isinstance(value, str):
        value = resolve_name("options", value, {"hallways": hallway_options})
    if not callable(value):
        raise InputError("should be hallways, or a function from a Spec to Options")
    return value


def _validate_factory(value: object) -> str | OptionFactory:
    """Keep the built-in factory as its name, because a callable setting counts as user code."""
    factory = _resolve_factory(value)
    return "hallways" if factory is hallway_options else factory


class SMDPQ(Tabular[Caller, Draw]):
    """SMDP Q-learning, which updates an option's value when the option terminates.

    If option o starts in s and terminates in s' after k steps, with discounted reward r, then
    Q(s, o) ← Q(s, o) + α (r + γᵏ max Q(s', ·) - Q(s, o)).
    """

    home: ClassVar[str] = "four-rooms"

    options: Annotated[str | OptionFactory, PlainValidator(_validate_factory)] = setting(
        "hallways", "hallways, or module:name of a function from a Spec to Options", static=True
    )
    primitives: bool = setting(
        True, "whether primitive actions are also available where an option is", static=True
    )
    omega: Steps = override_default(Tabular, "omega", 50_000.0)
    alpha: Rate = override_default(Tabular, "alpha", 0.125)
    gamma: Fraction = override_default(Tabular, "gamma", 0.99)

    @override
    def init(self, spec: Spec, key: Array) -> Caller:
        return Caller.create(spec, self._create_options(spec), self.first_value(spec))

    @override
    def validate_training(self, spec: Spec, start_step: int) -> None:
        if isinstance(spec, MapSpec) and not self.primitives:
            validate_goals_are_reachable(spec, self._create_options(spec))

    def _create_options(self, spec: Spec) -> Options:
        options = _resolve_factory(self.options)(spec)
        if not isinstance(options, Options):
            raise InputError(f"options must return hrljax.parts.Options, not {options!r:.60}")
        return options.after_primitives(spec, self.primitives)

    @override
    def start(self, state: Caller, observation: Array, draw: Draw) -> tuple[Caller, Choice]:
        state = state.call(observation, draw.dice)
        return state, create_choice(state)

    @override
    def step(self, state: Caller, outcome: Outcome, draw: Draw) -> tuple[Caller, Choice]:
        option_ended = state.has_ended(outcome)
        state = state.earn(outcome.reward, self.gamma)
        state = state.credit(state.best(outcome), draw.alpha, when=option_ended)
        state = state.call(outcome.observation, draw.dice, when=option_ended)
        return state, create_choice(state)

    @override
    def tables(self, state: Caller) -> dict[str, Table]:
        return {"q": state.table(state.q)}

    @override
    def restore(self, state: Caller, tables: Mapping[str, Array]) -> Caller:
        return state.with_values(tables["q"])


class IntraOption(SMDPQ):
    """Intra-option Q-learning, which updates every option consistent with each action taken.

    For each option o whose policy takes that action in s,
    Q(s, o) ← Q(s, o) + α (r + γ U(s', o) - Q(s, o)), where U is the value upon arrival.
    """

    @override
    def step(self, state: Caller, outcome: Outcome, draw: Draw) -> tuple[Caller, Choice]:
        observation = outcome.observation
        stops = state.each(state.get_options().stops, state.row(observation)) | outcome.terminated
        next_values = compute_arrival_value(stops, state.values(observation), state.best(outcome))
        targets = outcome.reward + multiply_without_fma(self.gamma, next_values)
        state = state.credit_alike(targets, draw.alpha)
        state = state.call(observation, draw.dice, when=state.has_ended(outcome))
        return state, create_choice(state)
