"""How large, deep and compressed a file may be."""

from pathlib import Path

from numeracy.errors import UserError

MAX_ROW = 16_000_000  # characters
MAX_DEPTH = 100
MAX_EXPANSION = 200  # prose compresses about 3 times, repetitive JSON about 30, a bomb about 1,000
ALWAYS_UNPACKED = 64_000_000  # bytes


def unpacked_limit(path: Path) -> int:
    return max(ALWAYS_UNPACKED, MAX_EXPANSION * path.stat().st_size)


def too_compressed(path: Path) -> UserError:
    return UserError(
        f"{path} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
        "If you trust it, unpack it yourself and give the unpacked data."
    )


def too_long(path: Path, place: str) -> UserError:
    return UserError(
        f"{path}, {place}: the row is over the limit of {MAX_ROW:,} characters. "
        "Look for an unclosed quote there, or split the text into shorter rows."
    )


def too_deep(path: Path, place: str = "") -> UserError:
    where = f"{path}, {place}" if place else path
    return UserError(f"{where}: the nesting is over the limit of {MAX_DEPTH} levels. Flatten the data.")
