"""Labels as real files have them: missing, hidden, or spelt in several ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from numeracy.errors import UserError
from numeracy.system.terminal import warn
from numeracy.text.examples import Example

HIDDEN = "-1"  # what Hugging Face's datasets put in place of a label
NO_LABEL = ("", "-", "–", "—", "?")
RARE = 0.05
_WHOLE = re.compile(r"\+?(-?\d+)[.,]0{1,2}|\+?(-?\d+)\.0*|\+(\d+)")
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?")
MOST_FRACTIONS, MOST_RARE_CLASSES = 4, 20


def labelled(parts: Mapping[str, Sequence[Example]]) -> tuple[dict[str, list[Example]], int]:
    """The rows that have a label, and how many do not. A test part with no label at all stays, to be predicted."""
    spelling = {label: _spelt(label) for label in {row.label for part in parts.values() for row in part}}
    counts = Counter(spelling[row.label] for name, part in parts.items() if name != "test" for row in part)
    missing = {*NO_LABEL, *([HIDDEN] if _hides_labels(counts) else [])}
    _check_classes(Counter({label: count for label, count in counts.items() if label not in missing}))
    _warn_of_look_alikes(set(spelling.values()) - missing)
    kept, left_out = {}, 0
    for name, part in parts.items():
        if name == "test" and {spelling[row.label] for row in part} <= {*NO_LABEL, HIDDEN}:
            kept[name] = [row._replace(label="") for row in part]
            continue
        kept[name] = [
            row if label == row.label else row._replace(label=label)
            for row in part
            if (label := spelling[row.label]) not in missing
        ]
        where = "the data" if name == "all" else f"the {name} data"
        if part and not kept[name]:
            raise UserError(f"No row of {where} has a label. Fill them in, or name the column with data.columns.label.")
        if count := len(part) - len(kept[name]):
            marks = sorted({f"'{row.label}'" for row in part if spelling[row.label] in missing})
            warn(f"{count:,} of {len(part):,} rows of {where} have no label ({', '.join(marks)}), and are left out.")
            left_out += count
    return kept, left_out


def _spelt(label: str) -> str:
    """A column of whole numbers turns into `1.0` when one cell is empty."""
    if not isinstance(label, str):
        raise UserError(f"An example has the label {label!r}. Labels are text: write str(label).")
    whole = _WHOLE.fullmatch(label)
    return whole[whole.lastindex or 0] if whole else label


def _hides_labels(counts: Counter[str]) -> bool:
    """-1 is also a class of its own, as in sentiment. It is none where training has next to no row of it."""
    return counts[HIDDEN] < RARE * counts.total() and len(set(counts) - {*NO_LABEL, HIDDEN}) >= 2


def _check_classes(counts: Counter[str]) -> None:
    if len(fractions := sorted(filter(_FRACTION.fullmatch, counts))) > MOST_FRACTIONS:
        raise UserError(
            f"The labels are {len(counts):,} different numbers, such as {fractions[-1]}. They look like scores, and "
            "this task chooses among classes. Group them into a few, or name another column with data.columns.label."
        )
    if len(counts) > max(MOST_RARE_CLASSES, counts.total() / 2):
        raise UserError(
            f"{counts.total():,} rows have {len(counts):,} different labels, such as '{next(iter(counts))[:40]}', so "
            "these are no classes. Name the right column with data.columns.label."
        )


def _warn_of_look_alikes(labels: Iterable[str]) -> None:
    alike = defaultdict(list)
    for label in sorted(labels):
        alike[unicodedata.normalize("NFKC", label).rstrip(".,;:!")].append(f"'{label}'")
    for spellings in alike.values():
        if len(spellings) > 1:
            warn(f"The labels {' and '.join(spellings)} are separate classes. If they mean the same, spell them alike.")
