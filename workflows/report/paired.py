"""Each run against the baseline run that has its test data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from numeracy.errors import UserError
from numeracy.workflows.output.run_tables import SYSTEMS
from numeracy.workflows.report.accuracy import tolerance
from numeracy.workflows.report.document import Cell, Chance, Figure, Row, Score, Table
from numeracy.workflows.report.loading import Run
from numeracy.workflows.report.pooling import grouped
from numeracy.workflows.report.saved import Classes, Hits, read_classes, read_hits
from numeracy.workflows.report.significance import (
    LEVEL,
    Difference,
    accuracy_difference,
    f1_macro_difference,
    holm,
)

METHODS = (
    "Accuracy has McNemar's exact test, and macro-F1 a permutation test. In MNP the numerals of a passage "
    "are swapped together. The difference has a paired bootstrap interval."
)


@dataclass
class Comparison:
    run: Run
    baseline: Run
    score: str  # its key in the metrics
    name: str
    difference: Difference


def against(baselines: Sequence[Run], runs: Sequence[Run]) -> tuple[Table | None, list[str]]:
    """The table, and a line for each run that could not be tested."""
    by_test_set = grouped(baselines, lambda run: run.test_set)
    for first, *others in by_test_set.values():
        if others:
            raise UserError(f"baseline holds both {first.name} and {others[0].name} for one test set. Name one run.")
    saved = {test_set: _read(baseline) for test_set, (baseline,) in by_test_set.items()}
    folders = {baseline.folder.path.resolve() for baseline in baselines}
    tested = [run for run in runs if run.folder.path.resolve() not in folders]
    comparisons: list[Comparison] = []
    untested = [] if tested else ["No paired test: there is no run but the baseline."]
    for run in tested:
        try:
            if run.test_set not in saved:
                raise UserError("it and the baseline have different test data.")
            (baseline,) = by_test_set[run.test_set]
            comparisons += [Comparison(run, baseline, *found) for found in _tests(run, saved[run.test_set])]
        except UserError as error:
            untested.append(f"No paired test for {run.name}: {error}")
    return _table(comparisons) if comparisons else None, untested


def _read(run: Run) -> Classes | Hits:
    return read_hits(run) if run.task == "mnp" else read_classes(run)


def _tests(run: Run, theirs: Classes | Hits) -> Iterator[tuple[str, str, Difference]]:
    ours = _read(run)
    if isinstance(ours, Hits) and isinstance(theirs, Hits) and ours.targets == theirs.targets:
        for system in (system for system in ours.by_system if system in theirs.by_system):
            for error in (0, 10):
                difference = accuracy_difference(ours.of(system, 1, error), theirs.of(system, 1, error), ours.passages)
                yield f"{system}/top1_err{error}", f"{SYSTEMS[system]} top-1 {tolerance(error)}", difference
    elif isinstance(ours, Classes) and isinstance(theirs, Classes) and np.array_equal(ours.labels, theirs.labels):
        right, their_right = ours.predictions == ours.labels, theirs.predictions == theirs.labels
        if tests := [test for test in ("t1", "t2") if run.task == "cnd" and test in ours.subsets]:
            for test in tests:
                inside = ours.subsets[test]
                yield (
                    f"{test}/f1_micro",
                    test.upper(),
                    accuracy_difference(right[inside], their_right[inside]),
                )
        else:
            yield "f1_micro", "micro-F1", accuracy_difference(right, their_right)
            yield (
                "f1_macro",
                "macro-F1",
                f1_macro_difference(ours.labels, ours.predictions, theirs.predictions),
            )
    else:
        raise UserError("its saved predictions are not of the same examples as the baseline's.")


def _table(comparisons: Sequence[Comparison]) -> Table:
    rows = []
    for found, corrected in zip(comparisons, holm([found.difference.p for found in comparisons]), strict=True):
        estimate = found.difference.estimate
        verdict = "cannot be told apart" if corrected >= LEVEL else "better" if estimate.value > 0 else "worse"
        ours, theirs = (Figure(run.score(found.score)) for run in (found.run, found.baseline))
        cells: list[Cell] = [
            ours,
            theirs,
            Score(estimate),
            Chance(found.difference.p),
            Chance(corrected),
            verdict,
        ]
        rows.append(Row([found.run.name, found.name], cells))
    notes = [
        *(f"The baseline for {found.baseline.data} is {found.baseline.name}." for found in comparisons),
        METHODS,
        f"The verdict takes Holm's correction for these {len(rows)} tests, at {LEVEL}. It is about these "
        "trained models: another seed may give another.",
    ]
    columns = ["this run", "baseline", "difference", "p", "Holm's p", "verdict"]
    return Table("Paired tests on the saved predictions", ["run", "score"], columns, rows, notes)
