"""The errors that a command reports in a few lines, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake the user can fix. The message names the cause and the fix; commands exit 2."""


class MissingData(UserError):
    """A dataset is not where it was looked for, and could not be downloaded."""


class RunError(Exception):
    """A run that started well and cannot go on, such as one whose loss is NaN. Commands exit 1."""


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """A sentence that names the nearest option, with a leading space, or nothing if none is near."""
    spellings = {option.lower(): option for option in options}
    swapped = [spelling for spelling in spellings if sorted(spelling) == sorted(word.lower())]
    nearest = swapped or difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.55)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
