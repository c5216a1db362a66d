"""The `Learner` protocol, the built-in learners, and their names on the command line."""

from hrljax.learners.base import Choice, Learner
from hrljax.learners.deep.dqn import DQN
from hrljax.learners.deep.modular_dqn import ModularDQN
from hrljax.learners.differential_q import DifferentialQ
from hrljax.learners.feudal import Feudal
from hrljax.learners.feudal_maze import FeudalMaze
from hrljax.learners.flat import Flat
from hrljax.learners.hassle.baselines import FlatLinear, FlatLinearHigh, FlatMLP, FlatMLPHigh
from hrljax.learners.hassle.hassle import Hassle
from hrljax.learners.hassle.sturdy import SturdyHassle
from hrljax.learners.maxq.maxq import MaxQ
from hrljax.learners.modular import GMQ, HRA, GMSarsa, Modular, WLearning
from hrljax.learners.multi_table import MultiTableSarsa
from hrljax.learners.options.diverse_density import DiverseDensity
from hrljax.learners.options.option_critic import OptionCritic
from hrljax.learners.options.smdp import SMDPQ, IntraOption
from hrljax.learners.q_learning import QLearning
from hrljax.learners.qrm import QRM
from hrljax.learners.sarsa import Sarsa
from hrljax.learners.sf_gpi import SFGPI
from hrljax.learners.strategies import Strategies
from hrljax.learners.svc.stable import StableSVC
from hrljax.learners.svc.svc import SVC
from hrljax.learners.tabular import Tabular

BY_NAME: dict[str, type[Learner]] = {
    "flat": Flat,
    "svc": SVC,
    "feudal": Feudal,
    "stable-svc": StableSVC,
    "gm-sarsa": GMSarsa,
    "gm-q": GMQ,
    "hra": HRA,
    "w-learning": WLearning,
    "q-learning": QLearning,
    "differential-q": DifferentialQ,
    "qrm": QRM,
    "sf-gpi": SFGPI,
    "smdp-q": SMDPQ,
    "intra-option": IntraOption,
    "option-critic": OptionCritic,
    "diverse-density": DiverseDensity,
    "maxq": MaxQ,
    "feudal-maze": FeudalMaze,
    "strategies": Strategies,
    "hassle": Hassle,
    "sturdy-hassle": SturdyHassle,
    "dqn": DQN,
    "modular-dqn": ModularDQN,
    "flat-linear": FlatLinear,
    "flat-mlp": FlatMLP,
    "flat-linear-high": FlatLinearHigh,
    "flat-mlp-high": FlatMLPHigh,
}

__all__ = [
    "DQN",
    "GMQ",
    "HRA",
    "QRM",
    "SFGPI",
    "SMDPQ",
    "SVC",
    "Choice",
    "DifferentialQ",
    "DiverseDensity",
    "Feudal",
    "FeudalMaze",
    "Flat",
    "FlatLinear",
    "FlatLinearHigh",
    "FlatMLP",
    "FlatMLPHigh",
    "GMSarsa",
    "Hassle",
    "IntraOption",
    "Learner",
    "MaxQ",
    "Modular",
    "ModularDQN",
    "MultiTableSarsa",
    "OptionCritic",
    "QLearning",
    "Sarsa",
    "StableSVC",
    "Strategies",
    "SturdyHassle",
    "Tabular",
    "WLearning",
]
