"""The manifest, `run.json`, which identifies the run that a directory contains."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

from hrljax.config.run_config import RunConfig
from hrljax.errors import FolderError
from hrljax.storage import files

MANIFEST_NAME = "run.json"
FORMAT_KEY = "hrljax_format"  # in `run.json`, and among the attributes of `curves.nc`
FORMAT_VERSION = 3
# A hash of version 1 has no identity, by which a different hash could be judged.
PROGRAM_HASH_VERSION = 2


class OriginHash(NamedTuple):
    """One seed's initial tables, by which a replaced `start_from` is detected."""

    seed: int
    tables_hash: str


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The contents of `run.json`."""

    versions: dict[str, str]  # of the libraries, and the run's "backend" and "kernel"
    config: RunConfig
    program_hash: str | None  # if equal, identities are not compared; a user may delete it
    origin_hash: OriginHash | None = None
    program_hash_version: int = PROGRAM_HASH_VERSION
    format_version: int = FORMAT_VERSION

    @property
    def kernel(self) -> str:
        return self.versions.get("kernel", "xla")

    def to_json(self) -> str:
        """Serialize the manifest. `migrations.upgrade_manifest` parses every format."""
        content = {
            FORMAT_KEY: self.format_version,
            "versions": self.versions,
            "config": self.config.to_dict(),
            "program": self.program_hash,
            "program_hash_version": self.program_hash_version,
            "origin": self.origin_hash,
        }
        return json.dumps({k: v for k, v in content.items() if v is not None}, indent=2)


def read_manifest_json(path: Path) -> dict[str, Any]:
    """Parse a `run.json`, and check that hrljax wrote it in a supported format."""
    with files.translate_read_errors(path):
        content = json.loads(path.read_bytes())
        has_format = FORMAT_KEY in content
        is_newer = has_format and content[FORMAT_KEY] > FORMAT_VERSION
    if not has_format:
        raise FolderError(
            f"{path.parent} is not an hrljax run directory: {path} has no {FORMAT_KEY} key"
        )
    if is_newer:
        raise FolderError(
            f"{path.parent} has format {content[FORMAT_KEY]}, but this version reads formats "
            f"up to {FORMAT_VERSION}: upgrade hrljax"
        )
    return content
