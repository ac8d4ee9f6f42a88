"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from numbers import Number
from pathlib import Path

from numeracy.system.storage import written_aside

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-](?:[0-9][0-9,]*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?%?")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    with (
        written_aside(path) as aside,
        aside.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows(map(_inert, row) for row in chain([header], rows))


def _inert(cell: object) -> str:
    text = "" if cell is None else str(cell)
    if isinstance(cell, Number) or not _FORMULA.match(text) or _SIGNED_NUMBER.fullmatch(text):
        return text
    return f"'{text}"
