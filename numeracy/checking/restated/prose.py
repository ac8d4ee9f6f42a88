"""Two sentences that give the same quantity different values.

Most amounts with a word in common are different things, so a pair is reported only on the weight of several signs.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from numeracy.checking.findings import Finding
from numeracy.checking.quantities import Quantity

from .evidence import weigh
from .mentions import Mention, topic_of

ENOUGH = 7  # points
NEAREST = 4  # mentions either side that share a word, which keeps time linear


def check_prose(mentions: list[Mention]) -> Iterator[Finding]:
    shown: set[Mention] = set()
    for odd, rivals in _pairs(mentions):
        points = {each: weigh(*sorted((each, odd), key=_order)) for each in rivals}
        other = max(points, key=points.__getitem__)
        values = {each.quantity.value for each in rivals if points[each] >= ENOUGH - 1}
        # Three values under the same words are a series.
        if points[other] >= ENOUGH and len(values) == 1 and shown.isdisjoint((odd, other)):
            shown.add(odd)
            own, right = odd.quantity, other.quantity
            reason = f"This is {own.text} here, but {right.text} in “{_phrase(right)}”."
            yield Finding("restated", own.numeral, reason, [right.numeral], own.rewritten(right.value))


def _pairs(mentions: list[Mention]) -> Iterator[tuple[Mention, list[Mention]]]:
    """Each value that the text gives only once, the last first, with the mentions that it may contradict."""
    mentions = [each for each in mentions if each.quantity.value and not each.quantity.in_range]
    counts = Counter((abs(each.quantity.value), each.quantity.unit) for each in mentions)
    by_word: dict[tuple[str, str], list[Mention]] = {}
    for mention in mentions:
        for word in _keys(mention):
            by_word.setdefault((mention.quantity.unit, word), []).append(mention)
    for odd in reversed(mentions):
        if counts[abs(odd.quantity.value), odd.quantity.unit] > 1:
            continue
        near: dict[Mention, None] = {}
        for word in _keys(odd):
            own = by_word[odd.quantity.unit, word]
            middle = bisect_left(own, odd.order, key=_order)
            near |= dict.fromkeys([own[0], *own[max(middle - NEAREST, 0) : middle + NEAREST + 1]])
        rivals = [
            each for each in near if each.sentence is not odd.sentence and _may_be_one(each.quantity, odd.quantity)
        ]
        if rivals and not any(_agree(each.quantity, odd.quantity) for each in rivals):
            yield odd, rivals


def _keys(mention: Mention) -> list[str]:
    """Its words, and its digits in an order that a swap leaves as it is."""
    return [*sorted({*map(topic_of, mention.nearby)}), "".join(sorted(mention.quantity.digits))]


def _order(mention: Mention) -> int:
    return mention.order


def _may_be_one(first: Quantity, second: Quantity) -> bool:
    return 1 / 11 < abs(first.value / second.value) < 11


def _agree(first: Quantity, second: Quantity) -> bool:
    """One may be a round figure for the other."""
    coarse, fine = sorted((first, second), key=lambda each: -each.roundness)
    reach = min(coarse.roundness / 2, abs(coarse.value) / 20) if coarse.roundness > fine.roundness else 0
    if coarse.step == fine.step and not first.hedge + second.hedge:
        return abs(abs(first.value) - abs(second.value)) <= reach
    return abs(abs(first.value) - abs(second.value)) <= reach or abs(first.bounds).meets(abs(second.bounds))


def _phrase(quantity: Quantity) -> str:
    return " ".join([*quantity.before.split()[-7:], quantity.text, *quantity.after.split()[:4]]).strip(",.;: ")
