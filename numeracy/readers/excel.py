"""Excel workbooks: the one visible sheet that has the wanted columns."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from numeracy.errors import UserError
from numeracy.readers.columns import Columns, Row
from numeracy.readers.excel_formats import shown
from numeracy.readers.opening import check_expansion, open_bytes
from numeracy.readers.tables import HEADER_WITHIN, Record, Unreadable, find_headers, table_rows

_ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")  # how a workbook stores control characters
_LINE_BREAK = re.compile(r"\r\n?")


def read_excel(path: Path, columns: Columns) -> Iterator[Row]:
    with open_bytes(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_expansion(path, sum(member.file_size for member in archive.infolist()))
            yield from _rows(path, file, columns)
        except UserError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip, XML and number parsers raise
            raise UserError(
                f"{path} cannot be read as an Excel workbook: it is damaged, has a password or is another "
                f"format ({error}). Open it and save it as .xlsx or CSV."
            ) from error


def _rows(path: Path, file: Any, columns: Columns) -> Iterator[Row]:
    with closing(_workbook(file, data_only=False)) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        heads = {sheet: list(islice(_records(file, sheet), HEADER_WITHIN)) for sheet in sheets}
        headers = find_headers(path, heads, columns)
        if len(headers) > 1:
            titles = ", ".join(repr(sheet.title) for sheet in headers)
            raise UserError(f"{path} has the wanted columns on several sheets ({titles}). Hide all but one.")
        [(sheet, header)] = headers.items()
        body = islice(_records(file, sheet), header.number, None)
        yield from table_rows(path, "row", heads[sheet], header, body, columns)


def _workbook(file: Any, data_only: bool) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
        return openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)


def _cells(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some writers record too small a size, which would cut rows off
    return enumerate(sheet.iter_rows(), 1)


def _records(file: Any, sheet: Any) -> Iterator[Record]:
    # openpyxl gives formulas or their results, never both, and a result never computed looks like no cell.
    @cache
    def results() -> Iterator[tuple[int, Any]]:
        return _cells(_workbook(file, data_only=True)[sheet.title])

    for number, cells in _cells(sheet):
        computed = cells
        if any(cell.data_type == "f" for cell in cells):
            computed = next(row for at, row in results() if at == number)
        texts = [_text(result, cell.data_type == "f") for cell, result in zip(cells, computed, strict=True)]
        yield Record(number, texts)


def _text(cell: Any, is_formula: bool) -> str:
    if cell.value is None:
        if is_formula and cell.data_type != "str":
            return Unreadable("is a formula with no saved result. Open the workbook in Excel and save it")
        return ""
    if cell.data_type == "e":
        return Unreadable(f"shows the error {cell.value}. Mend it, or format the cell as text")
    if isinstance(cell.value, str):
        return _LINE_BREAK.sub("\n", _ESCAPE.sub(lambda code: chr(int(code[1], 16)), cell.value))
    return shown(cell.value, cell.number_format or "General")
