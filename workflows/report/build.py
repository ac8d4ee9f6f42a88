"""From runs to a report."""

from collections.abc import Iterator, Sequence

from numeracy.errors import UserError
from numeracy.workflows.report import classifiers, comparisons, numerals, paired, quantitative101
from numeracy.workflows.report.document import Report, Row, Section, Table
from numeracy.workflows.report.loading import Run
from numeracy.workflows.report.pooling import Pool, grouped, pool_runs
from numeracy.workflows.report.saved import read_hits

# A pool goes to the first section that it `belongs` to, which lays it out in `parts`.
SECTIONS = {
    "Comparing numbers": comparisons,
    "Quantitative 101": quantitative101,
    "Masked numeral prediction": numerals,
    "Classification": classifiers,
}


def build(runs: Sequence[Run], left_out: Sequence[str] = (), baselines: Sequence[Run] = ()) -> Report:
    pools, repeats = pool_runs(runs)
    counted = [run for pool in pools for run in pool.runs]
    warnings = [
        *left_out,
        *repeats,
        *_different_test_data(counted),
        *(w for run in counted for w in _doubts(run)),
    ]
    placed = grouped(pools, lambda pool: next(title for title, kind in SECTIONS.items() if kind.belongs(pool)))
    sections = [Section(title, kind.parts(placed[title])) for title, kind in SECTIONS.items() if title in placed]
    if baselines:
        table, untested = paired.against(baselines, counted)
        sections += [Section("Against the baseline", [table])] if table else []
        warnings += untested
    return Report([*sections, Section("Runs", [_listing(pools)])], warnings, counted)


def _different_test_data(runs: Sequence[Run]) -> Iterator[str]:
    for (task, data, _), alike in grouped(runs, lambda run: (run.task, run.data, run.split)).items():
        if len(sets := grouped(alike, lambda run: run.test_hash)) > 1:
            listed = "; ".join(
                f"{first.count():,} examples with hash {first.test_hash[:8]} in {first.name}"
                + (f" and {len(more)} more" if more else "")
                for first, *more in sets.values()
            )
            yield f"The {task} runs on {data} have different test data, and are not comparable: {listed}."


def _doubts(run: Run) -> Iterator[str]:
    if run.split != "test":
        yield f"{run.name} has split=val: its scores are of the validation data, not the test data."
    if limit := run.config["data.limit"]:
        yield f"{run.name} is scored on a sample: data.limit={limit}."
    if run.has("classes_predicted") and run.score("classes_predicted") == 1:
        yield f"{run.name} predicts one class only, so it has learnt nothing."
    if seen := run.metrics.get("audit/seen_by_model"):
        yield f"{run.name} has inflated scores: its starting model saw {seen:,} of its test examples."
    if run.task == "mnp":
        try:
            read_hits(run)
        except UserError as error:
            yield f"{error} Its intervals take numerals for independent, and may be too narrow."


def _listing(pools: Sequence[Pool]) -> Table:
    rows = [
        Row(
            [run.name],
            [run.task, run.data, pool.model, run.notation, str(run.seed), run.count(), run.test_hash[:8]],
        )
        for pool in pools
        for run in pool.runs
    ]
    columns = ["task", "data", "model", "notation", "seed", "examples", "test data"]
    return Table("The runs in this report", ["folder"], columns, rows)
