"""What the tables of all tasks share."""

from collections.abc import Sequence

from numeracy.workflows.report.document import Row, Score
from numeracy.workflows.report.estimates import Estimate
from numeracy.workflows.report.loading import Run
from numeracy.workflows.report.pooling import Pool, grouped, shared_settings, spelled
from numeracy.workflows.report.published import notes_on

F1S = {"f1_micro": "micro-F1", "f1_macro": "macro-F1"}


def by_test_set(pools: Sequence[Pool]) -> dict[str, list[Pool]]:
    """Pools that can be compared, under a description of their test data."""
    sets = grouped(pools, lambda pool: (pool.first.data, pool.first.test_set)).values()
    described = {}
    for namesakes in grouped(sets, lambda alike: _described(alike[0].first)).values():
        for alike in namesakes:
            run = alike[0].first
            described[_described(run) + (f" (hash {run.test_hash[:8]})" if namesakes[1:] else "")] = alike
    return described


def _described(run: Run) -> str:
    split = "test" if run.split == "test" else "validation"
    kind = {"mnp": "numerals", "cnd": "statements"}.get(run.task, "examples")
    task = "" if run.task in ("mnp", run.data) else f" ({run.task})"
    return f"{run.data}{task}, {run.count():,} {split} {kind}"


def f1_of(run: Run, f1: str) -> Estimate:
    return Estimate(run.score(f1), run.score(f"{f1}_low"), run.score(f"{f1}_high"))


def f1_score(pool: Pool, f1: str) -> Score:
    return Score(pool.estimate(lambda run: f1_of(run, f1)), majority=pool.first.score(f"majority/{f1}"))


def table_notes(pools: Sequence[Pool], rows: Sequence[Row]) -> list[str]:
    shown = [cell.published for row in rows for cell in row.cells if isinstance(cell, Score)]
    shared = spelled(shared_settings(pools))
    return [*notes_on(pools, shown), *([f"Settings throughout: {shared}"] if shared else [])]
