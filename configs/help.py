"""The text of --help."""

import textwrap

from numeracy.configs.groups import GROUPS, options_of
from numeracy.configs.keys import KEYS, default_of

WIDTH = 110


def describe_settings() -> str:
    lines = ["Groups (group=option, or group=your.yaml):"]
    for group in GROUPS:
        lines += _entry(group, ", ".join(options_of(group)), 14)
    lines += ["", "Settings (key=value), with their defaults:"]
    for key, entry in KEYS.items():
        default = default_of(key)
        shown = "null" if default is None else str(default).lower() if isinstance(default, bool) else default
        choices = f" [{', '.join(entry.metadata['choices'])}]" if "choices" in entry.metadata else ""
        lines += _entry(f"{key}={shown}", entry.metadata["help"] + choices, 39)
    return "\n".join(lines)


def _entry(name: str, text: str, column: int) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=f"  {name} ".ljust(column), subsequent_indent=" " * column)
