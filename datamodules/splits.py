"""Splits and folds that keep related rows together and do not depend on the order of the file."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

import numpy as np

from numeracy.errors import UserError
from numeracy.text.examples import Example, Passage, hash_text, plain, text_hashes, wording

Row = TypeVar("Row", Example, Passage)


def families(rows: Sequence[Row], keep_together: str = "none") -> np.ndarray:
    """A uint64 for each row, shared by rows that must stay together.

    Those are rows with the same text or `group`, and on request with the same `premise` (first segment)
    or `wording` (but for numerals). The links are transitive.
    """
    identities = text_hashes(rows)
    parents: dict[int, int] = {}

    def root(key: int) -> int:
        while (parent := parents.get(key, key)) != key:
            parents[key] = parents.get(parent, parent)
            key = parents[key]
        return key

    for row, identity in zip(rows, identities.tolist(), strict=True):
        links = [f"group {row.group}"] if row.group else []
        if keep_together == "premise":
            links.append(f"premise {plain(row.text)}")
        elif keep_together == "wording":
            links.append(f"wording {wording(row.text)} {wording(getattr(row, 'pair', ''))}")
        for link in links:
            low, high = sorted((root(identity), root(hash_text(link))))
            parents[high] = low
    return np.array([root(key) for key in identities.tolist()], np.uint64) if parents else identities


def partition(
    rows: Sequence[Row],
    shares: Sequence[float],
    seed: int,
    keep_together: str = "none",
    by_date: bool = False,
) -> list[list[Row]]:
    """Cut rows into parts of about these shares, none empty. By date, the last part is the latest."""
    keys, family_of, sizes = np.unique(families(rows, keep_together), return_inverse=True, return_counts=True)
    if len(keys) < len(shares):
        raise UserError(
            f"The data has {len(keys)} distinct text(s) or group(s), too few to cut into {len(shares)} parts. "
            "Give more data."
        )
    order = np.argsort(np.array([hash_text(f"{seed} {key}") for key in keys.tolist()], np.uint64))
    if by_date:
        latest = np.full(len(keys), -np.inf)
        np.maximum.at(latest, family_of, [_timestamp(row) for row in rows])
        order = order[np.argsort(latest[order], kind="stable")]
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    ends = np.searchsorted(middles, np.cumsum(shares) / sum(shares) * len(rows))
    part_of, start = np.empty(len(keys), int), 0
    for part, end in enumerate(ends):
        end = min(max(end, start + 1), len(keys) - (len(shares) - 1 - part))
        part_of[order[start:end]], start = part, end
    parts: list[list[Row]] = [[] for _ in shares]
    for row, part in zip(rows, part_of[family_of].tolist(), strict=True):
        parts[part].append(row)
    return parts


def _timestamp(row: Example | Passage) -> float:
    try:
        moment = datetime.fromisoformat(row.date.strip())
    except ValueError:
        raise UserError(
            f"data.split_by=date needs a date such as 2024-03-01 in every row, but '{row.text[:60]}' has "
            f"'{row.date}'. Other spellings are ambiguous. Set data.columns.date, or write the dates that way."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
