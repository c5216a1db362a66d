"""A figure of an environment, and a GIF of a trained agent acting in it."""

import contextlib
import itertools
import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from hrljax.analysis.inspection.agents import has_diverged, select_agent
from hrljax.analysis.plotting.colours import MANY_COLOURS
from hrljax.analysis.plotting.saving import validate_output_path
from hrljax.analysis.reporting.ensembles import Source, create_ensembles
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.fields import Count, Number
from hrljax.results.creature import Creature
from hrljax.settings.validation import validate_value
from hrljax.storage import files

if TYPE_CHECKING:  # matplotlib and Pillow are slow to import, so functions import them on demand
    from matplotlib.figure import Figure

MAX_FRAME_COUNT = 2000


def picture_of(env: Env, title: str = "") -> "Figure":
    """Draw an environment at the start of an episode.

    Args:
        env: the environment. If it has no scene, its observation is drawn as a bar chart.
        title: the text above the image.

    Returns:
        A matplotlib figure.
    """
    from hrljax.analysis.scenes import create_initial_frame, create_scene

    scene = create_scene(env, title)
    scene.show(create_initial_frame(env))
    for artist in scene.moving:
        artist.set_animated(False)
    return scene.figure


def watch(
    source: Creature | Source,
    gif: str | os.PathLike[str] | None = None,
    *,
    seed: int | None = None,
    where: Mapping[str, object] | None = None,
    steps: int = 150,
    fps: float = 5,
) -> Path:
    """Write a GIF of a trained agent that acts greedily with learning off.

    Args:
        source: a `Creature`, a `Run`, or a run directory.
        gif: the file to write. For a saved run the default is `watch.gif` in its directory or, if
            that file shows another agent, a name that includes the seed.
        seed: the seed of one of the run's kept agents. The default is the best.
        where: in a sweep, the value of each swept setting.
        steps: the number of steps to show, one per frame.
        fps: the number of frames per second.

    Returns:
        The path of the GIF.
    """
    from hrljax.analysis.scenes import create_scene

    steps = validate_value("steps", Annotated[Count, Field(le=MAX_FRAME_COUNT)], steps)
    fps = validate_value("fps", Annotated[Number, Field(ge=0.1, le=50)], fps)
    if gif is not None:
        validate_output_path(Path(gif).expanduser())
    agent, run = select_agent(source, seed, where)
    fingerprint = _compute_fingerprint(agent)
    if gif is not None:
        path = Path(gif).expanduser()
    elif run is not None and run.folder is not None:
        path = _find_default_path(run.folder, agent.seed, fingerprint)
    else:
        raise InputError("pass gif, the animation's file: only a saved run has a default path")
    if path.suffix.lower() != ".gif":
        raise InputError(f"the animation's name should end in .gif, not {path.name!r}")

    title_parts = [
        f"{type(agent.learner).__name__}, seed {agent.seed}, after {agent.step:,} steps",
        *(f"{key}={value}" for key, value in (where or {}).items()),
        *([] if run is None else create_ensembles(run)[agent.cell].list_caveats()),
        *(["diverged"] if has_diverged(agent) else []),
    ]
    scene, rollout = create_scene(agent.env, ", ".join(title_parts)), agent.rollout(steps)
    rollout["mean_reward"] = rollout["reward"].cumsum() / rollout["step"]
    frames = (scene.frame(rollout.isel(step=index)) for index in range(steps))
    _write_gif(path, frames, fps, fingerprint)
    return path


def _write_gif(path: Path, frames: Iterator[np.ndarray], fps: float, comment: bytes) -> None:
    """Write the frames with one shared palette, so that the file stores only their differences."""
    from PIL import Image

    images = map(Image.fromarray, frames)
    first_image = next(images)
    swatches = first_image.copy()  # plus the colours that may appear only in later frames
    for index, colour in enumerate(MANY_COLOURS):
        swatches.paste(colour, (20 * index, 0, 20 * index + 20, 20))
    palette = swatches.quantize(128, Image.Quantize.FASTOCTREE)
    quantised = (
        image.quantize(palette=palette, dither=Image.Dither.NONE)
        for image in itertools.chain([first_image], images)
    )
    options = {"duration": 1000 / fps, "loop": 0, "comment": comment}
    with files.open_atomic(path) as file:
        next(quantised).save(file, "GIF", save_all=True, append_images=quantised, **options)


def _compute_fingerprint(agent: Creature) -> bytes:
    """Compute a string that identifies the agent. A GIF stores it as its comment."""
    checksum = 0
    for table in agent.arrays().values():
        checksum = zlib.crc32(np.ascontiguousarray(table).data, checksum)
    return f"cell {agent.cell} seed {agent.seed} step {agent.step} {checksum:x}".encode()


def _find_default_path(run_directory: Path, seed: int, fingerprint: bytes) -> Path:
    """Find the first default path that is unused, or that already shows the same agent."""
    from PIL import Image

    def is_available(path: Path) -> bool:
        with contextlib.suppress(OSError), Image.open(path) as image:
            return image.info.get("comment") == fingerprint
        return not path.exists()

    numbered_names = (f"watch-seed{seed}-{number}" for number in itertools.count(2))
    names = itertools.chain(["watch", f"watch-seed{seed}"], numbered_names)
    return next(filter(is_available, (run_directory / f"{name}.gif" for name in names)))
