import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numeracy.configs.groups import options_of, read_option
from numeracy.errors import UserError
from numeracy.runs import RunFolder
from numeracy.system.terminal import one_line, progress
from numeracy.tasks import NUMERALS, PROBE, Task
from numeracy.text.styles import Style
from numeracy.workflows.commands.arguments import SHARED_USAGE, STDIN, Arguments, is_path

USAGE = f"""Usage: numeracy predict run=RUN [TEXT... | FILE | -] [key=value ...]

Answers with a finished run's model. Without a text or a file, it reads standard input.

  numeracy predict run=RUN "A [MASK]-magnitude earthquake hits Taiwan"     mnp and qp
  numeracy predict run=RUN "9.11 is larger than 9.9."                      cnd
  numeracy predict run=RUN PREMISE HYPOTHESIS                              qnli
  numeracy predict run=RUN QUESTION OPTION1 OPTION2 ...                    qqa
  numeracy predict model=bert "A bird has [MASK] legs"                     any language model, with no run

A FILE has one text a line, or is a table with the columns that training would read.

  format=NAME         text or jsonl
  coverage=0.8        how often an MNP interval should hold the numeral
{SHARED_USAGE}
"""


def main(arguments: list[str]) -> None:
    given = Arguments.parse(arguments, {"coverage": 0.8, "model": "", "model.name": ""}, ("text", "jsonl"))
    coverage, (first, *others) = given.share("coverage"), given.rest or [STDIN]
    if (model := given.settings["model.name"] or given.settings["model"]) and given.settings["run"]:
        raise UserError("A run brings its own model. Drop model= or run=.")
    predictor = None if model else given.predictor()
    task = PROBE if model else RunFolder(given.settings["run"]).task()
    if not others and (first == STDIN or is_path(first) or re.fullmatch(r"[\w./~-]+\.[a-z]{2,7}", first)):
        with given.reading(first) as path:
            inputs = list(_rows(path, task, predictor.style if predictor else Style()))
    else:
        inputs = [given.rest]
    answers = predictor.predict_all(inputs, coverage=coverage) if predictor else _without_run(model, inputs, given)

    def lines() -> Iterator[str]:
        with progress("Predicting", len(inputs), shown=bool(given.settings["out"])) as advance:
            for answer in answers:
                yield json.dumps(answer) if given.settings["format"] == "jsonl" else _described(answer, task)
                advance()

    given.write(lines())


def _without_run(model: str, inputs: list[list[str]], given: Arguments) -> Iterator[dict[str, Any]]:
    from numeracy.encoder.source import ModelSource
    from numeracy.predicting.pretrained import fill

    given.quieten()
    if model in options_of("model") or model.endswith((".yaml", ".yml")):
        model = read_option("model", model, None).settings.get("model.name", model)
    source = ModelSource(Path(model).expanduser(), None, given.flag("model.trust_remote_code"))
    return fill(source, inputs, given.settings["device"] or "auto")


def _rows(path: Path, task: Task, style: Style) -> Iterator[list[str]]:
    from numeracy.datamodules.columns import TEXT, input_columns, inputs_of
    from numeracy.predicting.inputs import example_of
    from numeracy.readers import Column, read_rows

    columns = {"text": Column(("masked", *TEXT.names))} if task.masked else input_columns(task)
    for place, cells in read_rows(path, columns):
        parts = inputs_of(cells, list(columns))
        try:
            example_of(task, parts, style)
        except UserError as error:
            raise UserError(f"{path}, {place}: {error}") from None
        yield parts


def _described(answer: dict[str, Any], task: Task) -> str:
    names = {str(size): f"{size} ({name})" for size, name in enumerate(task.meanings)}
    lines = [answer["text"]]
    lines += [f"{chance:8.1%}  {names.get(name, name)}" for name, chance in answer["probabilities"].items()]
    if task.kind == NUMERALS:
        lines += ["{:.0%} interval: {} to {}".format(answer["coverage"], *answer["interval"]), "Similar passages:"]
        lines += [f"  {near['text']}" for near in answer["neighbours"]]
    return "\n".join([*map(one_line, lines), ""])
