"""The signs that two amounts in the text are, or are not, one quantity."""

import math
import re
from collections import Counter
from itertools import combinations

from numeracy.checking.quantities import Quantity

from .mentions import Mention, topic_of, words_of
from .weights import Signs, digit_signs, points

_DEFINITE = re.compile(r"\b(?:the|these|those|all|this|its|our|their)(?: (?:sample|cohort|total) of)? \Z", re.I)
_THE_SAME = re.compile(r"(?:\A|[,;] )(?:the|this|that) (?:[a-z]+ ){1,2}of \Z", re.IGNORECASE)
# Words that treat an amount as known already.
_GIVEN = re.compile(
    r"(?:\b(?:the|these|those|all|this|its|our|their|his|her)|\w['’]s)(?: (?:[\w-]+ ){1,3}(?:of|for)| [\w ]+, at)? \Z"
    r"|, which \w+ \Z|\A(?:At|With an? \w+ of) \Z",
    re.IGNORECASE,
)
_NARROWED = re.compile(
    r"(?:[ -](?!(?:were|was|are|is|and)\b)[\w-]+){1,2}? (?:who|that|which|with|without|whose|not|over|under|aged"
    r"|[a-z]+ing|[a-z]+ed (?:to|by|with|as))\b"
)
_JOINS = (", ", " and ", ", and ", " or ", " to ")
_DOUBTS = ("other times", "other dates", "other values", "other names", "other subjects", "other roles", "contrast")
_LESSER_DOUBTS = ("other words before", "other words after", "limit", "listed", "indefinite", "small")


def weigh(signs: Signs) -> float:
    """Above 0, they are one quantity. Where the words leave no doubt either way, the digits do not count."""
    is_parallel = signs["other names"] and signs["share of words"] > 0.6  # "in group A" and "in group B"
    if is_parallel or (signs["other times"] and signs["other dates"]) or signs["derived"] or signs["narrowed"]:
        return -math.inf
    return max(points("prose", signs), 1 if _is_plain(signs) else -math.inf)


def _is_plain(signs: Signs) -> bool:
    is_repeated = signs["same subject"] and not (signs["new near words"] or signs["new name"] or signs["new date"])
    is_one = signs["refers back"] or signs["resumes"] or (is_repeated and signs["same step"])
    return bool(is_one) and signs["ratio"] < math.log(2) and not any(map(signs.get, _DOUBTS + _LESSER_DOUBTS))


class Evidence:
    """A word in common says little if the document has it beside many amounts, so this counts them first."""

    def __init__(self, mentions: list[Mention]) -> None:
        self._stated = Counter((each.quantity.unit, abs(each.quantity.value)) for each in mentions)
        self._of_unit = Counter(unit for unit, _ in self._stated)
        beside = {(each.quantity.unit, word, each.quantity.value) for each in mentions for word in each.window}
        self._beside = Counter((unit, word) for unit, word, _ in beside)
        nouns = {(each.quantity.unit, each.object[:1], each.quantity.value) for each in mentions}
        self._of_noun = Counter((unit, noun) for unit, noun, _ in nouns)

    def count(self, mention: Mention) -> int:
        """How often the text gives this value."""
        return self._stated[mention.quantity.unit, abs(mention.quantity.value)]

    def __call__(self, first: Mention, second: Mention) -> Signs:
        """`first` is the earlier."""
        a, b = first.quantity, second.quantity
        rare = [1 / max(self._beside[a.unit, word] - 1, 1) for word in first.window & second.window]
        has_noun = bool(first.object) and first.object[:1] == second.object[:1]
        return {
            **digit_signs(b, a.value),
            **_alike(first, second),
            **_unlike(first, second),
            "same step": a.step == b.step,
            "rare words": min(sum(rare), 4),
            "rarest word": max(rare, default=0),
            "rare noun": has_noun / max(self._of_noun[a.unit, first.object[:1]] - 1, 1),
            "values of the unit": math.log(self._of_unit[a.unit]),
            "one is repeated": max(self.count(first), self.count(second)) > 1,
            "next sentence": a in second.sentence.previous,
            "same paragraph": first.sentence.block is second.sentence.block,
            "percent": a.is_percent,
            "no unit": not a.unit,
        }


def _alike(first: Mention, second: Mention) -> Signs:
    b = second.quantity
    subjects = {*first.subject}, {*second.subject}
    nouns = {topic_of(word) for word in second.object[:2]}
    is_definite = bool(_DEFINITE.search(b.before[-18:])) and not b.after.startswith(" of ")
    is_named = bool(nouns & {topic_of(word) for word in (*first.object[:2], *first.subject[-2:], *first.left[-1:])})
    return {
        "same subject": bool(subjects[0] & subjects[1]) and subjects[0] <= second.words and subjects[1] <= first.words,
        "same noun": is_named,
        "definite": is_definite,
        "given": bool(_GIVEN.search(b.before[-50:])) and not b.after.startswith(" of "),
        "refers back": is_named and is_definite and not _is_narrowed(b),
        "resumes": bool(subjects[1] and subjects[1] <= subjects[0] and _THE_SAME.search(b.before[-40:])),
        "run before": _common(first.leading, second.leading),
        "near words": min(len(first.window & second.window), 5),
        "share of words": len(first.topics & second.topics) / max(min(len(first.topics), len(second.topics)), 3),
        "new near words": min(len(first.nearby - second.words), len(second.nearby - first.words), 3),
        "other values in common": min(len(first.other_values & second.other_values), 2),
    }


def _unlike(first: Mention, second: Mention) -> Signs:
    a, b = first.quantity, second.quantity
    return {
        "other subjects": bool({*first.subject} - second.words and {*second.subject} - first.words),
        "other openings": bool(first.opening - second.words and second.opening - first.words),
        "other times": _are_other_times(first, second),
        "other dates": bool(first.dates - second.dates and second.dates - first.dates),
        "new date": bool(second.dates - first.dates),
        "other near words": min(len(first.window - second.topics), len(second.window - first.topics), 3),
        "other words after": _is_replaced(first.trailing, second.trailing, first, second),
        "other words before": _is_replaced(first.leading, second.leading, first, second),
        "more amounts": math.log(len(first.sentence.quantities) * len(second.sentence.quantities)),
        "other values": bool(first.other_values - second.other_values and second.other_values - first.other_values),
        "limit": bool({a.hedge, b.hedge} & {"over", "under"}),
        "other names": bool(first.names - second.names - second.words and second.names - first.names - first.words),
        "new name": bool(second.names - first.names - first.words),
        "contrast": first.contrasts != second.contrasts,
        "other roles": (first.role == "size") != (second.role == "size") or {first.role, second.role} == {"old", "new"},
        "indefinite": bool(re.search(r"\b[Aa]n? \Z", b.before[-4:])),  # "a 30-yard goal" is one of many
        "narrowed": _is_narrowed(b) and not _is_narrowed(a),
        "listed": _is_listed(first) or _is_listed(second),
        "derived": _is_derived(first, second),
    }


def _is_replaced(own: tuple[str, ...], other: tuple[str, ...], first: Mention, second: Mention) -> bool:
    """Whether they run alike up to a word that each has to itself: `of domestic demand` and `of foreign trade`."""
    length = _common(own, other)
    words = [{*words_of(" ".join(each[length : length + 1]))} for each in (own, other)]
    return bool(length and words[0] - second.words and words[1] - first.words)


def _common(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many words match, going out from the two amounts."""
    pairs = list(zip(first, second, strict=False))
    return next((n for n, (x, y) in enumerate(pairs) if x != y), len(pairs))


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
