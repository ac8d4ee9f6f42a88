"""Values that cannot be, whatever the facts."""

from collections.abc import Iterator

from numeracy.checking.document import Document
from numeracy.checking.findings import Finding
from numeracy.checking.quantities import sentences_of

from .calendar import check_calendar
from .intervals import check_intervals
from .limits import check_limits


def find(document: Document) -> Iterator[Finding]:
    for block in document.blocks:
        if block.numerals:
            yield from check_calendar(block)
    for sentence in sentences_of(document):
        yield from check_limits(sentence)
        yield from check_intervals(sentence)
