"""The identity of a planned run: creating it, comparing it with a saved one, and storing it."""

import contextlib
import functools

import numpy as np

from hrljax.engine.export.cache import load_or_create_arrays
from hrljax.engine.plan import Plan, ProgramGroup
from hrljax.errors import FolderError
from hrljax.identity.comparison import Difference
from hrljax.identity.record import GroupIdentity, RunIdentity, SpecNames
from hrljax.identity.transitions import export_agent, export_env
from hrljax.storage.directory import RunDirectory
from hrljax.storage.store import TableStore


class IdentityRecorder:
    """Exports a plan's identity on first use. `platform` is that of the plan's programs."""

    def __init__(self, plan: Plan, directory: RunDirectory | None, platform: str) -> None:
        self._plan, self._directory, self._platform = plan, directory, platform
        self._differences: dict[str, Difference | None] = {}  # by the saved program hash

    def compare(self, saved_hash: str) -> Difference | None:
        """Compare with the directory's identity, which is that of the program `saved_hash`."""
        if saved_hash not in self._differences:
            assert self._directory
            if saved := self._directory.load_identity():
                self._differences[saved_hash] = saved.find_difference(self._identity)
            else:
                cause = f"{self._directory.identity_path.name} is missing"
                self._differences[saved_hash] = Difference(cause, False, "its code")
        return self._differences[saved_hash]

    def save_if_missing(self, store: TableStore) -> None:
        with contextlib.suppress(FolderError):  # a corrupt file is replaced
            if store.load_identity():
                return
        store.save_identity(self._identity)

    @functools.cached_property
    def _identity(self) -> RunIdentity:
        return RunIdentity(list(map(self._load_or_export_group, self._plan.groups)))

    def _load_or_export_group(self, group: ProgramGroup) -> GroupIdentity:
        loop, options = self._plan.loops[group.point_indices[0]], self._plan.experiment.options
        identity = GroupIdentity({}, group.point_indices, [], SpecNames.from_spec(loop.spec))

        def export_arrays() -> dict[str, np.ndarray]:
            transitions = export_env(loop.env, ("task", "env"), self._platform)
            if self._directory:
                evaluates = bool(options.evaluate_every)
                transitions["agent"] = export_agent(loop, options.record, evaluates, self._platform)
            return RunIdentity([identity._replace(transitions=transitions)]).to_arrays()

        name = "agent" if self._directory else "env"
        arrays = load_or_create_arrays(group.traced.cache_key, name, export_arrays)
        transitions = RunIdentity.from_arrays(arrays).groups[0].transitions
        return identity._replace(transitions=transitions, settings=group.settings)
