"""Printing a finished run."""

from collections.abc import Iterator
from itertools import islice

from numeracy.relations import FILE as RELATIONS
from numeracy.runs import RunFolder
from numeracy.system.terminal import printable, results, warn
from numeracy.workflows.output.run_tables import SYSTEMS, tables_of
from numeracy.workflows.output.screen import print_table, say

EXAMPLES, NEIGHBOURS, EXCERPT = 3, 3, 45
WIDEST = 14  # columns; a confusion matrix with more is only saved


def show(folder: RunFolder) -> None:
    metrics = folder.metrics()
    for table in tables_of(folder, metrics):
        if len(table.header) <= WIDEST:
            print_table(table)
    for line in _numeral_notes(folder, folder.scored_split()) if "datastore/count" in metrics else ():
        results.print(printable(line), soft_wrap=True)
    if folder.config()["model"]["relations"] or (folder.model / RELATIONS).exists():
        say("The model is given computed relations between the numerals. Say so beside these scores.")
    for doubt in doubts(folder):
        warn(f"This run {doubt}")
    say(f"Results: {folder.path}")


def doubts(folder: RunFolder) -> Iterator[str]:
    """What a reader of the scores must know, as sentences without their subject."""
    config, metrics, split = folder.config(), folder.metrics(), folder.scored_split()
    if split != "test":
        cause = "split=val" if config["split"] == split else "no labelled test data"
        yield f"has {cause}: its scores are of the validation data, not the test data."
    if limit := config["data"]["limit"]:
        yield f"is scored on a sample: data.limit={limit}."
    if metrics.get(f"{split}/classes_predicted") == 1:
        yield "predicts one class only, so it has learnt nothing. Try another optim.lr, or more epochs."
    if seen := metrics.get("audit/seen_by_model"):
        yield f"has inflated scores: its starting model saw {seen:,} of its test examples."


def _numeral_notes(folder: RunFolder, split: str) -> Iterator[str]:
    metrics = folder.metrics()
    for line in islice(folder.predictions(), EXAMPLES):
        best = "   ".join(f"{name}: {' '.join(line[key][:3])}" for key, name in SYSTEMS.items() if key in line)
        yield f"{_excerpt(line['text'], '[MASK]')}\n  answer: {line['target']}   {best}"
        for near in line["neighbours"][:NEIGHBOURS]:
            yield f"  {near['distance']:8.2f}  {_excerpt(near['text'], '[[' + near['numeral'])}"
        yield ""
    chosen = " (chosen on validation data)" if folder.config()["knn"]["tune"] else ""
    yield (
        f"{metrics['datastore/count']:,} keys; k = {metrics['knn/k']}, λ = {metrics['knn/lam']}, "
        f"temperature = {metrics['knn/temperature']}{chosen}."
    )
    if folder.config()["knn"].get("fusion"):
        yield "kNN+LM is the learned fusion. Those settings are of the mixture beside it."
    if "datastore/recall" in metrics:
        yield f"Recall of the approximate index: {metrics['datastore/recall']:.3f}, on a sample of validation queries."
    if count := metrics[f"{split}/in_datastore_count"]:
        yield f"{count:,} numerals are from passages in the datastore; each passage was left out of its own search."


def _excerpt(text: str, mark: str) -> str:
    text = " ".join(text.split())
    at = max(text.find(mark), 0)
    start, end = max(at - EXCERPT, 0), at + len(mark) + EXCERPT
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
