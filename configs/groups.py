"""YAML groups. An option is a file of settings, which may also choose options of other groups.

defaults: {model: tiny}      # other groups' options
optim: {lr: 0.001}           # settings, from the top of the config
tasks:                       # both of the above, for one task only
  cnd: {notation: digit}
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from numeracy.configs.keys import flatten
from numeracy.errors import UserError, did_you_mean
from numeracy.system.plugins import is_import_path

GROUPS = (
    "task",
    "data",
    "model",
    "trainer",
    "launcher",
    "experiment",
    "preset",
)  # a later one overrides an earlier one
FOLDER = Path(__file__).parent


@dataclass
class Option:
    defaults: dict[str, str]
    settings: dict[str, Any]  # by dotted key


def options_of(group: str) -> list[str]:
    return sorted(path.stem for path in (FOLDER / group).glob("*.yaml"))


def read_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays text, as on the command line, until the schema gives it a type."""
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise UserError(f"Cannot read the YAML file {path}: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} should hold settings as `key: value` lines.")
    return content


def read_content(group: str, name: str) -> dict[str, Any]:
    if name.endswith((".yaml", ".yml")):
        return read_yaml(Path(name).expanduser())
    if name in options_of(group):
        return read_yaml(FOLDER / group / f"{name}.yaml")
    if (
        group == "data"
        and is_import_path(name)
        and "/" not in name
        and name.replace(":", ".").split(".")[-1][:1].isupper()
    ):
        return {"data": {"module": name, "name": name.replace(":", ".").rpartition(".")[2].lower()}}
    hints = {
        "model": f" For any other hub id or folder, write model.name={name}.",
        "data": " For your own file, write data=text or data=table with data.path=FILE.",
    }
    raise UserError(
        f"Unknown {group} '{name}'.{did_you_mean(name, options_of(group))} "
        f"Choose from {', '.join(options_of(group))}.{hints.get(group, '')}"
    )


def read_option(group: str, name: str, task: str | None) -> Option:
    content = read_content(group, name)
    content.pop("sweep", None)  # an experiment's, which `grids` reads
    by_task = content.pop("tasks", {})
    option = Option({}, {})
    for part in (content, by_task.get(task, {}) if isinstance(by_task, dict) else None):
        if not isinstance(part, dict) or not isinstance(part.get("defaults", {}), dict):
            raise UserError(f"In {name}, `defaults` and `tasks` should each hold `name: value` lines.")
        option.defaults |= part.pop("defaults", {})
        option.settings |= flatten(part)
    if group != "task":  # `model: tiny` can only mean the group
        option.defaults |= {other: option.settings.pop(other) for other in GROUPS if other in option.settings}
    return option
