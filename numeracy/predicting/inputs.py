"""From what a user types to an example."""

import re
from collections.abc import Sequence

from numeracy.errors import UserError
from numeracy.text.examples import PLACEHOLDER, Example, as_pair
from numeracy.text.styles import Style

PARTS = {
    "cnd": ("text",),
    "mnp": ("text",),
    "qp": ("text",),
    "qnli": ("premise", "hypothesis"),
    "qqa": ("question", "option1", "option2"),
}
_MASK = re.compile(f"{PLACEHOLDER.pattern}|<mask>", re.IGNORECASE)


def example_of(task: str, parts: str | Sequence[str], style: Style) -> Example:
    parts = [parts] if isinstance(parts, str) else list(parts)
    if len(parts) != len(PARTS[task]) or not all(isinstance(part, str) for part in parts):
        raise UserError(
            f"This is a {task} run, which takes {len(PARTS[task])} text(s), each in quotes: "
            f"{', '.join(PARTS[task])}. It was given {len(parts)}."
        )
    parts = [re.sub("[\ud800-\udfff]", "\ufffd", part.strip()) for part in parts]  # bytes that were not UTF-8
    if empty := [name for name, part in zip(PARTS[task], parts, strict=True) if not part]:
        raise UserError(f"The {empty[0]} is empty.")
    if task in ("mnp", "qp"):
        return _masked(parts[0], style)
    if any(map(_MASK.search, parts)):
        raise UserError(f"This is a {task} run, which cannot fill a mask. For that, name a run of task=mnp or task=qp.")
    text, *others = (style.standardise(part)[0] for part in parts)
    return Example(text, "", as_pair(*others) if task == "qqa" else "".join(others))


def _masked(text: str, style: Style) -> Example:
    sides = _MASK.split(text)
    if len(sides) != 2:
        fix = "Write [MASK] in place of a numeral" if len(sides) == 1 else "Ask for one at a time"
        raise UserError(f"'{text[:60]}' has {len(sides) - 1 or 'no'} masks, and needs one. {fix}.")
    left, right = (style.standardise(side)[0] for side in sides)
    return Example(f"{left}[MASK]{right}", "", span=(len(left), len(left) + len("[MASK]")))
