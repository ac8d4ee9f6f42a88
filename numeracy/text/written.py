"""Reads the number, or the class, that a model's text gives as its answer."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from numeracy.text.amounts import GAP, SCALE, SCALES, any_of, english
from numeracy.text.dates import MONTH
from numeracy.text.digits import CURRENCY, VULGAR
from numeracy.text.notations import Notation
from numeracy.text.number_words import PARTS, SMALL, VALUES
from numeracy.text.numerals import EXACT, NUMERAL, canonical
from numeracy.text.styles import Style

MARK = "####"  # parts a worked solution from its answer
_STYLE = Style(words=True, scales=True, signs=True)
_THOUGHT = "(?:think|thinking|thought|reasoning|scratchpad)"
_MARKUP = [  # each pattern, and the plain text that stands for it
    (rf"(?is)\A.*</{_THOUGHT}>|<{_THOUGHT}>.*", ""),  # a chat template may have opened it, and a limit cut it
    (r"\\(?:text|math)[a-z]*\{([^{}]*)\}", r"\1"),
    (r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3})", ","),
    (r"(?<=\d)(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2"),
    (r"\\(?:times|cdot)", "×"),
    (r"\\boxed ?\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>([^<]*)</answer>", r"\nAnswer: \1\2\n"),
    (r"(?<!10)\*\*|\*\*(?!-?\d)|(?<!\w)_+|_+(?!\w)|`|\\[()\[\],;!]|\\(?=[$% ])", ""),
]
_MARKER = re.compile(
    rf"(?i){MARK}|\banswer(?: to [^\n]{{1,80}}?)? (?:is|would be|will be)\b|\banswer\"? ?[:=]|\bfinal answer *\n"
)
_AT_ONCE = re.compile(rf"(?:{CURRENCY}|(?i:about|approximately|roughly|exactly|option|[a-z] ?=)|\W)*+")
_SENTENCE_END = re.compile(r"\n|[.!?]\s")
_LIST_NUMBER = re.compile(r"(?m)^[# ]*(?:Step )?\d{1,2}[.):] +(?=[^\W\d])")
_MIXED = re.compile(r"(?<![\w.,/])(\d{1,30}) (\d{1,9})/(\d{1,9})(?![.,/]?\d)")
_NUMBER_WORD = any_of([*(word for word in VALUES if word != "a"), *SCALES])
_IN_WORDS = english(
    rf"(?<![\w.,/])(?P<whole>(?:(?:\d+|{_NUMBER_WORD}){GAP}){{0,4}}?)(?P<and>(?<=\s)and{GAP})?"
    rf"(?P<count>{any_of(SMALL[1:])}|an?){GAP}(?P<part>{'|'.join(PARTS)})s?\b(?!(?:{GAP}of)?(?:{GAP}a)?{GAP}{SCALE})"
)
_OPERATOR = re.compile(r"[ %)]*[-−+*×x/÷=][ $(]*")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_STATED = re.compile(r"(?i)(?:\b(?:is|was|be|are|equals|has|have|leaves|only|just|exactly)|[:=#])\s*\Z")
_NO_PLAIN_AMOUNT = re.compile(rf"\b{MONTH}\b|[<>≤≥^√π#]|\(\W?[\d,.]+%?\)|\A[-−–] |\d[-−–]\Z")


class _Found(NamedTuple):
    start: int
    end: int
    value: Any  # None where it cannot be read


def split_answer(label: str) -> tuple[str, str]:
    """Return a label's worked solution, which may be empty, and its answer."""
    working, _, answer = label.rpartition(MARK)
    return working.strip(), answer.strip()


def read_number(output: str, notation: Notation, cut_off: bool = False) -> str | None:
    """Return the number after the last marker, or else the last number, in the one spelling of its value."""
    text = _improper(_plain(notation.restore(output)))
    numbers = _numbers(text)
    after, at_once = _after_marker(text, numbers)
    if at_once:
        answer = _result(text, after)
    elif after and not _SENTENCE_END.search(text, after[0].end, after[-1].start):
        answer = after[0]
    elif numbers and not cut_off:  # no marker, or one that opens a worked solution
        answer = numbers[-1]
    else:
        return None
    return None if answer.value is None or (cut_off and not _is_over(text, answer)) else _spelt(answer.value)


def read_choice(output: str, wordings: Sequence[Sequence[str]], cut_off: bool = False) -> int | None:
    """Return the index of the one class that a text names, after its last marker if it has one."""
    text = _plain(output)
    named = _named(text, wordings)
    after, at_once = _after_marker(text, named)
    if cut_off and not (at_once and _is_over(text, after[0])):
        return None
    if at_once:
        hedged = after[1:] and re.fullmatch(r"\W*(?:or|and|/)\W*|, ", text[after[0].end : after[1].start])
        after = after[: 2 if hedged else 1]
    elif not after and named and text.strip().partition("\n")[0].strip(". ") == text[slice(*named[0][:2])]:
        after = named[:1]  # it has the first line to itself
    chosen = {found.value for found in after or named}
    return chosen.pop() if len(chosen) == 1 else None


def is_one_number(answer: str) -> bool:
    """Tell whether a known answer has one reading. A date, a range, `1.234,5` and `(500)` have not."""
    if NUMERAL.fullmatch(answer):
        return True
    numbers = _numbers(_improper(_plain(answer)))
    return len(numbers) == 1 and numbers[0].value is not None and not _NO_PLAIN_AMOUNT.search(answer)


def exact_value(number: str) -> Fraction:
    """Return the value of what `read_number` gave, however many digits it has."""
    above, _, below = number.partition("/")
    return Fraction(Decimal(above)) / Fraction(Decimal(below or 1))


def _spelt(value: Fraction) -> str:
    places = value.denominator.bit_length()
    if (shifted := value * 10**places).denominator == 1:
        return canonical(f"{EXACT.scaleb(shifted.numerator, -places):f}")
    return f"{Decimal(value.numerator):f}/{Decimal(value.denominator):f}"


def _plain(text: str) -> str:
    """Drop a model's thoughts, its Markdown and LaTeX, and the numbers of its steps."""
    for pattern, replacement in _MARKUP:
        text = re.sub(pattern, replacement, text)
    return _LIST_NUMBER.sub("", text) if len(_LIST_NUMBER.findall(text)) > 1 else text


def _after_marker(text: str, found: list[_Found]) -> tuple[list[_Found], bool]:
    """Return what follows the last marker that anything follows, and whether it does so at once."""
    for marker in reversed(list(_MARKER.finditer(text, 0, found[-1].start if found else 0))):
        after = [one for one in found if one.start >= marker.end()]
        at_once = bool(_AT_ONCE.fullmatch(text, marker.end(), after[0].start))
        if at_once or marker[0] != MARK:  # which otherwise starts a heading
            return after, at_once
    return [], False


def _is_over(text: str, answer: _Found) -> bool:
    """Tell whether a text that was cut had finished its answer: `12.` and `12 mil` may go on."""
    rest, goes_on = text[answer.end :], (*SCALES, *SMALL, "and", "point", "or", "x")
    words = re.findall(r"[^\W\d]+", rest.lower())
    return bool(_SENTENCE_END.search(rest)) or any(not any(more.startswith(w) for more in goes_on) for w in words)


def _result(text: str, numbers: list[_Found]) -> _Found:
    """Return the first number, unless it starts a sum such as `3 + 4 = 7`."""
    result = numbers[0]
    for left, right in pairwise(numbers):
        if not (operator := _OPERATOR.fullmatch(text, left.end, right.start)):
            break
        result = right if "=" in operator[0] else numbers[0]
    return result


def _numbers(text: str) -> list[_Found]:
    """List a text's numbers. Ordinals count only where there is no other, and `one` only where it is stated."""
    read = [_Found(numeral.start, numeral.end, Fraction(numeral.value)) for numeral in _STYLE.find(text)]
    covered = {at for start, end, _ in read for at in range(start, end)}
    unread = [_Found(*found.span(), None) for found in NUMERAL.finditer(text) if found.start() not in covered]
    numbers: list[_Found] = []
    for found in sorted(read + unread):
        written = text[found.start : found.end].lower()
        if numbers and text[numbers[-1].end : found.start] in ("/", " / "):
            numbers[-1] = _divided(text, numbers[-1], found)
        elif written != "one" or len(text.split()) < 3 or _STATED.search(text, max(found.start - 12, 0), found.start):
            numbers.append(found)
    return [found for found in numbers if not _ORDINAL.match(text, found.end)] or numbers


def _divided(text: str, above: _Found, below: _Found) -> _Found:
    is_fraction = above.value is not None and below.value and "/" not in text[above.start : above.end]  # no date
    return _Found(above.start, below.end, above.value / below.value if is_fraction else None)


def _improper(text: str) -> str:
    """Write `1⅓`, `1 1/3` and `one and a third` as `4/3`, which no decimal equals."""
    text = _IN_WORDS.sub(_in_figures, text)
    text = re.sub(rf"(?<=\d)(?={VULGAR})", " ", text)
    text = re.sub(VULGAR, lambda found: unicodedata.normalize("NFKC", found[0]), text).replace("⁄", "/")

    def joined(found: re.Match[str]) -> str:
        whole, above, below = map(int, found.groups())
        return f"{whole * below + above}/{below}" if above < below else found[0]

    return _MIXED.sub(joined, text)


def _in_figures(found: re.Match[str]) -> str:
    """Write a fraction in words as `2/3` or `1 2/3`. `A third` alone may be an ordinal, and stays as it is."""
    above, below = VALUES.get(count := found["count"].lower(), 1), PARTS[found["part"].lower()]
    if above >= below:  # five quarters are coins
        return found[0]
    if not found["whole"] and count in SMALL:
        return f"{found['and'] or ''}{above}/{below}"
    wholes = [] if re.search(SCALE, found["whole"].lower()) else _STYLE.find(found["whole"])
    return f"{wholes[0].standard} {above}/{below}" if found["and"] and len(wholes) == 1 else found[0]


def _named(text: str, wordings: Sequence[Sequence[str]]) -> list[_Found]:
    """List the wordings in a text, but for those after `not` and those that two classes share."""
    classes: dict[str, int | None] = {}
    for index, own in enumerate(wordings):
        for words in filter(None, (_plain(wording).lower().strip(". ").split() for wording in own)):
            patterns = [r"\s+".join(map(re.escape, words))]
            if letter := re.fullmatch(r"\((\w)\)", words[0] * (len(words) == 1)):  # `A.` and `a)`, but no article
                patterns.append(rf"{letter[1]}(?=[.):]| *$)")
            classes |= {pattern: index if classes.get(pattern, index) == index else None for pattern in patterns}
    hits = [
        _Found(*found.span(), index)
        for pattern, index in classes.items()
        for found in re.finditer(rf"(?im)(?<![\w'’-])(?<!\d[.,]){pattern}(?!\w|(?<=\d)[.,]\d)", text)
    ]
    named: list[_Found] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if not named or hit.end > named[-1].end:
            named.append(hit)
    return [hit for hit in named if hit.value is not None and not text[: hit.start].lower().endswith(("not ", "n't "))]
