"""An export's model card. It takes no example from the data, and no path from the settings."""

import json
import re
import textwrap
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import try_to_load_from_cache

from numeracy import __version__
from numeracy.configs.groups import options_of
from numeracy.configs.keys import FREE, about, flatten
from numeracy.configs.loader import load
from numeracy.configs.schema import Config
from numeracy.configs.setting import DATA, MODEL, NUMBERS, SCORING, TRAINING
from numeracy.encoder.description import Description
from numeracy.runs import RunFolder
from numeracy.tasks import TASKS
from numeracy.text.answers import answer_of
from numeracy.workflows.output.finished import FinishedRun
from numeracy.workflows.output.summary import ending_of

WITHHELD = "..."
CHECKER = """Its answers come from the model and a datastore together, so it needs numeracy.
`model/` alone gives others.

```python
from numeracy import Predictor

print(Predictor(".").predict("The walk took [MASK] minutes.")["prediction"])  # "." is this folder
```

`numeracy check run=. FILE` lists the numerals of a document that look wrong."""
PIPELINE = """It needs transformers and torch{babel}, and takes raw text. The Python files beside this one
rewrite the numerals and frame the text as in training: read them before you trust them.
`model/` alone gives other answers.

```python
from transformers import pipeline

classify = pipeline("text-classification", model=".", trust_remote_code=True)  # this folder, or its name on the Hub
print(classify({sample}, top_k=None))
```

Its labels:

```json
{labels}
```

In a process without numeracy, it gave numeracy's own label to each of {rows:,} of the run's examples,
with probabilities at most {gap:.1e} apart. Both computed in fp32."""
WRITER = """It needs only transformers and torch. `generation_config.json` makes it decode greedily, as its run did.

```python
from transformers import {auto}, AutoTokenizer

model, tokenizer = {auto}.from_pretrained("."), AutoTokenizer.from_pretrained(".")  # this folder
prompt = {prompt}
ids = tokenizer(prompt, add_special_tokens={special}, return_tensors="pt").input_ids
print(tokenizer.decode(model.generate(ids, attention_mask=ids >= 0)[0, {start} :], skip_special_tokens=True))
```

It was trained on prompts of exactly this form, with the numerals of questions and answers in the notation
`{notation}`. transformers rewrites no numeral; `numeracy evaluate model.name=FOLDER` does.{shots}

In a process without numeracy, it wrote numeracy's own text for each of {rows} of the run's prompts, both in fp32."""
CARD = """---
{header}
---

# A model for task={task}

Made with numeracy {version}.

## Use

{use}

## Data and training

It was scored on `{data}`, which has {count:,} training examples{folds}.
numeracy trained it on `{trained_on}`, each as task:data.
In its command, `...` stands for a path or a name of the author's.

```sh
{command}
```

## Scores

In percent, from one seed.

```text
{scores}
```

## Limits

{limits}
"""


class Fidelity(NamedTuple):
    """What the check of an export found."""

    rows: int
    gap: float  # the largest between two probabilities
    flipped: int  # labels that are not those of the run's predictions


def use_of_writer(model: Description, auto: str, prompt: str, chat: bool, rows: int) -> str:
    """Say how to ask a model that writes. `prompt` is that of its task's invented sample."""
    count = model.prompt["shots"]
    return WRITER.format(
        auto=auto,
        prompt=_quoted(prompt, but="<>&"),
        special=not chat,
        start="ids.shape[1]" if "Causal" in auto else 1,
        notation=_shown("", model.notation),
        shots=f"\nIts scores are with {count} solved examples before each question, which are withheld." * bool(count),
        rows=rows,
    )


def write_card(run: RunFolder, folder: Path, fidelity: Fidelity | None = None, use: str = "") -> None:
    """Write the README of a pipeline that has a `fidelity`, of a writer that has a `use`, or else of a checker."""
    config, task, model = run.config(), run.task(), Description.read(folder if use else RunFolder(folder).model)
    model = model or Description()
    (scores, warnings), base = ending_of(FinishedRun(run)), _on_the_hub(config["model"]["name"])
    header = ["tags: [numeracy]", *([f"base_model: {json.dumps(base)}"] if base else [])]
    limits = [
        *(text.replace(str(run.path), WITHHELD) for text in warnings),
        "The scores hold for text like its data. Trained weights can memorise their training text.",
    ]
    if use:
        header.append("library_name: transformers")
    else:
        longest, use = min(model.max_length, config["data"]["max_length"]), CHECKER
        limits.append(f"A text is cut to {longest} tokens, without a warning.")
    if fidelity:
        header += ["library_name: transformers", "pipeline_tag: text-classification"]
        labels, sample = _quoted(model.labels), json.dumps(answer_of(task).sample(task))
        babel = "" if config["numerals"]["locale"] == "en" else ", and Babel"
        use = PIPELINE.format(sample=sample, labels=labels, babel=babel, **fidelity._asdict())
    if fidelity and fidelity.flipped:
        limits.append(
            f"{fidelity.flipped:,} of the {fidelity.rows:,} checked labels are not those that the run stored. "
            f"It was scored in {'int8' if config['model'].get('int8') else run.record()['precision']}, "
            "and the pipeline computes in fp32."
        )
    folds = config["data"]["folds"]
    card = CARD.format(
        header="\n".join(header),
        task=task.name,
        version=__version__,
        use=use,
        data=_shown("data.name", config["data"]["name"]),
        trained_on=_shown("", model.trained_on),
        count=run.metrics()["train/count"],
        folds=f" in a fold. The scores pool {folds} folds, and this is the model of the first" if folds else "",
        command=" \\\n  ".join(textwrap.wrap(_command(run, base), 100, break_long_words=False, break_on_hyphens=False)),
        scores="\n".join(" ".join(line.split()) for line in scores),
        limits="\n".join(f"- {limit}" for limit in limits),
    )
    (folder / "README.md").write_text(card, "utf-8")


def _quoted(value: Any, but: str = "") -> str:
    return "".join(each if each in but else _inert(each) for each in json.dumps(value, ensure_ascii=False))


def _inert(character: str) -> str:
    """Write as a JSON escape what could end a label's block, be taken for HTML, or not be seen."""
    if character in "<>&`":
        return f"\\u{ord(character):04x}"
    return character if character.isprintable() else json.dumps(character)[1:-1]


def _on_the_hub(name: str) -> str:
    """Return the name of a model that came from the Hub, and nothing for a folder."""
    with suppress(ValueError):
        if not Path(name).exists() and isinstance(try_to_load_from_cache(name, "config.json"), str):
            return name
    return ""


def _command(run: RunFolder, base: str) -> str:
    """Return the run's command, with each setting that decides its result and that its task and data do not give."""
    config = run.config()
    groups = {"task": config["task"], "data": config["data"]["name"]}
    is_known = groups["task"] in TASKS and groups["data"] in options_of("data")
    usual = flatten(asdict(load(groups, "evaluate").config if is_known else Config()))
    words = [f"{key}={_shown(key, value)}" for key, value in groups.items()] + [f"model.name={base or WITHHELD}"]
    words += [
        f"{key}={_shown(key, value)}"
        for key, value in flatten(config).items()
        if about(key).get("affects") in (DATA, MODEL, TRAINING, SCORING, NUMBERS)
        and key not in ("task", "data.name", "model.name")
        and value != usual.get(key)
    ]
    trains = run.record()["fine_tuned" if config["run"] else "trains"]
    return " ".join(["numeracy", "train" if trains else "evaluate", *words])


def _shown(key: str, value: Any) -> str:
    """Write a number or a plain word. Anything else may be a path or text of the user's."""
    if isinstance(value, list):
        return f"[{','.join(_shown(key, item) for item in value)}]"
    if not isinstance(value, str):
        return json.dumps(value) if value is None or isinstance(value, int | float) else WITHHELD
    is_users = key.startswith((*FREE, "data.columns.", "data.path", "init_from", "knn.datastore", "mnp.vocabulary"))
    return value if re.fullmatch(r"\w[\w.:-]*", value) and not is_users else WITHHELD
