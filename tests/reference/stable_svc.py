"""Stable SVC in plain NumPy, with dense traces in float64, as docs/learners.md defines it."""

import numpy as np

from tests.reference.thesis import SubAgent


def append_ages(observations, indices, max_age):
    """Append to each observation the number of steps since each variable in `indices` changed."""
    change_steps, extended = dict.fromkeys(indices, 0), []
    for t, observation in enumerate(observations):
        for index in indices:
            if t and observation[index] != observations[t - 1][index]:
                change_steps[index] = t
        ages = [min(t - change_steps[index], max_age) for index in indices]
        extended.append([*observation, *ages])
    return extended


def find_changes(rewards, tolerance=0):
    """Return the steps at which a second consecutive block of 2,000 rewards is 5 sd too low."""
    change_steps, count, mean, variance, low_count = [], 0, 0, 0, 0
    for index, block_mean in enumerate(np.reshape(rewards, (-1, 2000)).mean(1)):
        if count >= 10 and block_mean < mean - 5 * variance**0.5 - tolerance:
            low_count += 1
        else:
            count, low_count = count + 1, 0
            rate, error = max(1 / count, 0.05), block_mean - mean
            mean, variance = mean + rate * error, (1 - rate) * (variance + rate * error**2)
        if low_count == 2:
            change_steps.append(2000 * index + 1999)
            count = low_count = 0
    return change_steps


class Agent:
    """`groups` lists, for each group of tables, each table's indices into the observation."""

    def __init__(self, learner, groups, sizes, action_count, is_episodic):
        self.learner, self.is_episodic = learner, is_episodic
        self.tables = [SubAgent(table, sizes, action_count, 0) for g in groups for table in g]
        self.fractions = [1 / len(groups) / len(group) for group in groups for _ in group]
        self.rho = self.variance = self.sigma = self.max_reward = 0

    def compute_mean(self, observation):
        return np.mean([table.q[table.get_state(observation)] for table in self.tables], 0)

    def learn(self, t, s, a, r, s2, a2, terminated=False, truncated=False):
        learner = self.learner
        remaining, final = max(1 - t / (1.25 * learner.omega), 0), learner.final_alpha_fraction
        alpha = learner.alpha * (final + (1 - final) * remaining)
        mean, next_mean = self.compute_mean(s)[a], 0 if terminated else self.compute_mean(s2)[a2]

        self.rho += max(1 / (t + 1), 0.01 * alpha) * (r + next_mean - mean - self.rho)
        self.variance += max(1 / (t + 1), 0.003) * ((r - self.rho) ** 2 - self.variance)
        self.sigma = max(self.sigma, self.variance**0.5)
        self.max_reward = max(self.max_reward, abs(r))

        b = learner.bonus * self.sigma * max(1 - t / learner.omega, 0) ** 2
        c = learner.optimism * self.max_reward
        target = r - b - (0 if self.is_episodic else self.rho)
        target += 0 if terminated else learner.gamma * (c + next_mean)
        decay = 0 if terminated or truncated else learner.gamma * learner.lambda_
        for table, fraction in zip(self.tables, self.fractions, strict=True):
            change = alpha * fraction * len(self.tables) * (target - c - mean)
            table.apply_update(s, a, change, decay)
