"""`RunIdentity`: the computations of all of a run's sweep points."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from hrljax.envs import Spec
from hrljax.identity.comparison import Difference, compare_computations
from hrljax.identity.transitions import Computation, Scope, Transition

_METADATA_KEY = "about.json"


class SpecNames(NamedTuple):
    """The names in a `Spec`, in its order."""

    actions: tuple[str, ...]
    variables: tuple[str, ...]
    needs: tuple[str, ...]

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        return cls(spec.actions, spec.names, tuple(need.name for need in spec.needs))


class GroupIdentity(NamedTuple):
    """The identity of the sweep points that share one program."""

    transitions: Mapping[Scope, Transition]
    point_indices: np.ndarray
    settings: Sequence[np.ndarray]  # the leaves of the points' loops, stacked in that order
    names: SpecNames


class RunIdentity(NamedTuple):
    """What a run computes. Only a run with a directory has the scope "agent"."""

    groups: Sequence[GroupIdentity]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Invert `to_arrays`."""
        groups = []
        for index, group in enumerate(json.loads(str(arrays[_METADATA_KEY]))):
            transitions = {
                scope: Transition(digest, arrays[f"{index}.{scope}"].tobytes(), *header)
                for scope, (digest, *header) in group["transitions"].items()
            }
            settings = [arrays[f"{index}.setting{i}"] for i in range(group["setting_count"])]
            names = SpecNames(*map(tuple, group["names"]))
            groups.append(GroupIdentity(transitions, arrays[f"{index}.points"], settings, names))
        return cls(groups)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the contents of `identity.npz`."""
        arrays, metadata = {}, []
        for index, (transitions, point_indices, settings, names) in enumerate(self.groups):
            arrays[f"{index}.points"] = point_indices
            arrays |= {f"{index}.setting{i}": values for i, values in enumerate(settings)}
            for scope, transition in transitions.items():
                arrays[f"{index}.{scope}"] = np.frombuffer(transition.serialized, np.uint8)
            headers = {
                scope: (t.digest, t.setting_count, t.literals) for scope, t in transitions.items()
            }
            metadata.append(
                {"transitions": headers, "setting_count": len(settings), "names": names}
            )
        return arrays | {_METADATA_KEY: np.array(json.dumps(metadata))}

    def get_group(self, point_index: int) -> GroupIdentity:
        return next(group for group in self.groups if point_index in group.point_indices)

    def get_computation(self, point_index: int, scope: Scope) -> Computation:
        group = self.get_group(point_index)
        transition, row = group.transitions[scope], group.point_indices.searchsorted(point_index)
        settings = group.settings[: transition.setting_count]
        return Computation(transition, [values[row, ...] for values in settings])

    def find_difference(self, new: "RunIdentity") -> Difference | None:
        """Compare two runs of one config, at the first and last sweep point of each program."""
        point_indices = sorted({int(g.point_indices[i]) for g in new.groups for i in (0, -1)})
        subjects: dict[Scope, str] = {"env": "environment", "agent": "learner or a record"}
        for scope, subject in subjects.items():
            for index in point_indices:
                saved, current = (run.get_computation(index, scope) for run in (self, new))
                if difference := compare_computations(saved, current, scope):
                    return difference._replace(subject=f"its {subject}")
        return None
