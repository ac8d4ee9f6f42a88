"""The report in the terminal."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import rich.box
import rich.table
from rich.cells import cell_len
from rich.text import Text

from numeracy.system.terminal import printable, results
from numeracy.workflows.report.document import LEGEND, Cell, Report, Row, Score, Table, lines_of

GAP = 2  # between columns
LONGEST_LABEL, LONGEST_SETTINGS = 40, 24


def show(report: Report) -> None:
    for table in map(_with_numbered_settings, report.tables):
        _say(table.title, "bold")
        for drawn in _drawn(table):
            results.print(drawn, "")
        for note in table.footnotes:
            _say(note, "dim")
        results.print()
    _say(LEGEND, "dim")
    for warning in report.warnings:
        _say(f"Warning: {warning}", "yellow")


def _say(text: str, style: str) -> None:
    results.print(_line(text), style=style, soft_wrap=True)


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _with_numbered_settings(table: Table) -> Table:
    """Long settings would leave the figures no room, so they move under the table."""
    if "settings" not in table.labels:
        return table
    at = table.labels.index("settings")
    long = dict.fromkeys(row.labels[at] for row in table.rows if len(row.labels[at]) > LONGEST_SETTINGS)
    numbers = {settings: f"({number})" for number, settings in enumerate(long, 1)}
    rows = [
        Row(
            [numbers.get(label, label) if index == at else label for index, label in enumerate(row.labels)],
            row.cells,
        )
        for row in table.rows
    ]
    return replace(table, rows=rows, notes=[*(f"{n} {settings}" for settings, n in numbers.items()), *table.notes])


def _drawn(table: Table) -> Iterator[rich.table.Table]:
    """A table that is too wide comes in parts, each with the row labels, so that no figure is cut."""
    cells = [[_text(cell) for cell in row.cells] for row in table.rows]
    widths = [
        _widest([*name.split(), *(row[index].plain for row in cells)]) for index, name in enumerate(table.columns)
    ]
    labels = [list(map(_line, names)) for names in (table.labels, *(row.labels for row in table.rows))]
    stacked = [["\n".join(filter(None, names))] for names in labels]
    if len(_parts(stacked, widths)) < len(_parts(labels, widths)):
        labels = stacked
    for part in _parts(labels, widths):
        drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for name in labels[0]:
            drawn.add_column(name, overflow="fold")
        for index in part:
            heading = _line(table.columns[index])
            heading = heading.replace(" ", "\n") if cell_len(heading) > widths[index] else heading
            drawn.add_column(heading, justify="right", no_wrap=widths[index] <= LONGEST_LABEL, overflow="fold")
        for names, texts in zip(labels[1:], cells, strict=True):
            drawn.add_row(*names, *(texts[index] for index in part))
        yield drawn


def _parts(labels: list[list[str]], widths: list[int]) -> list[list[int]]:
    """The columns, as many at a time as fit beside the labels."""
    room = results.width - sum(min(_widest(column), LONGEST_LABEL) + GAP for column in zip(*labels, strict=True))
    parts: list[list[int]] = [[]]
    for index, width in enumerate(widths):
        if parts[-1] and sum(widths[taken] + GAP for taken in parts[-1]) + width > room:
            parts.append([])
        parts[-1].append(index)
    return parts


def _widest(texts: Iterable[str]) -> int:
    return max(cell_len(line) for text in texts for line in text.split("\n"))


def _text(cell: Cell) -> Text:
    first, *rest = map(_line, lines_of(cell))
    style = "bold" if isinstance(cell, Score) and cell.best else ""
    return Text.assemble((first, style), *((f"\n{line}", "dim") for line in rest))
