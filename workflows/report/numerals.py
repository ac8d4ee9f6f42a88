"""Masked numeral prediction: Sakamoto and Aizawa's Tables 4 to 6 and 10 to 12."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from numeracy.metrics.values import TOLERANCES, TOPS
from numeracy.workflows.output.run_tables import SYSTEMS
from numeracy.workflows.report import searches
from numeracy.workflows.report.accuracy import FREQUENT, accuracy, state_of, tolerance
from numeracy.workflows.report.document import Cell, Curves, Figure, Row, Score, Table, mark_best
from numeracy.workflows.report.layout import by_test_set, table_notes
from numeracy.workflows.report.pooling import Pool, differences, spelled
from numeracy.workflows.report.published import dataset_of, figure
from numeracy.workflows.report.saved import SAVED_SYSTEMS

NOT_SCORING = ("knn.compare_", "knn.shown")
PLOTTED_TOPS = (1, 10)


@dataclass
class Half:
    """The top-k columns of one side of a table."""

    heading: str
    pool: Pool
    subset: str = ""

    def score(self, system: str, top: int, error: int) -> Score | None:
        run, which = self.pool.first, f"{state_of(self.pool)} {self.subset}".strip()
        published = figure(run, "numerals", dataset_of(run), which, system, error, TOPS.index(top))
        return accuracy(self.pool, system, top, error, self.subset, published)


def belongs(pool: Pool) -> bool:
    return pool.first.task == "mnp"


def parts(pools: Sequence[Pool]) -> list[Table | Curves]:
    found: list[Table | Curves] = []
    for data, alike in by_test_set(pools).items():
        settings = {pool: spelled(said) for pool, said in differences(alike).items()}
        pairs = _pairs(alike)
        if len(pairs) > 1:
            found.append(_overview(data, settings))
        for pair in pairs:
            found += _of_model(data, pair, settings)
    return found


def _pairs(pools: Sequence[Pool]) -> list[list[Pool]]:
    """Each fine-tuned model after its pretrained self, if that was scored in the same way."""

    def scoring(pool: Pool) -> tuple:
        run = pool.first
        knn = {k: v for k, v in run.settings.items() if k.startswith("knn.") and not k.startswith(NOT_SCORING)}
        return pool.names, knn, run.contents["data"]

    pretrained = [pool for pool in pools if not pool.first.fine_tuned]
    pairs = [
        [*[before for before in pretrained if scoring(before) == scoring(pool)][:1], pool]
        for pool in pools
        if pool.first.fine_tuned
    ]
    return [[pool] for pool in pretrained if not any(pool in pair for pair in pairs)] + pairs


def _overview(data: str, settings: Mapping[Pool, str]) -> Table:
    columns = [(system, error) for error in (0, 10) for system in SAVED_SYSTEMS]
    rows = [
        Row(
            [pool.model, pool.first.notation, state_of(pool), said],
            [*(Half("", pool).score(system, 1, error) for system, error in columns), len(pool.runs)],
        )
        for pool, said in settings.items()
    ]
    for index in range(len(columns)):
        mark_best(row.cells[index] for row in rows)
    headings = [*(f"{SYSTEMS[system]} {tolerance(error)}" for system, error in columns), "seeds"]
    labels, notes = ["model", "notation", "weights", "settings"], table_notes(list(settings), rows)
    return Table(f"Top-1 accuracy on {data}", labels, headings, rows, notes, plotted=True)


def _of_model(data: str, pair: list[Pool], settings: Mapping[Pool, str]) -> Iterator[Table | Curves]:
    last = pair[-1]
    name = ", ".join(filter(None, [last.model, last.first.notation, settings[last]]))
    halves = [Half(state_of(pool), pool) for pool in pair]
    table = _table(f"Top-k accuracy of {name} on {data}, as in Sakamoto's Tables 4, 5, 10 and 11", halves)
    table.notes += [_described(pool, settings[pool]) for pool in pair]
    yield table
    yield _by_tolerance(f"kNN against LM by tolerance: {name} on {last.first.data}", halves)
    subsets = [Half(heading, last, subset) for subset, heading in (("known", "known"), ("oov", "OOV"))]
    if all(last.first.count(half.subset) for half in subsets):
        counts = " and ".join(f"{last.first.count(half.subset):,} {half.heading}" for half in subsets)
        title = f"{counts} numerals of {last.first.data}: {state_of(last)} {name}"
        yield _table(f"{title}, as in Sakamoto's Tables 6 and 12", subsets)
    for pool in pair:
        described = ", ".join(filter(None, [f"{state_of(pool)} {pool.model}", pool.first.notation, settings[pool]]))
        yield from searches.tables(f"{described} on {data}", pool)


def _described(pool: Pool, settings: str) -> str:
    seeds = f"{len(pool.runs)} seeds" if len(pool.runs) > 1 else "one run"
    keys = pool.first.metrics.get("datastore/count", 0)
    return f"{state_of(pool).capitalize()}: {seeds}, {keys:,} keys. {settings}".strip()


def _table(title: str, halves: Sequence[Half]) -> Table:
    columns = [(half, top) for half in halves for top in TOPS]
    cells: dict[tuple[str, int], list[Cell]] = {
        (system, error): [half.score(system, top, error) for half, top in columns]
        for system in SYSTEMS
        for error in TOLERANCES
    }
    for error in TOLERANCES:
        for index in range(len(columns)):
            mark_best(cells[system, error][index] for system in SAVED_SYSTEMS)
            if isinstance(baseline := cells[FREQUENT, error][index], Score):
                cells[FREQUENT, error][index] = Figure(baseline.estimate.value)
    rows = [Row([SYSTEMS[system], tolerance(error)], row) for (system, error), row in cells.items() if any(row)]
    notes = [
        "The best is among the methods at one tolerance. The majority baseline answers the datastore's "
        "most frequent numerals.",
        *table_notes([half.pool for half in halves], rows),
    ]
    return Table(title, ["method", "error"], [f"{half.heading} top-{top}" for half, top in columns], rows, notes)


def _by_tolerance(title: str, halves: Sequence[Half]) -> Curves:
    curves = Curves(title, "error allowed (%)", "accuracy (%)", {})
    for half in halves:
        for top in PLOTTED_TOPS:
            lines = curves.panels[f"{half.heading}, top-{top}"] = {}
            for system in (*SAVED_SYSTEMS, FREQUENT):
                scores = {error: half.score(system, top, error) for error in TOLERANCES}
                if points := [(float(error), score.estimate) for error, score in scores.items() if score]:
                    lines[SYSTEMS[system]] = points
    return curves
