"""Plain text: one row a line, unless the first line shows that the file is a table or JSON Lines."""

import re
from collections.abc import Iterator

from numeracy.readers.columns import Columns, Row, best_names, is_enough, sole_role
from numeracy.readers.decoding import TextFile
from numeracy.readers.delimited import SEPARATORS, read_delimited
from numeracy.readers.json_rows import read_json_rows

_JSON_OBJECT = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:')


def read_plain(file: TextFile, columns: Columns) -> Iterator[Row]:
    first = next((line for line in file.lines() if line.strip()), "")
    if _JSON_OBJECT.match(first):
        return read_json_rows(file, columns)
    if _is_header(first.strip(), columns):  # Excel saves its tab-separated files as .txt
        return read_delimited(file, columns)
    return _lines(file, columns)


def _is_header(line: str, columns: Columns) -> bool:
    # Prose has a space after its commas, so it does not pass for a header.
    return any(
        is_enough(best_names(line.replace('"', "").split(separator), columns), columns)
        for separator in SEPARATORS
        if separator in line and separator + " " not in line
    )


def _lines(file: TextFile, columns: Columns) -> Iterator[Row]:
    role = sole_role(file.path, columns)
    blank = dict.fromkeys(columns, "")
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield Row(f"line {number}", {**blank, role: line.removesuffix("\n")})
