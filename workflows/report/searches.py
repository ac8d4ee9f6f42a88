"""kNN alone, with other context ranges (Sakamoto and Aizawa's Tables 3 and 9) or datastores (Table 8)."""

from collections.abc import Iterator

from numeracy.metrics.values import TOPS
from numeracy.workflows.report.accuracy import accuracy, state_of, tolerance
from numeracy.workflows.report.document import Row, Table, mark_best
from numeracy.workflows.report.layout import table_notes
from numeracy.workflows.report.pooling import Pool
from numeracy.workflows.report.published import dataset_of, figure

WINDOW_TOPS = (1, 3, 10)


def tables(name: str, pool: Pool) -> Iterator[Table]:
    if windows := _names(pool, "window"):
        rows = [row for error in (0, 10) for row in _marked([_window(pool, window, error) for window in windows])]
        title = f"kNN by context range: {name}, as in Sakamoto's Tables 3 and 9"
        yield Table(title, ["error", "context range"], _tops(WINDOW_TOPS), rows, table_notes([pool], rows))
    if corpora := _names(pool, "corpus"):
        # Where the run's own data is among the corpora, the run's own datastore says the same.
        others = [corpus for corpus in corpora if corpus not in _own_corpus(pool)]
        rows = _marked([_own_datastore(pool), *(_corpus(pool, corpus) for corpus in others)])
        title = f"Exact kNN accuracy by datastore: {name}, as in Sakamoto's Table 8"
        yield Table(title, ["datastore"], _tops(TOPS), rows, table_notes([pool], rows))


def _names(pool: Pool, kind: str) -> list[str]:
    prefix = f"{pool.first.split}/{kind}/"
    return list(dict.fromkeys(key.split("/")[2] for key in pool.first.metrics if key.startswith(prefix)))


def _window(pool: Pool, window: str, error: int) -> Row:
    keys = dataset_of(pool.first), state_of(pool), window, error
    return Row(
        [tolerance(error), window],
        [
            accuracy(
                pool,
                f"window/{window}/knn",
                top,
                error,
                published=figure(pool.first, "windows", *keys, index),
            )
            for index, top in enumerate(WINDOW_TOPS)
        ],
    )


def _own_corpus(pool: Pool) -> set[str]:
    run = pool.first
    return set() if "datastore" in run.contents else {run.config["data.name"]} & {*run.config["knn.compare_corpora"]}


def _own_datastore(pool: Pool) -> Row:
    run = pool.first
    keys = dataset_of(run), state_of(pool), "knn", 0
    return Row(
        ["knn.datastore" if "datastore" in run.contents else f"{run.data} (its own)"],
        [
            accuracy(pool, "knn", top, 0, published=figure(run, "numerals", *keys, index))
            for index, top in enumerate(TOPS)
        ],
    )


def _corpus(pool: Pool, corpus: str) -> Row:
    """Without a published figure: a run does not record whether the corpus is whole."""
    return Row([corpus], [accuracy(pool, f"corpus/{corpus}/knn", top, 0) for top in TOPS])


def _marked(rows: list[Row]) -> list[Row]:
    for column in zip(*(row.cells for row in rows), strict=True):
        mark_best(column)
    return rows


def _tops(tops: tuple[int, ...]) -> list[str]:
    return [f"top-{top}" for top in tops]
