"""The one numeral finder."""

import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import NamedTuple

NUMERAL = re.compile(
    r"""
    (?<![A-Za-z\d]) (?<!\d\.)                           # continues neither a word nor a dotted version
    (?: (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d+ ) (?:\.\d+)?
      | (?<!\.) \.\d+ )                                 # ".39", but not the end of an ellipsis
    """,
    re.ASCII | re.VERBOSE,
)
EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)  # arithmetic that never rounds


class Numeral(NamedTuple):
    """A span of digits. Its sign, a suffix and a closing full stop stay outside it."""

    start: int
    end: int
    text: str

    @property
    def value(self) -> Decimal:
        return value_of(self.text)


def find_numerals(text: str) -> list[Numeral]:
    """Every numeral of `text`, in order."""
    return [Numeral(match.start(), match.end(), match.group()) for match in NUMERAL.finditer(text)]


def value_of(written: str) -> Decimal:
    return Decimal(written.replace(",", ""))


def canonical(written: str) -> str:
    """One spelling for each value: `1,000`, `01000` and `1000.0` all give `1000`."""
    whole, _, fraction = written.replace(",", "").partition(".")
    whole, fraction = whole.lstrip("-0") or "0", fraction.rstrip("0")
    size = f"{whole}.{fraction}" if fraction else whole
    return f"-{size}" if written.startswith("-") and size != "0" else size


def magnitude(written: str) -> int:
    """The QP class: 0 below 1, otherwise the number of integer digits, at most 7."""
    return min(len(written.replace(",", "").partition(".")[0].lstrip("-0")), 7)
