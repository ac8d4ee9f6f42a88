"""Short blocks in a row, each with one amount, under a line that gives their total or above one."""

import re
from collections.abc import Iterator

from numeracy.checking.document import Block, Document
from numeracy.checking.findings import Finding
from numeracy.checking.quantities import Quantity, sentences_of

from .parts import LOOSE, SOME, are_parts, compare

LONGEST_ITEM = 120  # characters
_TOTAL = re.compile(r"\W*(?:grand |sub-?)?total\b", re.IGNORECASE)


def check_lists(document: Document) -> Iterator[Finding]:
    amounts: dict[Block, list[Quantity]] = {}
    for sentence in sentences_of(document):
        amounts.setdefault(sentence.block, []).extend(sentence.quantities)
    total: Quantity | None = None
    items: list[Quantity] = []
    for block in [*document.passages, Block()]:
        found = [each for each in amounts.get(block, []) if not each.is_percent] or amounts.get(block, [])
        only, opens = found[0] if len(found) == 1 else None, block.text.endswith(":")
        is_item = block.role == "prose" and len(block.text) <= LONGEST_ITEM
        if only and is_item and _TOTAL.match(block.text):
            yield from _check(only, items)
            total, items = (only if len(items) < 2 else None), []
        elif only and is_item and not opens:
            items.append(only)
        else:
            yield from _check(total, items) if total else ()
            total, items = (only if opens else None), []


def _check(total: Quantity, items: list[Quantity]) -> Iterator[Finding]:
    is_all = not SOME.search(total.after) and not LOOSE.search(total.after)
    if are_parts(total, items) and (finding := compare(total, items, exhaustive=is_all)):
        yield finding
