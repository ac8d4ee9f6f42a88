"""Find, by brute force, numerals that the rest of a document lets one work out, and plant a mistake in each.

Nothing here reads words or uses the detectors: any numerals that stand near each other and happen to fit are a
candidate. Coincidences are then struck out by reading (`planted.json`), so that recall is not measured on what the
detectors' own patterns match.
"""

import random
import re
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

from benchmarks.prose import SEED, Row
from numeracy import find_numerals

KINDS = ("percentage in prose", "percentage in a table", "total in prose", "total in a table")
RESTATEMENTS = ("restated in prose", "restated from a table")
SAMPLE = 150  # candidates of each kind in a split
REACH = 300  # characters either side
POWERS = {"thousand": 1e3, "k": 1e3, "million": 1e6, "m": 1e6, "billion": 1e9, "bn": 1e9, "trillion": 1e12}
AFTER = re.compile(r"\)?\s?(?:(%|per ?cent)|(thousand|[mb]illion|trillion|bn|m|k)\b)?")


class Sample(NamedTuple):
    """The rows of one group, as one document."""

    source: str
    group: str
    text: str
    table: list[list[str]]


class Figure(NamedTuple):
    cell: tuple[int, int] | None  # None in the text
    start: int
    end: int
    value: float
    step: float  # the value of its last digit
    percent: bool


class Candidate(NamedTuple):
    kind: str
    sample: Sample
    target: Figure
    others: tuple[Figure, ...]
    slack: float  # how far rounding alone could move the target

    @property
    def name(self) -> str:
        row, column = self.target.cell or ("", "")
        return f"{self.sample.group}:{row}:{column}:{self.target.start}"


def join_groups(rows: list[Row]) -> list[Sample]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.source, row.group), []).append(row)
    return [Sample(*key, "\n\n".join(row.text for row in own), own[0].table) for key, own in groups.items()]


def figures(text: str, cell: tuple[int, int] | None = None) -> Iterator[Figure]:
    """Every numeral but years and zeros."""
    for start, end, written in find_numerals(text):
        after = AFTER.match(text, end)
        if after and not re.fullmatch(r"1[5-9]\d\d|20\d\d|[0.]+", written):
            scale = POWERS.get(after[2], 1)
            sign = -1 if cell and re.search(r"[(−-]", text[:start]) else 1
            value, step = float(written.replace(",", "")), 10.0 ** -len(written.partition(".")[2])
            yield Figure(cell, start, end, sign * value * scale, step * scale, bool(after[1]))


def cells(sample: Sample) -> list[Figure]:
    return [
        figure
        for r, row in enumerate(sample.table)
        for c, text in enumerate(row)
        if len(found := list(figures(text, (r, c)))) == 1 and not re.search("[A-Za-z]{3}", text)
        for figure in found
    ]


def percentage(target: Figure, pairs: Iterator[tuple[Figure, Figure]]) -> tuple[tuple[Figure, ...], float] | None:
    """Two numerals of which the target is the share, the change, or the change given its amount and its end."""
    for a, b in pairs:
        x, y = a.value, b.value
        for top, bottom in ((x, y), (x - y, y), (x, y - x), (x, y + x)):
            if bottom and top and a.percent == b.percent:
                result = abs(100 * top / bottom)
                slack = (100 * (a.step + b.step) + result * (a.step + b.step)) / 2 / abs(bottom)
                if abs(result - abs(target.value)) <= target.step / 2 + min(slack, target.step / 2):
                    return (a, b), slack + target.step / 2
    return None


def total(target: Figure, line: list[Figure], signed: bool) -> tuple[tuple[Figure, ...], float] | None:
    """Any run of neighbours, or any two or three numerals, that add up to the target. `signed` allows a minus."""
    runs = (tuple(line[i:j]) for i in range(len(line)) for j in range(i + 2, len(line) + 1))
    picks = (pick for size in (2, 3) for pick in combinations(line, size) if abs(target.value) >= 1000 * target.step)
    for parts in (*runs, *picks):
        first, rest = parts[0].value, sum(part.value for part in parts[1:])
        results = (first + rest, first - rest) if signed else (first + rest,)
        step = max(target.step, *(part.step for part in parts))
        if min(abs(part.value) for part in (*parts, target)) > step and any(
            abs(result - target.value) <= step * (1.01 if abs(target.value) >= 200 * step else 0.01)
            for result in results
        ):
            return parts, (target.step + sum(part.step for part in parts)) / 2
    return None


def in_prose(sample: Sample) -> Iterator[Candidate]:
    found = list(figures(sample.text))
    for target in found:
        near = [
            other
            for other in found
            if 0 < abs(other.start - target.start) <= REACH
            and "\n\n" not in sample.text[min(other.start, target.start) : max(other.start, target.start)]
        ]
        closest = sorted(near, key=lambda other: abs(other.start - target.start))[:6]
        plain = [other for other in closest if not other.percent]
        if target.percent and (fit := percentage(target, ((a, b) for a, b in permutations(plain, 2)))):
            yield Candidate(KINDS[0], sample, target, *fit)
        alike = [other for other in near if other.percent == target.percent]
        if target.value >= 10 * target.step and (fit := total(target, alike, signed=False)):
            yield Candidate(KINDS[2], sample, target, *fit)


def in_table(sample: Sample) -> Iterator[Candidate]:
    grid = {figure.cell: figure for figure in cells(sample) if figure.cell}
    for (r, c), target in grid.items():
        row = [figure for (i, j), figure in grid.items() if i == r and j != c]
        column = [figure for (i, j), figure in grid.items() if j == c and i != r]
        shares = [(a, b) for a in row for (_, j), b in grid.items() if a.cell and j == a.cell[1] and a != b]
        headings = " ".join([sample.table[r][0], *(line[c] for line in sample.table[:r] if c < len(line))])
        pairs = (*permutations(row, 2), *shares, *permutations(column, 2))
        if (target.percent or re.search("%|[Pp]ercent", headings)) and (
            fit := percentage(target, ((a, b) for a, b in pairs if not a.percent))
        ):
            yield Candidate(KINDS[1], sample, target, *fit)
        above, left = column[: sum(i < r and j == c for i, j in grid)], row[: sum(i == r and j < c for i, j in grid)]
        lines = ((above, True), (left, True), (column[len(above) :], False), (row[len(left) :], False))
        if fit := next(filter(None, (total(target, line, signed) for line, signed in lines)), None):
            yield Candidate(KINDS[3], sample, target, *fit)


def restatements(sample: Sample) -> Iterator[Candidate]:
    """A numeral of the text whose value stands earlier in the text, or in the table at any scale."""
    found, table = list(figures(sample.text)), cells(sample)
    for index, target in enumerate(found):
        if target.value <= 31 * target.step and not target.percent:  # days, counts and the numbers of notes
            continue
        same = [other for other in found[:index] if (other.value, other.percent) == (target.value, target.percent)]
        shown = [
            cell
            for cell in table
            for scale in (1, 1e3, 1e6)
            if abs(abs(cell.value) * scale - target.value) <= target.step / 2 and cell.step * scale <= target.step
        ]
        for kind, others in zip(RESTATEMENTS, (same, shown), strict=True):
            if others:
                yield Candidate(kind, sample, target, tuple(others[-3:]), target.step)


def candidates(samples: list[Sample]) -> list[Candidate]:
    """A seeded sample of each kind."""
    found = [one for sample in samples for finder in (in_prose, in_table, restatements) for one in finder(sample)]
    found.sort(key=lambda one: random.Random(f"{SEED}:{one.kind}:{one.name}").random())
    return [one for kind in (*KINDS, *RESTATEMENTS) for one in [each for each in found if each.kind == kind][:SAMPLE]]


def mistakes(written: str, generator: random.Random) -> Iterator[tuple[str, str]]:
    """Endless tries at one slip: a wrong digit, two digits swapped, or a value off by a tenth to a half."""
    value, decimals = float(written.replace(",", "")), len(written.partition(".")[2])
    places = [index for index, character in enumerate(written) if character.isdigit()]
    while True:
        slip, characters = generator.choice(["digit", "swap", "value"]), list(written)
        if slip == "value":
            factor = 1 + generator.choice([-1, 1]) * generator.uniform(0.1, 0.5)
            characters = list(f"{value * factor:{',' if ',' in written else ''}.{decimals}f}")
        elif slip == "digit":
            characters[generator.choice(places)] = generator.choice("0123456789")
        elif len(places) > 1:
            first = generator.randrange(len(places) - 1)
            i, j = places[first : first + 2]
            characters[i], characters[j] = characters[j], characters[i]
        yield slip, "".join(characters)


def plant(candidate: Candidate) -> tuple[Sample, Figure, str] | None:
    """The document with one mistake larger than rounding, its place, and the slip. None if no slip is that large."""
    sample, target = candidate.sample, candidate.target
    text = sample.table[target.cell[0]][target.cell[1]] if target.cell else sample.text
    written = text[target.start : target.end]
    value = float(written.replace(",", ""))
    tries = mistakes(written, random.Random(f"{SEED}:{candidate.name}"))
    for _, (slip, wrong) in zip(range(50), tries, strict=False):
        error = abs(float(wrong.replace(",", "")) / value - 1) * abs(target.value)
        if error > 1.5 * candidate.slack and not re.match(r"0[\d,]|[0.]+$", wrong):
            text = text[: target.start] + wrong + text[target.end :]
            table = [list(row) for row in sample.table]
            if target.cell:
                table[target.cell[0]][target.cell[1]] = text
            changed = sample._replace(table=table, text=sample.text if target.cell else text)
            return changed, target._replace(end=target.start + len(wrong)), slip
    return None
