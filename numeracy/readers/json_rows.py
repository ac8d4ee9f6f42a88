"""JSON and JSON Lines. Any row may lack any key, so a first pass learns which columns the file has."""

import re
from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

from numeracy.errors import UserError
from numeracy.readers.columns import (
    Columns,
    Row,
    best_names,
    choose_names,
    plain_name,
    positions,
    sole_role,
)
from numeracy.readers.decoding import TextFile
from numeracy.readers.json_layouts import Items, Layout, find_layout
from numeracy.readers.json_stream import JsonStream

_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")  # tokenizers crash on these
_key = itemgetter(0)


def read_json_rows(file: TextFile, columns: Columns) -> Iterator[Row]:
    with file.open() as text:
        layout = find_layout(JsonStream(file.path, text), columns)
    first = next(_items(file, layout), None)
    if first is None:
        return iter(())
    read = _bare_texts if isinstance(first[1], str) else _objects
    return read(file, layout, columns)


def _items(file: TextFile, layout: Layout) -> Items:
    with file.open() as text:
        stream = JsonStream(file.path, text)
        stream.peek()
        yield from layout(stream)


def _bare_texts(file: TextFile, layout: Layout, columns: Columns) -> Iterator[Row]:
    role = sole_role(file.path, columns)
    blank = dict.fromkeys(columns, "")
    for place, item in _items(file, layout):
        if isinstance(item, tuple):
            raise UserError(f"{file.path}, {place}: an object follows bare texts. Make every row an object.")
        yield Row(place, {**blank, role: _text(file, place, role, item)})


def _objects(file: TextFile, layout: Layout, columns: Columns) -> Iterator[Row]:
    names = choose_names(file.path, _all_keys(file, layout, columns), columns)
    blank = dict.fromkeys(columns, "")

    @lru_cache(maxsize=1024)
    def wanted(keys: tuple[str, ...]) -> list[tuple[str, int]]:
        return list(positions(f"{file.path}, {place}", keys, names).items())

    for place, item in _items(file, layout):
        if type(item) is not tuple:
            raise _not_an_object(file, place)
        cells = blank.copy()
        for role, index in wanted(tuple(map(_key, item))):
            value = item[index][1]
            if type(value) is str and value.isascii():
                cells[role] = value
            elif not (columns[role].lenient and isinstance(value, list | tuple)):
                cells[role] = _text(file, place, role, value)
        yield Row(place, cells)


def _all_keys(file: TextFile, layout: Layout, columns: Columns) -> list[str]:
    """Stops early once every role has its best name, as no later key can change the choice."""
    best = {role: plain_name(column.names[0]) for role, column in columns.items() if column.names}
    seen: dict[str, Any] = {}
    found: set[str] = set()
    for place, item in _items(file, layout):
        if type(item) is not tuple:
            raise _not_an_object(file, place)
        before = len(seen)
        seen.update(item)
        if len(seen) > before:
            found.update(best_names(map(_key, item), columns).values())
            if found.issuperset(best.values()):
                break
    return list(seen)


def _text(file: TextFile, place: str, role: str, value: Any) -> str:
    if isinstance(value, str):
        return _LONE_SURROGATE.sub("\ufffd", value)
    if isinstance(value, list | tuple):
        kind = "a list" if isinstance(value, list) else "an object"
        raise UserError(
            f"{file.path}, {place}: the {role} is {kind}, not a text or a number. "
            "Choose another column, or give each value a row of its own."
        )
    return "" if value is None else str(value).lower()


def _not_an_object(file: TextFile, place: str) -> UserError:
    return UserError(f'{file.path}, {place}: a row has to be an object, such as {{"text": "…"}}. Mend or remove it.')
