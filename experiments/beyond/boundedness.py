"""Check that stable SVC's values stay bounded long after its schedules end."""

import numpy as np
from common import publish_table, train_or_resume

from hrljax.envs import Survival, SysAdmin
from hrljax.learners import StableSVC

STEP_COUNTS = (1_000_000, 10_000_000, 100_000_000)

rows = []
for name, env in {"survival": Survival(), "sysadmin": SysAdmin()}.items():
    cells, run, start_step = [], None, 0
    for step_count in STEP_COUNTS:
        run = train_or_resume(
            f"bounded-{name}-{step_count}",
            env,
            StableSVC(),
            1,
            step_count - start_step,
            keep=1,
            start_from=run,
        )
        tables = [table for key, table in run.creature().arrays().items() if key.startswith("q[")]
        bound = np.mean([abs(table).max() for table in tables])
        cells.append(f"{bound:,.0f} (reward {run.final_reward.item():.3g})")
        start_step = step_count
    rows.append([name, *cells])
publish_table("bounded", ["environment", *(f"{count:,} steps" for count in STEP_COUNTS)], rows)
