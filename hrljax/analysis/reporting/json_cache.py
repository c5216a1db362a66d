"""A disk cache for small results that reports are slow to compute."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

import platformdirs

import hrljax
from hrljax.errors import HrljaxError
from hrljax.storage import files


def load_cached_value(key: object) -> Any:
    """Return the JSON value saved for `key`. Raise `KeyError` if it is missing or corrupt."""
    try:
        return json.loads(_get_cache_path(key).read_bytes())
    except (OSError, ValueError) as error:
        raise KeyError(key) from error


def save_cached_value(key: object, value: object) -> None:
    """Save `value` for `key` and this version of hrljax, if the cache is writable."""
    path = _get_cache_path(key)
    with contextlib.suppress(OSError, HrljaxError):
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_text(path, json.dumps(value))


def _get_cache_path(key: object) -> Path:
    text = json.dumps([hrljax.__version__, key], sort_keys=True, default=repr)
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    return platformdirs.user_cache_path("hrljax") / "reference-scores" / f"{digest}.json"
