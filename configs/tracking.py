"""The settings of W&B."""

from dataclasses import dataclass

from numeracy.configs.setting import COMMAND, NAMES, setting


@dataclass
class WandbConfig:
    mode: str = setting(
        "auto",
        "auto is online if logged in, else offline",
        COMMAND,
        choices=("auto", "online", "offline", "disabled"),
    )
    project: str | None = setting(None, "WANDB_PROJECT, or else numeracy", NAMES)
    entity: str | None = setting(None, "the team or user", NAMES)
    group: str | None = setting(None, "by default task, data, model and notation", NAMES)
    tags: list[str] = setting([], "further tags", NAMES)
    artifacts: bool = setting(False, "also log the model and the datastore", NAMES)
