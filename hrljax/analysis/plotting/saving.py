"""Atomic writes of figures to files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hrljax.errors import FolderError, create_unknown_name_error
from hrljax.storage import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_picture(figure: "Figure", path: str | os.PathLike[str]) -> None:
    """Write a figure to a file atomically. PDF and SVG files embed TrueType fonts.

    Args:
        figure: any matplotlib figure.
        path: the output file. Its suffix, such as `.png`, `.svg` or `.pdf`, selects the format.
    """
    from hrljax.analysis.plotting.figure import encode_figure

    path = validate_picture_path(path)
    with files.open_atomic(path) as file:
        file.write(encode_figure(figure, path.suffix[1:].lower()))


def validate_picture_path(path: str | os.PathLike[str]) -> Path:
    """Check that `save_picture` can write to `path`, before a figure is computed for it."""
    from matplotlib.backend_bases import FigureCanvasBase

    path = Path(path).expanduser()
    formats = sorted(FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"})  # PGF needs TeX
    if (file_format := path.suffix[1:].lower()) not in formats:
        raise create_unknown_name_error("picture format", file_format, formats)
    validate_output_path(path)
    return path


def validate_output_path(path: Path) -> None:
    """Check that `files.open_atomic`, which creates one missing directory, can write to `path`."""
    directory = path.parent if path.parent.exists() else path.parent.parent
    if path.is_dir():
        raise FolderError(f"cannot write {path}: it is a directory")
    if not directory.is_dir():
        raise FolderError(f"cannot write {path}: {directory} is not a directory")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise FolderError(f"cannot write {path}: {directory} is not writable")
