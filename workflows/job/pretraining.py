"""Which CND run `pretrain=cnd` stands for."""

import os

from numeracy.configs.keys import KEYS, default_of, value_of
from numeracy.configs.loader import Request
from numeracy.workflows.launch.receipts import SWEEP_AGENT

# The CN-model takes the model, notation and machine from the run that needs it, and trains as `task=cnd` would.
SHARED = ("notation", "runs_root", "data.max_tokens", "model.", "cnd.", "wandb.", "trainer.")
NOT_SHARED = ("trainer.max_", "model.dropout", "model.frozen", "model.relations", "wandb.group")


def pretraining_settings(request: Request) -> dict[str, str]:
    """The `key=value` settings of the CND run. All seeds of a sweep share it."""
    settings = {"task": "cnd", "notation": request.config.notation}
    if "preset" in request.given:
        settings["preset"] = request.given["preset"]
    for key in KEYS:
        value = value_of(request.config, key)
        if key.startswith(SHARED) and not key.startswith(NOT_SHARED) and value != default_of(key):
            settings[key] = ",".join(value) if isinstance(value, list) else str(value)
    return settings | ({"wandb.mode": "disabled"} if SWEEP_AGENT in os.environ else {})
