"""`Creature`: one trained agent, with its tables and the methods that query and run it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hrljax.config.experiment import Experiment
from hrljax.core.records import Record
from hrljax.envs import Env
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.learners import Learner
from hrljax.results import queries
from hrljax.results.observations import count_visits
from hrljax.results.rollouts import run_rollout
from hrljax.storage.store import TableStore


class RolloutOptions(TypedDict, total=False):
    """The keyword arguments of `Creature.rollout`."""

    env: Env | None
    learner: Learner | None
    seed: int | None
    record: Sequence[Record]


@dataclasses.dataclass(frozen=True, repr=False)
class Creature:
    """One trained agent. Pass it as `start_from` to train it in any environment of the same shape.

    Attributes:
        tables: the learned arrays. Their dimensions are named after the observed variables.
        final_state: the arrays of the environment's last state, then the agent's next action.
        cell: the index of its point in the sweep.
        seed: its seed.
        step: the number of steps for which it has been trained.
    """

    tables: xr.Dataset
    final_state: list[np.ndarray]
    cell: int
    seed: int
    step: int
    experiment: Callable[[], Experiment]  # lazy, so that reading tables imports no user code
    table_store: TableStore

    def __repr__(self) -> str:
        return f"<Creature: seed {self.seed} at step {self.step:,}, {len(self.arrays())} tables>"

    @property
    def env(self) -> Env:
        """The environment in which the agent was trained."""
        return self.experiment().points[self.cell].env

    @property
    def learner(self) -> Learner:
        """The learner with which the agent was trained."""
        return self.experiment().points[self.cell].learner

    def table(self, *variables: str, of: str = "q") -> xr.DataArray:
        """Return one learned table.

        Args:
            *variables: exactly the variables that index the table. They are optional if there is
                only one table of this kind.
            of: the kind of table, such as `q` or `variance`.

        Returns:
            The table, with its dimensions in the order of `variables`.
        """
        kinds = {name: queries.get_table_kind(name) for name in self.tables.variables}
        if of not in kinds.values():
            raise create_unknown_name_error("kind of table", of, dict.fromkeys(kinds.values()))
        candidates = [self.tables[name] for name, kind in kinds.items() if kind == of]
        for variable in variables:
            if variable not in self.tables.dims:
                raise create_unknown_name_error("variable", variable, map(str, self.tables.dims))
        if not variables and len(candidates) == 1:
            return candidates[0]
        for table in candidates:
            if set(table.dims) - {"action"} == set(variables):
                return table.transpose(*variables, ...)
        raise InputError(
            f"no {of} table is indexed by exactly {list(variables)}; an example of one that "
            f"exists is {candidates[0].name}"
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the tables as NumPy arrays, by name."""
        # A table that has the name of an observed variable is one of xarray's coordinates.
        return {str(name): table.to_numpy() for name, table in self.tables.variables.items()}

    def policy(self, observations: ArrayLike | None = None, /, **fixed: int) -> xr.DataArray:
        """Compute the greedy action, as at the start of an episode. Ties are broken at random.

        The ages of a learner with memory are 0 unless `fixed` names them, as in `health_age=9`, or
        they are appended to each observation.

        Args:
            observations: one observation or an array of them, such as a rollout's `observation`.
            **fixed: instead of `observations`, the observed values of some variables, as in
                `health=4`. Every other variable becomes a dimension of the result.

        Returns:
            An index into the spec's actions or, if they are continuous, a vector along `entry`.
        """
        batch = queries.create_agent_observations(self, observations, fixed)
        return queries.compute_policy(self, batch)

    def values(self, observations: ArrayLike | None = None, /, **fixed: int) -> xr.DataArray:
        """Compute the values by which actions are selected: Q, or the sub-agents' combined Q.

        They come from `Learner.compute_action_values` or, if the learner does not define it, from a
        table `q` over the observed variables and the actions.

        Args:
            observations: as for `policy`.
            **fixed: as for `policy`.

        Returns:
            A value for each `action`.
        """
        batch = queries.create_agent_observations(self, observations, fixed)
        return queries.compute_action_values(self, batch)

    def opinions(self, observations: ArrayLike | None = None, /, **fixed: int) -> xr.Dataset:
        """Return each sub-agent's action values, for SVC, stable SVC or a modular learner.

        Args:
            observations: as for `policy`.
            **fixed: as for `policy`.

        Returns:
            For each `sub_agent`, its `q` for each `action` and, if the learner has them, its
                `variance`, its `w` and whether it is `obeyed`.
        """
        batch = queries.create_agent_observations(self, observations, fixed)
        return queries.compute_opinions(self, batch)

    def visits(
        self, *variables: str, steps: int = 10_000, **options: Unpack[RolloutOptions]
    ) -> xr.DataArray:
        """Count the observations of a rollout.

        Args:
            *variables: the variables to group by. The default is the spec's anchors or, if it has
                none, all variables.
            steps: the length of the rollout.
            **options: passed to `rollout`.

        Returns:
            The number of steps that led to each combination of the variables' values.
        """
        observations = self.rollout(steps, **options)["observation"].values
        return count_visits(self.env.spec, observations, variables)

    def rollout(
        self,
        steps: int = 1000,
        *,
        env: Env | None = None,
        learner: Learner | None = None,
        seed: int | None = None,
        record: Sequence[Record] = (),
    ) -> xr.Dataset:
        """Run the greedy policy with learning off, and record every step.

        A continuing environment resumes from the state in which training ended, and an episodic one
        calls `restart` on that state. An environment passed as `env` is reset. If it is continuing,
        the policy may then be poor, because training visited the initial state only once.

        Args:
            steps: the number of steps, at most a million.
            env: another environment of the same shape.
            learner: a learner to use without freezing it, so that it can explore and learn. Its
                schedules restart from step 0.
            seed: the random seed of the rollout. The default is the agent's seed.
            record: functions of a `Moment`, each of which adds variables to the result.

        Returns:
            For each step: the action, the reward, the observation, every record that the
                environment and the learner offer, and each array of the environment's state as
                `world.NAME`. A continuous action has the dimension `entry`.
        """
        return run_rollout(self, steps, env, learner, seed, tuple(record))
