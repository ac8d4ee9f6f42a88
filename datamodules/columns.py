"""The usual names of columns, and the rows of the labelled tasks."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from numeracy.datamodules.files import whole_rows
from numeracy.datamodules.labels import HIDDEN, NO_LABEL
from numeracy.errors import UserError
from numeracy.readers import Column, Row
from numeracy.system.terminal import warn
from numeracy.text.examples import PLACEHOLDER, Example, as_pair
from numeracy.text.numerals import NUMERAL, magnitude

TEXT = Column(("text", "passage", "sentence", "tweet", "comment", "title", "headline", "body", "content", "abstract"))
GROUPING = {
    "group": Column(("group",), required=False),
    "date": Column(("date", "publish_date", "timestamp", "created_at"), required=False),
}
NLI = {
    "premise": Column(("statement1", "sentence1", "premise", "text1", "text_a")),
    "hypothesis": Column(("statement2", "sentence2", "hypothesis", "text2", "text_b")),
    "label": Column(("answer", "gold_label", "label", "class", "target")),
    **GROUPING,
}
QUESTIONS = {
    "question": Column(("question",)),
    "option1": Column(("option1", "option 1", "option a", "choice1", "choice 1")),
    "option2": Column(("option2", "option 2", "option b", "choice2", "choice 2")),
    "label": Column(("answer", "label", "gold_label", "correct")),
    **GROUPING,
}
QUANTITIES = {
    "text": Column(TEXT.names, required=False),
    **{role: Column((role,), required=False) for role in ("masked", "number", "offset", "length")},
    "label": Column(("magnitude", "label"), required=False),
    **GROUPING,
}
OPTIONS = ["option 1", "option 2"]


def tidy(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def read_pairs(path: Path, chosen: Mapping[str, str], allowed: tuple[str, ...] = ()) -> list[Example]:
    examples = []
    for place, cells in whole_rows(path, NLI, chosen):
        label = tidy(cells["label"])
        if allowed and label not in (*allowed, *NO_LABEL, HIDDEN):
            raise UserError(f"{path}, {place}: the label '{cells['label']}' is not one of {', '.join(allowed)}.")
        examples.append(Example(cells["premise"].strip(), label, cells["hypothesis"].strip(), None, *_grouping(cells)))
    return examples


def question(path: Path, row: Row) -> Example:
    """The answer may be `Option 1`, `1`, `A`, or the option's own text."""
    cells = row.cells
    options = [cells["option1"].strip(), cells["option2"].strip()]
    answer = tidy(cells["label"])
    meant = {
        label
        for label, letter, text in zip(OPTIONS, "ab", options, strict=True)
        if answer.replace(" ", "").removesuffix(".0") in (label[-1], letter, f"option{label[-1]}", f"option{letter}")
        or answer == tidy(text)
    }
    if not meant and answer in (*NO_LABEL, HIDDEN):
        meant = {""}
    if len(meant) != 1:
        raise UserError(
            f"{path}, {row.place}: the answer '{cells['label']}' names "
            f"{'both options' if meant else 'neither option'}. Write Option 1 or Option 2."
        )
    return Example(cells["question"].strip(), meant.pop(), as_pair(*options), None, *_grouping(cells))


class Unmarked(ValueError):
    """The published files have a few rows whose offset misses the numeral, or cuts it."""


def read_quantities(path: Path, chosen: Mapping[str, str]) -> list[Example]:
    """Rows that mark one numeral, by `offset` and `length` or as `[Num]` in a `masked` copy of the text."""
    examples, unmarked = [], []
    for place, cells in whole_rows(path, QUANTITIES, chosen):
        try:
            text, span = _marked(cells)
            examples.append(Example(text, _magnitude(cells, text[span[0] : span[1]]), "", span, *_grouping(cells)))
        except Unmarked as error:
            unmarked.append(f"{path}, {place}: {error}")
        except ValueError as error:
            raise UserError(f"{path}, {place}: {error}") from None
    if len(unmarked) > len(examples):  # then the offsets mean something else
        raise UserError(unmarked[0])
    if unmarked:
        warn(f"{len(unmarked):,} of {len(unmarked) + len(examples):,} rows are left out. The first is {unmarked[0]}")
    return examples


def _marked(cells: Mapping[str, str]) -> tuple[str, tuple[int, int]]:
    text, number = cells["text"], cells["number"].strip()
    if not text.strip() and not cells["masked"].strip():
        raise ValueError(
            "the row has no text. Fill it in, or set data.columns.text. Numeracy-600K's own copy of the comments "
            "is distributed without text: point data.path at Quantitative 101's QP folder."
        )
    offset, length = (cells[role].strip().removesuffix(".0") for role in ("offset", "length"))
    if offset.isdecimal() and length.isdecimal():
        start, end = int(offset), int(offset) + int(length)
        # The offset is trusted only if it is seen to hit the answer: otherwise the answer would stay visible.
        for candidate in (text, text.strip()):
            found = candidate[start:end]
            cuts_digits = candidate[start - 1 : start].isdigit() or candidate[end : end + 1].isdigit()
            if NUMERAL.fullmatch(found.strip("+-.,")) and not cuts_digits and _same_number(number, found):
                return candidate, (start, end)
    shown = cells["masked"] or text
    marks = list(PLACEHOLDER.finditer(shown))
    if len(marks) != 1:
        raise Unmarked(
            f"its offset and length mark no numeral, and it has {len(marks)} [Num] placeholders, not one. "
            "For text with no marked numeral, use data=text."
        )
    before, after = shown[: marks[0].start()], shown[marks[0].end() :]
    if len(text) > len(before) + len(after) and text.startswith(before) and text.endswith(after):
        return text, (len(before), len(text) - len(after))
    return shown, marks[0].span()


def _same_number(number: str, found: str) -> bool:
    """Whether the two have the same digits, however the file's `number` was formatted."""
    digits = [re.sub(r"\D", "", written).strip("0") for written in (number, found)]
    return not number or digits[0] == digits[1] or "e" in number.lower()


def _magnitude(cells: Mapping[str, str], marked: str) -> str:
    if (given := cells["label"].strip()).removesuffix(".0") == HIDDEN or (given and given in NO_LABEL):
        return ""
    if given:
        if given.removesuffix(".0") not in set("01234567"):
            raise ValueError(f"the magnitude '{given}' is not one of 0 to 7.")
        return given[0]
    for written in (marked, cells["number"]):
        if NUMERAL.fullmatch(written := written.strip().lstrip("+-")):
            return str(magnitude(written))
    return ""


def _grouping(cells: Mapping[str, str]) -> tuple[str, str]:
    return cells["group"].strip(), cells["date"]
