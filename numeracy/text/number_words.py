"""English cardinals in words, such as `twenty-one` and `two hundred and five`."""

import re
from decimal import Decimal

_SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {"a": 1} | {word: n for n, word in enumerate(_SMALL)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}

_DIGIT = f"(?:{'|'.join(_SMALL[1:10])})"
_ORDINAL = "(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)th)"
_FRACTION = "(?:half|halves|quarters?|(?:third|(?:four|fif|six|seven|eigh|nin|ten)th)s?)"
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ]{_DIGIT}\b|\b(?!-{_ORDINAL}\b))|(?:{'|'.join(_SMALL)})\b)"
# Where `one` is a pronoun.
_PRONOUN = re.compile(r"\b(?:no|any|some|every|the|this|that|which|each|other|another|last|next)[ -]$", re.IGNORECASE)
_PRONOUN_AFTER = re.compile(r"['’]s\b| (?:of|another|can|could|might|must|should|would)\b", re.IGNORECASE)


def pattern(scales: bool) -> str:
    """Without `scales`, a word above `thousand` stays outside the numeral, as it does after digits."""
    large = "|".join(POWERS if scales else ["thousand"])
    first = rf"(?:{_BELOW_100}|a(?= (?:hundred|dozen|{large})\b))"
    hundreds = rf"(?: hundred\b(?:(?: and)? {_BELOW_100}(?! hundred))?| dozen\b)?"
    decimals = rf"(?: point(?: (?:zero|{_DIGIT})\b)+)?"
    rest = rf"(?: (?:{large})\b(?:(?: and)? {_BELOW_100}{hundreds})?){{0,4}}"
    return rf"(?<![\w'’])(?ai:(?>{first}{hundreds}{decimals}{rest})(?![- ]{_FRACTION}\b))(?!\w)"


def is_pronoun(text: str, start: int, end: int) -> bool:
    return text[start:end].lower() == "one" and bool(
        _PRONOUN.search(text, max(start - 10, 0), start) or _PRONOUN_AFTER.match(text, end)
    )


def read(words: str) -> tuple[Decimal, int]:
    """The value of a match of `pattern`, and how much of it is one number: scales fall within one.

    So `two thousand and three thousand` ends after its first `thousand`.
    """
    total, part, place, last, closed = Decimal(0), Decimal(0), Decimal(0), 99, 0
    for match in re.finditer("[a-z]+", words.lower()):
        if (word := match[0]) in POWERS:
            if POWERS[word] >= last:
                return total, closed
            last, closed = POWERS[word], match.end()
            total, part, place = total + part.scaleb(last), Decimal(0), Decimal(0)
        elif word in ("hundred", "dozen"):
            part *= 100 if word == "hundred" else 12
        elif word == "point":
            place = Decimal("0.1")
        elif word != "and":
            part, place = part + _VALUES[word] * (place or 1), place / 10
    return total + part, len(words)
