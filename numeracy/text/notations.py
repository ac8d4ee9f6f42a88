"""Notations rewrite the numerals of a text and leave the rest alone (Chen et al., section 4.1)."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal
from itertools import product, zip_longest
from typing import Any

from numeracy.errors import UserError, did_you_mean
from numeracy.system.plugins import import_object, is_import_path
from numeracy.text.numerals import EXACT, NUMERAL, Numeral, canonical
from numeracy.text.styles import Style


class Notation:
    """Subclass this and override `rewrite`. `tokens` are added to the model's vocabulary."""

    tokens: tuple[str, ...] = ()

    def rewrite(self, numeral: Numeral) -> str:
        raise NotImplementedError

    def traits(self, token: str) -> dict[str, float]:
        """Return a new token's first embedding, as its length along each of some named, fixed directions."""
        return {}

    def restore(self, text: str) -> str:
        """Write the numerals of a model's output plainly again. Forms such as `1,234` and `1.2E+03` need nothing."""
        return text

    def __call__(self, text: str) -> str:
        return NUMERAL.sub(lambda match: self._checked(Numeral(match.start(), match.end(), match[0])), text)

    def _checked(self, numeral: Numeral) -> str:
        written = self.rewrite(numeral)
        if not isinstance(written, str):
            raise UserError(f"The notation turned '{numeral.text}' into {written!r}. It must return a str.")
        return written

    def with_spans(self, text: str, spans: Iterable[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
        """Return the reframed text, and where each of `spans` went. A span that cuts a numeral grows to hold it."""
        before: list[tuple[int, int]] = []
        after: list[tuple[int, int]] = []
        shift = 0

        def replace(match: re.Match[str]) -> str:
            nonlocal shift
            start, end = match.span()
            written = self._checked(Numeral(start, end, match.group()))
            before.append((start, end))
            after.append((start + shift, start + shift + len(written)))
            shift += len(written) - (end - start)
            return written

        def move(position: int, side: int) -> int:
            at = bisect_left(before, (position, 0)) - 1  # the last numeral that starts before it
            if at < 0:
                return position
            return after[at][side] if position < before[at][1] else position + after[at][1] - before[at][1]

        reframed = NUMERAL.sub(replace, text)
        return reframed, [(move(start, 0), move(end, 1)) for start, end in spans]


class Original(Notation):
    def rewrite(self, numeral: Numeral) -> str:
        return numeral.text

    def __call__(self, text: str) -> str:
        return text


class Digit(Notation):
    """`67,000` becomes `6 7 , 0 0 0`."""

    _SPACED = re.compile(r"(?:(?<![^\s$(-])\.|(?<!\d)(?<!\d[.,])\d)(?: (?:[.,] )?\d(?![.,]?\d))+")

    def rewrite(self, numeral: Numeral) -> str:
        return " ".join(numeral.text)

    def restore(self, text: str) -> str:
        return self._SPACED.sub(lambda found: found[0].replace(" ", ""), text)


class Scientific(Notation):
    """`147702` becomes `1.4770200000E+05`: ten decimals, rounded half to even."""

    _CONTEXT = Context(prec=11, rounding=ROUND_HALF_EVEN, Emin=MIN_EMIN, Emax=MAX_EMAX)

    def rewrite(self, numeral: Numeral) -> str:
        rounded = self._CONTEXT.plus(numeral.value)
        digits = "".join(map(str, rounded.as_tuple().digits)).ljust(11, "0")
        return f"{digits[0]}.{digits[1:]}E{rounded.adjusted() if rounded else 0:+03d}"


class LinedUp(Notation):
    """One token for each place: `4.5` becomes `[0:4][-1:5]`.

    A numeral that follows another is set under it, as in a written sum: `4.5 or 12` becomes
    `[#] or [++][1:01][0:42][-1:50]`. `[++]` has both signs. Nothing says which digit is larger.
    Around a mask every numeral stands alone, or the next one would show the masked digits.
    """

    PLACES, DIGITS = range(-6, 16), "0123456789"
    tokens = (
        "[#]",
        *(f"[{above}{own}]" for above, own in product("+-", "+-")),
        *(f"[{place}:{above}{own}]" for place, above, own in product(PLACES, ["", *DIGITS], DIGITS)),
    )
    _SIGNED = Style(signs=True)
    _COLUMNS = r"(?:\[(?P<above>[+-])(?P<own>[+-])\] ?)?(?P<places>(?: ?\[-?\d\d?:\d\d?\])+)"

    def _by_place(self, written: str) -> dict[int, str]:
        """Return the digit at each place, or nothing if a place has no token: such a numeral stays as it is."""
        whole, _, fraction = written.lstrip("-").replace(",", "").partition(".")
        if len(whole) > self.PLACES.stop or -len(fraction) < self.PLACES.start:
            return {}
        return {len(whole) - 1 - index: digit for index, digit in enumerate(whole + fraction)}

    def rewrite(self, numeral: Numeral) -> str:
        return "".join(f"[{place}:{digit}]" for place, digit in self._by_place(numeral.text).items()) or numeral.text

    def __call__(self, text: str) -> str:
        parts, done, above, above_sign = [], 0, dict[int, str](), "+"
        numerals = self._SIGNED.find(text)
        for (start, end, written, standard), below in zip_longest(numerals, numerals[1:]):
            own, sign = self._by_place(standard), "-" if standard[0] == "-" else "+"
            currency = written.strip("-−–0123456789.,")
            if above and own:
                places = sorted({*above, *own}, reverse=True)
                columns = "".join(f"[{place}:{above.get(place, 0)}{own.get(place, 0)}]" for place in places)
                parts += [text[done:start], currency, f"[{above_sign}{sign}]{columns}"]
            elif own and below and self._by_place(below.standard):
                parts += [text[done:start], currency, "[#]"]
            else:
                parts += [text[done:start], super().__call__(written)]
            done, above, above_sign = end, own, sign
        return "".join([*parts, text[done:]])

    def restore(self, text: str) -> str:
        return re.sub(self._COLUMNS, self._row, re.sub(rf"\[#\](?=[^\[]*{self._COLUMNS})", self._row, text))

    @staticmethod
    def _row(found: re.Match[str]) -> str:
        """Read the lower row of some columns, or the upper one for the `[#]` that comes before them."""
        row, sign = (0, found["above"]) if found[0] == "[#]" else (-1, found["own"])
        digits = [(place, column[row]) for place, column in re.findall(r"(-?\d+):(\d+)", found["places"])]
        return " " * found[0].startswith(" ") + "-" * (sign == "-") + _from_places(digits)

    def traits(self, token: str) -> dict[str, float]:
        """Give all tokens shared directions for place and digits, so a place that training never shows has them too."""
        place, _, digits = token[1:-1].partition(":")
        if not digits:
            return {token: 1.5}
        traits = {f"{len(digits)} rows": 1.0, "place": (int(place) - 4) / 5}
        for row, digit in enumerate(digits):
            traits |= {f"row {row}": (int(digit) - 4.5) / 3, f"row {row} is {digit}": 0.5}
        return traits


class NumeroLogic(Notation):
    """The count of digits goes first (Schwartz et al. 2024): `42` becomes `{2:42}`, and `3.14` `{1.2:3.14}`."""

    def rewrite(self, numeral: Numeral) -> str:
        digits = numeral.text.replace(",", "")
        return f"{{{'.'.join(str(len(part)) for part in digits.split('.'))}:{digits}}}"

    def restore(self, text: str) -> str:
        return re.sub(r"\{\d+(?:\.\d+)?:(\d*\.?\d+)\}", r"\1", text)


class RightToLeft(Notation):
    """Commas make a tokenizer group digits in threes from the right (Singh and Strouse 2024): `1,234,567`."""

    def rewrite(self, numeral: Numeral) -> str:
        whole, point, fraction = numeral.text.replace(",", "").partition(".")
        groups = [whole[max(end - 3, 0) : end] for end in range(len(whole), 0, -3)]
        return ",".join(reversed(groups)) + point + fraction


class TenE(Notation):
    """Each digit with its place (Nogueira et al. 2021): `83.2` becomes `8 10e1 3 10e0 2 10e-1`."""

    def rewrite(self, numeral: Numeral) -> str:
        whole, _, fraction = numeral.text.replace(",", "").partition(".")
        return " ".join(f"{digit} 10e{len(whole) - 1 - at}" for at, digit in enumerate(whole + fraction))

    def restore(self, text: str) -> str:
        def plainly(found: re.Match[str]) -> str:
            return _from_places((place, digit) for digit, place in re.findall(r"(\d) 10e(-?\d+)", found[0]))

        return re.sub(r"(?<!\d)\d 10e-?\d{1,3}(?: \d 10e-?\d{1,3})*(?!\d)", plainly, text)


def _from_places(digits: Iterable[tuple[str, str]]) -> str:
    """Write places and their digits as a numeral. A place that does not fall starts another."""
    values, last = list[Decimal](), None
    for place, digit in digits:
        before = values.pop() if last is not None and int(place) < last else 0
        values.append(EXACT.add(before, EXACT.scaleb(int(digit), last := int(place))))
    return "; ".join(canonical(f"{value:f}") for value in values)


class Placeholder(Notation):
    """One token for every numeral. A number embedding gives it the value; without one, the model is blind to it."""

    tokens = ("[#NUM]",)

    def rewrite(self, numeral: Numeral) -> str:
        return self.tokens[0]


class _Function(Notation):
    def __init__(self, function: Callable[[Numeral], str]) -> None:
        self.function = function
        self.tokens = tuple(getattr(function, "tokens", ()))

    def rewrite(self, numeral: Numeral) -> str:
        return self.function(numeral)


PLACEHOLDER = "placeholder"
NOTATIONS: dict[str, Notation] = {
    "original": Original(),
    "digit": Digit(),
    "scientific": Scientific(),
    "columns": LinedUp(),
    "numerologic": NumeroLogic(),
    "right_to_left": RightToLeft(),
    "10e": TenE(),
    PLACEHOLDER: Placeholder(),
}


def get_notation(notation: str | Notation) -> Notation:
    """Return a built-in notation by name, or the user's by import path: a `Notation`, or a function of a numeral."""
    if isinstance(notation, Notation):
        return notation
    if notation in NOTATIONS:
        return NOTATIONS[notation]
    if not is_import_path(notation):
        raise UserError(
            f"Unknown notation '{notation}'.{did_you_mean(notation, NOTATIONS)} "
            f"Choose from {', '.join(NOTATIONS)}, or give the import path of your own."
        )
    return as_notation(import_object(notation, "notation"), notation)


def as_notation(found: Any, name: str) -> Notation:
    """Make a notation of the class, instance or function that `name` imports."""
    if isinstance(found, type):
        found = found() if issubclass(found, Notation) else None
    if isinstance(found, Notation):
        return found
    if not callable(found):
        raise UserError(
            f"'{name}' is not a notation. Name a subclass of numeracy.Notation, "
            "or a function that takes a numeral and returns its new text."
        )
    return _Function(found)


def reframe(text: str, notation: str | Notation) -> str:
    """Return `text` with every numeral written in `notation`."""
    return get_notation(notation)(text)
