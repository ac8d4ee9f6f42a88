"""A file of accepted findings, which are then reported no more."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from numeracy.checking.findings import Finding
from numeracy.errors import UserError
from numeracy.system.storage import fingerprint, read_versioned, write_json

FORMAT = 1
_REACH = 80  # characters on each side
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z\"“(])")
_FIELDS = ("file", "kind", "numeral", "fingerprint")


def fingerprint_of(finding: Finding) -> str:
    """Of the sentence, a cell's headings, and the values that gave the numeral away, but of no place."""
    numeral, block = finding.numeral, finding.numeral.block
    before = _SENTENCE_END.split(block.text[max(numeral.start - _REACH, 0) : numeral.end])[-1]
    after = _SENTENCE_END.split(block.text[numeral.end : numeral.end + _REACH])[0]
    others = sorted({other.standard for other in finding.others})
    return fingerprint(finding.kind, before, after, block.row_heading, block.column_heading, others)[:16]


class Baseline:
    """Files are named from the baseline's own folder, so that it works from any other, and in any checkout."""

    def __init__(self, path: Path, may_be_new: bool = False) -> None:
        self.path, self._entries = path, dict[str, list[tuple[str, ...]]]()
        if not path.exists() and not may_be_new:
            raise UserError(f"baseline={path} does not exist. Add accept=true to write today's findings to it.")
        try:
            for entry in read_versioned(path, FORMAT)["accepted"] if path.exists() else []:
                file, *rest = (str(entry[key]) for key in _FIELDS)
                self._entries.setdefault(file, []).append(tuple(rest))
        except (KeyError, TypeError):
            raise UserError(f"{path} is not a baseline. Name another file, and add accept=true to write it.") from None

    def new_among(self, findings: Iterable[Finding], file: str) -> list[Finding]:
        """An entry accepts one finding, so a copy of an accepted mistake is new."""
        left, new = Counter(self._entries.get(self._named(file), [])), []
        for finding in findings:
            left[entry := _entry(finding)] -= 1
            new += [finding] if left[entry] < 0 else []
        return new

    def accept(self, findings: Iterable[Finding], file: str, kinds: Sequence[str]) -> None:
        """Replace this file's entries of the kinds that were looked for."""
        name = self._named(file)
        kept = [entry for entry in self._entries.get(name, []) if entry[0] not in kinds]
        self._entries[name] = kept + list(map(_entry, findings))

    def save(self) -> None:
        rows = sorted((file, *entry) for file, entries in self._entries.items() for entry in entries)
        write_json(self.path, {"format": FORMAT, "accepted": [dict(zip(_FIELDS, row, strict=True)) for row in rows]})

    def _named(self, file: str) -> str:
        relative = os.path.relpath(Path(file).expanduser().resolve(), self.path.resolve().parent)
        return Path(relative).as_posix().encode(errors="replace").decode()


def _entry(finding: Finding) -> tuple[str, ...]:
    return finding.kind, finding.numeral.text, fingerprint_of(finding)
