"""Publish stable SVC's scores on the benchmark suite. It shares its runs with `make suite`."""

from common import ROOT, publish_table
from suite import create_rows, run_suite
from suite_tasks import TASKS

scores, _ = run_suite(["stable-svc"], TASKS, ROOT / "runs/suite", seeds=8)
rows = create_rows(TASKS, scores)[:-1]  # the last counts the environments
publish_table("suite", list(rows[0]), [list(row.values()) for row in rows])
