"""Regenerate `tests/data/run-v3`: run `python -m tests.storage.create_format_3_fixture`.

Do so only while format 3 is unreleased. After that, the stored run must open as it is.
"""

import json
import shutil

from hrljax.envs import Rooms
from hrljax.learners import QLearning
from tests.storage.fixtures import DATA_DIRECTORY, train_in_process


def create_fixture():
    output_directory = DATA_DIRECTORY / "run-v3"
    shutil.rmtree(output_directory, ignore_errors=True)
    options = {"sweep": {"alpha": [0.1, 0.3]}, "keep": 1, "out": output_directory}
    run = train_in_process(Rooms(map="four-rooms"), QLearning(), 2, 2000, **options)
    (output_directory / ".lock").unlink(missing_ok=True)
    agent = run.creature(0, {"alpha": 0.3})
    expected = {
        "reward": run.curves["reward"].values.tolist(),
        "q_sum": float(agent.tables["q"].sum(dtype=float)),
        "rollout_action": agent.rollout(30)["action"].values.tolist(),
    }
    output_directory.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    create_fixture()
