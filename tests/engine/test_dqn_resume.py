import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import hrljax
from hrljax.learners import DQN
from tests.helpers import Corridor


def test_dqn_resumes_with_its_replay_buffer_and_learns_true_values(tmp_path):
    """The network has `bfloat16` parameters, batch statistics and a random stream."""
    layers = nn.Dense(8, param_dtype=jnp.bfloat16), nn.relu, nn.Dropout(0.01), nn.Dense(2)
    network = nn.Sequential([nn.BatchNorm(use_scale=False, momentum=0.9, epsilon=1), *layers])
    learner = DQN(network=network, gamma=0.5, omega=2000, alpha=0.01, warm_up=10, target_every=10)
    train = functools.partial(hrljax.train, Corridor(), learner, 1, devices=jax.devices()[:1])
    train(1500, out=tmp_path)
    agent = train(3000, out=tmp_path).creature()
    for name, expected in train(3000).creature().arrays().items():
        np.testing.assert_array_equal(agent.arrays()[name], expected, strict=True)
    assert hrljax.load(tmp_path).creature().tables["weights.layers_1.kernel"].dtype == jnp.bfloat16
    np.testing.assert_allclose(agent.values().max("action")[:3], [0.25, 0.5, 1], atol=0.05)
    assert agent.rollout(6)["reward"].sum() == 2 and agent.tables.nbytes < 1000
