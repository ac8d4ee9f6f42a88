"""An amount in the text against the row of a table that bears its name."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

from numeracy.checking.bounds import Bounds, change
from numeracy.checking.dates import MONTH
from numeracy.checking.document import Document
from numeracy.checking.findings import Finding
from numeracy.checking.grids import CHANGE, Line
from numeracy.checking.quantities import Quantity
from numeracy.checking.roles import MOVE

from .mentions import Mention, words_of, years_in
from .series import Series, series_in

REACH = 3  # tables either side
NEAREST = 10  # rows either side that share a word with the text
WIDEST = 40  # cells of a row that are compared
_ELSEWHEN = re.compile(
    r"\b(?:quarter|half|months?|Q[1-4]|expects?|expected|forecast|would|will|target|[Ee]xcluding|[Ii]f)\b"
)
_TWO_YEARS = re.compile(r"\d{4},? and (?:\w+ ){0,2}(?:\d+, )?\d{4}")
_SLIGHT = frozenset(
    words_of("net cash provided used inflow activities segment less add gross value number rate balance")
)


def check_tables(document: Document, mentions: list[Mention]) -> Iterator[Finding]:
    by_word: dict[str, list[Series]] = {}
    printed: set[str] = set()
    for series in series_in(document):
        for word in series.name:
            by_word.setdefault(word, []).append(series)
        printed |= {digits for cell in series.line.cells if cell for digits in _roundings(cell)}
    corners = {table.rows[0][0] for table in document.tables if table.rows and table.rows[0]}
    positions = dict(zip(document.blocks, accumulate(int(block in corners) for block in document.blocks), strict=True))
    for mention in mentions if by_word else []:
        quantity = mention.quantity
        is_rare = abs(quantity.value) / quantity.step > 10 * len(printed)
        if quantity.in_range or quantity.hedge in ("over", "under") or not quantity.value:
            continue
        near = _near(by_word, mention, position := positions[mention.sentence.block])
        agreeing = [own for own in near if any(_agrees(quantity, own, cell) for cell in own.line.cells[:WIDEST])]
        if agreeing:
            finding = _other_year(mention, agreeing)
        else:
            finding = (
                None
                if is_rare and _digits(quantity) in printed
                else _compare(mention, _in_reach(mention, near, position))
            )
        if finding:
            yield finding


def _digits(quantity: Quantity) -> str:
    return str(round(abs(quantity.value) / quantity.step))


def _roundings(cell: Quantity) -> list[str]:
    """The cell's digits as the text may give them, at any scale."""
    digits = _digits(cell)
    return [str(round(int(digits) / 10**dropped)) for dropped in range(max(len(digits) - 2, 1))]


def _near(by_word: dict[str, list[Series]], mention: Mention, position: int) -> list[Series]:
    found: dict[Series, None] = {}
    for word in sorted(mention.nearby | {*mention.object}):
        own = by_word.get(word, [])
        middle = bisect_left(own, position, key=lambda series: series.position)
        found |= dict.fromkeys(own[max(middle - NEAREST, 0) : middle + NEAREST])
    return list(found)


def _in_reach(mention: Mention, near: list[Series], position: int) -> list[Series]:
    """A long report has a row "Sales" for each of its parts, so a far one needs a figure in common with the text."""
    others = [each for each in mention.siblings if len(_digits(each)) > 2]
    return [
        series
        for series in near
        if -REACH <= series.position - position < REACH
        or any(_agrees(other, series, cell) for other in others for cell in series.line.cells[:WIDEST])
    ]


def _scales(quantity: Quantity, series: Series) -> tuple[float, ...]:
    if quantity.is_percent or quantity.unit == "cents":
        return (1, 100)
    return tuple(scale for scale in series.scales if scale <= max(quantity.scale * 1000, quantity.roundness))


def _agrees(quantity: Quantity, series: Series, cell: Quantity | None) -> bool:
    if not cell or (cell.is_percent and quantity.unit not in ("%", "points", "")):
        return False
    own, said = Bounds.around(abs(cell.value), cell.step / 2), abs(quantity.bounds)
    return any((own * scale).meets(said) for scale in _scales(quantity, series))


def _fit(mention: Mention, series: Series) -> float:
    """How surely the words name the row: from 1 they do, and below that a figure has to bear them out."""
    name, after = series.name, mention.quantity.after
    best, setting = 0.0, series.context | {*words_of(mention.heading)}
    if (
        len(name) > 1
        and after.startswith((" of ", " in ", " on ", " for "))
        and {*words_of(after)[: len(name)]} == name
    ):
        best = 1.5
    if (
        mention.object and name <= mention.nearby and len(mention.words - name - setting) <= 1
    ):  # its column names the noun
        best = max(best, 1.5 * any(mention.object[0] in words_of(line.heading) for line in series.across[:WIDEST]))
    for phrase in (mention.subject, mention.object, tuple(mention.nearby)):
        words = {word for word in phrase if word in name or not re.fullmatch(MOVE, word)}
        if (shared := words & name) and (shared - _SLIGHT or shared == name):
            is_exact = phrase is mention.subject and not (name - words - _SLIGHT or words - name - setting - _SLIGHT)
            best = max(best, is_exact + 0.99 * len(shared) / len(words | name))
    return best


def _compare(mention: Mention, near: list[Series]) -> Finding | None:
    quantity, text = mention.quantity, mention.sentence.text
    if _ELSEWHEN.search(text) and not any(_ELSEWHEN.search(each.line.heading) for each in near):
        return None
    if "respectively" in text and not _TWO_YEARS.search(text):
        return None
    others = [each for each in mention.siblings if each is not quantity and len(_digits(each)) > 1]
    is_rare = any(len(_digits(other)) > 2 for other in others)
    choices = []
    for series in near:
        anchors = [cell for cell in series.line.cells[:WIDEST] for other in others if _agrees(other, series, cell)]
        if not (fit := _fit(mention, series)) or _is_derived(quantity, series):
            continue
        cells = list(_cells(mention, series))
        is_named = (fit >= 1 and _has_column(mention, cells)) or bool(anchors and (is_rare or fit > 0.3))
        limit = math.log(11 if anchors or (mention.subject and mention.year) else 3)
        for cell, line in cells:
            for scale in (1,) if quantity.is_percent else _scales(quantity, series):
                distance = abs(math.log(abs(cell.value * scale / quantity.value)))
                slip = quantity.slip_to(cell.value * scale)
                # The fewer the words that match, the more digits have to.
                is_typo = slip and len(_digits(quantity)) + (slip == "swap") + (fit >= 0.5) - (fit < 0.15) > 3
                if cell not in anchors and distance < limit and (is_named or is_typo):
                    choices.append(((fit + bool(anchors) + bool(is_typo), -distance), series, cell, line, scale))
    if choices:
        return _finding(quantity, *max(choices, key=lambda choice: choice[0])[1:])
    return _other_change(mention, near) if mention.role == "size" else None


def _has_column(mention: Mention, cells: list[tuple[Quantity, Line]]) -> bool:
    """Whether the columns are years or the text names one. Otherwise it may speak of a case that the table lacks."""
    headings = [line.heading for _, line in cells]
    return len(headings) == 1 or any(years_in(each) or mention.words & {*words_of(each)} for each in headings)


def _finding(quantity: Quantity, series: Series, cell: Quantity, line: Line, scale: float) -> Finding:
    where = ", ".join(filter(None, (series.line.heading.strip(), line.heading.strip())))
    reason = f"The text says {quantity.text}, but the table has {cell.text} for “{where}”."
    suggestion = quantity.rewritten(math.copysign(cell.value * scale, quantity.value))
    return Finding("restated", quantity.numeral, reason, [cell.numeral], suggestion)


def _cells(mention: Mention, series: Series) -> Iterator[tuple[Quantity, Line]]:
    """The row's cells that the amount could be: of its year, and a change or a percentage if it is one."""
    quantity, across = mention.quantity, series.across[:WIDEST]
    latest = max((year for line in across for year in years_in(line.heading)), default=None)
    nouns = [line for line in across if mention.object and mention.object[0] in words_of(line.heading)]
    for cell, line in zip(series.line.cells, across, strict=False):
        if not cell or not cell.value or (nouns and line not in nouns) or quantity.unit == "points":
            continue
        is_change = line.is_change
        is_percent = cell.is_percent or line.is_percent or (series.line.is_percent and not is_change)
        names_change = CHANGE.search(series.line.heading + series.title[-60:]) and not is_change
        if quantity.is_percent != is_percent or ((mention.role == "size") != is_change and not names_change):
            continue
        years = years_in(line.heading) or years_in(series.line.heading)
        if is_change:  # unless its heading says, it is that of the latest year
            is_then = not latest or (mention.year or mention.setting) in (None, max(years, default=latest))
        else:
            is_then = not (mention.year and years) or mention.year in years
        if is_then and (cell.unit == quantity.unit or not (cell.unit and quantity.unit)):
            yield cell, line


def _is_derived(quantity: Quantity, series: Series) -> bool:
    """A difference of two of the row's figures, or their sum."""
    figures = [
        Bounds.around(cell.value, cell.step / 2) for cell in series.line.cells[:8] if cell and not cell.is_percent
    ]
    pairs = [(a, b) for n, a in enumerate(figures) for b in figures[n + 1 :]]
    if quantity.is_percent:
        return False
    results = [Bounds.total(figures), *(a - b for a, b in pairs)]
    return any(
        (abs(each) * scale).meets(abs(quantity.bounds)) for each in results for scale in _scales(quantity, series)
    )


def _other_year(mention: Mention, agreeing: list[Series]) -> Finding | None:
    """The figure is in its row, but under another year."""
    quantity, series = mention.quantity, agreeing[0]
    is_dated = mention.year and re.match(rf" (?:in|for) (?:fiscal )?{mention.year}\b", quantity.after)
    if len(agreeing) > 1 or not is_dated or mention.role == "size" or _fit(mention, series) < 1:
        return None
    # A year that ends in January may go by either number.
    cells = [
        (cell, line)
        for cell, line in _cells(mention, series)
        if years_in(line.heading) and not re.search(MONTH, line.heading)
    ]
    said = [
        line for cell, line in zip(series.line.cells, series.across, strict=True) if _agrees(quantity, series, cell)
    ]
    if len(cells) != 1 or any(years_in(line.heading) in ([], [mention.year]) for line in said):
        return None
    cell, line = cells[0]
    scale = min(_scales(quantity, series), key=lambda each: abs(math.log(abs(cell.value * each / quantity.value))))
    return _finding(quantity, series, cell, line, scale)


def _other_change(mention: Mention, near: list[Series]) -> Finding | None:
    """The text gives a change that the table has no column for, and the row's years give another."""
    quantity, named = mention.quantity, [series for series in near if mention.subject and _fit(mention, series) > 1.6]
    is_second = any(q.start < quantity.start and q.is_percent and quantity.is_percent for q in mention.siblings)
    if (
        is_second
        or len(named) != 1
        or named[0].line.is_percent
        or quantity.unit == "points"
        or _is_derived(quantity, series := named[0])
    ):
        return None
    cells = zip(series.line.cells, series.across[:WIDEST], strict=False)
    dated = [(years[0], cell) for cell, line in cells if cell and len(years := years_in(line.heading)) == 1]
    by_year = dict(dated)
    year = mention.year or mention.setting or max(by_year, default=0)
    if len(by_year) < len(dated) or year not in by_year or year - 1 not in by_year or series.line.is_change:
        return None
    old, new = by_year[year - 1], by_year[year]
    if (
        old.value * new.value <= 0
        or old.value == new.value
        or re.search(r"constant|organic|like|basis|real|local|adjust", quantity.after[:60])
    ):
        return None
    if quantity.is_percent:
        levels = [Bounds.around(cell.value, cell.step / 2) for _, cell in sorted(by_year.items())]
        if any(change(a, b).meets(abs(quantity.bounds)) for a, b in pairwise(levels)):
            return None
        value = abs(100 * (new.value / old.value - 1))
    else:
        values = (abs(new.value - old.value) * scale for scale in _scales(quantity, series))
        value = min(values, key=lambda each: abs(math.log(each / abs(quantity.value))))
    working = f"from {old.text} to {new.text}, a change of {quantity.shown(value)}"
    reason = f"The text says {quantity.text}, but the table goes {working}."
    return Finding("restated", quantity.numeral, reason, [old.numeral, new.numeral], quantity.rewritten(value))
