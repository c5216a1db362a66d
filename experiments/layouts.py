"""Define the survival layouts that the studies share."""

import numpy as np

from hrljax.envs import Survival

LAYOUTS = {
    "default": Survival(),
    "B": Survival(food=(0, 0), drink=(5, 5), shelter=(0, 5), wood=(5, 0), hazard=(2, 2)),
    "C": Survival(food=(1, 0), drink=(4, 1), shelter=(1, 4), wood=(5, 5), hazard=(3, 2)),
    "D": Survival(food=(0, 1), drink=(3, 0), shelter=(5, 5), wood=(0, 4), hazard=(2, 3)),
}


def sample_layouts(sizes, seed):
    """Sample `Survival` settings for each size: five items on distinct cells, none the start."""
    rng, layouts = np.random.default_rng(seed), []
    for size in sizes:
        cells = [cell for cell in np.ndindex(size, size) if cell != (size // 2, size // 2)]
        items = ("food", "drink", "shelter", "wood", "hazard")
        layouts.append(dict(zip(items, rng.permutation(cells).tolist(), strict=False), size=size))
    return layouts


# Stable SVC's defaults were tuned on these two lists. Results are reported on the held-out layouts.
DEVELOPMENT_SMALL = sample_layouts(6 * [6], seed=11)
DEVELOPMENT = sample_layouts([6, 6, 6, 7, 8, 8, 9, 10, 10, 11, 12, 12, 16, 16, 20, 20], seed=1)
HELD_OUT = sample_layouts(2 * [6, 7, 8, 9, 10, 11, 12], seed=3)
HELD_OUT_SMALL = sample_layouts(12 * [6], seed=2)
