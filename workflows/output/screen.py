"""A table in the terminal."""

import textwrap
from collections.abc import Sequence
from typing import Any

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from numeracy.system.terminal import one_line, results
from numeracy.workflows.output.tables import Score, Table, lines_of

GAP = 2  # between columns, and for the two edges
TEXT = 24  # the width to which a column of text may be folded


def say(text: str, style: str = "", console: Console = results) -> None:
    console.print(one_line(text), style=style, soft_wrap=True)


def print_table(table: Table, console: Console = results) -> None:
    """A table that is too wide comes in parts, each with the row labels, so that no figure is cut."""
    columns, notes = [list(column) for column in zip(table.header, *table.rows, strict=True)], []
    labels, figures = columns[: table.labels], columns[table.labels :]
    for column in labels:
        if column[0] == "settings":  # long ones would leave the figures no room, so they move under the table
            long = dict.fromkeys(settings for settings in column if len(settings) > TEXT)
            numbers = {settings: f"({number})" for number, settings in enumerate(long, 1)}
            column[:] = [numbers.get(settings, settings) for settings in column]
            notes += [f"{number} {settings}" for settings, number in numbers.items()]
    stacked = [[tuple(filter(None, names)) for names in zip(*labels, strict=True)]]
    say(table.title, "bold", console)
    for part in min(_parts(labels, figures, console.width), _parts(stacked, figures, console.width), key=len):
        drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for column in part:
            heading, numeric = _text(column[0]).plain, _is_numeric(column)
            heading = textwrap.fill(heading, _width(column), break_on_hyphens=False) if numeric else heading
            drawn.add_column(heading, justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
        for row in list(zip(*part, strict=True))[1:]:
            drawn.add_row(*map(_text, row))
        console.print(drawn)
    for note in (*notes, *table.footnotes):
        say(note, "dim", console)
    if notes or table.footnotes:
        console.print()


def _parts(labels: list[list], figures: list[list], room: int) -> list[list[list]]:
    """The columns, as many at a time as fit beside the labels."""
    parts = [labels + figures[:1]]
    for column in figures[1:]:
        if sum(_width(taken) + GAP for taken in (*parts[-1], column)) > room:
            parts.append(list(labels))
        parts[-1].append(column)
    return parts


def _is_numeric(column: Sequence) -> bool:
    return not all(isinstance(cell, str | tuple) for cell in column)


def _width(column: Sequence) -> int:
    heading, *cells = (_text(cell).plain for cell in column)
    widest = max(map(cell_len, [*heading.split(), *"\n".join(cells).split("\n")]))
    return widest if _is_numeric(column) else min(widest, TEXT)


def _text(cell: Any) -> Text:
    if isinstance(cell, tuple):
        return Text("\n").join(map(_text, cell))
    first, *rest = map(one_line, lines_of(cell))
    style = "bold" if isinstance(cell, Score) and cell.best else ""
    return Text.assemble((first, style), *((f"\n{line}", "dim") for line in rest))
