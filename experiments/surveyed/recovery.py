"""Judge Bacon, Harb and Precup's claim that option-critic recovers sooner when the goal moves."""

import itertools

import numpy as np
from claims import judge_less, publish_claims
from common import fill_worst, save_figure, train_or_resume, tune_or_resume

from hrljax.analysis import plot_curves
from hrljax.envs import FourRooms
from hrljax.learners import Flat, OptionCritic
from hrljax.results.episodes import bin_by_episode
from hrljax.settings.ignored import allow_ignored_settings

GOAL_CELLS = list(itertools.product(range(7, 12), range(8, 12)))  # the lower right room
ENV = FourRooms(step_reward=0, goal_reward=1, next_goals=GOAL_CELLS, move_after=1000)
PAPER_SETTINGS = {"gamma": 0.99, "temperature": 0.001, "initial_value": 0}
STEP_COUNT, EPISODE_EDGES = 400_000, [0, 1000, 1200]
ALPHA_SWEEP = {"alpha": [0.03, 0.1, 0.25, 0.5]}
ACTOR_CRITIC_SWEEP = ALPHA_SWEEP | {"policy_alpha": [0.003, 0.03, 0.25]}
with allow_ignored_settings():  # the temperature has no effect with one option
    ACTOR_CRITIC = OptionCritic(options=1, policy_temperature=0.001, **PAPER_SETTINGS)
LEARNERS = {
    "option-critic": (OptionCritic(policy_temperature=0.001, **PAPER_SETTINGS), ACTOR_CRITIC_SWEEP),
    "actor-critic": (ACTOR_CRITIC, ACTOR_CRITIC_SWEEP),
    "Sarsa(0)": (Flat(lambda_=0, **PAPER_SETTINGS), ALPHA_SWEEP),
}


def count_total_steps(curves):
    """Count each seed's steps for all 1,200 episodes, capped at `STEP_COUNT`."""
    end_steps = bin_by_episode(curves, EPISODE_EDGES)["step"]
    return end_steps.sel(episode=EPISODE_EDGES[-1]).fillna(STEP_COUNT)


runs = {}
for name, (learner, sweep) in LEARNERS.items():
    run_name = "recovery-" + name.partition("(")[0]
    best = tune_or_resume(
        run_name,
        ENV,
        learner,
        12,
        STEP_COUNT,
        sweep=sweep,
        measure=count_total_steps,
        minimise=True,
    ).best
    run = train_or_resume(
        run_name, ENV, learner.changed(best), 128, STEP_COUNT, first_seed=100, window=250
    )
    runs[f"{name}: " + ", ".join(f"{key} {value:g}" for key, value in best.items())] = run
figure = plot_curves(runs, curve="episode_steps", by="episode", edges=np.arange(0, 1501, 20))
save_figure(figure, "recovery", "Four rooms, where the goal moves after 1,000 episodes")

episode_steps = [
    fill_worst(run.by_episode(EPISODE_EDGES)["episode_steps"]) for run in runs.values()
]
before_move = [steps.sel(episode=EPISODE_EDGES[1]) for steps in episode_steps]
after_move = [steps.sel(episode=EPISODE_EDGES[2]) for steps in episode_steps]
claims = [
    (
        f"Option-critic recovers sooner than {name}",
        "steps per episode, episodes 1,001 to 1,200",
        judge_less(after_move[0], baseline_steps),
    )
    for name, baseline_steps in zip(list(LEARNERS)[1:], after_move[1:], strict=True)
]
claims.append(
    (
        "Learning the options from scratch is no slower than Sarsa(0)",
        "steps per episode, episodes 1 to 1,000",
        judge_less(before_move[0], before_move[-1]),
    )
)
publish_claims("recovery", claims)
