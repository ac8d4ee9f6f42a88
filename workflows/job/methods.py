"""The code that a config names: its module, callbacks and loggers."""

import copy
import inspect
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning import loggers

from numeracy.configs.keys import KEYS, task_of, value_of
from numeracy.configs.schema import Config
from numeracy.configs.setting import TRAINING
from numeracy.encoder.methods import Methods
from numeracy.errors import UserError, did_you_mean
from numeracy.lightning_modules import Optimisation, TaskModule
from numeracy.system.plugins import (
    arguments_of,
    code_fingerprint,
    import_object,
    import_subclass,
    is_import_path,
    is_users,
)
from numeracy.system.storage import fingerprint
from numeracy.tasks import MODULE_OF_KIND

LOGGERS = {
    "csv": loggers.CSVLogger,
    "tensorboard": loggers.TensorBoardLogger,
    "wandb": None,
}  # W&B has its own settings


def module_class(config: Config) -> type[TaskModule]:
    task = task_of(config)
    base = import_object(MODULE_OF_KIND[task.kind], "module")
    module = import_subclass(config.module or task.module, base, "module")
    if missing := sorted(arguments_of(base) - arguments_of(module)):
        raise UserError(f"{config.module} takes no {missing[0]}=. Let it pass *args and **kwargs on to its base.")
    own = arguments_of(module) - arguments_of(base)
    if unknown := sorted(set(config.module_options) - own):
        raise UserError(f"{module.__name__} has no module_options.{unknown[0]}.{did_you_mean(unknown[0], own)}")
    return module


def module_arguments(config: Config) -> dict[str, Any]:
    """For training. A setting in the task's own sections goes to the argument of its name."""
    wanted, sections = arguments_of(module_class(config)), task_of(config).sections
    settings = {
        name: value_of(config, key)
        for key, entry in KEYS.items()
        for section, _, name in [key.partition(".")]
        if section in sections and name in wanted and entry.metadata["affects"] == TRAINING
    }
    return {"optimisation": Optimisation(**vars(config.optim)), "seed": config.seed} | settings | config.module_options


def code_hashes(config: Config, trains: bool) -> dict[str, str]:
    """Of the user's code that can change a result, for the run's identity."""
    hashes, module = {}, module_class(config)
    if is_users(module) or module is not import_object(task_of(config).module, "module"):
        hashes["module's code and options"] = fingerprint(code_fingerprint(module), config.module_options)
    if code := Methods(config.model.number_embedding, config.mnp.head).users_code():
        hashes["number embedding's and head's code"] = code
    if trains and config.callbacks:
        found = [import_object(path, "callback") for path in config.callbacks]
        hashes["callbacks' code"] = fingerprint(config.callbacks, list(map(_code_behind, config.callbacks, found)))
    return hashes


def _code_behind(path: str, found: Any) -> str:
    """An instance, such as `stop = EarlyStopping(…)`, is known by the file that makes it."""
    return code_fingerprint(found) if hasattr(found, "__qualname__") else code_fingerprint(type(found), path)


def callbacks_of(config: Config, folder: Path) -> list[pl.Callback]:
    made = [_made(path, pl.Callback, "callback") for path in config.callbacks]
    for callback in made:
        if isinstance(callback, pl.callbacks.ModelCheckpoint):  # which would save among W&B's files
            callback.dirpath = callback.dirpath or str(folder / "checkpoints")
    return made


def loggers_of(config: Config, folder: Path) -> list[loggers.Logger]:
    made = []
    for name in config.logger:
        if is_import_path(name):
            made.append(_made(name, loggers.Logger, "logger"))
        elif name not in LOGGERS:
            raise UserError(
                f"Unknown logger '{name}'.{did_you_mean(name, LOGGERS)} Choose from {', '.join(LOGGERS)}, "
                "or give the import path of your own."
            )
        elif name == "tensorboard" and not (find_spec("tensorboard") or find_spec("tensorboardX")):
            raise UserError("logger=tensorboard needs another package: pip install tensorboard")
        elif kind := LOGGERS[name]:
            made.append(kind(folder, name))
    return made


def _made(path: str, base: type, what: str) -> Any:
    """A class is called with no arguments, and so is a function. An instance is copied, as each fold needs its own."""
    found = import_object(path, what)
    if isinstance(found, base):
        return copy.deepcopy(found)
    if inspect.isfunction(found) or (isinstance(found, type) and issubclass(found, base)):
        try:
            inspect.signature(found).bind()
        except TypeError as error:
            raise UserError(f"The {what} '{path}' needs arguments ({error}). Name a function that makes one.") from None
        if isinstance(found := found(), base):
            return found
    raise UserError(f"The {what} '{path}' is not a Lightning {base.__name__}, nor a function that returns one.")
