"""Plain text: one row a line, unless the first line shows that the file is a table or JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from numeracy.readers.columns import Columns, Row, fills, sole_role
from numeracy.readers.delimited import SEPARATORS, read_delimited
from numeracy.readers.json_rows import read_json_rows

_JSON_OBJECT = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:')


def read_plain(path: Path, text: str, columns: Columns) -> Iterator[Row]:
    if _JSON_OBJECT.match(text):
        return read_json_rows(path, text, columns)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0][1].strip().replace('"', "") if lines else ""
    # Excel saves its tab-separated files as .txt. Prose has a space after its commas, so it is no header.
    if any(fills(first.split(mark), columns) for mark in SEPARATORS if mark in first and f"{mark} " not in first):
        return read_delimited(path, text, columns)
    blank, role = dict.fromkeys(columns, ""), sole_role(path, columns)
    return (Row(f"line {number}", blank | {role: line}) for number, line in lines)
