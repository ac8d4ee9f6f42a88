"""CND: Chen et al.'s Table 3 and Figures 1 to 4."""

import json
import re
from collections.abc import Iterator, Sequence

from numeracy.workflows.report.document import Cell, Curves, Row, Score, Table, mark_best, percent
from numeracy.workflows.report.estimates import Estimate, over_seeds, share
from numeracy.workflows.report.layout import by_test_set, table_notes
from numeracy.workflows.report.loading import Run
from numeracy.workflows.report.pooling import Pool, differences, spelled
from numeracy.workflows.report.published import figure

TESTS = ("t1", "t2")


def belongs(pool: Pool) -> bool:
    return pool.first.task == "cnd" and all(pool.has(f"{test}/f1_micro") for test in TESTS)


def parts(pools: Sequence[Pool]) -> list[Table | Curves]:
    found: list[Table | Curves] = []
    for data, alike in by_test_set(pools).items():
        settings = {pool: spelled(said) for pool, said in differences(alike).items()}
        table, traces = _table(data, settings), _traces(settings)
        if damaged := [run.name for pool in alike for run in pool.runs if _trace(run) is None]:
            table.notes.append(f"trace.jsonl is damaged, so there is no curve for {', '.join(damaged)}.")
        found += [table, *_hard(data, settings), *([traces] if traces.panels else [])]
    return found


def _table(data: str, settings: dict[Pool, str]) -> Table:
    rows = [Row([pool.model, pool.first.notation, said], _cells(pool)) for pool, said in settings.items()]
    for column in range(3):
        mark_best((row.cells[column] for row in rows), lowest=column == 2)
    run = next(iter(settings)).first
    notes = [
        f"T1 has {run.count('t1'):,} statements with numbers like training's, and T2 {run.count('t2'):,} "
        f"with larger ones. The majority baseline is {percent(run.score('majority/f1_micro'))}.",
        *table_notes(list(settings), rows),
    ]
    title = f"Micro-F1 on {data}, as in Chen's Table 3"
    return Table(title, ["model", "notation", "settings"], ["T1", "T2", "drop", "seeds"], rows, notes, plotted=True)


def _hard(data: str, settings: dict[Pool, str]) -> Iterator[Table]:
    run = next(iter(settings)).first
    if names := [found[1] for key in run.metrics if (found := re.fullmatch(r"test/hard/(\w+)/f1_micro", key))]:
        rows = [
            Row([pool.model, pool.first.notation, said], [_score(pool, f"hard/{name}") for name in names])
            for pool, said in settings.items()
        ]
        yield Table(f"Micro-F1 on the hard sets of {data}", ["model", "notation", "settings"], names, rows)


def _accuracy(run: Run, test: str) -> Estimate:
    return share(run.score(f"{test}/f1_micro"), run.count(test))


def _score(pool: Pool, test: str) -> Score:
    estimate = pool.estimate(lambda run: _accuracy(run, test))
    return Score(estimate, figure(pool.first, "comparisons", test), pool.first.score("majority/f1_micro"))


def _cells(pool: Pool) -> list[Cell]:
    drop = pool.estimate(lambda run: _accuracy(run, "t1").minus(_accuracy(run, "t2")), least=-1)
    scores = [_score(pool, test) for test in TESTS]
    return [*scores, Score(drop, figure(pool.first, "comparisons", "drop")), len(pool.runs)]


def _traces(settings: dict[Pool, str]) -> Curves:
    curves = Curves("Innumeracy during training, as in Chen's Figures 1 to 4", "training step", "T1 − T2 (points)", {})
    for pool, said in settings.items():
        traces = [_trace(run) or {} for run in pool.runs]
        steps = sorted(set.intersection(*map(set, traces)))
        if points := [(step, over_seeds([trace[step] for trace in traces], least=-1)) for step in steps]:
            curves.panels.setdefault(pool.model, {})[f"{pool.first.notation} {said}".strip()] = points
    return curves


def _trace(run: Run) -> dict[float, Estimate] | None:
    """The drop by step, or None if the file is damaged."""
    path = run.folder.path / "trace.jsonl"
    sizes = {test: min(run.config["cnd.trace_size"], run.count(test)) for test in TESTS}
    try:
        points = map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
        return {
            float(point["step"]): share(point["t1"], sizes["t1"]).minus(share(point["t2"], sizes["t2"]))
            for point in points
        }
    except (OSError, ValueError, KeyError, TypeError):
        return None
