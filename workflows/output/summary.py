"""Printing a finished run."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import rich.box
import rich.table

from numeracy.relations import FILE as RELATIONS
from numeracy.runs import RunFolder
from numeracy.system.terminal import printable, results, warn
from numeracy.workflows.output.tables import SYSTEMS, Table, tables_of

EXAMPLES, NEIGHBOURS, EXCERPT = 3, 3, 45
WIDEST = 14  # columns; a confusion matrix with more is only saved


def print_table(table: Table) -> None:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(table.header):
        numeric = any(isinstance(row[index], int | float) for row in table.rows)
        heading = printable(name).replace(" ≤", "\n≤")
        drawn.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_cell, row))
    results.print(printable(table.title), style="bold", soft_wrap=True)
    results.print(drawn)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{100 * value:.2f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def show(folder: RunFolder) -> None:
    config, metrics = folder.config(), folder.metrics()
    task, split = config["task"], config["split"]
    for table in tables_of(task, split, metrics, folder.details()):
        if len(table.header) <= WIDEST:
            print_table(table)
    for line in _numeral_notes(folder, split) if task == "mnp" else ():
        results.print(printable(line), soft_wrap=True)
    if config["model"]["relations"] or (folder.model / RELATIONS).exists():
        results.print("The model is given computed relations between the numerals. Say so beside these scores.")
    if config["data"]["limit"]:
        warn(f"These scores are of a sample: data.limit={config['data']['limit']}.")
    if metrics.get(f"{split}/classes_predicted") == 1:
        warn("The model predicts one class only, so it has learnt nothing. Try another optim.lr, or more epochs.")
    results.print(f"Results: {printable(str(folder.path))}", soft_wrap=True)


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
