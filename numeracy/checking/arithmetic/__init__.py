"""Numerals that the document's own figures work out differently."""

from collections.abc import Iterator

from numeracy.checking.document import Document
from numeracy.checking.findings import Finding
from numeracy.checking.grids import grid_of
from numeracy.checking.quantities import sentences_of

from .changes import check_changes
from .conversions import check_conversions
from .durations import check_durations
from .equations import check_equations
from .lists import check_lists
from .shares import check_shares
from .table_ratios import check_ratios
from .table_sums import check_sums
from .totals import check_totals
from .wholes import check_wholes

IN_PROSE = (
    check_changes,
    check_shares,
    check_totals,
    check_wholes,
    check_equations,
    check_conversions,
    check_durations,
)


def find(document: Document) -> Iterator[Finding]:
    for sentence in sentences_of(document):
        for check in IN_PROSE:
            yield from check(sentence)
    yield from check_lists(document)
    for grid in map(grid_of, document.tables):
        sums = list(check_sums(grid))
        yield from sums
        # A wrong total also spoils the percentages that are taken of it.
        wrong = {finding.numeral for finding in sums}
        yield from (finding for finding in check_ratios(grid) if wrong.isdisjoint(finding.others))
