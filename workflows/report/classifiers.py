"""Classifiers on data that has no table in the papers."""

from collections.abc import Sequence

from numeracy.workflows.report.document import Curves, Figure, Row, Table, mark_best
from numeracy.workflows.report.layout import F1S, by_test_set, f1_score, table_notes
from numeracy.workflows.report.pooling import Pool, differences, spelled


def belongs(pool: Pool) -> bool:
    return pool.first.task != "mnp"


def parts(pools: Sequence[Pool]) -> list[Table | Curves]:
    return [_table(data, alike) for data, alike in by_test_set(pools).items()]


def _table(data: str, pools: list[Pool]) -> Table:
    rows = [
        Row(
            [pool.model, pool.first.notation, spelled(said)],
            [*(f1_score(pool, f1) for f1 in F1S), len(pool.runs)],
        )
        for pool, said in differences(pools).items()
    ]
    for column in range(len(F1S)):
        mark_best(row.cells[column] for row in rows)
    rows.append(Row(["majority class", "", ""], [*(Figure(pools[0].first.score(f"majority/{f1}")) for f1 in F1S), ""]))
    labels, columns = ["model", "notation", "settings"], [*F1S.values(), "seeds"]
    return Table(f"Scores on {data}", labels, columns, rows, table_notes(pools, rows), plotted=True)
