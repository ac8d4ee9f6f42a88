"""The edited prose that the checker is scored on, split by `group` into a development half and a test half.

A group (a chapter section, a country, a paper, a report) falls in one half by a hash of its name, so the split does not
depend on the order of the rows or on which sources are read.
"""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

SOURCES = ("annual_reports", "factbook", "science", "textbooks")
SPLITS = ("development", "test")
SEED = 0


class Row(NamedTuple):
    source: str
    line: int  # in the source's file, from 0
    group: str
    text: str
    table: list[list[str]]  # empty but in annual reports


def split_of(group: str) -> str:
    return SPLITS[hashlib.sha256(f"{SEED}:{group}".encode()).digest()[0] % 2]


def read_prose(folder: Path, split: str, sources: tuple[str, ...] = SOURCES) -> list[Row]:
    """The rows of one half. `folder` holds a JSON Lines file for each source."""
    if split not in SPLITS:
        raise ValueError(f"The split is one of {SPLITS}, not '{split}'.")
    rows = []
    for source in sources:
        with (folder / f"{source}.jsonl").open(encoding="utf-8") as lines:
            for line, row in enumerate(map(json.loads, lines)):
                if split_of(row["group"]) == split:
                    rows.append(Row(source, line, row["group"], row["text"], row.get("table", [])))
    return rows
