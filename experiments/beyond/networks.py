"""Study 8: run DQN on held-out layouts and CartPole, and judge Dulberg's claims for modular DQN."""

import functools

import jax.numpy as jnp
from claims import judge_less, publish_claims
from common import publish_table, save_figure, train_or_resume
from layouts import HELD_OUT_SMALL

from hrljax import setting
from hrljax.analysis import estimate, plot_curves, report
from hrljax.envs import Gymnax, Homeostasis, Survival
from hrljax.learners import DQN, ModularDQN


def summarise_steps(run):
    steps = run.curves["final_episode_steps"]
    return f"{estimate(steps):.0f} steps per episode; the worst {steps.min():.0f}"


def summarise_reward(run):
    return f"{estimate(run.final_reward):.0f} per step; the worst {run.final_reward.min():.0f}"


def summarise_drive(run):
    drives = -run.final_reward
    return f"a drive of {estimate(drives):.1f}; the worst {drives.max():.1f}"


runs = [
    train_or_resume(f"dqn-{index}", Survival(**layout), DQN(), 1)
    for index, layout in enumerate(HELD_OUT_SMALL)
]
summary = f"{estimate(report(*runs).runs['share_of_best']):.0%} of the best known reward"
rows = [["`dqn`", "12 fresh 6 × 6 layouts, a seed each", summary]]
for name, learner, env_label, env, seed_count, summarise_run in [
    ("dqn", DQN(), "CartPole", Gymnax(), 4, summarise_steps),
    ("modular-dqn", ModularDQN(), "`survival`", Survival(), 6, summarise_reward),
    ("dqn", DQN(), "`homeostasis`", Homeostasis(), 4, summarise_drive),
    ("modular-dqn", ModularDQN(), "`homeostasis`", Homeostasis(), 6, summarise_drive),
]:
    # The final greedy policy of modular DQN can starve although its final period does not.
    options = {"evaluate_every": learner.default_steps()} if name == "modular-dqn" else {}
    run_name = f"{env_label.strip('`').lower()}-{name}"
    # The defaults were chosen on lower seeds.
    run = train_or_resume(run_name, env, learner, seed_count, first_seed=100, **options)
    summary = summarise_run(run)
    if options:
        summary += f", and {abs(run.curves['greedy_reward'].min()):.1f} in greedy evaluation"
    rows.append([f"`{name}`", f"{env_label}, {seed_count} seeds", summary])
publish_table("defaults", ["learner", "environment", "with its defaults"], rows)

STEP_COUNT, SEED_COUNT, OMEGA = 30_000, 8, 10_000
PAPER_SETTINGS = {"alpha": 0.001, "gamma": 0.5, "epsilon_floor": 0.01, "update_every": 1}
PAPER_SETTINGS |= {"buffer": 100_000}  # the same for both learners; no run here fills it
LEARNERS = {"modular DQN": ModularDQN, "DQN": DQN}


class DriveReduction(Homeostasis):
    """Dulberg's rewards: the decrease in drive or, for modules, in each need's own drive."""

    by_need: bool = setting(False, "whether each need has a separate drive", static=True)

    def compute_drives(self, state):
        terms = jnp.float32(state.levels - self.set_point) ** self.power
        return (terms if self.by_need else terms.sum(keepdims=True)) ** (1 / self.root)

    def step(self, state, action, draw=None):
        next_state, outcome = super().step(state, action)
        decreases = self.compute_drives(state) - self.compute_drives(next_state)
        parts = dict(zip(self.names, decreases, strict=True)) if self.by_need else outcome.parts
        return next_state, outcome._replace(reward=decreases.sum(), parts=parts)


@functools.cache
def train_dulberg(learner_class, need_count, omega):
    """Train until the sources move, at `STEP_COUNT`. The plotted runs are twice as long."""
    by_need = learner_class is ModularDQN
    env = DriveReduction(need_count, move_every=STEP_COUNT, observe="features", by_need=by_need)
    name = f"dulberg-{learner_class.__name__}-{need_count}-{omega}"
    step_count = 2 * STEP_COUNT if (need_count, omega) == (4, OMEGA) else STEP_COUNT
    learner = learner_class(omega=omega, **PAPER_SETTINGS)
    return train_or_resume(name, env, learner, SEED_COUNT, step_count, record="drive")


def average_drive(learner_class, need_count=4, omega=OMEGA, stop=STEP_COUNT):
    """Average each seed's drive over the 10,000 steps that end at `stop`."""
    drives = train_dulberg(learner_class, need_count, omega).curves["drive"]
    return drives.sel(step=slice(stop - 10_000 + 1, stop)).mean("step").values


def average_drive_with_default_reward(learner_class):
    learner = learner_class(omega=OMEGA, **PAPER_SETTINGS)
    name = f"dulberg-{learner_class.__name__}-ours"
    run = train_or_resume(name, Homeostasis(), learner, SEED_COUNT, STEP_COUNT)
    return -run.curves["reward"][:, -10:].mean("step").values


# Each claim is that its metric, a function of the learner's class, is lower for modular DQN.
CLAIMS = [
    ("Modules do better", "drive, 4 needs", average_drive),
    (
        "They explore by themselves",
        "drive, with ε = 0.01 from the start",
        lambda cls: average_drive(cls, omega=1),
    ),
    (
        "They adapt sooner",
        "rise in drive over the 10,000 steps after the sources move",
        lambda cls: average_drive(cls, stop=STEP_COUNT + 10_000) - average_drive(cls),
    ),
    (
        "They scale better",
        "rise in drive from 2 needs to 8",
        lambda cls: average_drive(cls, need_count=8) - average_drive(cls, need_count=2),
    ),
    (
        "Our question: modules also do better with our reward",
        "drive, 4 needs; the reward is minus the drive, and a module sees only its own level",
        average_drive_with_default_reward,
    ),
]
publish_claims(
    "dulberg",
    [
        (claim, metric, judge_less(compute_metric(ModularDQN), compute_metric(DQN), ".1f"))
        for claim, metric, compute_metric in CLAIMS
    ],
)
plotted_runs = {name: train_dulberg(cls, 4, OMEGA) for name, cls in LEARNERS.items()}
figure = plot_curves(plotted_runs, curve="drive")
save_figure(figure, "study-dulberg", "Four needs; the sources move at step 30k")
