"""The options of a run, as distinct from the settings of its environment and learner."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, WrapValidator

from hrljax.errors import InputError
from hrljax.fields import Count, Integer, KernelChoice, Seed, StepCount, ensure_list, setting
from hrljax.settings.validation import validate_fields

DEFAULT_SEED_COUNT = 8
MAX_AGENTS = 10_000_000

type SeedSelection = int | Sequence[int] | Literal["all"]
type _EpisodeNumber = Annotated[Integer, Field(ge=0, le=10**9)]


def _create_seeds_validator(min_count: int, *keywords: str) -> WrapValidator:
    """Create a validator that accepts a count, a list of distinct seeds, or one of `keywords`."""
    count_adapter = TypeAdapter[int](Annotated[Integer, Field(ge=min_count, le=MAX_AGENTS)])
    list_adapter = TypeAdapter[list[int]](Annotated[list[Seed], Field(max_length=MAX_AGENTS)])

    def validate_seeds(value: object, _: object) -> int | list[int] | str:
        if isinstance(value, str) and keywords:
            if value not in keywords:
                raise InputError(f"should be a count, a list of seeds, or {' or '.join(keywords)}")
            return value
        if not isinstance(value, list | tuple | range):
            return count_adapter.validate_python(value)
        seeds = list_adapter.validate_python(value)
        if len(seeds) < min_count:
            raise InputError("should contain at least one seed")
        if len(set(seeds)) < len(seeds):
            raise InputError("should contain each seed once")
        return seeds

    return WrapValidator(validate_seeds)


def _convert_to_list(value: object) -> object:
    return list(value) if isinstance(value, range | np.ndarray) else ensure_list(value)


def _convert_to_lowercase(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _parse_path(value: object) -> object:
    if isinstance(value, str) and not (value and value.isprintable()):
        raise InputError("should be a path (in TOML, write backslashes between single quotes)")
    return Path(value).expanduser() if isinstance(value, str | Path) else value


@dataclasses.dataclass(frozen=True)
class Options:
    """The keywords of `hrljax.train`, the flags of `hrljax train`, and a config file's keys."""

    seeds: Annotated[int | Sequence[int], _create_seeds_validator(1)] | None = setting(
        None, f"number of agents to train, or a list of seeds; default {DEFAULT_SEED_COUNT}"
    )
    first_seed: Seed = setting(0, "first seed, if seeds is a count")
    steps: StepCount | None = setting(
        None, "training steps per agent; default by learner, Ω + 250,000 for most"
    )
    window: StepCount | None = setting(
        None, "steps averaged in each point of a curve; default 1,000, or more past 10,000 points"
    )
    record: Annotated[Sequence[str | Callable[..., Any]], BeforeValidator(ensure_list)] = setting(
        (), "curves besides reward: events, levels, obeyed, or a function as module:name"
    )
    keep: (
        Annotated[int | Sequence[int] | Literal["all"], _create_seeds_validator(0, "all")] | None
    ) = setting(None, "seeds whose tables are kept: the first N, a list, or all; default up to 4")
    evaluate_every: StepCount | None = setting(None, "steps between greedy evaluations")
    evaluate_steps: Annotated[Count, Field(le=10**8)] = setting(10_000, "steps in each evaluation")
    episode_edges: Annotated[Sequence[_EpisodeNumber], BeforeValidator(_convert_to_list)] | None = (
        setting(None, "edges to record for by_episode besides the round ones, as in [205,2345]")
    )
    # A path, a `Run` or a `Creature`. `engine.origin` validates it.
    start_from: Annotated[Any, BeforeValidator(_parse_path)] = setting(
        None, "a run directory, or one of its table files, whose agents continue training"
    )
    start_step: StepCount | None = setting(
        None, "the saved step of start_from to continue from; default its last"
    )
    device: Annotated[Literal["cpu", "gpu"], BeforeValidator(_convert_to_lowercase)] | None = (
        setting(None, "cpu or gpu; default gpu if there are enough agents to saturate the GPUs")
    )
    width: Count | None = setting(
        None, "agents in each vectorised batch; default 1 on a CPU, and up to 32,768 on a GPU"
    )
    kernel: Annotated[KernelChoice, BeforeValidator(_convert_to_lowercase)] = setting(
        "auto", "run the steps as one generated GPU kernel, or with XLA; auto is xla for a new run"
    )
    out: Annotated[Path, BeforeValidator(_parse_path)] | None = setting(
        None, "directory in which to save the run, or from which to resume it"
    )
    workers: Count | None = setting(None, "number of cores or GPUs to use; default all")
    # An address or a `distributed.Client`. The Dask backend validates it.
    scheduler: Any = setting(None, "address of a Dask scheduler to run on")

    @classmethod
    def create(cls, values: Mapping[str, object]) -> Self:
        """Validate `values`, in which None selects an option's default."""
        specified = {key: value for key, value in values.items() if value is not None}
        return cls(**validate_fields(cls, specified, kind="option"))


def resolve_seeds(seeds: int | Sequence[int], first_seed: int) -> Sequence[int]:
    """Return the seeds that the options `seeds` and `first_seed` select."""
    if not isinstance(seeds, int):
        if first_seed:
            raise InputError("first_seed requires seeds to be a count, not a list")
        return seeds
    if first_seed + seeds > 2**32:
        raise InputError(f"seeds should be below 2^32, but the last is {first_seed + seeds - 1:,}")
    return range(first_seed, first_seed + seeds)
