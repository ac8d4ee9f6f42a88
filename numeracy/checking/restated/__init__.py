"""One quantity with two values in the same document."""

from collections.abc import Iterator

from numeracy.checking.document import Document
from numeracy.checking.findings import Finding

from .mentions import mentions_in
from .prose import check_prose
from .tables import Tables


def find(document: Document) -> Iterator[Finding]:
    mentions = mentions_in(document)
    against_tables = list(Tables(document, mentions).check())
    yield from against_tables
    shown = {finding.numeral for finding in against_tables}
    yield from (each for each in check_prose(mentions) if shown.isdisjoint((each.numeral, *each.others)))
