"""Schema, then YAML groups, then `key=value`, with all mistakes reported at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args, get_origin

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from numeracy.configs.checks import problems_of
from numeracy.configs.groups import GROUPS, options_of, read_option
from numeracy.configs.keys import KEYS, flatten, split_list
from numeracy.configs.schema import Config
from numeracy.errors import UserError, did_you_mean
from numeracy.runs import RunFolder

OPTIONS = "data.options."
PRECISIONS = {"32": "32-true", "fp32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed", "fp16": "16-mixed"}
# What a finished run does not pass on to scoring it again.
NOT_INHERITED = (
    "run_dir",
    "runs_root",
    "overwrite",
    "init_from",
    "pretrain",
    "split",
    "data.max_tokens",
    "wandb.mode",
    "knn.backend",
)
FIXED_BY_TRAINING = (
    "init_from",
    "pretrain",
    "seed",
    "optim.",
    "trainer.max_",
    "model.name",
    "model.revision",
    "model.frozen",
    "model.relations",
    "mnp.oov",
    "mnp.finetune",
)


@dataclass
class Request:
    """A config, and which of its keys and groups the user gave on the command line."""

    config: Config
    given: dict[str, str]


def as_arguments(given: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in given.items()]


def parse(arguments: Sequence[str]) -> dict[str, str]:
    given = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise UserError(f"'{argument}' is not of the form key=value. See --help.")
        given[key.lstrip("-+")] = value  # W&B's agent writes --key=value, and Hydra's users +key=value
    return given


def load(given: Mapping[str, str], command: str = "train") -> Request:
    chosen = {key: value for key, value in given.items() if key in GROUPS}
    overrides = {key: value for key, value in given.items() if key not in GROUPS}
    if command == "train" and "run" in given:
        raise UserError("run= is for evaluate. To train on from a run's model, write init_from=RUN.")
    inherited = _inherited(given) if "run" in given else {}
    settings = _from_groups(chosen, inherited.get("task"))
    if inherited:  # a preset cannot change what was trained
        settings = {k: v for k, v in settings.items() if not k.startswith((*FIXED_BY_TRAINING, "model.", "notation"))}
    settings = inherited | settings
    if "model.name" in overrides:
        settings.pop("model.label", None)
    config = _typed(settings | overrides)
    config.model.label = config.model.label or _label(config.model.name)
    if problems := problems_of(config, command):
        raise UserError("\n".join(problems))
    return Request(config, dict(given))


def _label(name: str) -> str:
    path = Path(name)
    return path.parent.name if path.name == "model" and path.parent.name else path.name


def _from_groups(chosen: dict[str, str], inherited_task: str | None) -> dict[str, Any]:
    task = chosen.get("task", inherited_task)
    if task is None and "experiment" in chosen:
        task = read_option("experiment", chosen["experiment"], None).defaults.get("task")
    if task is None:
        raise UserError(f"Say which task to run: task={'|'.join(options_of('task'))}. See --help.")
    # The first to choose a group wins: the user, their preset, the experiment, its preset, and last the task.
    options, chosen = {}, ({} if inherited_task else {"task": task}) | chosen
    for group in ("preset", "experiment", "preset", "task", "launcher", "trainer", "model", "data"):
        if group in chosen and group not in options and not (group == "task" and inherited_task):
            options[group] = read_option(group, chosen[group], task)
            chosen = options[group].defaults | chosen
    if unknown := set(chosen) - set(GROUPS):
        raise UserError(f"`defaults` names {', '.join(unknown)}, but the groups are {', '.join(GROUPS)}.")
    return {key: value for group in GROUPS if group in options for key, value in options[group].settings.items()}


def _inherited(given: Mapping[str, str]) -> dict[str, Any]:
    """The settings of the run to score again. The machine's own, such as devices, start afresh."""
    stored = flatten(RunFolder.trained(given["run"]).config())
    for key, value in given.items():
        if key.startswith(FIXED_BY_TRAINING) or key == "model" or (key == "task" and value != stored["task"]):
            raise UserError(f"{key} was fixed when {given['run']} was trained. Drop it, or drop run=.")
    if "data" in given:
        stored = {k: v for k, v in stored.items() if not k.startswith("data.") or k == "data.max_length"}
    machine = [key for key in stored if key.startswith(("trainer.", "launcher")) and key != "trainer.precision"]
    return {key: value for key, value in stored.items() if key not in (*NOT_INHERITED, *machine)}


def _typed(settings: Mapping[str, Any]) -> Config:
    tree, problems = OmegaConf.structured(Config), []
    for key, value in settings.items():
        if key not in KEYS and not key.startswith(OPTIONS):
            problems.append(f"Unknown setting '{key}'.{_nearest_key(key)}")
            continue
        try:
            OmegaConf.update(tree, key, _from_text(key, value) if isinstance(value, str) else value, force_add=True)
        except (OmegaConfBaseException, yaml.YAMLError):
            kind = next(iter(get_args(KEYS[key].type)), KEYS[key].type) if key in KEYS else None
            wanted = {int: "a whole number", float: "a number", bool: "true or false"}.get(cast(type, kind), "valid")
            hint = " To run each value of a list, add -m." if "," in str(value) else ""
            problems.append(f"{key}={value} is not {wanted}.{hint}")
    if problems:
        raise UserError("\n".join(problems))
    return cast(Config, OmegaConf.to_object(tree))


def _nearest_key(key: str) -> str:
    same_name = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2]]
    return (
        did_you_mean(key, same_name)
        or did_you_mean(key, [*KEYS, *GROUPS])
        or (f" Did you mean '{same_name[0]}'?" if same_name else " --help lists them all.")
    )


def _from_text(key: str, text: str) -> Any:
    """Text stays as typed: `run_dir=007` is no number, and `${` no interpolation."""
    if key.startswith(OPTIONS):
        return yaml.safe_load(text)
    kind = KEYS[key].type
    if text in ("null", "None", "") and type(None) in get_args(kind):
        return None
    text = text.replace("${", r"\${")
    if get_origin(kind) is list:
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return [item.strip() for item in split_list(inner) if item.strip()]
    return PRECISIONS.get(text, text) if key == "trainer.precision" else text
