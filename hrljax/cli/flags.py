"""The flags that describe a run, which `train` and `tune` share."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hrljax.cli.values import parse_assignments, parse_point, parse_value
from hrljax.config.keys import POINT_AXIS, exclude_keys, flatten_keys
from hrljax.config.options import Options
from hrljax.errors import InputError
from hrljax.settings.validation import get_setting_fields, get_setting_key

if TYPE_CHECKING:
    from hrljax.settings.base import Settings

# The options whose arguments stay strings, with their metavars. `parse_value` reads the others.
_STRING_METAVARS = {
    "out": "DIR",
    "start_from": "PATH",
    "scheduler": "ADDRESS",
    "record": "NAME",
    "device": "cpu|gpu",
    "kernel": "auto|fused|xla",
}


def add_run_flags[F: Callable[..., None]](**help_overrides: str | None) -> Callable[[F], F]:
    """Create a decorator that adds the run flags to a command.

    Args:
        **help_overrides: help text by field of `Options`. None removes that field's flag.
    """
    decorators = [
        click.argument("learner", required=False),
        click.option("--env", metavar="NAME", help="the environment; default the learner's own"),
        click.option(
            "--config",
            "config_path",
            type=Path,
            metavar="FILE.toml",
            help="a config file; flags override it",
        ),
        click.option(
            "--set", "set_assignments", multiple=True, metavar="KEY=VALUE", help="change a setting"
        ),
        click.option(
            "--sweep",
            "sweep_assignments",
            multiple=True,
            metavar="KEY=V1,V2",
            help="try each value of a setting, or each learner or env",
        ),
        click.option(
            "--point",
            "point_assignments",
            multiple=True,
            metavar="KEY=V,KEY=V",
            help="add one combination of settings, learner and env to the sweep",
        ),
    ]
    for field in dataclasses.fields(Options):
        default_suffix = (
            f"; default {field.default:,}"
            if isinstance(field.default, int) and field.default
            else ""
        )
        if help_text := help_overrides.get(field.name, field.metadata["help"] + default_suffix):
            flag = "--" + field.name.replace("_", "-")
            metavar = _STRING_METAVARS.get(field.name, "N")
            decorators.append(
                click.option(flag, metavar=metavar, multiple=field.name == "record", help=help_text)
            )
    decorators += [
        click.option("--json", "as_json", is_flag=True, help="print the results as JSON"),
        click.option("--quiet", is_flag=True, help="do not print the run's summary or progress"),
        click.option(
            "-h", "--help", "show_help", is_flag=True, help="show this help and LEARNER's settings"
        ),
    ]

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def parse_run_flags(
    set_assignments: tuple[str, ...],
    sweep_assignments: tuple[str, ...],
    point_assignments: tuple[str, ...],
    record: tuple[str, ...],
    **arguments: str | None,
) -> dict[str, Any]:
    """Parse the run flags that were passed into the keys of a config file."""
    overrides: dict[str, object] = {
        key: text if key in (*_STRING_METAVARS, "learner", "env") else parse_value(text)
        for key, text in arguments.items()
        if text is not None
    }
    if record:
        overrides["record"] = [name.strip() for name in ",".join(record).split(",")]
    settings = parse_assignments("--set", set_assignments)
    sweep = parse_assignments("--sweep", sweep_assignments, multiple_values=True)
    if conflicts := settings.keys() & sweep.keys():
        raise InputError(f"{conflicts.pop()} is passed to both --set and --sweep")
    if point_assignments:
        sweep[POINT_AXIS] = list(map(parse_point, point_assignments))
    return overrides | {"set": settings, "sweep": sweep}


def load_config(config_path: Path | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `overrides` to the config file or, without one, to the settings of `start_from`.

    For a local CPU run this first starts a worker, which imports JAX while this process does.
    """
    from hrljax.engine.backends import cores

    if "scheduler" not in overrides and overrides.get("device") != "gpu":
        cores.start_workers(1)

    from hrljax.config.config_file import apply_overrides
    from hrljax.config.parsing import SAVED_KEYS
    from hrljax.engine.origin import read_inherited_config
    from hrljax.storage.manifest import MANIFEST_NAME
    from hrljax.storage.migrations import is_saved_config, read_saved_config

    base, is_from_run = {}, True
    if config_path:
        base = read_saved_config(config_path)
        is_from_run = config_path.with_name(MANIFEST_NAME).exists()
    elif "start_from" in overrides:
        base = read_inherited_config(Path(overrides["start_from"]).expanduser(), overrides)
    config = apply_overrides(base, overrides)
    if base and (is_from_run or is_saved_config(base)):
        checked_keys = _list_setting_keys(overrides)
        if not is_from_run:  # a copy, whose sweep may have been edited
            checked_keys += _list_setting_keys(base | {"set": {}})
        config[SAVED_KEYS] = exclude_keys(_list_setting_keys(base), checked_keys)
    return config


def _list_setting_keys(config: Mapping[str, object]) -> list[str]:
    from hrljax.config.sweep import list_swept_keys, parse_sweep

    return [
        *flatten_keys(config.get("set", {})),
        *list_swept_keys(parse_sweep(config.get("sweep"))),
    ]


def format_help(learner_name: str | None, env_name: str | None) -> str:
    """Format the current command's help, then the settings of the learner and its environment."""
    context = click.get_current_context()
    formatter = context.make_formatter()
    context.command.format_help(context, formatter)
    if learner_name:
        from hrljax.config.blueprint import resolve_learner_class
        from hrljax.envs.base import resolve_env_name

        learner_class = resolve_learner_class(learner_name)
        env_class, _ = resolve_env_name(env_name or learner_class.home)
        for cls in (learner_class, env_class):
            with formatter.section(f"Settings of {cls.__name__}, for --set and --sweep"):
                formatter.write_dl(_describe_settings(cls))
    return formatter.getvalue().rstrip()


def _describe_settings(cls: "type[Settings]") -> list[tuple[str, str]]:
    """Return `(KEY=DEFAULT, help text)` for each setting. Only a scalar default is shown."""
    rows = []
    for field in get_setting_fields(cls):
        default = f"={field.default}" if isinstance(field.default, int | float | str) else ""
        key = cls.key_prefix + get_setting_key(field)
        rows.append((key + default, field.metadata.get("help", "")))
    return rows
