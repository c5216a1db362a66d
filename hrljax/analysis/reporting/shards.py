"""Detection of saved runs that are shards of one run, which a report should not compare."""

import collections
import json
from collections.abc import Sequence

from hrljax.analysis.reporting.ensembles import Ensemble
from hrljax.results.merging import SHARD_KEYS


def collect_shard_notes(ensembles: Sequence[Ensemble]) -> tuple[str, ...]:
    """Return a note for each group of saved runs that differ only in their seeds and share none."""
    groups = collections.defaultdict(list)
    for ensemble in ensembles:
        if ensemble.point_index == 0 and ensemble.run.folder:
            config = {k: v for k, v in ensemble.run.config.items() if k not in SHARD_KEYS}
            groups[json.dumps(config, sort_keys=True), ensemble.env.task_key].append(ensemble)
    notes = []
    for group in groups.values():
        seeds = [seed for ensemble in group for seed in ensemble.config.all_seeds]
        if len(group) > 1 and len(set(seeds)) == len(seeds):
            notes.append(
                f"{len(group):,} runs, from {group[0].run_name} to {group[-1].run_name}, differ "
                "only in their seeds: join them with `hrljax merge DIR... --out DIR`."
            )
    return tuple(notes)
