"""CSV and TSV. The separator is the one that makes a header of the wanted columns appear."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from numeracy.errors import UserError
from numeracy.readers import limits
from numeracy.readers.columns import Columns, Row, best_names
from numeracy.readers.decoding import TextFile
from numeracy.readers.tables import (
    HEADER_WITHIN,
    Record,
    filled,
    find_header,
    named_width,
    no_header,
    note_titles,
    table_rows,
)
from numeracy.system.terminal import warn

SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_QUOTED = r'"(?:[^"]++|"")*+"'
_QUOTED_CELL = re.compile(_QUOTED)
_TSV_RECORD = re.compile(rf'(?:{_QUOTED}|[^"\t]*+)(?:\t(?:{_QUOTED}|[^"\t]*+))*+\n?')


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: Record
    header_text: str

    def is_whole_rows(self, lines: list[str]) -> bool:
        """Would these lines of one quoted record each be a full row if the quotes were just text?"""
        counts = range(named_width(self.header.cells) - 1, len(self.header.cells))
        rows = [line for line in lines if line.strip()]
        return len(rows) > 1 and all(line.count(self.separator) in counts for line in rows)


def read_delimited(file: TextFile, columns: Columns) -> Iterator[Row]:
    # The limit is global to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW))
    layout = _find_layout(file, columns)
    if len(layout.header.cells) == 1:
        body = _single_cells(file, layout)
    elif layout.separator == "\t" and not _tabs_are_quoted(file, layout):
        body = _literal_records(file, layout)
    else:
        body = _checked_records(file, layout)
    return table_rows(file.path, "line", layout.header, body, columns)


def _find_layout(file: TextFile, columns: Columns) -> _Layout:
    lines, size = [], 0
    for line in islice(file.lines(), HEADER_WITHIN):
        lines.append(line)
        size += len(line)
        if size > 1_000_000:
            break
    if lines and lines[0].startswith("```"):
        raise UserError(f"{file.path} is wrapped in a Markdown code fence. Remove the ``` lines around it.")
    separators = SEPARATORS
    if lines and (declared := _DECLARATION.fullmatch(lines[0])):
        separators, lines[0] = declared[1], "\n"
    heads = {separator: list(_head_records(lines, separator)) for separator in separators}
    headers = {key: header for key, head in heads.items() if (header := find_header(head, columns))}
    if not headers:
        widest = max(heads.values(), key=lambda head: sum(len(record.cells) > 1 for record in head))
        raise no_header(file.path, widest, columns)
    separator, header = max(
        headers.items(), key=lambda pair: (len(best_names(pair[1].cells, columns)), len(pair[1].cells))
    )
    note_titles(file.path, "line", heads[separator], header)
    height = 1 + sum(cell.count("\n") for cell in header.cells)
    return _Layout(separator, header, "".join(lines[header.number - 1 :][:height]))


def _head_records(lines: list[str], separator: str) -> Iterator[Record]:
    """A stray quote must not hide the header, so a line that starts no valid record is split as it stands."""
    start = 0
    while start < len(lines):
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, height = next(reader), reader.line_num
        except csv.Error:
            cells, height = lines[start].removesuffix("\n").split(separator), 1
        yield Record(start + 1, cells)
        start += height


def _body(file: TextFile, layout: _Layout) -> Iterator[tuple[int, str]]:
    skipped = layout.header.number + layout.header_text.removesuffix("\n").count("\n")
    return islice(enumerate(file.lines(), 1), skipped, None)


def _quoted_records(file: TextFile, layout: _Layout) -> Iterator[tuple[Record, list[str]]]:
    """Each record with the lines that it was read from."""
    taken: list[str] = []
    start = 0

    def take() -> Iterator[str]:
        nonlocal start
        size = 0
        for number, line in _body(file, layout):
            if not taken:
                start, size = number, 0
            size += len(line)
            if size > limits.MAX_ROW + 1:
                raise limits.too_long(file.path, f"line {start}")
            taken.append(line)
            yield line

    spaced = layout.header_text.count(layout.separator + " ") == len(layout.header.cells) - 1
    try:
        for cells in csv.reader(take(), delimiter=layout.separator, skipinitialspace=spaced, strict=True):
            yield Record(start, cells), taken
            taken = []
    except csv.Error as error:
        raise _unbalanced(file, start) from error


def _checked_records(file: TextFile, layout: _Layout) -> Iterator[Record]:
    doubtful = []
    for record, lines in _quoted_records(file, layout):
        if len(lines) > 1 and layout.is_whole_rows(lines):
            doubtful.append(record.number)
        yield record
    _warn_of_joined_lines(file, doubtful)


def _warn_of_joined_lines(file: TextFile, doubtful: list[int]) -> None:
    """Two stray quotes make valid CSV, which nothing tells for sure from a cell with line breaks."""
    if doubtful:
        warn(
            f"{file.path}, line {doubtful[0]}: a quoted cell runs over lines that each look like a row "
            f"({len(doubtful)} in all). It is read as one cell. If the quotes are part of the text, "
            "double them and put quotes around each cell."
        )


def _tabs_are_quoted(file: TextFile, layout: _Layout) -> bool:
    """Spreadsheets and pandas quote TSV cells; corpora do not. Quoting has to explain the whole file."""
    if layout.header_text.lstrip("\t").startswith('"'):
        return True
    needed = quoted_comma = bare_comma = False
    try:
        for record, lines in _quoted_records(file, layout):
            text = "".join(lines)
            if '"' in text:
                if not _TSV_RECORD.fullmatch(text) or layout.is_whole_rows(lines):
                    return False
                needed = needed or any(mark in cell for cell in record.cells for mark in '"\t\n')
                quoted_comma = quoted_comma or "," in text
            bare_comma = bare_comma or "," in _QUOTED_CELL.sub("", text)
    except UserError:
        return False
    return needed or (quoted_comma and not bare_comma)  # Excel also quotes every cell that has a comma


def _literal_records(file: TextFile, layout: _Layout) -> Iterator[Record]:
    width = named_width(layout.header.cells)
    opened = 0
    for number, line in _body(file, layout):
        cells = line.removesuffix("\n").split("\t")
        if not filled(cells):
            continue
        opens = cells[-1].startswith('"') and cells[-1].count('"') % 2
        if len(cells) < width and (opens or opened):  # one cell in pieces, in a file with stray quotes too
            raise _unbalanced(file, opened or number)
        opened = number if opens else 0
        yield Record(number, cells)


def _single_cells(file: TextFile, layout: _Layout) -> Iterator[Record]:
    """With one column nothing separates, so a line is taken whole unless it is one quoted cell."""
    lines = _body(file, layout)
    doubtful = []
    for number, line in lines:
        text = line.removesuffix("\n")
        if text.startswith('"') and _QUOTED_CELL.match(text) is None:
            text = _rest_of_cell(file, number, chain([line], (later for _, later in lines)))
            doubtful.append(number)
        yield Record(number, [text[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(text) else text])
    _warn_of_joined_lines(file, doubtful)


def _rest_of_cell(file: TextFile, number: int, lines: Iterable[str]) -> str:
    parts, size, quotes = [], 0, 0
    for line in lines:
        parts.append(line)
        size, quotes = size + len(line), quotes + line.count('"')
        if size > limits.MAX_ROW + 1:
            raise limits.too_long(file.path, f"line {number}")
        if quotes % 2 == 0:
            break
    text = "".join(parts).removesuffix("\n")
    if not _QUOTED_CELL.fullmatch(text):
        raise _unbalanced(file, number)
    return text


def _unbalanced(file: TextFile, number: int) -> UserError:
    return UserError(
        f"{file.path}, line {number}: a cell opens with a quote that does not close at the cell's end. "
        'Put quotes around the whole cell, and write each quote inside it twice ("").'
    )
