"""Where in a JSON file the rows are. The content decides, since JSON Lines often has the suffix .json."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from numeracy.errors import UserError
from numeracy.readers.columns import Columns, best_names, is_enough
from numeracy.readers.json_stream import JsonStream
from numeracy.system.terminal import note

Items = Iterator[tuple[str, Any]]  # (place, value)
Layout = Callable[[JsonStream], Items]


def find_layout(stream: JsonStream, columns: Columns) -> Layout:
    first = stream.peek()
    if first == "[":
        return _array
    if first != "{":
        return _lines
    scalars = []
    objects: list[str] = []
    arrays: list[tuple[str, set[str]]] = []
    inner_keys: set[str] = set()
    seen: set[int] = set()
    repeats: dict[int, str] = {}
    for number, key in enumerate(stream.members(), 1):
        if stream.peek() == "[":
            names = {name for item in stream.items() if isinstance(item, tuple) for name, _ in item}
            arrays.append((key, names))
        elif isinstance(value := stream.value(), tuple):
            objects.append(key)
            inner_keys.update(name for name, _ in value)
            identity = hash((key, *(cell for _, cell in value if isinstance(cell, str))))
            if identity in seen:
                repeats[number] = key
            seen.add(identity)
        else:
            scalars.append(key)
    if stream.peek():
        return _lines

    tables = [key for key, names in arrays if best_names(names, columns)]
    if len(tables) > 1:
        raise UserError(
            f"{stream.path} holds several lists of rows ({', '.join(map(repr, tables[:10]))}). "
            "Save each in a file of its own."
        )
    is_row = is_enough(best_names(scalars, columns), columns)
    for key, names in arrays:
        alone = len(arrays) == 1 and not is_row and (names or not (scalars or objects))
        if alone or is_enough(best_names(names, columns), columns):
            return partial(_wrapped, key)
    if objects and not is_row and best_names(inner_keys, columns):
        if repeats:  # an id that recurs with other text is kept, though JSON parsers would drop one
            first_id = next(iter(repeats.values()))
            note(f"{stream.path}: skipped {len(repeats)} repeat(s) of an id and its text: {first_id!r}.")
        return partial(_keyed, set(repeats))
    if not is_row and is_enough(best_names(objects + [key for key, _ in arrays], columns), columns):
        raise UserError(
            f"{stream.path} holds a list or object for each column. Save one object for each row instead "
            "(in pandas, `to_json(orient='records')`)."
        )
    return partial(_keyed, set()) if objects and not scalars and not arrays else _lines


def _array(stream: JsonStream) -> Items:
    yield from _numbered(stream.items())
    if stream.peek():
        raise stream.broken("More follows the array's end")


def _lines(stream: JsonStream) -> Items:
    while stream.peek():
        yield f"line {stream.line()}", stream.value()


def _wrapped(wrapper: str, stream: JsonStream) -> Items:
    for key in stream.members():
        if stream.peek() != "[":
            stream.value()
        elif key == wrapper:
            yield from _numbered(stream.items())
        else:
            for _ in stream.items():
                pass


def _keyed(repeats: set[int], stream: JsonStream) -> Items:
    items = _numbered(stream.value() for _ in stream.members())
    return (item for number, item in enumerate(items, 1) if number not in repeats)


def _numbered(values: Iterator[Any]) -> Items:
    return ((f"item {number}", value) for number, value in enumerate(values, 1))
