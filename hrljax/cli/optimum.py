"""`hrljax optimum`."""

import json
from typing import TYPE_CHECKING

import click

from hrljax.cli.values import parse_assignments
from hrljax.errors import InputError, create_unknown_name_error

if TYPE_CHECKING:
    from hrljax.analysis import ReferenceScores


@click.command()
@click.option(
    "--env",
    "env_name",
    default="survival",
    metavar="NAME",
    help="the environment; default survival",
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="env.KEY=VALUE",
    help="change a setting of the environment",
)
@click.option("--beam", type=int, help="the number of states kept at each step; default 5,000")
@click.option("--horizon", type=int, help="the number of steps to search; default 4,000")
@click.option("--json", "as_json", is_flag=True, help="print the result as JSON")
def optimum(
    env_name: str, assignments: tuple[str, ...], as_json: bool, **search_flags: int | None
) -> None:
    """Compute an environment's optimal or best known score.

    A deterministic, continuing environment is searched for its best cycle of actions. Any other is
    solved exactly, if it is small enough.
    """
    settings = parse_assignments("--set", assignments)

    from hrljax import analysis
    from hrljax.analysis.solvers.optima import is_searchable
    from hrljax.envs.base import resolve_env_name

    env_class, implied_settings = resolve_env_name(env_name)
    if unknown_keys := settings.keys() - env_class.get_setting_keys():
        raise create_unknown_name_error("setting", unknown_keys.pop(), env_class.get_setting_keys())
    env = env_class.create(
        implied_settings
        | {key.removeprefix(env_class.key_prefix): value for key, value in settings.items()}
    )
    search_options = {key: value for key, value in search_flags.items() if value is not None}
    if not is_searchable(env):
        if search_options:
            raise InputError(
                f"--beam and --horizon apply to a deterministic, continuing environment, and "
                f"{env_name} is not one"
            )
        scores = analysis.compute_reference_scores(env)
        click.echo(json.dumps(scores._asdict()) if as_json else _format_scores(scores))
        return
    cycle = analysis.optimum(env, **search_options)
    if as_json:
        click.echo(json.dumps(cycle._asdict() | {"action_names": env.spec.actions}))
        return
    click.echo(f"Best known reward per step: {cycle.reward_per_step:.1f}")
    click.echo("Actions by their initials, and . for rest.")
    initials = ["." if name == "rest" else name[0].upper() for name in env.spec.actions]
    for title, actions in (("From the start", cycle.lead_in), ("Repeating cycle", cycle.actions)):
        letters = click.wrap_text("".join(initials[action] for action in actions), 80)
        click.echo(f"{title}, {len(actions):,} steps:\n{letters}")


def _format_scores(scores: "ReferenceScores") -> str:
    label = "reward per step" if scores.metric == "reward" else "return per episode"
    return f"Optimal {label}: {scores.optimal:.5g}\nWith random actions: {scores.random:.5g}"
