"""The signs that two amounts are, or are not, one quantity."""

import re
from itertools import combinations

from .mentions import Mention

_DEFINITE = re.compile(
    r"\b(?:the|these|those|all|this|its|our|their)(?: (?:sample|cohort|total) of)? \Z", re.IGNORECASE
)
_THE_SAME = re.compile(r"(?:\A|[,;] )(?:the|this|that) (?:[a-z]+ ){1,2}of \Z", re.IGNORECASE)
_NARROWED = re.compile(
    r"(?:[ -](?!(?:were|was|are|is|and)\b)[\w-]+){1,2}? (?:who|that|which|with|without|whose|not|[a-z]+ing|[a-z]+ed "
    r"(?:to|by|with|as))\b"
)
_JOINS = (", ", " and ", ", and ", " or ", " to ")


def weigh(first: Mention, second: Mention) -> int:
    """Points for their being one quantity. `first` is the earlier."""
    return _alike(first, second) - _unlike(first, second)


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
    refers_back = bool(is_resumed or (is_named and is_definite and not _NARROWED.match(b.after)))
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
        (4 if is_template else 1, bool(first.opening - second.words and second.opening - first.words)),
        (3, bool({a.hedge, b.hedge} & {"over", "under"})),
        (4, bool({*first.subject} - second.words and {*second.subject} - first.words)),
        (4, bool(first.names - second.names - second.words and second.names - first.names - first.words)),
        (2, bool({*first.object} - second.words and {*second.object} - first.words)),
        (3, first.contrasts != second.contrasts or "vs" in first.contrasts),
        (4, (first.role == "size") != (second.role == "size") or {first.role, second.role} == {"old", "new"}),
        (3, bool(re.search(r"\ban? \Z", b.before[-4:])) + ("-" in a.text)),  # "a 30-yard goal" is one of many
        (3, bool(_NARROWED.match(b.after)) and not _NARROWED.match(a.after)),
        (2, _is_listed(first) or _is_listed(second)),
        (8, _is_derived(first, second)),
        (3, not 1 / 2 < abs(a.value / b.value) < 2),
        (3, min(abs(each.value) / each.step for each in (a, b)) < 10),
    ]
    return sum(points * count for points, count in signs)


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
