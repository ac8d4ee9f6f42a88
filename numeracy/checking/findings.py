"""What a detector is, and what it finds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args

from numeracy.checking.document import Document, Located

Kind = Literal["impossible", "arithmetic", "restated", "implausible"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # the surest first


@dataclass(frozen=True)
class Finding:
    """One numeral that looks wrong."""

    kind: Kind
    numeral: Located
    reason: str  # whole sentences, which name no place: "30 of 120 is 25%, not 40%."
    others: Sequence[Located] = ()  # the numerals that give it away; the output shows their places
    suggestion: str | None = None  # what could stand in place of `numeral.text`
    details: Mapping[str, Any] = field(default_factory=dict)  # further fields of the JSON output, such as `suspicion`

    def fields(self) -> dict[str, Any]:
        """What Python and JSON show. Every kind has every field."""
        return {
            **_fields(self.numeral),
            "kind": self.kind,
            "reason": self.reason,
            "suggestion": self.suggestion,
            "others": list(map(_fields, self.others)),
            "suspicion": None,
            "expected": None,
            "slip": None,
            "neighbours": [],
            **self.details,
        }


def _fields(numeral: Located) -> dict[str, Any]:
    return {**numeral.place._asdict(), "numeral": numeral.text, "text": numeral.marked()}


class Detector(Protocol):
    """A function, or an object that holds a model. It needs neither to sort its findings nor to honour `ignore`."""

    def __call__(self, document: Document, /) -> Iterable[Finding]: ...
