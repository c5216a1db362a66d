"""Every learner's run, as hrljax 0.2.0 saved it, loads completely and acts as it did.

Each `<learner>.json` has the reward curve, the table hashes and a rollout that 0.2.0 computed.
"""

import hashlib
import json

import numpy as np
import pytest

import hrljax
from tests.storage.fixtures import FORMAT_2_DIRECTORY

LEARNER_NAMES = sorted(path.stem for path in FORMAT_2_DIRECTORY.glob("*.json"))


def test_every_released_learner_has_a_stored_run():
    new_names = {"differential-q", "qrm", "sf-gpi"}
    assert set(LEARNER_NAMES) == hrljax.learners.BY_NAME.keys() - new_names


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_stored_run_loads_and_acts_as_saved(name):
    expected = json.loads((FORMAT_2_DIRECTORY / f"{name}.json").read_text())
    run = hrljax.load(FORMAT_2_DIRECTORY / name)
    assert not run.partial and run.curves["reward"].values.ravel().tolist() == expected["reward"]
    agent = run.creature(0)
    arrays = agent.arrays().items()
    table_hashes = {key: hashlib.sha256(array.tobytes()).hexdigest()[:16] for key, array in arrays}
    assert table_hashes == expected["table_sha256"]
    rollout = agent.rollout(60)
    # A continuous action, and so its reward, can round differently on another processor.
    np.testing.assert_allclose(rollout["action"], expected["rollout_action"], atol=1e-4)
    np.testing.assert_allclose(rollout["reward"], expected["rollout_reward"], atol=1e-4)
