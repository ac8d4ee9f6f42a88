"""Each run against the baseline run that has its test data."""

from collections.abc import Iterator, Sequence

import numpy as np

from numeracy.errors import UserError
from numeracy.metrics.significance import LEVEL, Difference, accuracy_difference, f1_macro_difference, holm
from numeracy.workflows.output.run_tables import F1S, SYSTEMS, name_of
from numeracy.workflows.output.tables import Chance, Score, Table
from numeracy.workflows.report.runs.loading import Run
from numeracy.workflows.report.runs.saved import read_saved
from numeracy.workflows.report.sections.comparisons import TESTS

TOP1 = [f"{system}/top1_err{error}" for system in SYSTEMS for error in (0, 10)]
METHODS = (
    "Accuracy has McNemar's exact test, and macro-F1 a permutation test. In MNP the numerals of a passage "
    "are swapped together. The difference has a paired bootstrap interval."
)


def against(baselines: Sequence[Run], runs: Sequence[Run]) -> tuple[Table, list[str]]:
    """The table, and a line for each run that could not be tested."""
    by_test_set: dict[tuple, Run] = {}
    for run in baselines:
        if (first := by_test_set.setdefault(run.test_set, run)) is not run:
            raise UserError(f"baseline holds both {first.name} and {run.name} for one test set. Name one run.")
        read_saved(run)
    folders = {baseline.folder.path.resolve() for baseline in baselines}
    tested = [run for run in runs if run.folder.path.resolve() not in folders]
    rows, found = [], []
    untested = [] if tested else ["No paired test: there is no run but the baseline."]
    for run in tested:
        try:
            if not (baseline := by_test_set.get(run.test_set)):
                raise UserError("it and the baseline have different test data.")
            for name, difference in _tests(run, baseline):
                rows.append([run.name, name_of(name), run.score(name), baseline.score(name)])
                found.append(difference)
        except UserError as error:
            untested.append(f"No paired test for {run.name}: {error}")
    for row, difference, corrected in zip(rows, found, holm([difference.p for difference in found]), strict=True):
        verdict = (
            "cannot be told apart" if corrected >= LEVEL else "better" if difference.estimate.value > 0 else "worse"
        )
        row += [Score(difference.estimate), Chance(difference.p), Chance(corrected), verdict]
    notes = [
        *(f"The baseline for {baseline.data} is {baseline.name}." for baseline in baselines),
        METHODS,
        f"The verdict takes Holm's correction for these {len(rows)} tests, at {LEVEL}. It is about these "
        "trained models: another seed may give another.",
    ]
    header = ["run", "score", "this run", "baseline", "difference", "p", "Holm's p", "verdict"]
    return Table("paired", "Paired tests on the saved predictions", header, rows, 2, notes), untested


def _tests(run: Run, baseline: Run) -> Iterator[tuple[str, Difference]]:
    ours, theirs = read_saved(run), read_saved(baseline)
    if not np.array_equal(ours.answers, theirs.answers):
        raise UserError("its saved predictions are not of the same examples as the baseline's.")
    usual = TESTS.values() if run.has(*TESTS.values()) else (*F1S.values(), *TOP1)
    for name in filter(baseline.has, filter(run.has, dict.fromkeys([*usual, run.headline]))):
        inside, score = ours.place(name)
        same = np.array_equal(inside, theirs.place(name)[0])
        if same and score == "f1_macro":
            yield name, f1_macro_difference(ours.answers[inside], ours.guesses[inside], theirs.guesses[inside])
        elif same and score in ours.right:
            mine, other = ours.right[score][inside], theirs.right[score][inside]
            yield name, accuracy_difference(mine, other, ours.passages[inside])
        elif name == run.headline:
            raise UserError(f"its main score, {name}, cannot be computed from the saved predictions.")
