"""Score the defaults on three environments that were written after the defaults were fixed."""

import jax
import jax.numpy as jnp
import numpy as np
from common import publish_table, train_or_resume

from hrljax import setting
from hrljax.analysis import compute_reference_scores, estimate
from hrljax.envs import Env, Outcome, Spec
from hrljax.learners import Flat, QLearning, StableSVC


class UniformDrawEnv(Env):
    """An environment whose randomness is one of `draw_count` equally likely integers."""

    draw_count = 1

    def draw(self, key, steps):
        return jax.random.randint(key, (steps,), 0, self.draw_count)

    def possible_steps(self):
        return jnp.arange(self.draw_count), np.full(self.draw_count, 1 / self.draw_count)

    possible_starts = possible_steps


class Inventory(UniformDrawEnv):
    """Order four units of one of three products, for a fee. They arrive after the next step.

    Each product's demand is 0, 1 or 2. A sale earns its price, and each stored unit costs 0.1.
    """

    draw_count = 27
    spec = Spec(
        ("order0", "order1", "order2", "wait"),
        (("stock0", 8), ("stock1", 8), ("stock2", 8), ("order", 4)),
        max_reward=12,
    )

    def reset(self, draw):
        state = jnp.array([0, 0, 0, 3], jnp.int32)
        return state, state

    def step(self, state, action, draw):
        sales = jnp.minimum(state[:3], draw // jnp.array([1, 3, 9]) % 3)
        stock = jnp.minimum(state[:3] - sales + 4 * (jnp.arange(3) == state[3]), 7)
        reward = jnp.sum(sales * jnp.array([1, 2, 3]) - 0.1 * stock) - 2 * (action < 3)
        state = jnp.append(stock, action)
        return state, Outcome(state, reward)


class Hanoi(UniformDrawEnv):
    """Move six disks from random pegs to the last peg. Each move, legal or not, has reward -1."""

    time_limit: int = setting(500, "the maximum number of steps in an episode")

    draw_count = 3**6
    spec = Spec(
        ("0 to 1", "0 to 2", "1 to 0", "1 to 2", "2 to 0", "2 to 1"),
        tuple((f"disk{index}", 3) for index in range(6)),
        episodic=True,
        max_reward=-1,
    )

    def possible_steps(self):
        return jnp.zeros(1, jnp.int32), np.ones(1)

    def timeless(self, state):
        return state[0], 0 * state[1]

    def reset(self, draw):
        pegs = draw // 3 ** jnp.arange(6) % 3
        return (pegs, jnp.int32(0)), pegs

    def step(self, state, action, draw):
        pegs, step_count = state[0], state[1] + 1
        source, target = action // 2, jnp.array([1, 2, 0, 2, 0, 1])[action]
        smallest_disk = jnp.argmax((pegs == source) | (pegs == target))
        pegs = jnp.where((jnp.arange(6) == smallest_disk) & (pegs == source), target, pegs)
        is_solved = (pegs == 2).all()
        is_timeout = ~is_solved & (step_count >= self.time_limit)
        return (pegs, step_count), Outcome(pegs, -1.0, is_solved, is_timeout)


class Pig(UniformDrawEnv):
    """The dice game, alone: reach 40 points in few turns. Rolling a 1 loses the turn's points."""

    draw_count = 6
    spec = Spec(("roll", "hold"), (("score", 40), ("turn_score", 40)), episodic=True)

    def reset(self, draw):
        state = jnp.zeros(2, jnp.int32)
        return state, state

    def step(self, state, action, draw):
        (score, turn_score), holds = state, action == 1
        ends_turn = holds | (draw == 0)
        score += holds * turn_score
        turn_score = jnp.where(ends_turn, 0, turn_score + draw + 1)
        has_won = score + turn_score >= 40
        state = jnp.stack([score, jnp.minimum(turn_score, 39)])
        return state, Outcome(state, -jnp.float32(ends_turn | has_won), has_won)


LEARNERS = {"stable SVC": StableSVC(), "flat": Flat(), "Q-learning": QLearning()}
rows = []
for env in (Inventory(), Hanoi(), Pig()):
    name, references = type(env).__name__, compute_reference_scores(env)
    row = [name, f"{references.random:.4g}", f"{references.optimal:.4g}"]
    for learner in LEARNERS.values():
        run = train_or_resume(f"held-out-{name}-{type(learner).__name__}", env, learner, 8)
        scores = references.normalise_score(run.curves[f"final_{references.metric}"])
        row.append(f"{estimate(scores.fillna(0)):.1f}")
    rows.append(row)
publish_table("held-out", ["environment", "0", "100", *LEARNERS], rows)
