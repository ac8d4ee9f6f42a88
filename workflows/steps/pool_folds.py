"""Pooling the folds of a cross-validation (Chen et al., Appendix C.2)."""

import os
import shutil
import statistics
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from numeracy.metrics.classes import class_scores
from numeracy.runs import RunFolder
from numeracy.system import distributed
from numeracy.system.storage import written_aside
from numeracy.text.leaks import with_agreement
from numeracy.workflows.job.stage import Outcome, Stage


def pool(stage: Stage) -> Outcome:
    """Scores over the predictions of all folds together, each fold's own, and their spread."""
    folds = [stage.folder.fold(index) for index in range(len(stage.job.folds))]

    def predictions() -> Iterator[dict[str, Any]]:
        return (line | {"fold": index} for index, fold in enumerate(folds) for line in fold.predictions())

    metrics, details = distributed.on_first(lambda: _pooled(stage, folds))
    return Outcome(metrics, predictions, details)


def _pooled(stage: Stage, folds: list[RunFolder]) -> tuple[dict[str, float], dict[str, Any]]:
    labels, each = stage.job.data.labels, [fold.metrics() for fold in folds]
    metrics: dict[str, float] = {}
    matrices = {}
    for split in stage.job.scored_splits:
        matrix = np.sum([fold.details()["confusion"][split] for fold in folds], axis=0)
        cells = np.repeat(np.arange(matrix.size), matrix.ravel())
        scores = class_scores(cells // len(labels), cells % len(labels), len(labels), {})
        scores["loss"] = sum(fold[f"{split}/loss"] * fold[f"{split}/count"] for fold in each) / len(cells)
        for name in ("f1_micro", "f1_macro"):
            values = [fold[f"{split}/{name}"] for fold in each]
            scores |= {f"fold{index}/{name}": value for index, value in enumerate(values)}
            scores |= {f"{name}_mean": statistics.mean(values), f"{name}_std": statistics.stdev(values)}
        metrics |= {f"{split}/{name}": value for name, value in scores.items()}
        matrices[split] = matrix.tolist()
    metrics |= _subset_scores(stage, folds)
    counts: Counter[str] = Counter()
    for fold in each:
        counts.update({k: int(v) for k, v in fold.items() if k.startswith("audit/") and "agreement" not in k})
    metrics |= with_agreement(counts) | {name: value for name, value in each[0].items() if name.startswith("length/")}
    if folds[0].model.exists() and not stage.folder.model.exists():
        with written_aside(stage.folder.model) as aside:
            shutil.copytree(folds[0].model, aside, copy_function=_link_or_copy)
    return metrics, {"labels": labels, "confusion": matrices}


def _subset_scores(stage: Stage, folds: list[RunFolder]) -> dict[str, float]:
    labels, split = stage.job.data.labels, stage.job.scored_splits[-1]
    lines = [line for fold in folds for line in fold.predictions()]
    truth, predicted = (np.array([labels.index(line[key]) for line in lines]) for key in ("label", "prediction"))
    names = stage.job.folds[0].data.split(split).subsets
    subsets = {name: np.array([name in line["subsets"] for line in lines]) for name in names}
    scores = class_scores(truth, predicted, len(labels), subsets)
    return {f"{split}/{name}": value for name, value in scores.items() if name.partition("/")[0] in subsets}


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
