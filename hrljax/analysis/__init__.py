"""Reports, statistics, plots, agent inspection and exact solvers."""

from hrljax.analysis.inspection.animation import picture_of, watch
from hrljax.analysis.inspection.overview import inspect
from hrljax.analysis.plotting.colours import COLOURS, MANY_COLOURS
from hrljax.analysis.plotting.curves import plot_curves
from hrljax.analysis.plotting.finals import plot_finals
from hrljax.analysis.plotting.pareto import plot_pareto_front
from hrljax.analysis.plotting.saving import save_picture
from hrljax.analysis.plotting.style import new_figure
from hrljax.analysis.reporting.pareto import ParetoFront, compute_pareto_front
from hrljax.analysis.reporting.reports import Report, report
from hrljax.analysis.reporting.statistics import Estimate, difference, estimate, improvement
from hrljax.analysis.solvers.average_reward import AverageRewardSolution, relative_value_iteration
from hrljax.analysis.solvers.cycle_search import Cycle
from hrljax.analysis.solvers.enumeration import Model, model_of, option_model
from hrljax.analysis.solvers.optima import optimum
from hrljax.analysis.solvers.pareto import compute_hypervolume, solve_pareto_front
from hrljax.analysis.solvers.planning import Solution, value_iteration
from hrljax.analysis.solvers.reduction import epsilon_reduction
from hrljax.analysis.solvers.reference_scores import ReferenceScores, compute_reference_scores
from hrljax.analysis.solvers.subgoals import diverse_density, policy_subgoals, subgoal_graph

__all__ = [
    "COLOURS",
    "MANY_COLOURS",
    "AverageRewardSolution",
    "Cycle",
    "Estimate",
    "Model",
    "ParetoFront",
    "ReferenceScores",
    "Report",
    "Solution",
    "compute_hypervolume",
    "compute_pareto_front",
    "compute_reference_scores",
    "difference",
    "diverse_density",
    "epsilon_reduction",
    "estimate",
    "improvement",
    "inspect",
    "model_of",
    "new_figure",
    "optimum",
    "option_model",
    "picture_of",
    "plot_curves",
    "plot_finals",
    "plot_pareto_front",
    "policy_subgoals",
    "relative_value_iteration",
    "report",
    "save_picture",
    "solve_pareto_front",
    "subgoal_graph",
    "value_iteration",
    "watch",
]
