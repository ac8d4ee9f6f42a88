"""Percentages and products in a table: changes, shares, margins, `30 (25%)` cells, and quantity times price.

As with sums, a formula is learnt from the cells that obey it, and then applied to the few that do not.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import NamedTuple

from numeracy.checking.bounds import Bounds, change, share
from numeracy.checking.findings import Verdict
from numeracy.checking.grids import Grid, Line
from numeracy.checking.quantities import Quantity
from numeracy.checking.rule import Rule, each_table

from .mismatch import agreement, mismatch
from .table_changes import ADJUSTED

NEAR, FAR = 6, 25  # lines that any formula may draw on, and those that a share may, if its heading names them
SAMPLE = 12  # cells that choose it
EXPECTED_CHANGE, EXPECTED, ANY = 0.5, 1.2, 1.8  # matching digits
_RATIO = re.compile(
    r"\b(?:margin|share(?![- ](?:based|capital|premium|option|price))|rate|ratio|turnout|proportion|percent\w*)\b|%",
    re.IGNORECASE,
)
_NAMES_A_SHARE = re.compile(r"margin|(?:%|percent\w*) (?:of|to)", re.IGNORECASE)
_NAMED_PART = re.compile(r"(\w{3,4})\w* (?:margin|share|rate|ratio)\b", re.IGNORECASE)
_SALES = re.compile(r"(?:total )?(?:net )?(?:revenues?|sales|turnover)", re.IGNORECASE)
_QUOTIENT = re.compile(r"\b(?:per|density|average|avg)\b", re.IGNORECASE)
_PRODUCT = re.compile(r"\b(?:total|amount|cost|value|revenue|subtotal)\b", re.IGNORECASE)
_TOTAL = re.compile(r"\b(?:total|all|overall|revenues?|sales)\b|\A\Z", re.IGNORECASE)


class Operation(NamedTuple):
    apply: Callable[[Bounds, Bounds], Bounds]
    working: str


CHANGE = Operation(change, "From {} to {} is a change of")
SHARE = Operation(share, "{} of {} is")
PRODUCT = Operation(Bounds.__mul__, "{} × {} =")
QUOTIENT = Operation(Bounds.__truediv__, "{} ÷ {} =")


class Formula(NamedTuple):
    operation: Operation
    operands: Callable[[int], tuple[Quantity | None, Quantity | None]]  # for each place along the line


def check_ratios(grid: Grid) -> Iterator[Verdict]:
    top = next((row for row in grid.rows if not row.is_empty), None)  # its "%" may serve the bare figures below
    for index, row in enumerate(grid.rows):
        own = [cell for cell, line in zip(row.cells, grid.columns, strict=True) if cell and not line.is_percent]
        if own and ((own[0].is_percent and row is not top) or _RATIO.search(row.heading)):
            yield from _check(grid, row, grid.rows, list(_percentages(grid.rows, grid.columns, index)))
    for index, column in enumerate(grid.columns):
        if column.is_change and ADJUSTED.search(column.heading):
            continue
        if column.is_percent or column.is_change or _RATIO.search(column.heading):
            yield from _check(grid, column, grid.columns, list(_percentages(grid.columns, grid.rows, index)))
        elif _PRODUCT.search(column.heading):
            factors = combinations(grid.columns[max(index - 3, 0) : index], 2)
            yield from _check(grid, column, grid.columns, [_between(PRODUCT, *pair) for pair in factors])
        elif _QUOTIENT.search(column.heading):
            pairs = permutations(grid.columns[max(index - 3, 0) : index], 2)
            yield from _check(grid, column, grid.columns, [_between(QUOTIENT, *pair) for pair in pairs])


def _between(operation: Operation, first: Line, second: Line) -> Formula:
    return Formula(operation, lambda place: (first.cells[place], second.cells[place]))


def _from_neighbour(line: Line, step: int) -> Formula:
    return Formula(CHANGE, lambda n: (line.cells[n + step] if 0 <= n + step < len(line.cells) else None, line.cells[n]))


def _share_of(line: Line, whole: Quantity | None) -> Formula:
    return Formula(SHARE, lambda place: (line.cells[place], whole))


def _share_among(line: Line, lines: list[Line]) -> Formula:
    """Of a total across the table that is not printed."""

    def operands(place: int) -> tuple[Quantity | None, Quantity | None]:
        cells = [cell for each in lines if (cell := each.cells[place])]
        return line.cells[place], _added(cells) if cells else None

    return Formula(SHARE, operands)


def _added(cells: list[Quantity]) -> Quantity:
    return replace(min(cells, key=lambda cell: cell.numeral.order), value=sum(cell.value for cell in cells), end=0)


def _percentages(lines: list[Line], across: list[Line], index: int) -> Iterator[Formula]:
    nearby = {0, *range(max(index - FAR, 0), min(index + NEAR, len(lines)))} - {index}
    nearest = (lines[n] for n in sorted(nearby, key=lambda n: (abs(n - index), n)))
    figured = [line for line in nearest if not line.is_empty and not line.is_percent]
    near, words = figured[:NEAR], set(re.findall(r"\w{4,}", lines[index].heading.lower()))
    for first, second in permutations(near, 2):
        yield from (_between(CHANGE, first, second), _between(SHARE, first, second))
    named = sorted(figured, key=lambda line: -len(words & set(re.findall(r"\w{4,}", line.heading.lower()))))[:6]
    wholes = [line for line in figured if _TOTAL.search(line.heading)][:4]
    yield from (_between(SHARE, part, whole) for part in (*named, *near[:2]) for whole in wholes if part is not whole)
    totals = [n for n, line in enumerate(across) if _TOTAL.search(line.heading) and not line.is_empty]
    yield from (_share_among(line, near) for line in near[:2] if len(near) > 1 and not wholes)
    for line in near[:4]:
        yield from (_from_neighbour(line, -1), _from_neighbour(line, 1))
        for whole in {0, len(across) - 1, *totals[:3], *totals[-3:]}:
            yield _share_of(line, line.cells[whole])
        if (figures := [cell for cell in line.cells if cell]) and not totals:  # of a total that is not printed
            yield _share_of(line, _added(figures))


def _digits(grid: Grid, cell: Quantity, formula: Formula, place: int) -> float | None:
    """How many digits match: 0 if the formula says nothing here, and None if it fails."""
    first, second = formula.operands(place)
    if not (first and second and first.value and second.value and cell.value) or first.is_percent or second.is_percent:
        return 0
    is_invoice = formula.operation is PRODUCT and (first.is_count or second.is_count)
    operands = (Bounds.around(q.value) if is_invoice and q.is_count else grid.bounds(q) for q in (first, second))
    result = abs(formula.operation.apply(*operands))
    reach = 0.85 if formula.operation is SHARE else 0.5  # shares are nudged to add up to 100
    if not result.meets(abs(Bounds.around(cell.value, cell.step * reach))):
        return None
    # Most scores of a good classifier lie near 100%, so a match there says little.
    size = min(abs(cell.value), 10 * abs(100 - cell.value)) if formula.operation is SHARE else abs(cell.value)
    return max(math.log10(max(size, cell.step) / (result.high - result.low + cell.step)), 0.01)


def _needs(line: Line, formula: Formula, is_column: bool, digits: list[float | None]) -> float:
    """The matching digits that a formula needs: fewer where the heading leads one to expect it."""
    if digits.count(None) > 2:
        return ANY
    if formula.operation is CHANGE:
        is_named = line.is_change or re.fullmatch(r"(?i)\W*(?:percent|actual)?\W*", line.heading)
        return EXPECTED_CHANGE if is_column and line.is_percent and is_named else ANY if line.is_change else 2 * ANY
    return EXPECTED if formula.operation is not SHARE or _NAMES_A_SHARE.search(line.heading) else ANY


def _check(grid: Grid, line: Line, lines: list[Line], formulas: list[Formula]) -> Iterator[Verdict]:
    is_column = lines is grid.columns
    across = grid.rows if is_column else grid.columns
    # The change in a percentage is in points.
    cells = {n: q for n, q in enumerate(line.cells) if q and q.unit != "points" and not across[n].is_percent}
    sample = list(cells)[:SAMPLE]
    scores = {formula: [_digits(grid, cells[n], formula, n) for n in sample] for formula in formulas}
    matched = {formula: sum(filter(None, digits)) for formula, digits in scores.items()}
    held = [own for own, digits in scores.items() if matched[own] >= _needs(line, own, is_column, digits)]
    best = max(held, key=matched.__getitem__, default=None)
    if not (best := best or (None if is_column or len(cells) > 2 else _only_margin(line, lines))):
        return
    results = {n: _digits(grid, cell, best, n) for n, cell in cells.items()}
    failing = [n for n, result in results.items() if result is None]
    # Each section may have a total of its own.
    rivals = [own for own in formulas if matched[own] > 2 * ANY or (len(sample) > 1 and all(scores[own]))]
    holding = sum(map(bool, results.values()))
    yield from (agreement(cells[n], *filter(None, best.operands(n))) for n, result in results.items() if result)
    if holding == 1 and best in held and best.operation is SHARE and matched[best] < 1 + math.log10(len(formulas)):
        # Of so many formulas, one will often fit a single cell by chance.
        failing = [place for place in failing if _is_vouched_for(line, lines, *best.operands(place))]
    is_named = is_column and line.is_change and best.operation is CHANGE  # so the formula is not in doubt
    for place in failing if len(failing) <= max(holding // 3, min(holding, 2) * is_named, 1) else []:
        cell, (first, second) = cells[place], best.operands(place)
        assert first and second
        gap = abs(grid.bounds(first) - grid.bounds(second))
        is_points = best.operation is CHANGE and gap.meets(abs(grid.bounds(cell)))
        if is_points or any(_digits(grid, cell, own, place) for own in rivals):
            continue
        value = best.operation.apply(Bounds.around(first.value), Bounds.around(second.value)).low
        working = best.operation.working.format(*(q.text or q.shown(q.value) for q in (first, second)))
        yield mismatch(cell, math.copysign(value, cell.value), working, first, second)


def _is_vouched_for(line: Line, lines: list[Line], part: Quantity | None, whole: Quantity | None) -> bool:
    """Whether the headings speak for a share: its whole is a total, or its part is the `Tax` of a `Tax rate`."""

    def heading(cell: Quantity | None) -> str:
        return next((each.heading for each in lines if each is not line and cell in each.cells), "")

    named = _NAMED_PART.search(line.heading)
    is_part = named and re.search(rf"\b{named[1]}", heading(part), re.IGNORECASE)
    return bool(is_part or (heading(whole) and _TOTAL.search(heading(whole))))


def _only_margin(line: Line, rows: list[Line]) -> Formula | None:
    """One column has nothing to learn from, but `Gross margin` can only be `Gross profit` over the sales."""
    if not (kind := re.match(r"(?i)(.+) margin", line.heading)):
        return None
    parts = [row for row in rows if re.fullmatch(rf"(?i){re.escape(kind[1])}(?: profit| income)?", row.heading)]
    wholes = [row for row in rows if _SALES.fullmatch(row.heading)]
    return _between(SHARE, *parts, *wholes) if len(parts) == len(wholes) == 1 else None


RULE = Rule(
    name="table-ratio",
    kind="arithmetic",
    summary="A table's percentage, product or quotient that its cells do not give.",
    description="The formula is learnt from the cells that obey it, and then applied to the few that do not.",
    example="""
    | Region | Sent | Answered | Response rate |
    |---|---|---|---|
    | North | 1,240 | 806 | 65.0% |
    | South | 2,315 | 1,204 | 52.0% |
    | Coast | 1,876 | 1,332 | {71.0|77.0}% |
    """,
    check=each_table(check_ratios),
)
