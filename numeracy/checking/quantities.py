"""Amounts with their unit, their hedge and the words between them, sentence by sentence."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Literal

from numeracy.checking.bounds import Bounds
from numeracy.checking.document import Block, Document, Located, once_a_document
from numeracy.text.amounts import SCALES, english
from numeracy.text.dates import MONTH
from numeracy.text.digits import CURRENCIES
from numeracy.text.number_words import PARTS, VALUES
from numeracy.text.units import UNITS, unit_at

LONGEST = 60  # amounts in a sentence; a longer one is cut, so that time stays linear
GAP = 400  # characters kept either side of an amount

_HEDGES = {
    "under": r"(?:no|not) more than|less than|fewer than|under|below|at most|as m(?:uch|any) as"
    r"|(?<!add )(?<!adds )(?<!added )(?<!adding )up to",
    "over": r"(?:no|not) less than|more than|greater than|over|above|at least|in excess of|upwards of|exceeding",
    "nearly": r"nearly|almost|close to",
    "about": r"about|around|approximately|approx\.?|roughly|some|an estimated|circa|ca?\.|near",
}
_SIGNS = {"<": "under", "≤": "under", ">": "over", "≥": "over", "~": "about", "∼": "about", "≈": "about"}
_LEAD = re.compile(
    rf"(?:\b(?i:(?:just|well|slightly|a little) )?(?i:{'|'.join(f'(?P<{n}>{p})' for n, p in _HEDGES.items())})\s"
    rf"|(?P<sign>[{''.join(_SIGNS)}])\s?)?"
    rf"(?:(?P<currency>(?:\b[A-Z]{{1,3}})?[{CURRENCIES}]|\b(?:USD|EUR|GBP|CHF|RMB|Rs\.?))\s{{0,3}})?(?P<open>\()?\+?\Z"
)
_ACCOUNTANTS = re.compile(rf"\s?\)(?:\s({'|'.join(SCALES)})\b)?")
_END = re.compile(r"""(?<![A-Z]\.[A-Z])(?<!\b[A-Z])[.!?]["”’)]?\s+(?=["“(]?[A-Z\d$€£])|\s•""")
_ABBREVIATION = re.compile(
    rf"\b(?:vs|v|v\.s|approx|ca?|Mrs?|Ms|Dr|St|No|Figs?|Tab|e\.g|i\.e|al|(?!May|\w{{5}}|Ju\w\w){MONTH})\Z"
)
_DIGITS = re.compile(r"\.?\d(?:[\d,.'’\s]*\d)?")
_DASH = re.compile(r"\s?[-–±]\s?|\s?\+/-\s?")
_FRACTION = re.compile(r"\d[- ]\d\d?/\d\d?\b")
_JOINED = re.compile(r"(?<![\d.])\d++(?:,\d++)+(?!\.\d)")  # a decimal comma, or the numbers of references
_LETTER = re.compile(r"(?![xX]\b)[^\W\d]")
_NAMED = re.compile(r"(?<=[A-Za-z]{2}[-@])")
# Only where a percentage could stand: "a third of", "by half", "or two-thirds".
_IN_WORDS = english(
    r"\b(?:(?P<top>a|one|two|three|four)[ -](?P<part>third|quarter|fifth|tenth)s?|(?<!the )(?<!first )(?<!second )half)"
    r"(?= of (?!an? )|[,.)]| (?:from|to) )"
)


@dataclass(frozen=True, eq=False, slots=True)
class Quantity:
    numeral: Located
    value: float
    step: float  # the value of its last digit
    scale: float = 1  # by how much a scale word multiplies its digits
    unit: str = ""  # "%", "points", a currency, one of `UNITS`, or none
    hedge: str = ""
    start: int = 0  # in its block, with its hedge, currency and unit
    end: int = 0
    before: str = ""  # the sentence's words since the last amount, years and dates included
    after: str = ""
    in_range: bool = False  # no figure of its own: an end of `10-20`, or a piece of `7 3/4` or `70S`

    @property
    def text(self) -> str:
        written = self.numeral.block.text[self.start : self.end]
        return written[:1].lower() + written[1:] if self.hedge else written  # it is quoted in mid-sentence

    @property
    def is_percent(self) -> bool:
        return self.unit == "%"

    @property
    def is_money(self) -> bool:
        return bool(self.unit) and self.unit[-1] in CURRENCIES

    @property
    def is_in_words(self) -> bool:
        """A share such as `two-thirds`, which is never meant exactly."""
        return self.is_percent and self.end == self.numeral.end

    @property
    def is_count(self) -> bool:
        return self.step == self.scale == 1 and not self.unit and self.value >= 0

    @property
    def is_alone(self) -> bool:
        """Whether it is a figure of its own, as the first of `84.1 ± 0.3` is."""
        return not self.in_range or self.after.strip() in ("±", "+/-")

    @property
    def is_bound(self) -> bool:
        """Whether it is a round limit, as in `over 80%`. The figure of `up to 32.4` is one that was measured."""
        return self.hedge in ("over", "under") and not (self.figures > 2 and self.text.startswith(("up to", "at most")))

    @property
    def figures(self) -> int:
        """How many significant digits it has."""
        return len(str(round(abs(self.value) / self.roundness)))

    @property
    def roundness(self) -> float:
        """The value of its last digit other than a closing zero: 100 for `1,200`."""
        if self.step < self.scale:
            return self.step
        digits = str(round(abs(self.value) / self.step))
        return self.step * 10 ** (len(digits) - len(digits.rstrip("0") or "0"))

    @property
    def bounds(self) -> Bounds:
        """What it can stand for. A plain count is exact, but a large round one may have been rounded."""
        size = abs(self.value)
        reach = size * 0.15 if self.is_in_words else self.step / 2
        if self.hedge:
            loose = max(self.roundness / 2, size * (0.1 if round(size / self.step) % 5 == 0 else 0.03))
            loose = max(reach, min(loose, size / 4))
            below = {"over": reach, "under": size}.get(self.hedge, loose)
            above = {"over": size * 1e3, "under": reach, "nearly": reach}.get(self.hedge, loose)
            bounds = Bounds(size - below, size + above)
            return -bounds if self.value < 0 else bounds
        if size >= 1000 * self.step and self.roundness >= 100 * self.step:
            kept = 2 if size >= 10_000 * self.step and self.roundness >= 1000 * self.step else 3
            reach = min(self.roundness, 10 ** (math.floor(math.log10(size)) + 1 - kept), size / 25) / 2
        elif self.is_count:
            reach = 0
        return Bounds.around(self.value, reach)

    @property
    def size(self) -> Bounds:
        return abs(self.bounds)

    def is_like(self, other: "Quantity") -> bool:
        """Whether the two can be added. A unit is often written only once, but a percent sign is not."""
        units = {self.unit, other.unit}
        return len(units) == 1 or ("" in units and not units & {"%", "points", "m", "cents"})

    def slip_to(self, value: float) -> Literal["digit", "swap"] | None:
        """Whether a wrong digit or a swap turns it into `value`, if it is long enough for that to be rare."""
        own, other = (str(round(abs(each) / self.step)) for each in (self.value, value))
        if len(own) != len(other) or max(len(own.rstrip("0")), len(other.rstrip("0"))) < 2:
            return None
        places = [n for n, (x, y) in enumerate(zip(own, other, strict=True)) if x != y]
        if len(places) == 2 and places[1] == places[0] + 1 and sorted(own) == sorted(other):
            return "swap"
        return "digit" if len(places) == 1 and len(own.rstrip("0")) > 2 else None

    def rewritten(self, value: float) -> str:
        """The numeral's text with another value, at the same scale and to as many places."""
        if self.is_in_words:
            return f"{value:.0f}%"
        places = max(round(-math.log10(self.step / self.scale)), 0)
        is_swapped = re.search(r",\d+(?![\d,.])" if places else r"\d\.\d{3}", self.numeral.text)  # as in 1.234,5
        grouped = ("." if is_swapped else ",") in self.numeral.text or abs(value) >= 10_000 * self.scale
        digits = f"{abs(value) / self.scale:{',' if grouped else ''}.{places}f}"
        digits = digits.translate(str.maketrans(",.", ".,")) if is_swapped else digits
        if not (written := _DIGITS.search(self.numeral.text)) or re.search("[/⁄½¼¾⅓⅔⅛]", self.numeral.text):
            return f"{value:,.{max(round(-math.log10(self.step)), 0)}f}"
        sign = "-" if value < 0 and (self.value >= 0 or self.numeral.value < 0) else ""
        lead = self.numeral.text[: written.start()].lstrip("-−–")
        return sign + lead + digits + self.numeral.text[written.end() :]

    def shown(self, value: float) -> str:
        """`rewritten`, with the currency and the unit."""
        block, numeral = self.numeral.block, self.numeral
        currency = re.sub(rf"[^{CURRENCIES}]", "", block.text[self.start : numeral.start])
        digits, unit = self.rewritten(value), block.text[numeral.end : self.end].replace(")", "")
        if unit.endswith(("point", "points")) and not unit.startswith("-"):
            unit = unit.removesuffix("s") + "s" * (digits != "1")
        return currency + digits + unit


@dataclass(frozen=True, eq=False, slots=True)
class Sentence:
    block: Block
    text: str
    quantities: list[Quantity]
    previous: list[Quantity]  # those of the sentence before, in the same block
    whole: list[Quantity]  # all its amounts, even if it was cut; only its first piece has them

    @property
    def is_cut(self) -> bool:
        return len(self.whole) != len(self.quantities)

    @property
    def start(self) -> int:
        return self.quantities[0].start - len(self.quantities[0].before)

    @property
    def lists(self) -> list[list[Quantity]]:
        """Its amounts, with those of `5, 8 and 9` together."""
        lists: list[list[Quantity]] = []
        for quantity in self.quantities:
            if lists and quantity.before in (", ", " and ", ", and ") and quantity.is_like(lists[-1][0]):
                lists[-1].append(quantity)
            else:
                lists.append([quantity])
        return lists


def quantity_of(numeral: Located) -> Quantity | None:
    """None for a numeral with more digits than a float keeps."""
    text, value = numeral.block.text, float(numeral.value)
    if len(numeral.text) > 60 or sum(map(str.isdigit, numeral.text)) > 15 or (value and not 1e-30 < abs(value) < 1e30):
        return None
    step, scale = _precision(numeral.text, abs(value))
    lead = _LEAD.search(text, max(numeral.start - 36, 0), numeral.start)
    assert lead  # every part of it is optional
    start, end = lead.start(), numeral.end
    closed = _ACCOUNTANTS.match(text, end) if lead["open"] else None
    if closed and (lead["currency"] or closed[1] or text.startswith("%", closed.end())):
        factor = float(SCALES.get(closed[1], 1))
        value, step, scale, end = -value * factor, step * factor, scale * factor, closed.end()
    elif lead["open"]:
        lead, start = _LEAD.match(""), numeral.start
        assert lead
    currency = lead["currency"] or next((sign for sign in CURRENCIES if sign in numeral.text), "")
    currency = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£"}.get(currency, currency)
    return _with_unit(Quantity(numeral, value, step, scale, currency, _hedge(lead), start), end)


def _hedge(lead: re.Match[str]) -> str:
    return _SIGNS.get(lead["sign"]) or next((name for name in _HEDGES if lead[name]), "")


def _shares_in_words(block: Block) -> Iterator[Quantity]:
    taken = {numeral.start for numeral in block.numerals}
    for match in _IN_WORDS.finditer(block.text):
        lead = _LEAD.search(block.text, max(match.start() - 36, 0), match.start())
        assert lead
        is_led = block.text.endswith((" by ", " or ", "("), 0, lead.start() + bool(lead["open"]))
        if match.start() not in taken and (is_led or block.text.startswith(" of ", match.end())):
            value = 100 * VALUES[(match["top"] or "a").lower()] / PARTS[(match["part"] or "half").lower()]
            words = Located(block, *match.span(), match[0], f"{value / 100:.2f}", "amount")
            yield Quantity(words, value, 1, 1, "%", _hedge(lead), lead.start() + bool(lead["open"]), match.end())


def _precision(written: str, size: float) -> tuple[float, float]:
    """The step and the scale."""
    if not (match := _DIGITS.search(written)):
        scale = float(SCALES.get(written.split()[-1].lower(), 1))
        return scale * (1 if size % scale == 0 else 0.1), scale
    digits, places = int(re.sub(r"\D", "", match[0])), len(re.sub(r"^[^.]*|\D", "", match[0]))
    if not digits or not size:
        return 10.0**-places, 1
    step = 10.0 ** round(math.log10(size / digits))
    if not math.isclose(step * digits, size):  # a fraction
        return 10.0 ** math.floor(math.log10(size) - 1), 1
    return step, (10.0 ** round(math.log10(step) + places) if match.end() < len(written) else 1)


def _with_unit(quantity: Quantity, end: int) -> Quantity:
    unit, end = (quantity.unit, end) if quantity.unit else unit_at(quantity.numeral.block.text, end)
    if unit == "basis points":
        value, step = quantity.value / 100, quantity.step / 100
        return replace(quantity, value=value, step=step, scale=0.01, unit="points", end=end)
    return replace(quantity, unit=unit, end=end)


def _is_in_name(quantity: Quantity) -> bool:
    """As in `70S`, `top-1` and `pass@10`."""
    text = quantity.numeral.block.text
    return bool(_LETTER.match(text, quantity.end) or _NAMED.match(text, quantity.numeral.start))


def _amounts(block: Block) -> list[Quantity]:
    joined = {at for match in _JOINED.finditer(block.text) for at in range(*match.span())}
    numerals = (each for each in block.numerals if not (each.end - 1 in joined and each.text.isdigit()))
    amounts = filter(None, (quantity_of(each) for each in numerals if each.is_amount))
    found = sorted([*amounts, *_shares_in_words(block)], key=lambda each: each.start)
    pieces = {at for match in _FRACTION.finditer(block.text) for at in range(*match.span())}
    found = [replace(q, in_range=True) if q.numeral.end - 1 in pieces or _is_in_name(q) else q for q in found]
    for index in reversed(range(len(found) - 1)):
        first, second = found[index : index + 2]
        gap = block.text[first.end : second.start]
        if _DASH.fullmatch(gap) and (" " not in gap or not first.unit or "±" in gap):
            first, found[index + 1] = replace(first, in_range=True), replace(second, in_range=True)
        if re.fullmatch(r" (?:to|and|or) |\s?[-–]\s?|,? and |, ", gap):
            first = _inherit(first, second, gap)
        found[index] = first
    return found


def _inherit(first: Quantity, second: Quantity, gap: str) -> Quantity:
    """In `from 1.2 to 1.5 million tonnes`, the last words serve both numerals."""
    if not first.unit and (second.unit in UNITS or second.unit == "%") and gap not in (", ", " or "):
        is_near = second.value / 20 <= first.value <= second.value * 20
        first = replace(first, unit=second.unit) if is_near else first
    is_bare = first.scale == 1 < second.scale and first.unit in ("", second.unit) and "," not in gap
    if is_bare and 0.1 < first.value * second.scale / (second.value or 1) < 10:
        return replace(first, value=first.value * second.scale, step=first.step * second.scale, scale=second.scale)
    return first


def _sentences(block: Block) -> Iterator[Sentence]:
    text = block.text
    ends = (end for end in _END.finditer(text) if not _ABBREVIATION.search(text, max(end.start() - 7, 0), end.start()))
    cuts = [0, *(end.end() for end in ends), len(text)]
    last: tuple[int, list[Quantity]] = (0, [])
    for index, group in groupby(_amounts(block), lambda each: bisect_right(cuts, each.numeral.start)):
        found = list(group)
        edges = [cuts[index - 1], *(edge for each in found for edge in (each.start, each.end)), cuts[index]]
        gaps = pairwise(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        found = [replace(q, before=a[-GAP:], after=b[:GAP]) for q, (a, b) in zip(found, gaps, strict=True)]
        for first in range(0, len(found), LONGEST):
            own = found[first : first + LONGEST]
            words = text[own[0].start - len(own[0].before) : own[-1].end + len(own[-1].after)]
            yield Sentence(block, words, own, last[1] if last[0] == index - 1 else [], [] if first else found)
        last = (index, found[-LONGEST:])


@once_a_document
def sentences_of(document: Document) -> list[Sentence]:
    """The sentences that hold an amount, those in cells included."""
    return [sentence for block in document.blocks if block.numerals for sentence in _sentences(block)]
