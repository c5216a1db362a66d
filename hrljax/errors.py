"""Exceptions, warnings, and helpers for their one-line messages."""

import difflib
import importlib
from collections.abc import Iterable
from decimal import Decimal
from types import ModuleType


class HrljaxError(Exception):
    """An error that the user can fix. The command line prints it without a traceback."""


class InputError(HrljaxError, ValueError):
    """An invalid name, setting or file."""


class FolderError(HrljaxError):
    """A run directory that cannot be read or written as requested."""


class MissingExtraError(HrljaxError, ImportError):
    """An optional dependency that is not installed."""


class DivergenceWarning(RuntimeWarning):
    """Some agents' values became NaN or infinite."""


class PartialRunWarning(UserWarning):
    """A loaded run is still training, or was interrupted."""


def create_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> InputError:
    """Create the error for an unknown name. It suggests the closest valid name, or lists all."""
    names = list(valid_names)
    by_lower_case = {valid_name.lower(): valid_name for valid_name in names}
    if matches := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {by_lower_case[matches[0]]!r}?")
    return InputError(f"unknown {kind} {name!r}; choose from: {', '.join(names) or 'nothing'}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is not installed: run `pip install {module}`, "
            f'or `pip install ".[{extra}]"` in a clone of hrljax'
        ) from error


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 seed" and "1,000 seeds"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_bytes(byte_count: float) -> str:
    """Format a size in decimal units, as in "1.5 MB"."""
    from rich.filesize import decimal

    return decimal(int(byte_count)) if byte_count < 1e27 else f"{format_integer(byte_count)} bytes"


def format_integer(value: float) -> str:
    """Format a count with thousands separators or, from 10¹⁸, as in "3.2e+503"."""
    return f"{int(value):,}" if value < 1e18 else f"{Decimal(value):.1e}"
