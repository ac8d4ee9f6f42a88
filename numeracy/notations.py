"""Notations rewrite the numerals of a text and leave the rest alone (Chen et al., section 4.1)."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context

from numeracy.errors import UserError, did_you_mean
from numeracy.numerals import NUMERAL, Numeral
from numeracy.plugins import import_object, is_import_path


class Notation:
    """Subclass this and override `rewrite`. `tokens` are added to the model's vocabulary."""

    tokens: tuple[str, ...] = ()

    def rewrite(self, numeral: Numeral) -> str:
        raise NotImplementedError

    def __call__(self, text: str) -> str:
        return NUMERAL.sub(lambda match: self._checked(Numeral(match.start(), match.end(), match[0])), text)

    def _checked(self, numeral: Numeral) -> str:
        written = self.rewrite(numeral)
        if not isinstance(written, str):
            raise UserError(f"The notation turned '{numeral.text}' into {written!r}. It must return a str.")
        return written

    def with_spans(self, text: str, spans: Iterable[tuple[int, int]]) -> tuple[str, list[tuple[int, int]]]:
        """The reframed text, and where each of `spans` went. A span that cuts a numeral grows to hold it."""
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

    def rewrite(self, numeral: Numeral) -> str:
        return " ".join(numeral.text)


class Scientific(Notation):
    """`147702` becomes `1.4770200000E+05`: ten decimals, rounded half to even."""

    _CONTEXT = Context(prec=11, rounding=ROUND_HALF_EVEN, Emin=MIN_EMIN, Emax=MAX_EMAX)

    def rewrite(self, numeral: Numeral) -> str:
        rounded = self._CONTEXT.plus(numeral.value)
        digits = "".join(map(str, rounded.as_tuple().digits)).ljust(11, "0")
        return f"{digits[0]}.{digits[1:]}E{rounded.adjusted() if rounded else 0:+03d}"


class _Function(Notation):
    def __init__(self, function: Callable[[Numeral], str]) -> None:
        self.function = function
        self.tokens = tuple(getattr(function, "tokens", ()))

    def rewrite(self, numeral: Numeral) -> str:
        return self.function(numeral)


NOTATIONS: dict[str, Notation] = {"original": Original(), "digit": Digit(), "scientific": Scientific()}


def get_notation(notation: str | Notation) -> Notation:
    """A built-in notation by name, or the user's by import path: a `Notation`, or a function of a numeral."""
    if isinstance(notation, Notation):
        return notation
    if notation in NOTATIONS:
        return NOTATIONS[notation]
    if not is_import_path(notation):
        raise UserError(
            f"Unknown notation '{notation}'.{did_you_mean(notation, NOTATIONS)} "
            f"Choose from {', '.join(NOTATIONS)}, or give the import path of your own."
        )
    found = import_object(notation, "notation")
    if isinstance(found, type):
        found = found() if issubclass(found, Notation) else None
    if isinstance(found, Notation):
        return found
    if not callable(found):
        raise UserError(
            f"'{notation}' is not a notation. Name a subclass of numeracy.Notation, "
            "or a function that takes a numeral and returns its new text."
        )
    return _Function(found)


def reframe(text: str, notation: str | Notation) -> str:
    """`text` with every numeral written in `notation`."""
    return get_notation(notation)(text)
