"""Panel selection, labels, axis scales and reference lines, shared by all plots."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hrljax.analysis.reporting.ensembles import DISPLAYED_EPISODE_METRICS, Ensemble, select_metric
from hrljax.analysis.reporting.references import find_references
from hrljax.core.records import EPISODE_METRICS
from hrljax.errors import format_count
from hrljax.text import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.lines import Line2D

GREEDY_PREFIX = "greedy_"  # of the curves of greedy evaluations
_METRIC_LABELS = {
    "reward": "reward per step",
    "episode_return": "return",
    "success": "success rate",
    "episode_steps": "steps per episode",
}


def select_panel_curves(ensembles: Sequence[Ensemble], curve: str | None) -> list[str]:
    """Select one curve per panel: `curve` or the primary metric, then those that qualify it."""
    has_goal = all(ensemble.has_goal for ensemble in ensembles)
    if curve is None:
        metric = select_metric(ensembles)
        metrics = DISPLAYED_EPISODE_METRICS if metric == "episode_return" else [metric]
        return [name for name in metrics if has_goal or name != "success"]
    success = GREEDY_PREFIX + "success" if curve.startswith(GREEDY_PREFIX) else "success"
    needs_success = curve != success and curve.removeprefix(GREEDY_PREFIX) in EPISODE_METRICS
    has_success = has_goal and all(success in ensemble.curves for ensemble in ensembles)
    return [curve, success] if needs_success and has_success else [curve]


def format_curve_label(curve: str, ensembles: Sequence[Ensemble]) -> str:
    """Format the axis label of a curve or a final metric."""
    metric = curve.removeprefix(GREEDY_PREFIX)
    if metric not in _METRIC_LABELS:
        return curve
    label = _METRIC_LABELS[metric]
    if metric == "success" and not all(ensemble.has_goal for ensemble in ensembles):
        label = "termination rate"
    if metric == "episode_steps" and all(ensemble.has_old_lengths for ensemble in ensembles):
        label += ", old lengths"
    return f"greedy {label}" if curve.startswith(GREEDY_PREFIX) else label


def format_ensemble_labels(
    ensembles: Sequence[Ensemble], drawn_masks: Sequence[np.ndarray], separator: str
) -> list[str]:
    """Format each ensemble's name, its count of drawn seeds, and its caveats."""
    show_env = len({ensemble.env.label for ensemble in ensembles}) > 1
    labels = []
    for ensemble, drawn_mask in zip(ensembles, drawn_masks, strict=True):
        counts = format_count(int(drawn_mask.sum()), "seed")
        if diverged_count := ensemble.diverged_mask.sum():
            counts += f", {diverged_count:,} more diverged"
        if no_episode_count := ensemble.no_episode_mask.sum():
            counts += f", {no_episode_count:,} with no final episode"
        details = [counts, *ensemble.list_caveats()]
        if ensemble.has_old_lengths:
            details.append("old lengths")
        name = ensemble.name
        if show_env and "env" not in ensemble.swept_settings:
            name += f" in {ensemble.env.label}"
        labels.append(f"{escape_unprintable(name)}{separator}({f';{separator}'.join(details)})")
    return labels


def set_percent_scale(axis: "Axis", set_limits: Callable[[float, float], object]) -> None:
    """Label `axis` in percent, and call its axes' `set_limits` to show 0 to 100%."""
    from matplotlib.ticker import PercentFormatter

    set_limits(-0.05, 1.05)
    axis.set_major_formatter(PercentFormatter(1))


def draw_best_known_lines(
    ensembles: Sequence[Ensemble], search: bool, draw_line: Callable[..., "Line2D"]
) -> list["Line2D"]:
    """Draw each distinct best known reward with `draw_line`, such as `Axes.axhline`."""
    rewards = {ensemble.env.get_best_known_reward(search) for ensemble in ensembles}
    continuing = {ensemble.env: ensemble for ensemble in ensembles if not ensemble.is_episodic}
    references = (find_references(ensemble, search) for ensemble in continuing.values())
    rewards |= {scores.optimal for scores, _ in references if scores}
    return [
        draw_line(
            reward, color="grey", linestyle="--", linewidth=1, label=f"best known, {reward:.4g}"
        )
        for reward in sorted(filter(np.isfinite, rewards))
    ]
