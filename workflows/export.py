"""A run as a folder to share: a transformers model, a pipeline or a checker, with a card and no word of its data."""

import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from numeracy.configs.loader import load
from numeracy.datastore.read import Datastore
from numeracy.datastore.retrieve import Retriever
from numeracy.datastore.write import Addition
from numeracy.encoder.description import NONE, TRAINED, WRITES, Description
from numeracy.encoder.generator import GREEDY
from numeracy.encoder.prompter import Prompt, Prompter
from numeracy.encoder.source import ADDITIONS, ModelSource
from numeracy.encoder.weights import CLASSIFIER, copy_whole
from numeracy.errors import UserError
from numeracy.knnlm.saved import Saved, save
from numeracy.predicting.model import SavedModel, is_rounded
from numeracy.predicting.numerals import Numerals
from numeracy.predicting.pipeline import ExportedConfig, example_from
from numeracy.predicting.predictor import ANSWERS
from numeracy.predicting.written import Replies
from numeracy.runs import RunFolder
from numeracy.system.bundling import bundle
from numeracy.system.plugins import is_import_path, path_of
from numeracy.system.storage import fingerprint, write_json, written_aside
from numeracy.system.terminal import is_first_process, muted, note, printable, results, warn
from numeracy.text.answers import answer_of
from numeracy.text.examples import Example
from numeracy.text.notations import NOTATIONS
from numeracy.upgrade import write_stored
from numeracy.workflows.card import Fidelity, use_of_writer, write_card
from numeracy.workflows.launch.quiet import quieten
from numeracy.workflows.run import execute

WITHHELD = "(text withheld) "
MOST_CHECKED, MOST_WRITTEN = 2000, 8  # rows
TOLERANCE, TIE = 1e-3, 1e-5  # of a probability, and between two that rounding may swap
INSTEAD = "Nothing was exported. The run's own folder answers in `numeracy predict`, and holds text of its data."
ELSEWHERE = """
import json, sys
sys.modules["numeracy"] = None
from transformers import pipeline
def answers(folder, rows):
    return pipeline("text-classification", folder, trust_remote_code=True, device="cpu")(rows, top_k=None, batch_size=8)
print("\\n" + json.dumps([answers(*asked) for asked in json.load(sys.stdin).items()]))
"""
WRITES_ELSEWHERE = """
import json, sys
sys.modules["numeracy"] = None
import transformers
folder, auto, special, prompts = json.load(sys.stdin)
model = getattr(transformers, auto).from_pretrained(folder)
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
def answer(prompt):
    ids = tokenizer(prompt, add_special_tokens=special, return_tensors="pt").input_ids
    tokens = model.generate(ids, attention_mask=ids >= 0)[0, 1 if model.config.is_encoder_decoder else ids.shape[1] :]
    return tokens.tolist()
print("\\n" + json.dumps(list(map(answer, prompts))))
"""


def export(path: Path, out: Path, settings: dict[str, str]) -> None:
    quieten()
    run = RunFolder(path)
    if not run.finished:
        raise UserError(f"{path} is not a finished run, so it has nothing to export.")
    if out.is_file() or (out.exists() and any(out.iterdir())):
        raise UserError(f"{out} is not empty. Give out= a new folder.")
    if stray := [key for key in settings if not key.startswith(("trainer", "model.trust_remote_code"))]:
        raise UserError(f"export takes run=, out= and trainer.* settings, and not {stray[0]}=.")
    if run.calibration.is_dir():
        return _export_checker(_without_words(run, settings), out)
    writes = (Description.read(RunFolder.trained(run.path).model) or Description()).answers == WRITES
    with written_aside(out) as aside:
        (_export_writer if writes else _export_classifier)(run, aside)
    results.print(printable(f"Exported: {out / 'README.md'} says how to use it."), soft_wrap=True)


def _export_classifier(run: RunFolder, folder: Path) -> None:
    expected = write_classifier(run, folder)
    note(f"Checking {len(expected.inputs):,} examples in transformers' pipeline, in a process without numeracy.")
    (answers,) = answers_elsewhere({folder: expected.inputs})
    write_card(run, folder, expected.fidelity(answers))


def _export_writer(run: RunFolder, folder: Path) -> None:
    """Write a plain transformers folder that decodes as the run did. Its shots, being data, are left out."""
    if not run.record()["trains"]:
        raise UserError(f"{run.path} trained nothing: it asks a language model, here or served, that others can name.")
    model = SavedModel(run, torch.device("cpu"), run.config()["model"]["trust_remote_code"])
    writer, source, saved = Replies(model).writer, model.source, model.description
    copy_whole(source, folder)
    (folder / ADDITIONS).unlink(missing_ok=True)  # the check shows that the user's module changes no answer
    asking = saved.prompt | {"shots": 0, "shots_from": "random", "retriever": ""}
    plain = replace(ModelSource(folder).description, shots=[], prompt=asking, module="", module_options={}, code="")
    replace(plain, files=ModelSource(folder, **source.options).fingerprint).save(folder)
    decoding = {"eos_token_id": writer.ends, "pad_token_id": writer.ends[0], **GREEDY}
    settings = (
        writer.model.generation_config.to_diff_dict() | decoding | dict.fromkeys(("temperature", "top_p", "top_k"))
    )
    GenerationConfig(**settings | {"max_new_tokens": writer.prompter.asking.room}).save_pretrained(folder)
    if asking["template"] or asking["system"]:
        warn("The export holds your prompt.template and prompt.system, as the model was trained on them.")
    auto, prompter = f"AutoModelFor{'Causal' if source.is_decoder else 'Seq2Seq'}LM", writer.prompter
    rows = [line["prompt"] for line in run.predictions() if not line.get("fold")]
    texts = rows[:: math.ceil(len(rows) / MOST_WRITTEN)]
    note(f"Checking {len(texts)} answers in transformers, in a process without numeracy.")
    theirs, own = _elsewhere(WRITES_ELSEWHERE, [str(folder.resolve()), auto, not prompter.chat, texts]), list[Any]()
    for text in texts:
        ids = source.tokenizer(text, add_special_tokens=not prompter.chat, verbose=False).input_ids
        writer.write([Prompt(text, ids, [])], own.append)
    if others := sum(writer.decoded(ids)[0] != reply.output for ids, reply in zip(theirs, own, strict=True)):
        raise UserError(
            f"In transformers this model writes another answer to {others} of {len(own)} prompts. {INSTEAD}"
        )
    sample = example_from(answer_of(model.task).sample(model.task), model.task, model.style)
    (prompt,) = Prompter(source.tokenizer, plain, prompter.limit).prompts([sample])
    write_card(run, folder, use=use_of_writer(saved, auto, prompt.text, prompter.chat, len(texts)))


@dataclass
class Expected:
    """Some of a run's rows as a pipeline takes them, with the answers that it must give."""

    inputs: list[dict[str, str]]
    probabilities: list[dict[str, float]]  # numeracy's own, in fp32
    stored: list[str]  # the labels in predictions.jsonl, or "" where its text cannot be read back for sure
    is_rounded: bool  # whether those were computed in half precision or int8
    module: str  # the user's, which an export cannot take with it

    def fidelity(self, answers: list[list[dict[str, Any]]]) -> Fidelity:
        """Compare the pipeline's ranked answers with these, and refuse them if they differ."""
        pairs = list(zip(answers, self.probabilities, strict=True))
        gap = float(np.max([abs(x["score"] - own.get(x["label"], 0)) for ranked, own in pairs for x in ranked]))
        others = sum(own.get(ranked[0]["label"], 0) < max(own.values()) - TIE for ranked, own in pairs)
        stored = zip(self.probabilities, self.stored, strict=True)
        flipped = sum(own.get(label, 0) < max(own.values()) - TIE for own, label in stored if label)
        if (others := max(others, 0 if self.is_rounded else flipped)) or not gap <= TOLERANCE:
            cause = f"It answers through {self.module}, which needs numeracy. " if self.module else ""
            raise UserError(
                f"In transformers this model gives another label to {others:,} of {len(pairs):,} examples, and "
                f"probabilities that are up to {gap:.2g} away. {cause}{INSTEAD}"
            )
        if flipped:
            warn(f"The run was scored in lower precision. In fp32, {flipped:,} of {len(pairs):,} labels are others.")
        return Fidelity(len(pairs), gap, flipped)


def write_classifier(run: RunFolder, folder: Path) -> Expected:
    """Write the model, and around it the configuration and code that make `folder` a transformers pipeline."""
    model = SavedModel(RunFolder.trained(run.path), torch.device("cpu"), run.config()["model"]["trust_remote_code"])
    model.half, model.int8 = None, False
    source, saved, task = model.source, model.description, model.task
    if saved.answers != TRAINED:
        raise UserError(f"{run.path} trained no classifier: it asks a language model, which is shared as it is.")
    if saved.embedding != NONE:
        raise UserError(f"transformers cannot give a model its number embedding, {saved.embedding}. {INSTEAD}")
    expected, inner = _expected(model), RunFolder(folder).model
    copy_whole(source, inner)
    (inner / ADDITIONS).unlink(missing_ok=True)  # the check shows that the user's module changes no answer
    plain = replace(ModelSource(inner).description, module="", module_options={}, code="")
    if is_import_path(saved.notation):
        warn(f"The export holds the code of your notation, {saved.notation}, and what that uses of your files.")
    replace(plain, files=ModelSource(inner, **source.options).fingerprint).save(inner)
    write_stored("run", RunFolder(folder).record_file, _record(run))
    bundle(_entry(saved.notation, task.relations if source.relations else ""), folder / "pipeline.py")
    auto = {"AutoConfig": "pipeline.ExportedConfig", CLASSIFIER: "pipeline.ExportedModel"}
    served = {"text-classification": {"impl": "pipeline.Pipeline", "pt": [CLASSIFIER]}}
    reading = {
        "task": {name: getattr(task, name) for name in ("name", "kind", "inputs", "masked")},
        "style": asdict(model.style),
        "max_length": model.tokeniser.max_length,
        "decoder": source.is_decoder,
        "relations": source.relations.weights if source.relations else {},
    }
    config = {"model_type": ExportedConfig.model_type, "auto_map": auto, "custom_pipelines": served, "reading": reading}
    write_json(folder / "config.json", config)
    return expected


def _entry(notation: str, relations: str) -> str:
    """Return the source of the pipeline's class, which imports the notation and the function of the relations."""
    parts = re.split("[.:]", notation if is_import_path(notation) else path_of(type(NOTATIONS[notation])))
    count = max(count for count in range(len(parts)) if ".".join(parts[:count]) in sys.modules)
    home, _, function = relations.rpartition(".")
    return (
        "from numeracy.predicting.pipeline import ExportedConfig, ExportedModel, ExportedPipeline\n"
        "from numeracy.text.notations import as_notation\n"
        f"from {'.'.join(parts[:count])} import {parts[count]} as chosen\n"
        + (f"from {home} import {function} as relations\n" if relations else "")
        + "__all__ = [ExportedConfig.__name__, ExportedModel.__name__, 'Pipeline']\n"
        "class Pipeline(ExportedPipeline):\n"
        f"    notation = as_notation({'.'.join(['chosen', *parts[count + 1 :]])}, {notation!r})\n"
        + ("    relations = staticmethod(relations)\n" if relations else "")
    )


def _expected(model: SavedModel) -> Expected:
    """Answer the run's predicted rows, or of many the longest and a sample. Of folds, the model is the first's."""
    rows, has_pair = [], len(model.task.inputs) > 1 or ANSWERS[model.task.kind].has_options
    for line in (line for line in model.folder.predictions() if not line.get("fold")):
        texts = line["text"].rsplit("\n", 1) if has_pair else [line["text"]]
        given = dict(zip(("text", "text_pair"), texts, strict=False))
        is_sure = model.style.is_plain and (not has_pair or line["text"].count("\n") == 1)
        with suppress(UserError):  # a row that `predict` and the pipeline both refuse, such as one with two masks
            rows.append((given, example_from(given, model.task, model.style), line["prediction"] if is_sure else ""))
    if not rows:
        raise UserError(f"{model.folder.predictions_file} has no example on which to check an export. {INSTEAD}")
    rows.sort(key=lambda row: -len(row[1].text + row[1].pair))
    inputs, examples, stored = zip(*rows[:: math.ceil(len(rows) / MOST_CHECKED)], strict=True)
    with muted():  # the run has told of the texts that are cut
        answers = [answer["probabilities"] for answer in ANSWERS[model.task.kind](model).predict(examples)]
    return Expected(list(inputs), answers, list(stored), is_rounded(model.folder), model.description.module)


def answers_elsewhere(inputs: Mapping[Path, list[Any]]) -> list[Any]:
    """Return the answers of each folder's pipeline."""
    return _elsewhere(ELSEWHERE, {str(folder.resolve()): rows for folder, rows in inputs.items()})


def _elsewhere(program: str, given: Any) -> Any:
    """Run a program in a fresh process, which starts in an empty folder and cannot import numeracy."""
    with TemporaryDirectory() as empty:
        settings = os.environ | {"HF_MODULES_CACHE": empty, "HF_HUB_OFFLINE": "1", "PYTHONIOENCODING": "utf-8"}
        command, asked = [sys.executable, "-c", program], json.dumps(given)
        done = subprocess.run(command, input=asked, cwd=empty, env=settings, capture_output=True, encoding="utf-8")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise UserError(f"transformers cannot run this model without numeracy: {cause}\n{INSTEAD}")
    return json.loads(done.stdout.splitlines()[-1])


def _export_checker(run: RunFolder, out: Path) -> None:
    if not is_first_process():
        return
    model = SavedModel(run, torch.device("cpu"), run.config()["model"]["trust_remote_code"])
    forecaster = Numerals(model).forecaster
    with written_aside(out) as aside:
        checker = RunFolder(aside)
        copy_whole(model.source, checker.model)
        retriever = _without_text(forecaster.retriever, model, run.record()["precision"], checker.datastore)
        save(replace(forecaster, retriever=retriever), checker.calibration, checker.model)
        write_stored("run", checker.record_file, _record(run))
        write_card(run, aside)
    if model.description.trained_on:
        warn("The model was fine-tuned, and weights can memorise text. With mnp.finetune_share=0 they hold none.")
    results.print(printable(f"Exported: numeracy check run={out} FILE"), soft_wrap=True)


def _without_words(run: RunFolder, settings: dict[str, str]) -> RunFolder:
    """Return the run, or an evaluation of it whose fusion was fitted and calibrated for what the checker can see."""
    without = Saved(run.calibration).settings["without"]
    if without is None or "words" in without:
        return run
    fewer = {"knn.fusion_without": f"[{','.join([*without, 'words'])}]", "split": run.config()["split"]}
    if not run.model.is_dir():
        raise UserError(
            f"The fusion of {run.path} searches the corpus's words. Repeat its evaluate command with "
            f"knn.fusion_without={fewer['knn.fusion_without']} and a new run_dir, and export that."
        )
    return execute(load({"run": str(run.path)} | fewer | settings, "evaluate"), "evaluate")


def _without_text(retriever: Retriever, model: SavedModel, precision: str, folder: Path) -> Retriever:
    """Write the keys sorted by numeral, since their order would tell which numerals stood in one passage."""
    datastore, window = retriever.datastore, retriever.window
    (numerals, of_key), keys = datastore.numerals, datastore.keys(window, np.arange(datastore.count))
    order = np.lexsort((keys[:, 0], np.argsort(np.argsort(np.array(numerals, object)))[of_key]))
    texts = [WITHHELD + numerals[index] for index in of_key[order]]
    examples = [Example(text, "", span=(len(WITHHELD), len(text))) for text in texts]
    recipe = replace(datastore.recipe, model="model", windows=[window])
    reading, content = (recipe, model.tokeniser.notation, model.style), fingerprint(datastore.fingerprint)
    addition = Addition(folder, *reading, "withheld", examples, content, precision, sketch=datastore.sketch)
    addition.commit_keys({window: keys[order]})
    exported = replace(retriever, datastore=Datastore([folder], verify=False))
    exported.prepare()
    return exported


def _record(run: RunFolder) -> dict:
    """Return what `Predictor` reads of a run, and no path or name."""
    config = run.config()
    kept: dict = {name: config[name] for name in ("task", "facts", "notation", "numerals")}
    model = {name: value for name, value in config["model"].items() if name in ("fast", "int8")}
    kept |= {"data": {"max_length": config["data"]["max_length"]}, "model": model}
    blank: dict[str, dict] = {"identity": {}, "data_hashes": {}}
    return {"exported": True, "precision": run.record()["precision"], "config": kept} | blank
