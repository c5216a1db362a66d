"""Building blocks for learners: tables, layouts, exploration, schedules, options, clustering."""

from hrljax.parts.clustering import ARAVQ, Clusterer, MergingARAVQ
from hrljax.parts.exploration import Dice, boltzmann, epsilon_greedy, greedy, roll
from hrljax.parts.hallways import hallway_options
from hrljax.parts.layout import Layout, Table, combinations_of
from hrljax.parts.memory import AgeMemory
from hrljax.parts.options import Caller, Options
from hrljax.parts.schedules import Linear, Rate, rate_at
from hrljax.parts.traces import TracedTables

__all__ = [
    "ARAVQ",
    "AgeMemory",
    "Caller",
    "Clusterer",
    "Dice",
    "Layout",
    "Linear",
    "MergingARAVQ",
    "Options",
    "Rate",
    "Table",
    "TracedTables",
    "boltzmann",
    "combinations_of",
    "epsilon_greedy",
    "greedy",
    "hallway_options",
    "rate_at",
    "roll",
]
