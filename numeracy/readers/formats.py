"""Which reader a file's suffix calls for."""

from collections.abc import Iterator
from pathlib import Path

from numeracy.errors import UserError
from numeracy.readers.columns import Columns, Row
from numeracy.readers.decoding import read_text
from numeracy.readers.delimited import read_delimited
from numeracy.readers.json_rows import read_json_rows
from numeracy.readers.opening import open_bytes
from numeracy.readers.plain import read_plain

MAX_ROW = 16_000_000  # characters
_TEXT_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": read_json_rows,
    ".jsonl": read_json_rows,
    ".ndjson": read_json_rows,
    ".txt": read_plain,
}
SUFFIXES = (*_TEXT_READERS, ".parquet", ".xlsx")


def is_data_file(path: Path) -> bool:
    """Judged by name alone. A file with no suffix can be read, but in a folder it is likely a LICENSE."""
    return _suffix(path) in SUFFIXES and not path.name.startswith((".", "~$"))


def read_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """Each row's text for each role in `columns`. Every fault, a file without rows too, is a `UserError`."""
    row = None
    for row in _reader(path, columns):
        if sum(map(len, row.cells.values())) > MAX_ROW:
            raise UserError(f"{path}, {row.place}: the row is over the limit of {MAX_ROW:,} characters. Split it.")
        yield row
    if row is None:
        raise UserError(f"{path} has no rows: it is empty, or only a header. Check that it was saved whole.")


def _reader(path: Path, columns: Columns) -> Iterator[Row]:
    suffix = _suffix(path) or ".txt"
    if suffix in _TEXT_READERS:
        return _TEXT_READERS[suffix](path, read_text(path), columns)
    if suffix == ".parquet":  # pyarrow and openpyxl are slow to import
        from numeracy.readers.parquet import read_parquet

        return read_parquet(path, columns)
    if suffix == ".xlsx":
        from numeracy.readers.excel import read_excel

        return read_excel(path, columns)
    with open_bytes(path):  # a missing file or a folder has a better message
        raise UserError(f"{path}: {suffix} is not a known format. Save or unpack it as one of {', '.join(SUFFIXES)}.")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
