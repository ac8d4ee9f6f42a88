"""One setting of the schema: its default, its help, its limits, and what it affects."""

from dataclasses import field
from typing import Any

# What a setting affects. A run's identity, what `evaluate run=` inherits or refuses, and what `pretrain=cnd` shares
# all follow from this.
DATA = "data"  # which examples there are
MODEL = "model"  # which model a run starts from
TRAINING = "training"  # the weights that it ends with
SCORING = "scoring"  # what is made of those weights
NUMBERS = "numbers"  # how all of it is computed, and so how it is rounded
MACHINE = "machine"  # where and how fast it runs, but no result
NAMES = "names"  # what it is called and shown under, but no result
COMMAND = "command"  # this one command, and nothing that follows from it


def setting(default: Any, help: str, affects: str, **more: Any) -> Any:
    """`more` has the limits: choices, least, above and most.

    With `by_content=True` a run is known by what the setting names, such as a file's bytes, and not by its value.
    `inherited=False` keeps it from `evaluate run=`, and `shared=True` gives it to the run of `pretrain=` too.
    """
    metadata = {"help": help, "affects": affects, **more}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)
