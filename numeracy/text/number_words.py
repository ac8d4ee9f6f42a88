"""English numbers in words: `twenty-one`, `two and a half million`, `nineteen eighty-four`."""

import re
from decimal import Decimal
from fractions import Fraction
from math import prod

from numeracy.text.amounts import BLANK, END, GAP, HYPHEN, SCALE, SCALES, Amount, any_of, english, exactly, scaled

SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
VALUES = {"a": 1} | {word: n for n, word in enumerate(SMALL)} | {word: 10 * n for n, word in enumerate(TENS, 2)}
PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7, "eighth": 8}
PARTS |= {"ninth": 9, "tenth": 10, "twelfth": 12, "sixteenth": 16}

_DIGIT, _ZERO = any_of(SMALL[1:10]), any_of(["zero", "oh", "nought", "naught"])
_BELOW_100 = rf"(?>{any_of(TENS)}(?:{GAP}{_DIGIT})?|{any_of(SMALL)})"
_STEMS = ["four", "fif", "six", "seven", "eigh", "nin", "ten", "eleven", "twelf", *SMALL[13:], *SCALES]
_NTH = f"(?:third|(?:{'|'.join([*_STEMS, *(f'{word[:-1]}ie' for word in TENS)])})th)"
_PART = rf"(?:half|halves|quarters?|{_NTH}s?){END}"
_AND = rf"{GAP}and{GAP}"

_WHOLE = rf"(?:{_BELOW_100}|a(?={GAP}{SCALE})|n[oa]ught(?={GAP}point))"
_GROUP = english(  # what stands between two scale words
    rf"(?P<whole>{_WHOLE})"
    rf"(?:(?P<hundred>{GAP}hundred{END})(?:(?:{_AND}|{GAP})(?P<rest>{_BELOW_100})(?!{GAP}(?:hundred|dozen){END}))?)?"
    rf"(?:{GAP}point(?P<decimals>(?:{GAP}(?:{_DIGIT}|{_ZERO}))+|{GAP}{_BELOW_100}))?"
)
_LINK = english(rf"(?P<comma>,{BLANK})|,?{_AND}|(?P<plain>{GAP})")
_MIXED = english(rf"{_AND}(an?|{_DIGIT}){GAP}({_PART})(?!{GAP}of{END}(?!{GAP}a{GAP}{SCALE}))")
_SHARE_OF = rf"(?:(an?|{_BELOW_100}){GAP})?({_PART})(?:(?:{GAP}of)?{GAP}(?:a|one))?(?={GAP}{SCALE})"
_SHARE = english(_SHARE_OF)  # half a million
_HEADLESS = english(rf"(?:{SCALE}(?:{_AND}|{GAP})|point{GAP})(?={_BELOW_100})")  # several hundred and ten
START = rf"(?<!\w)(?<!\w['’])(?ai:{_WHOLE}|{_SHARE_OF}|{_HEADLESS.pattern})"

_SECOND_HALF = english(rf"{GAP}(?:{_ZERO}{GAP}(?P<digit>{_DIGIT})|(?P<pair>{_BELOW_100}))(?!{GAP}{SCALE}|{HYPHEN}\w)")
_NO_CARDINAL = english(rf"{GAP}(?:{_PART}|{any_of(['hundreds', 'thousands', *(f'{w[:-1]}ies' for w in TENS)])})")
_ORDINAL = rf"(?:first|second|{_NTH}){END}"
_ORDINAL_AFTER_TENS, _ORDINAL_AFTER_SCALE = english(GAP + _ORDINAL), english(rf"(?:{_AND}|{GAP}){_ORDINAL}(?!{HYPHEN})")
_TWO_COUNTS = english(rf"{any_of(TENS)}{BLANK}{_DIGIT}{HYPHEN}(?!{SCALE}|point|and)\w")  # twenty one-dollar bills
_PRONOUN = english(rf"\b(?:no|any|some|every|the|this|that|which|each|other|another|last|next){GAP}\Z")
_PRONOUN_AFTER = english(rf"['’]s\b|{BLANK}(?:of|another|can|could|might|must|should|would){END}")
_AT_ONE_POINT = english(rf"(?<=\bat )one{BLANK}point{END}(?!{GAP}{_DIGIT}{GAP}(?:{SCALE}|per))")
_UNIT = r"(?:(?-i:[A-Z]{1,3}|Rs\.?) ?)?[^\w\s]{0,2}"  # a currency or a sign
BETWEEN = english(rf"\bbetween{BLANK}(?:(?:about|around|roughly|approximately|some|minus){BLANK})?{_UNIT}\Z")
_RANGE_GOES_ON, _ANDS = english(rf"{BLANK}(?:and|to){END}"), english(_AND)


def read(text: str, start: int, large: bool) -> Amount:
    """Read the amount that a match of `START` begins. Unless `large`, a word above `thousand` stays outside."""
    if share := _SHARE.match(text, start):
        amount = scaled(text, Amount(start, share.end(), _fraction(share[1], share[2])), large)
        # Without its scales, it lends none to the other end of a range.
        return amount._replace(scales=()) if amount.scales else amount.unread()
    if headless := _HEADLESS.match(text, start):
        return Amount(start, _cardinal(text, headless.end(), large).end, None)
    if idiom := _AT_ONE_POINT.match(text, start):
        return Amount(start, idiom.end(), None)
    amount = _first_of_range(text, _cardinal(text, start, large), large)
    words = _words(text[start : amount.end])
    if words == ["a"] or (words == ["one"] and _is_pronoun(text, amount)) or _TWO_COUNTS.match(text, start):
        return amount.unread()
    if len(words) == 1 and (second := _SECOND_HALF.match(text, amount.end)):
        amount = _spoken_pair(amount, second)
        words = _words(text[start : amount.end])
    ordinal = _ORDINAL_AFTER_TENS if words[-1] in TENS else _ORDINAL_AFTER_SCALE if amount.scales else _NO_CARDINAL
    if more := _NO_CARDINAL.match(text, amount.end) or ordinal.match(text, amount.end):
        return amount.unread(more.end())
    return amount


def with_fraction(text: str, amount: Amount) -> Amount:
    """Add the `and a half` that follows. `And a fifth` may be another thing, so it leaves the amount unread."""
    if not (mixed := _MIXED.match(text, amount.end)):
        return amount
    is_ordinal = mixed[1].lower() == "a" and mixed[2].lower().endswith("th")
    return amount.plus(None if is_ordinal else _fraction(mixed[1], mixed[2]), mixed.end())


def _cardinal(text: str, start: int, large: bool) -> Amount:
    """Read a whole number. Its scales fall, so `two thousand and three thousand` ends after the first `thousand`."""
    total = last = _group(text, start, large) or Amount(start, start + 1, None)
    while last.scales and last.scales[-1] >= 1000 and (link := _LINK.match(text, total.end)):
        group, room = _group(text, link.end(), large), prod(scale for scale in last.scales if scale >= 1000)
        if not group or not group.value or total.value is None or (link["comma"] and group.value < 100):
            break
        if group.value < room:
            total, last = total.plus(group.value, group.end)._replace(scales=group.scales), group
            continue
        unit = max(group.scales, default=0)
        if link["plain"] and unit > (total.value or 0) and group.value < room * unit:  # two thousand five hundred crore
            return total.times(unit, group.end).plus(group.value, group.end)._replace(scales=(unit,))
        break
    return total


def _group(text: str, start: int, large: bool) -> Amount | None:
    if not (group := _GROUP.match(text, start)):
        return None
    whole = _sum(group["whole"]) * (100 if group["hundred"] else 1) + _sum(group["rest"] or "")
    decimals = _words(group["decimals"] or "")
    places = (
        _sum(group["decimals"]) if decimals[:1] and decimals[0] in TENS else "".join(str(_sum(w)) for w in decimals)
    )
    ends_in_hundred = group.end("hundred") == group.end()
    amount = Amount(start, group.end(), Decimal(f"{whole}.{places}"), (100,) if ends_in_hundred else ())
    return scaled(text, amount if decimals or ends_in_hundred else with_fraction(text, amount), large)


def _first_of_range(text: str, amount: Amount, large: bool) -> Amount:
    """After `between`, an `and` must part two numbers: `five hundred and two thousand` is not 502,000 there."""
    start, end = amount[:2]
    ands = [found for found in _ANDS.finditer(text, start, end) if _GROUP.match(text, found.end())]
    if not ands or not BETWEEN.search(text, max(start - 40, 0), start) or _RANGE_GOES_ON.match(text, end):
        return amount
    for found in ands:
        low, high = _cardinal(text[start : found.start()], 0, large), _cardinal(text, found.end(), large)
        if low.value is not None and high.value is not None and low.value < high.value:
            return low._replace(start=start, end=start + low.end)
    return amount.unread()


def _spoken_pair(first: Amount, second: re.Match[str]) -> Amount:
    """Read a year. `Seven thirty` is a time, a price or 730, and `fifteen-twenty` may be a range."""
    century, rest = int(first.value or 0), _sum(second["digit"] or second["pair"])
    if not 0 < century <= 20 or (second["pair"] and rest < 10):
        return first
    is_year = century == 19 if re.match(HYPHEN, second[0]) else century >= 13
    return Amount(first.start, second.end(), Decimal(100 * century + rest) if is_year else None)


def _fraction(count: str | None, part: str) -> Decimal | None:
    parts = PARTS.get(part.lower().removesuffix("s"), 0)
    taken = _sum(count or "") or 1
    if taken >= parts or (taken > 1 and not part.lower().endswith("s") and parts != 4):
        return None
    if not count and parts > 4:  # the fifth million
        return None
    return exactly(Fraction(taken, parts))


def _is_pronoun(text: str, one: Amount) -> bool:
    return bool(_PRONOUN.search(text, max(one.start - 12, 0), one.start) or _PRONOUN_AFTER.match(text, one.end))


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def _sum(words: str) -> int:
    return sum(VALUES.get(word, 0) for word in _words(words))
