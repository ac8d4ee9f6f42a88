"""Numerals that the document's own figures work out differently."""

from collections.abc import Iterator

from numeracy.checking.document import Document, Located
from numeracy.checking.findings import Finding
from numeracy.checking.grids import grid_of
from numeracy.checking.quantities import sentences_of

from .changes import check_changes
from .conversions import check_conversions
from .durations import check_durations
from .equations import check_equations
from .lists import check_lists
from .parallel import strands_of
from .results import check_results
from .shares import check_shares
from .table_headings import check_headings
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
        yield from [finding for check in IN_PROSE for finding in check(sentence)] or check_results(sentence)
        for strand in strands_of(sentence):
            yield from (*check_changes(strand), *check_shares(strand))
    yield from check_lists(document)
    for grid in map(grid_of, document.tables):
        wrong: set[Located] = set()  # a wrong total also spoils the percentages that are taken of it
        for finding in (*check_sums(grid), *check_ratios(grid), *check_headings(grid)):
            if wrong.isdisjoint((finding.numeral, *finding.others)):
                wrong.add(finding.numeral)
                yield finding
