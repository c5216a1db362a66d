"""The storage of kept agents' tables and their run's identity: in memory, or in a directory."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol, Self

from hrljax.identity.record import RunIdentity
from hrljax.parts import Table

# The prefix of the table names under which an agent's environment state and next action are saved.
ENV_STATE_PREFIX = "@place"

_AGENT_ID_KEYS = ("cell", "seed", "step")  # the on-disk key of each field of `AgentId`


class AgentId(NamedTuple):
    """An agent of a run, at one training step."""

    point_index: int  # in the sweep
    seed: int
    step: int

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, int]) -> Self:
        return cls(*(metadata[key] for key in _AGENT_ID_KEYS))

    @classmethod
    def from_file_stem(cls, stem: str) -> Self:
        return cls(*map(int, re.findall(r"\d+", stem)))

    def to_metadata(self) -> dict[str, int]:
        return dict(zip(_AGENT_ID_KEYS, self, strict=True))

    @property
    def file_stem(self) -> str:
        """The name of the agent's files, such as `cell0-seed3-step2000`."""
        return "-".join(f"{key}{value}" for key, value in self.to_metadata().items())


class TableStore(Protocol):
    """Learned tables, as plain arrays with named dimensions."""

    def save_tables(self, agent_id: AgentId, tables: dict[str, Table]) -> None:
        """Store the tables of a finished agent."""

    def has_tables(self, agent_id: AgentId) -> bool:
        """Return whether `load_tables` can return this agent's tables."""

    def load_tables(self, agent_id: AgentId) -> dict[str, Table]:
        """Return the tables that were stored for this agent."""

    def save_identity(self, identity: RunIdentity) -> None:
        """Store what the run's environment and learner compute."""

    def load_identity(self) -> RunIdentity | None:
        """Return the run's identity, or None if it has none, as in formats 1 and 2."""


class MemoryStore(TableStore):
    """The table store of a run that has no output directory."""

    def __init__(self) -> None:
        self._tables: dict[AgentId, dict[str, Table]] = {}
        self._identity: RunIdentity | None = None

    def save_tables(self, agent_id: AgentId, tables: dict[str, Table]) -> None:
        self._tables[agent_id] = tables

    def has_tables(self, agent_id: AgentId) -> bool:
        return agent_id in self._tables

    def load_tables(self, agent_id: AgentId) -> dict[str, Table]:
        return self._tables[agent_id]

    def save_identity(self, identity: RunIdentity) -> None:
        self._identity = identity

    def load_identity(self) -> RunIdentity | None:
        return self._identity
