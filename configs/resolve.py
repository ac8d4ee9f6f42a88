"""From what the user asked for to the config that runs, in which a saved model has brought its own settings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from numeracy.configs.keys import changed, task_of
from numeracy.configs.loader import Request
from numeracy.configs.schema import Config, KnnConfig, MnpConfig
from numeracy.encoder.description import NONE, RELEASED_NOTATIONS, VOCABULARY, WRITES, Description
from numeracy.errors import UserError
from numeracy.runs import RunFolder
from numeracy.text.answers import answer_of
from numeracy.text.notations import PLACEHOLDER

OWN_FILES = ("numeracy.datamodules.table.Table", "numeracy.datamodules.text.Text")


def resolve(request: Request, command: str) -> Config:
    """Return the config that `--cfg job` prints and that the run uses. It loads no model, and reads no data."""
    config, given = _with_earlier_model(request), request.given
    if "model.server" in given and not {"run", "model", "model.name"} & set(given):
        raise UserError("Say which of the server's models to ask, with model.name=NAME.")
    if "mnp" not in task_of(config).sections:  # a preset may have set these for another task
        config = replace(config, mnp=MnpConfig(), knn=KnnConfig())
    saved, settings = Description.read(model_name(config)), dict[str, Any]()
    if saved and config.model.number_embedding == NONE and "model.number_embedding" not in given:
        settings["model.number_embedding"] = saved.embedding
    if saved and "mnp" in task_of(config).sections and config.mnp.head == VOCABULARY and "mnp.head" not in given:
        settings["mnp.head"] = saved.head
    if saved and saved.module and saved.task == config.task and not (config.module or trains(config, command)):
        settings |= {"module": saved.module, "module_options": saved.module_options}
    if saved and saved.answers == WRITES and saved.task == config.task and not config.run:
        settings |= _prompt_of(saved, given)
    if command == "evaluate" and _scores_whole_file(request):
        settings |= {"data.split_by": "none", "data.folds": 0} | ({} if "data.limit" in given else {"data.limit": None})
    paths = {"data.path": config.data.path, "init_from": config.init_from, "run": config.run}
    settings |= {key: _absolute(path) for key, path in paths.items() if path}
    config = changed(config, settings | {"knn.datastore": list(map(_absolute, config.knn.datastore))})
    return replace(config, notation=_notation(config, saved, "notation" in given))


def trains(config: Config, command: str) -> bool:
    """Return whether the run changes any weight."""
    return command == "train" and config.mnp.finetune_share > 0


def model_name(config: Config) -> str:
    """Return the Hub id or folder of the model that the run starts from."""
    if run := config.run or config.init_from:
        return str(RunFolder(run).model)
    name = str(Path(config.model.name).expanduser()) if config.model.name.startswith("~") else config.model.name
    if RunFolder(name).record_file.is_file():
        raise UserError(f"model.name={name} is a run folder. Write init_from={name}, or name its model/ folder.")
    return name


def _with_earlier_model(request: Request) -> Config:
    config = request.config
    if not config.init_from:
        return config
    earlier = RunFolder.trained(config.init_from).config()["model"]
    if {"model", "model.name"} & set(request.given) and config.model.name != earlier["name"]:
        raise UserError(f"init_from brings its own model, {earlier['name']}. Drop model={config.model.label}.")
    label = request.given.get("model.label", earlier["label"])
    return changed(config, {"model.name": earlier["name"], "model.revision": earlier["revision"], "model.label": label})


def _prompt_of(saved: Description, given: Mapping[str, str]) -> dict[str, Any]:
    """A model is asked as it was trained to be, but for its shots."""
    if saved.served:
        raise UserError("init_from names a run of a served model, which has no weights. Give model.server instead.")
    wording = {name: saved.prompt[name] for name in ("template", "system", "chat", "reasoning", "max_new_tokens")}
    settings = {f"prompt.{name}": value for name, value in (wording | {"write": bool(saved.labels) or None}).items()}
    return {key: value for key, value in settings.items() if key not in given}


def _notation(config: Config, saved: Description | None, is_given: bool) -> str:
    """A model brings the notation that it was trained in, and a number embedding needs placeholders."""
    trained_in = saved.notation if saved else RELEASED_NOTATIONS.get(config.model.name.lower())
    notation = config.notation if is_given else trained_in or config.notation
    if config.model.number_embedding == NONE:
        hides_numerals = saved and saved.embedding != NONE and not is_given
        return "original" if hides_numerals else notation
    if notation not in ("original", PLACEHOLDER):
        raise UserError(
            f"A number embedding makes each numeral one token, so it cannot go with notation={notation}. "
            "Write notation=original, or model.number_embedding=none."
        )
    return PLACEHOLDER


def _scores_whole_file(request: Request) -> bool:
    """`evaluate run=RUN data.path=FILE` does, and so do a table's questions if no shots are drawn from them.

    Neither does if it says how to split. A published dataset keeps its splits.
    """
    config, data, given = request.config, request.config.data, set(request.given)
    is_question = answer_of(task_of(config)).must_be_written
    asks_only = is_question and data.module in OWN_FILES and not (config.shots or data.folds)
    if not ((config.run or asks_only) and data.path and "data.path" in given) or config.split != "test":
        return False
    is_own = data.module in OWN_FILES or (Path(data.path).expanduser().is_file() and not data.folds)
    return is_own and not given & {"data.split_by", "data.folds", "data.seed"}


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())
