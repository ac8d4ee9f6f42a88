"""The signs that two amounts are, or are not, one quantity."""

import math
import re
from itertools import combinations

from numeracy.checking.quantities import Quantity

from .mentions import Mention, topic_of

_DEFINITE = re.compile(
    r"\b(?:the|these|those|all|this|its|our|their)(?: (?:sample|cohort|total) of)? \Z", re.IGNORECASE
)
_THE_SAME = re.compile(r"(?:\A|[,;] )(?:the|this|that) (?:[a-z]+ ){1,2}of \Z", re.IGNORECASE)
# Words that treat an amount as known already.
_GIVEN = re.compile(
    r"(?:\b(?:the|these|those|all|this|its|our|their|his|her)|\w['’]s)(?: (?:[\w-]+ ){1,3}(?:of|for)| [\w ]+, at)? \Z"
    r"|, which \w+ \Z|\A(?:At|With an? \w+ of) \Z",
    re.IGNORECASE,
)
_NARROWED = re.compile(
    r"(?:[ -](?!(?:were|was|are|is|and)\b)[\w-]+){1,2}? (?:who|that|which|with|without|whose|not|over|under|aged|[a-z]+ing|[a-z]+ed "
    r"(?:to|by|with|as))\b"
)
NEARBY = 30  # amounts between two mentions; each doubling of that costs a point
_JOINS = (", ", " and ", ", and ", " or ", " to ")


def weigh(first: Mention, second: Mention) -> int:
    """Points for their being one quantity. `first` is the earlier."""
    far = int(math.log2(max((second.order - first.order) / NEARBY, 1)))  # more amounts, more coincidences
    return max(_alike(first, second), _retold(first, second)) - _unlike(first, second) - far


def _retold(first: Mention, second: Mention) -> int:
    """In other words, the digits have to show it: they differ by a slip, and the second is given as known."""
    a, b = first.quantity, second.quantity
    slip, shared = _slip(a, b), len(first.topics & second.topics)
    if not slip and (a.step != b.step or not 1 / 2 < abs(a.value / b.value) < 2):
        return 0
    is_given = bool(_GIVEN.search(b.before[-50:])) and not b.after.startswith(" of ")
    objects = [{topic_of(word) for word in each.object} for each in (first, second)]
    measures = [{topic_of(word) for word in each.nearby} for each in (first, second)]
    signs = [
        (1, slip),
        (3, is_given),
        (1, min(shared + bool(a.unit and not a.is_percent), 3) if shared else -1),
        (1, bool(measures[0] & measures[1])),
        (1, is_given and bool(objects[0] & objects[1])),
        (-3, not is_given and all(objects) and not objects[0] & objects[1]),
    ]
    return sum(points * count for points, count in signs)


def _slip(a: Quantity, b: Quantity) -> int:
    """Points for a swap, a wrong digit or a factor of ten: the more, the rarer it is by chance."""
    own, other = a.digits, b.digits
    if own == other:
        return 3 if len(own) > 1 else 0
    if a.step != b.step or len(own) != len(other) or len(own) < 2 or not 0.1 < abs(a.value / b.value) < 10:
        return 0
    if a.slip_to(b.value) == "swap":
        return 3 if len(own) == 2 else 5
    return min(len(own) - 1, 3) if sum(x != y for x, y in zip(own, other, strict=True)) == 1 else 0


def _alike(first: Mention, second: Mention) -> int:
    a, b = first.quantity, second.quantity
    subjects = {*first.subject}, {*second.subject}
    is_named = second.object[:1] not in ((), ("net",), ("new",)) and second.object[0] in (
        *first.object[:2],
        *first.subject[-2:],
        *first.left[-1:],
    )
    is_definite = _DEFINITE.search(b.before[-18:]) and not b.after.startswith(" of ") and "-" not in a.text
    is_resumed = (
        bool(subjects[1]) and subjects[1] <= subjects[0] and _THE_SAME.search(b.before[-40:])
    )  # "the budget of"
    refers_back = bool(is_resumed or (is_named and is_definite and not _is_narrowed(b)))
    added = min(len(first.nearby - second.words), len(second.nearby - first.words), 3)
    slip = a.slip_to(b.value)
    signs = [
        (3, bool(subjects[0] & subjects[1]) and subjects[0] <= second.words and subjects[1] <= first.words),
        (2, refers_back or (bool(first.object) and first.object[:1] == second.object[:1])),
        (4, refers_back),  # "the 240 patients"
        (1, bool(first.left) and first.left[-1:] == second.left[-1:]),
        (1, len(first.left) > 1 and first.left[-2:] == second.left[-2:]),
        (1, min(len(first.nearby & second.nearby), 3)),
        (2, not added),  # the words around one of them are all in the other's sentence
        (-1, 0 if refers_back else added),
        (1, a.step == b.step),
        (1, is_named and b.before.lower().endswith("total of ")),
        (2, slip == "digit"),
        (3, slip == "swap"),
        (-4, bool(subjects[0] - second.words and subjects[1] - first.words)),
        (-2, bool({*first.object} - second.words and {*second.object} - first.words)),
        (-1, bool(first.opening - second.words and second.opening - first.words)),
        (-3, not 1 / 2 < abs(a.value / b.value) < 2),
    ]
    return sum(points * count for points, count in signs)


def _unlike(first: Mention, second: Mention) -> int:
    a, b = first.quantity, second.quantity
    others = [{q.value for q in each.sentence.quantities if q is not each.quantity} for each in (first, second)]
    # One form of words, for two cases.
    is_template = len(first.words & second.words) >= max(0.4 * min(len(first.words), len(second.words)), 2)
    signs = [
        (12, _are_other_times(first, second)),
        (5 if is_template else 2, bool(others[0] - others[1] and others[1] - others[0])),
        (3 * is_template, bool(first.opening - second.words and second.opening - first.words)),
        (3, bool({a.hedge, b.hedge} & {"over", "under"})),
        (4, bool(first.names - second.names - second.words and second.names - first.names - first.words)),
        (3, first.contrasts != second.contrasts or "vs" in first.contrasts),
        (4, (first.role == "size") != (second.role == "size") or {first.role, second.role} == {"old", "new"}),
        (3, bool(re.search(r"\ban? \Z", b.before[-4:])) + ("-" in a.text)),  # "a 30-yard goal" is one of many
        (3, _is_narrowed(b) and not _is_narrowed(a)),
        (2, _is_listed(first) or _is_listed(second)),
        (8, _is_derived(first, second)),
        (3, min(abs(each.value) / each.step for each in (a, b)) < 10),
    ]
    return sum(points * count for points, count in signs)


def _is_narrowed(quantity: Quantity) -> bool:
    """As in `the 120 adults who smoke`, which are some of them."""
    return bool(_NARROWED.match(quantity.numeral.block.text, quantity.end, quantity.end + 100))


def _are_other_times(first: Mention, second: Mention) -> bool:
    if first.months and second.months and first.months != second.months:
        return True
    if first.year and second.year:
        return first.year != second.year
    return bool(first.setting and second.setting and first.setting != second.setting)


def _is_listed(mention: Mention) -> bool:
    quantity = mention.quantity
    is_last = quantity is mention.sentence.quantities[-1]
    return mention.role == "level" and (quantity.before in _JOINS or (quantity.after in _JOINS and not is_last))


def _is_derived(first: Mention, second: Mention) -> bool:
    """Whether amounts nearby make up the gap between them, or their sum: those who dropped out, say."""
    a, b = first.quantity, second.quantity
    near = dict.fromkeys(q for each in (second, first) for q in (*each.sentence.quantities, *each.sentence.previous))
    parts = [q.value for q in near if q not in (a, b) and q.is_like(a)][:12]
    parts += [x + y for x, y in combinations(parts[:6], 2)]
    results = (abs(a.value - b.value), a.value + b.value)
    return any(abs(part - result) <= max(a.step, b.step) / 2 for part in parts for result in results)
