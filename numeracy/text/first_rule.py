"""Version 1 of the reading rule. Stored runs and datastores depend on it, faults included, so it never changes."""

import re
from collections.abc import Iterator
from decimal import Decimal

from numeracy.text.locales import conventions_of
from numeracy.text.number_words import SMALL, TENS, VALUES
from numeracy.text.numerals import EXACT, in_digits, pattern_of, value_of

_CURRENCIES = "$€£¥₹"
_POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SUFFIXES = {"k": 3, "K": 3, "M": 6, "mn": 6, "mln": 6, "B": 9, "bn": 9, "bln": 9, "tn": 12}
_MONEY_SUFFIXES = _SUFFIXES | {"m": 6, "MM": 6, "b": 9, "T": 12}
_SCALE = re.compile(rf"[ \u00a0-]((?i:{'|'.join(_POWERS)}))\b|([A-Za-z]+)\b", re.ASCII)
_SIGN = re.compile(rf"(?<![\w%)\]−–-])(?:[−–-]|(?P<word>(?i:minus|negative) ))[{_CURRENCIES}]?\Z")
_DIGIT = f"(?:{'|'.join(SMALL[1:10])})"
_ORDINAL = "(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)th)"
_FRACTION = "(?:half|halves|quarters?|(?:third|(?:four|fif|six|seven|eigh|nin|ten)th)s?)"
_BELOW_100 = rf"(?:(?:{'|'.join(TENS)})(?:[- ]{_DIGIT}\b|\b(?!-{_ORDINAL}\b))|(?:{'|'.join(SMALL)})\b)"
_PRONOUN = re.compile(r"\b(?:no|any|some|every|the|this|that|which|each|other|another|last|next)[ -]$", re.IGNORECASE)
_PRONOUN_AFTER = re.compile(r"['’]s\b| (?:of|another|can|could|might|must|should|would)\b", re.IGNORECASE)


class FirstReader:
    def __init__(self, words: bool, scales: bool, signs: bool, locale: str) -> None:
        self.words, self.scales, self.signs, self.local = words, scales, signs, conventions_of(locale)
        kinds = {} if self.local.is_english else {"local": rf"(?<![A-Za-z0-9]){self.local.pattern}"}
        kinds["digits"] = f"(?ax:{pattern_of(1).pattern})"
        if words:
            large = "|".join(_POWERS if scales else ["thousand"])
            first = rf"(?:{_BELOW_100}|a(?= (?:hundred|dozen|{large})\b))"
            hundreds = rf"(?: hundred\b(?:(?: and)? {_BELOW_100}(?! hundred))?| dozen\b)?"
            decimals = rf"(?: point(?: (?:zero|{_DIGIT})\b)+)?"
            rest = rf"(?: (?:{large})\b(?:(?: and)? {_BELOW_100}{hundreds})?){{0,4}}"
            kinds["words"] = rf"(?<![\w'’])(?ai:(?>{first}{hundreds}{decimals}{rest})(?![- ]{_FRACTION}\b))(?!\w)"
        self.pattern = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in kinds.items()))

    def __call__(self, text: str) -> Iterator[tuple[int, int, str]]:
        done = 0
        for start, end, standard in self._unsigned(text):
            sign = _SIGN.search(text, max(start - 11, done), start) if self.signs else None
            if sign and (not sign["word"] or (self.words and not (done and sign.start() == done + 1))):
                start, standard = sign.start(), f"-{standard}"
            yield start, end, standard
            done = end

    def _unsigned(self, text: str) -> Iterator[tuple[int, int, str]]:
        end = 0
        while match := self.pattern.search(text, end):
            start, end = match.span()
            if match.lastgroup == "words":
                value, length = _read(match[0])
                end = start + length
                pronoun = _PRONOUN.search(text, max(start - 10, 0), start) or _PRONOUN_AFTER.match(text, end)
                if not (pronoun and text[start:end].lower() == "one"):
                    yield start, end, in_digits(value)
                continue
            standard = self.local.standard(match[0]) if match.lastgroup == "local" else match[0]
            if self.scales and (scale := _SCALE.match(text, end)) and text[start : scale.end()].lower() != "401k":
                suffixes = _MONEY_SUFFIXES if start and text[start - 1] in _CURRENCIES else _SUFFIXES
                if power := _POWERS[scale[1].lower()] if scale[1] else suffixes.get(scale[2]):
                    end, standard = scale.end(), in_digits(EXACT.scaleb(value_of(standard), power))
            yield start, end, standard


def _read(words: str) -> tuple[Decimal, int]:
    total, part, place, last, closed = Decimal(0), Decimal(0), Decimal(0), 99, 0
    for match in re.finditer("[a-z]+", words.lower()):
        if (word := match[0]) in _POWERS:
            if _POWERS[word] >= last:
                return total, closed
            last, closed = _POWERS[word], match.end()
            total, part, place = total + part.scaleb(last), Decimal(0), Decimal(0)
        elif word in ("hundred", "dozen"):
            part *= 100 if word == "hundred" else 12
        elif word == "point":
            place = Decimal("0.1")
        elif word != "and":
            part, place = part + VALUES[word] * (place or 1), place / 10
    return total + part, len(words)
