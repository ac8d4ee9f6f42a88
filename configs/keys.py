"""The schema as a flat list of dotted keys."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import reduce
from typing import Any

from numeracy.configs.schema import Config
from numeracy.configs.setting import COMMAND, MACHINE, NAMES


def _walk(section: Any, prefix: str = "") -> Iterator[tuple[str, Field]]:
    for entry in fields(section):
        if is_dataclass(entry.type):
            yield from _walk(entry.type, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, entry


_COMMA = re.compile(r"(?<!\\),(?![^\[]*\])")
KEYS = dict(_walk(Config))
# The starts of the keys that have no bearing on a run that does not train.
TRAINING_ONLY = (
    "optim.", "trainer.max_", "data.batch_size", "model.dropout", "model.freeze_embeddings", "mnp.oov", "mnp.finetune",
    "cnd.trace",
)  # fmt: skip


def affects_results(key: str) -> bool:
    about = KEYS[key].metadata
    return about["affects"] not in (MACHINE, NAMES, COMMAND) and not about.get("by_content")


def default_of(key: str) -> Any:
    entry = KEYS[key]
    return entry.default if entry.default_factory is MISSING else entry.default_factory()


def value_of(config: Config, key: str) -> Any:
    return reduce(getattr, key.split("."), config)


def split_list(text: str) -> list[str]:
    """The items between commas, but for those in brackets, after a backslash, or in a path that exists."""
    parts, items = _COMMA.split(text), []
    while parts:
        joined = (",".join(parts[:count]) for count in range(len(parts), 1, -1))
        items.append(next(filter(_names_a_path, joined), parts[0]))
        parts = parts[len(_COMMA.split(items[-1])) :]
    return [item.replace("\\,", ",") for item in items]


def _names_a_path(text: str) -> bool:
    """Also after `DATA=`. `Path.exists` would raise for a long text."""
    paths = (text.strip(), text.partition("=")[2])
    return any(os.path.exists(os.path.expanduser(path)) for path in paths)  # noqa: PTH110, PTH111


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat
