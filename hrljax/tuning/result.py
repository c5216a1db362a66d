"""The result of `hrljax.tune`, and its text and JSON forms."""

import dataclasses
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hrljax.analysis.reporting.formatting import (
    MAX_UNTRUNCATED_ROWS,
    convert_to_json_records,
    format_number,
    format_setting,
    format_table,
    select_number_format,
)
from hrljax.analysis.reporting.statistics import Estimate
from hrljax.config.sweep import list_swept_keys
from hrljax.envs import Env
from hrljax.errors import format_count
from hrljax.learners import Learner
from hrljax.results.run import Run
from hrljax.settings.serialization import serialize_value


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """The result of `tune`. Printing it shows the ranking and the test on fresh seeds.

    With `fresh_seeds=0`, `winner`, `defaults` and the four estimates are None.

    Attributes:
        best: the winner's value of each swept setting, or its label for `learner` and `env`.
        env: the winner's environment.
        learner: the winner's learner.
        measure: the name of the optimised metric.
        cells: one row per sweep point, best first: its settings, its seed count (`seeds_raced`),
            its mean value (`mean_figure`) and its number of seeds without a value (`no_figure`).
            The winner's mean has selection bias.
        curves: the winner's curves on the seeds that selected it.
        first_round: the run that includes every sweep point.
        notes: sentences that explain a missing or potentially misleading value.
        winner: the winner's run on the fresh seeds.
        defaults: the run on the same seeds with the `env` and `learner` passed to `tune`.
        tuned: the winner's mean on the fresh seeds. This is the value to report.
        untuned: the defaults' mean on the fresh seeds.
        difference: `tuned` minus `untuned`.
        improvement: the probability that a seed of the winner beats a seed of the defaults.
    """

    best: dict[str, Any]
    env: Env
    learner: Learner
    measure: str
    cells: pd.DataFrame
    curves: xr.Dataset
    first_round: Run
    notes: tuple[str, ...]
    winner: Run | None = None
    defaults: Run | None = None
    tuned: Estimate | None = None
    untuned: Estimate | None = None
    difference: Estimate | None = None
    improvement: Estimate | None = None

    def to_json(self) -> str:
        """Format the result as JSON.

        Returns:
            An object with `best`, `measure`, `cells`, `notes`, `fresh_seeds`, and each estimate
                as an object of `value`, `low` and `high`. NaN is `null`.
        """
        result = {"best": serialize_value(self.best), "measure": self.measure, "notes": self.notes}
        result["fresh_seeds"] = self.winner.config["seeds"] if self.winner else []
        for name in ("tuned", "untuned", "difference", "improvement"):
            estimate = getattr(self, name)
            result[name] = estimate and convert_to_json_records(pd.DataFrame([estimate]))[0]
        return json.dumps(result | {"cells": convert_to_json_records(self.cells)})

    def to_text(self, all_rows: bool = False) -> str:
        """Format the ranking and the test for a terminal.

        Args:
            all_rows: show every sweep point. By default a long table shows only the best.

        Returns:
            A table, the test's estimates and the notes.
        """
        # Four significant digits of the winner's mean.
        format_spec = select_number_format(self.cells["mean_figure"].iloc[0] / 10)
        best = " ".join(f"{key}={format_setting(value)}" for key, value in self.best.items())
        lines = [f"Best: {best or 'no change'}", *self._format_test(format_spec), *self.notes]
        return self._format_ranking(format_spec, all_rows) + "\n\n" + "\n".join(lines)

    def __repr__(self) -> str:
        return self.to_text()

    def _format_ranking(self, format_spec: str, all_rows: bool) -> str:
        points = self.cells if all_rows else self.cells.head(MAX_UNTRUNCATED_ROWS)
        keys = list_swept_keys(self.first_round.config["sweep"])
        rows = [
            {
                **{key: "" if pd.isna(point[key]) else format_setting(point[key]) for key in keys},
                "seeds": f"{point['seeds_raced']:,}",
                self.measure: format_number(point["mean_figure"], format_spec),
                "missing": f"{point['no_figure']:,}" if point["no_figure"] else "",
            }
            for point in points.to_dict("records")
        ]
        title = f"Successive halving: {len(self.cells):,} sweep points"
        if len(points) < len(self.cells):
            title += f", of which these are the best {len(points)}"
        return format_table(title, rows)

    def _format_test(self, format_spec: str) -> list[str]:
        if not (self.winner and self.defaults):
            return []
        seeds = format_count(self.winner.curves.sizes["seed"], "fresh seed")
        lines = [f"Mean {self.measure} on {seeds}, with 95% intervals:"]
        for label, estimate, estimate_format, run_directory in [
            ("winner", self.tuned, format_spec, self.winner.folder),
            ("defaults", self.untuned, format_spec, self.defaults.folder),
            ("difference", self.difference, "+" + format_spec, None),
            ("P(improvement)", self.improvement, ".2f", None),
        ]:
            if estimate is not None:
                text = "none" if np.isnan(estimate.value) else format(estimate, estimate_format)
                location = f"  in {run_directory}" if run_directory else ""
                lines.append(f"  {label:15} {text}{location}")
        return lines
