"""What a report holds, in no format yet. All text in it is plain, and each format escapes it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from numeracy.workflows.report.estimates import Estimate
from numeracy.workflows.report.loading import Run

TIED, NO_SKILL, OTHER_DATA = "†", "‡", "§"
MARKS = {
    TIED: "cannot be told apart from the best by these intervals",
    NO_SKILL: "not clearly above the majority baseline",
    OTHER_DATA: "not the paper's data",
}
LEGEND = (
    "Scores are percentages, with 95% intervals in brackets. ± is the standard deviation over seeds. "
    "The interval of a single run covers the choice of test examples, not the luck of training."
)


@dataclass(frozen=True)
class Published:
    value: float  # a percentage, as printed
    source: str  # "paper", or the model that the figure is of where that is not the row's
    decimals: int

    def __str__(self) -> str:
        return f"{self.source} {self.value:.{self.decimals}f}"


@dataclass
class Score:
    estimate: Estimate
    published: Published | None = None
    majority: float | None = None  # what answering without reading scores on the same data
    other_data: bool = False
    best: bool = False
    tied: bool = False

    @property
    def marks(self) -> str:
        no_skill = self.majority is not None and self.estimate.low <= self.majority
        return TIED * self.tied + NO_SKILL * no_skill + OTHER_DATA * self.other_data

    def lines(self) -> list[str]:
        estimate = self.estimate
        spread = "" if estimate.spread is None else f" ± {percent(estimate.spread)}"
        lines = [
            percent(estimate.value) + spread + self.marks,
            f"[{percent(estimate.low)}, {percent(estimate.high)}]",
        ]
        return [*lines, *([str(self.published)] if self.published else [])]


@dataclass(frozen=True)
class Figure:
    """A fraction of 1 that needs no interval."""

    value: float

    def __str__(self) -> str:
        return percent(self.value)


@dataclass(frozen=True)
class Chance:
    value: float

    def __str__(self) -> str:
        return "< 0.001" if self.value < 0.001 else f"{self.value:.3f}"


Cell = Score | Figure | Chance | str | int | None


def percent(fraction: float) -> str:
    return f"{round(100 * fraction, 2) + 0.0:.2f}"  # adding 0.0 turns -0.0 into 0.0


def lines_of(cell: Cell) -> list[str]:
    if isinstance(cell, Score):
        return cell.lines()
    return ["–" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)]


def mark_best(cells: Iterable[Cell], lowest: bool = False) -> None:
    """Among scores on the same test data."""
    scores = [cell for cell in cells if isinstance(cell, Score)]
    if len(scores) > 1:
        best = (min if lowest else max)(scores, key=lambda score: score.estimate.value)
        for score in scores:
            score.best = score.estimate.value == best.estimate.value
        for score in scores:
            rivals = [other for other in scores if other.best and other is not score]
            score.tied = any(not score.estimate.differs_from(rival.estimate) for rival in rivals)


@dataclass
class Row:
    labels: list[str]
    cells: list[Cell]


@dataclass
class Table:
    title: str
    labels: list[str]  # the headings of the columns that name a row
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    plotted: bool = False

    def __post_init__(self) -> None:
        used = [index for index in range(len(self.labels)) if any(row.labels[index] for row in self.rows)]
        self.labels = [self.labels[index] for index in used]
        self.rows = [Row([row.labels[index] for index in used], row.cells) for row in self.rows]

    @property
    def footnotes(self) -> list[str]:
        marks = "".join(cell.marks for row in self.rows for cell in row.cells if isinstance(cell, Score))
        legend = " ".join(f"{mark} {meaning}." for mark, meaning in MARKS.items() if mark in marks)
        return list(filter(None, dict.fromkeys([legend, *self.notes])))


@dataclass
class Curves:
    """Panels side by side, each with named lines of (x, score) points."""

    title: str
    x: str
    y: str
    panels: dict[str, dict[str, list[tuple[float, Estimate]]]]


@dataclass
class Section:
    title: str
    parts: list[Table | Curves]

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]


@dataclass
class Report:
    sections: list[Section]
    warnings: list[str]
    runs: list[Run]

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]
