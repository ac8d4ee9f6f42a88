"""Numerals as people write them, rewritten in the one form that the rest of the pipeline reads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from numeracy.errors import UserError
from numeracy.text import number_words
from numeracy.text.numerals import EXACT, RULE, canonical, pattern_of, value_of

CURRENCIES = "$€£¥₹"
_SUFFIXES = {"k": 3, "K": 3, "M": 6, "mn": 6, "mln": 6, "B": 9, "bn": 9, "bln": 9, "tn": 12}
_MONEY_SUFFIXES = {"m": 6, "MM": 6, "b": 9, "T": 12}  # otherwise metres, bytes or teslas
_SCALE = re.compile(rf"[ \u00a0-]((?i:{'|'.join(number_words.POWERS)}))\b|([A-Za-z]+)\b", re.ASCII)
# A hyphen after a word, a number or another hyphen joins; it is no sign.
_SIGN = re.compile(rf"(?<![\w%)\]−–-])(?:[−–-]|(?P<word>(?i:minus|negative) ))(?P<currency>[{CURRENCIES}]?)\Z")
_SPACES, _APOSTROPHES = " \u00a0\u202f\u2009", "'’"


class Written(NamedTuple):
    """A numeral's span and `text` as it stands, and its `standard` form: `3.5 million` and `3,500,000`."""

    start: int
    end: int
    text: str
    standard: str

    @property
    def value(self) -> Decimal:
        return value_of(self.standard)


@dataclass(frozen=True)
class Style:
    """What counts as a numeral. The default is the papers' rule, which `find_numerals` follows."""

    words: bool = False
    scales: bool = False
    signs: bool = False
    locale: str = "en"
    rule: int = RULE  # an earlier one reads as the release that stored a run did

    def __post_init__(self) -> None:
        self._pattern  # noqa: B018  # an unknown locale is reported at once

    @property
    def is_plain(self) -> bool:
        """Whether this is the papers' rule, of any version."""
        return self == Style(rule=self.rule)

    @cached_property
    def _symbols(self) -> tuple[str, str, int]:
        """The decimal mark, the marks between groups, and the digits in a group but the last."""
        if self.locale == "en":
            return ".", ",", 3
        from babel import Locale, UnknownLocaleError, numbers

        try:
            locale = Locale.parse(self.locale.replace("-", "_"))
        except (UnknownLocaleError, ValueError):
            raise UserError(f"Unknown locale '{self.locale}'. Write one such as en, de, fr, de_CH or en_IN.") from None
        group = numbers.get_group_symbol(locale)
        marks = next((alike for alike in (_SPACES, _APOSTROPHES) if group in alike), group)
        return numbers.get_decimal_symbol(locale), marks, locale.decimal_formats[None].grouping[1]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Digits that do not fit the locale, such as `3.5` in German, are read the English way."""
        decimal, marks, size = self._symbols
        grouped = rf"[1-9][0-9]{{0,{size - 1}}}(?:[{marks}][0-9]{{{size}}})*[{marks}][0-9]{{3}}"
        local = rf"(?<![A-Za-z0-9])(?<![0-9][.,])(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]+)?(?![.,]?[0-9])"
        kinds = {"local": local} if self._symbols != (".", ",", 3) else {}
        kinds["digits"] = f"(?ax:{pattern_of(self.rule).pattern})"
        if self.words:
            kinds["words"] = number_words.pattern(self.scales)
        return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in kinds.items()))

    def find(self, text: str) -> list[Written]:
        """Every numeral of `text`, in order."""
        found: list[Written] = []
        for start, end, standard in self._unsigned(text):
            reach = max(start - 11, found[-1].end if found else 0)
            sign = _SIGN.search(text, reach, start) if self.signs else None
            # In `five minus two` the word subtracts.
            if sign and (not sign["word"] or (self.words and not (found and sign.start() == found[-1].end + 1))):
                start, standard = sign.start(), f"-{standard}"
            found.append(Written(start, end, text[start:end], standard))
        return found

    def occurs_in(self, text: str) -> bool:
        return any(self._unsigned(text)) if self.words else bool(pattern_of(self.rule).search(text))

    def _unsigned(self, text: str) -> Iterator[tuple[int, int, str]]:
        position = 0
        while match := self._pattern.search(text, position):
            start, position = match.span()
            if match.lastgroup == "words":
                value, length = number_words.read(match[0])
                position = start + length
                if not number_words.is_pronoun(text, start, position):
                    yield start, position, _in_digits(value)
                continue
            standard = self._from_local(match[0]) if match.lastgroup == "local" else match[0]
            if self.scales and (scale := _SCALE.match(text, position)) and (power := _power(scale, text, start)):
                position, standard = scale.end(), _in_digits(EXACT.scaleb(value_of(standard), power))
            yield start, position, standard

    def _from_local(self, written: str) -> str:
        whole, mark, fraction = written.partition(self._symbols[0])
        whole = whole if whole.isdigit() else f"{Decimal(re.sub('[^0-9]', '', whole)):,f}"
        return f"{whole}.{fraction}" if mark else whole

    def standardise(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        """`text` with its numerals in their standard form, and the span there of each one that `find` gives."""
        if self.is_plain:
            return text, [match.span() for match in pattern_of(self.rule).finditer(text)]
        return self.rewrite(text, self.find(text), 0, len(text))

    @staticmethod
    def rewrite(text: str, numerals: list[Written], first: int, last: int) -> tuple[str, list[tuple[int, int]]]:
        """`standardise` for `text[first:last]`, whose numerals were found in the whole text."""
        parts, spans, done, length = [], [], first, 0
        for start, end, written, standard in numerals:
            before = text[done:start] + "".join(sign for sign in CURRENCIES if sign in written)  # -$5 becomes $-5
            spans.append((length + len(before), length + len(before) + len(standard)))
            parts += [before, standard]
            done, length = end, spans[-1][1]
        return "".join([*parts, text[done:last]]), spans


PAPERS = Style()


def _power(scale: re.Match[str], text: str, start: int) -> int:
    if scale[1]:
        return number_words.POWERS[scale[1].lower()]
    if text[start : scale.end()].lower() == "401k":  # a pension plan
        return 0
    is_money = start > 0 and text[start - 1] in CURRENCIES
    return (_SUFFIXES | _MONEY_SUFFIXES if is_money else _SUFFIXES).get(scale[2], 0)


def _in_digits(value: Decimal) -> str:
    return format(Decimal(canonical(f"{value:f}")), ",f" if value >= 10_000 else "f")
