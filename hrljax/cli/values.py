"""Parse command-line values, such as `5e5`, `rich`, `[0,0]` and `[[x,y],[x,wood]]`."""

import contextlib
import re
from collections.abc import Sequence

from hrljax.errors import InputError

type Value = bool | int | float | str | list[Value] | dict[str, Value]


def parse_value(text: str) -> Value:
    """Parse a scalar, or a list or mapping in brackets. Strings need no quotes."""
    import yaml

    text = text.strip()
    if not text.startswith(("[", "(", "{")):
        return _convert_scalars(text)
    try:
        # YAML's flow syntax needs no quotes, and its base loader keeps every scalar a string.
        parsed = yaml.load(text.replace("(", "[").replace(")", "]"), yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(
            f"cannot parse {text!r} as a list: check its brackets and commas"
        ) from None
    return _convert_scalars(parsed)


def parse_assignments(
    flag: str, assignments: Sequence[str], multiple_values: bool = False
) -> dict[str, Value]:
    """Parse the `KEY=VALUE` arguments of `flag`, or `KEY=V1,V2` if `multiple_values` is set."""
    values: dict[str, Value] = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not (key and text):
            syntax = "KEY=V1,V2" if multiple_values else "KEY=VALUE"
            raise InputError(f"{flag} takes {syntax}, not {assignment!r}")
        if multiple_values and key in values:
            raise InputError(f"{flag} names {key} twice: pass all its values as {key}=V1,V2")
        values[key] = parse_value(f"[{text}]" if multiple_values else text)
    return values


def parse_point(text: str) -> dict[str, Value]:
    """Parse the `KEY=VALUE,KEY=VALUE` argument of `--point`. A value may contain commas."""
    return parse_assignments("--point", re.split(r",(?=\s*[\w.]+\s*=)", text))


def _convert_scalars(value: Value) -> Value:
    """Convert every string that spells a number or a boolean."""
    if isinstance(value, list):
        return [_convert_scalars(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_scalars(item) for key, item in value.items()}
    for number_type in (int, float):
        with contextlib.suppress(ValueError):
            return number_type(value)
    return {"true": True, "false": False}.get(str(value).lower(), value)
