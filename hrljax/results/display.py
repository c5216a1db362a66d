"""A run's summary as one line of text, and as HTML for notebooks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from hrljax.config.keys import OWNERS, POINT_AXIS, exclude_keys, flatten_keys
from hrljax.config.run_config import RunConfig
from hrljax.config.sweep import (
    count_points,
    format_sweep_label,
    get_swept_settings,
    list_swept_keys,
)
from hrljax.errors import format_count
from hrljax.text import format_html_block, format_html_element, format_html_table

MAX_DISPLAYED_POINTS = 16
_NOUN_AXES = (*OWNERS, POINT_AXIS)  # unlike a setting's key, these have a plural


def describe_run(config: Mapping[str, Any], curves: xr.Dataset) -> str:
    """Describe what a run trained, and its size."""
    swept = "".join(
        " × " + (format_count(len(values), axis) if axis in _NOUN_AXES else f"{len(values)} {axis}")
        for axis, values in config["sweep"].items()
    )
    return (
        f"{RunConfig.from_dict(config).describe_subject()}, "
        f"{format_count(curves.sizes['seed'], 'seed')}{swept}, "
        f"{format_count(config['steps'], 'step')}{', partial' * ('steps_done' in curves)}"
    )


def format_run_html(config: Mapping[str, Any], curves: xr.Dataset, directory: Path | None) -> str:
    """Format a run's final metrics, with its variables and settings in a collapsed section."""
    title = f"Run: {describe_run(config, curves)}" + (f", in {directory}" if directory else "")
    settings = flatten_keys(config["set"])
    fixed_keys = exclude_keys(settings, list_swept_keys(config["sweep"]))
    setting_rows = [(key, str(format_sweep_label(settings[key]))) for key in fixed_keys]
    variable_rows = [
        (str(name), ", ".join(f"{dim}: {size:,}" for dim, size in variable.sizes.items()))
        for name, variable in curves.items()
    ]
    return format_html_block(
        [
            format_html_element("strong", title),
            _format_final_metrics(config, curves),
            "<details><summary>Curves and settings</summary>",
            format_html_table("Curves", ("variable", "dimensions"), variable_rows),
            format_html_table("Settings", ("setting", "value"), setting_rows),
            "</details>",
        ]
    )


def _format_final_metrics(config: Mapping[str, Any], curves: xr.Dataset) -> str:
    """Format the mean over seeds at each sweep point. It is NaN if any seed has no value."""
    sweep, point_count = config["sweep"], count_points(config["sweep"])
    means = {
        name: curves[name].mean("seed", skipna=False).transpose(*sweep).values.ravel()
        for name in ("final_reward", "final_episode_return", "final_episode_steps")
        if name in curves
    }
    keys, rows = list_swept_keys(sweep), []
    for index in range(min(point_count, MAX_DISPLAYED_POINTS)):
        settings = get_swept_settings(sweep, index)
        labels = [str(format_sweep_label(settings.get(key, ""))) for key in keys]
        rows.append([*labels, *(f"{values[index]:.4g}" for values in means.values())])
    caption = "Mean over seeds"
    if len(rows) < point_count:
        caption += f", at the first {len(rows)} of {point_count:,} sweep points"
    return format_html_table(caption, [*keys, *means], rows)
