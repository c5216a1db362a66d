"""The checkpoint: each agent's progress, and the metrics accumulated so far."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple, SupportsInt

import numpy as np

from hrljax.config.run_config import RunConfig
from hrljax.core.episode_bins import EDGE_MULTIPLE_COUNT, compute_episode_edges
from hrljax.core.records import EPISODE_METRICS, Quantity
from hrljax.storage.store import AgentId
from hrljax.storage.timeline import Timeline

NO_STATE = -1  # in `Checkpoint.state_file_ids`

# The key in `checkpoint.npz` of each attribute whose shape does not depend on the timeline.
_AGENT_ARRAY_KEYS = {
    "current_steps": "reached",
    "diverged": "diverged",
    "final_epsilon": "epsilon",
    "exploring": "exploring",
    "state_file_ids": "holder",
    "state_rows": "lane",
}


class Timing(NamedTuple):
    """The cost of a run so far. A checkpoint stores the fields by position."""

    agent_steps: float = 0.0
    training_seconds: float = 0.0  # excluding the workers' start-up and compilation
    compile_seconds: float = 0.0

    @property
    def steps_per_second(self) -> float:
        return self.agent_steps / self.training_seconds if self.training_seconds else 0.0


class Checkpoint:
    """Arrays with one row per agent. Row `point_index * len(seeds) + i` has the seed `seeds[i]`.

    Attributes:
        sums: the metrics' sums, `[agents, intervals, columns]`.
        evaluation_sums: `[agents, evaluations, columns]`, without the columns of `record`.
        episode_edges: the last episode of each bin that an agent can complete in this run.
        episode_sums: `[agents, bins, episode metrics]`, NaN in a bin that is not recorded yet.
        current_steps: the step that each agent has reached.
        final_epsilon: the mean exploration rate in the final period.
        state_file_ids: identifies the file with an agent's saved state. It is a hash of the agents
            in that file, 0 if the file has one agent, or `NO_STATE`.
        state_rows: the agent's row in that file.
        has_goal: the environment's `Spec.has_goal`, at every sweep point.
        restart_count: the number of agents whose saved progress was discarded on resuming.
    """

    def __init__(self, config: RunConfig, quantities: Sequence[Quantity]) -> None:
        self.config, self.quantities, self.seeds = config, list(quantities), config.all_seeds
        self.timeline = create_timeline(config, quantities)
        agent_count = config.agent_count
        self.sums, self.evaluation_sums = (
            np.zeros((agent_count, *shape)) for shape in _get_shapes(self.timeline, quantities)
        )
        self.episode_edges = _compute_reachable_edges(config, self.timeline)
        self.episode_sums = np.full(
            (agent_count, len(self.episode_edges), len(EPISODE_METRICS)), np.nan, np.float32
        )
        self.current_steps = np.full(agent_count, self.timeline.start)
        self.diverged, self.exploring = np.zeros((2, agent_count), bool)
        self.final_epsilon = np.zeros(agent_count)
        self.state_file_ids, self.state_rows = np.full((2, agent_count), NO_STATE)
        self.timing = Timing()
        self.has_goal = False
        self.restart_count = 0

    @property
    def completed_steps(self) -> int:
        """The number of steps taken in this run, summed over the agents."""
        return int((self.current_steps - self.timeline.start).sum())

    @property
    def total_steps(self) -> int:
        """The value of `completed_steps` at the end of the run."""
        return self.config.agent_count * self.config.steps

    @property
    def finished(self) -> np.ndarray:
        """For each agent, whether it has reached the end of the run."""
        return self.current_steps == self.timeline.end

    def get_agent_id(self, agent: SupportsInt, step: SupportsInt | None = None) -> AgentId:
        """Return the ID of the agent in a row, at `step` or else at its current step."""
        point_index, seed_index = divmod(int(agent), len(self.seeds))
        step = self.current_steps[int(agent)] if step is None else step
        return AgentId(point_index, self.seeds[seed_index], int(step))

    def compute_state_file_id(self, agents: np.ndarray) -> int:
        """Compute an ID for these agents' state file, so that no other group's overwrites it."""
        point_indices, seed_indices = np.divmod(agents, len(self.seeds))
        members = np.array([point_indices, [self.seeds[i] for i in seed_indices.tolist()]])
        digest = hashlib.sha256(members.tobytes()).digest()
        return int.from_bytes(digest[:7]) if len(agents) > 1 else 0

    def get_state_name(self, agent: SupportsInt, file_id: int, step: int) -> str:
        """Return the stem of the file that contains an agent's state at `step`."""
        if file_id:
            return f"batch{file_id:x}-step{step}"
        return self.get_agent_id(agent, step).file_stem

    def locate_states(self, agents: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Return the stems of these agents' state files, and each agent's index among them."""
        file_ids, steps = self.state_file_ids[agents], self.current_steps[agents]
        keys = np.stack([np.where(file_ids, file_ids, ~agents), steps], axis=1)
        _, firsts, file_indices = np.unique(keys, return_index=True, return_inverse=True, axis=0)
        return [self.get_state_name(agents[i], file_ids[i], steps[i]) for i in firsts], file_indices

    def reset_agents(self, agents: np.ndarray) -> None:
        """Discard these agents' progress. Retraining them reproduces the same results."""
        self.restart_count += len(agents)
        self.current_steps[agents], self.state_file_ids[agents] = self.timeline.start, NO_STATE
        self.sums[agents], self.episode_sums[agents] = 0, np.nan

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the contents of `checkpoint.npz`."""
        contents = {
            "timeline": self.timeline,
            "seeds": self.seeds,
            "timing": self.timing,
            "has_goal": self.has_goal,
            "sums": self.sums,
            "evaluations": self.evaluation_sums,
            "episode_sums": self.episode_sums,
            **{key: getattr(self, attribute) for attribute, key in _AGENT_ARRAY_KEYS.items()},
            "quantities": json.dumps(self.quantities),
        }
        return {key: np.array(value) for key, value in contents.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Load the `to_arrays` of this run, which may have had fewer seeds or steps."""
        seed_indices = {seed: i for i, seed in enumerate(self.seeds)}
        point_offsets = np.arange(0, len(self.current_steps), len(self.seeds))
        rows = np.add.outer(point_offsets, [seed_indices[s] for s in arrays["seeds"].tolist()])
        rows, timeline = rows.ravel(), self.timeline
        saved_edges = Timeline(*arrays["timeline"].tolist()).compute_interval_edges()
        saved_intervals = timeline.get_interval_index(saved_edges[:-1])
        intervals, firsts = np.unique(saved_intervals, return_index=True)
        self.sums[rows[:, None], intervals] = np.add.reduceat(arrays["sums"], firsts, axis=1)
        self.evaluation_sums[rows, : arrays["evaluations"].shape[1]] = arrays["evaluations"]
        self.episode_sums[rows, : arrays["episode_sums"].shape[1]] = arrays["episode_sums"]
        for attribute, key in _AGENT_ARRAY_KEYS.items():
            getattr(self, attribute)[rows] = arrays[key]
        self.has_goal = bool(arrays["has_goal"])
        self.timing = Timing(*arrays["timing"].tolist())
        # A longer run's final period can start inside a saved interval, whose sum cannot be split.
        new_edges = np.setdiff1d(timeline.compute_interval_edges(), saved_edges)
        self.reset_agents(np.flatnonzero(self.current_steps > new_edges.min(initial=timeline.end)))


def parse_quantities(text: str) -> list[Quantity]:
    """Invert `json.dumps` on a list of quantities."""
    return [
        Quantity(name, tuple(dims), tuple(shape), labels and tuple(labels))
        for name, dims, shape, labels in json.loads(text)
    ]


def create_timeline(config: RunConfig, quantities: Sequence[Quantity] = ()) -> Timeline:
    start, is_episodic = config.start_step or 0, Quantity("episodes") in quantities
    evaluate_every = config.evaluate_every or 0
    return Timeline(start, start + config.steps, config.window, evaluate_every, is_episodic)


def estimate_checkpoint_bytes(config: RunConfig, quantities: Sequence[Quantity]) -> int:
    """Estimate the size of a checkpoint without allocating it."""
    timeline = create_timeline(config, quantities)
    entry_count = sum(rows * columns for rows, columns in _get_shapes(timeline, quantities)) + 5
    episode_entry_count = len(_compute_reachable_edges(config, timeline)) * len(EPISODE_METRICS)
    return config.agent_count * (8 * entry_count + 4 * episode_entry_count)


def _compute_reachable_edges(config: RunConfig, timeline: Timeline) -> np.ndarray:
    edges = compute_episode_edges(config.episode_edges)
    return edges[timeline.episodic & (edges <= max(config.steps, EDGE_MULTIPLE_COUNT))]


def _get_shapes(timeline: Timeline, quantities: Sequence[Quantity]) -> list[tuple[int, int]]:
    """Return the shapes of one agent's `sums` and `evaluation_sums`."""
    return [
        (timeline.interval_count, sum(quantity.column_count for quantity in quantities)),
        (timeline.evaluation_count, 2 + len(EPISODE_METRICS) if timeline.episodic else 1),
    ]
