"""Refusing to answer with a model or a notation that is no longer what the run scored."""

from contextlib import suppress

from numeracy.system.storage import fingerprint
from numeracy.text.notations import Notation

_WHOLE = [*range(130), *range(1890, 2110, 7), *(factor * 10**power for factor in (1, 25, 7431) for power in range(16))]
PROBES = [form.format(n) for n in _WHOLE for form in ("{}", "{:,}", "{0}.{0}", "-{:,}.50", ".0{}", "0{} or 3.1")]


def notation_fingerprint(notation: Notation) -> str:
    """A notation is known by what it does to numerals of many shapes, since its code can change."""
    written = {}
    for probe in PROBES:
        with suppress(Exception):  # a user's notation need only handle the numerals of their data
            written[probe] = notation(probe)
    return fingerprint(written)
