"""A run's saved predictions as arrays, checked against its scores."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from numeracy.errors import UserError
from numeracy.metrics.values import TOLERANCES, TOP, TOPS, Values
from numeracy.workflows.report.loading import Run

SAVED_SYSTEMS = ("knn", "lm", "knnlm")


@dataclass
class Classes:
    """[N] each."""

    labels: np.ndarray
    predictions: np.ndarray
    subsets: dict[str, np.ndarray]


@dataclass
class Hits:
    targets: list[str]
    passages: np.ndarray  # [N], equal for the numerals of one passage
    by_system: dict[str, np.ndarray]  # [N, TOLERANCES, TOPS] bool
    subsets: dict[str, np.ndarray]

    def of(self, system: str, top: int, error: int) -> np.ndarray:
        return self.by_system[system][:, TOLERANCES.index(error), TOPS.index(top)]


def read_classes(run: Run) -> Classes:
    with _sound(run):
        rows = [(line["label"], line["prediction"], line["subsets"]) for line in run.folder.predictions()]
        labels, predictions, subsets = zip(*rows, strict=True)
        saved = Classes(np.array(labels, object), np.array(predictions, object), _masks(list(subsets)))
    _check(run, "f1_micro", saved.labels == saved.predictions)
    return saved


@cache
def read_hits(run: Run) -> Hits:
    scored = {
        system: error
        for system in (*SAVED_SYSTEMS, "mixture", "tolerant")
        for error in reversed(TOLERANCES)
        if run.has(f"{system}/top1_err{error}")
    }
    systems = list(scored)
    targets, passages, subsets = [], [], []
    passage_ids: dict[int, int] = {}
    numeral_ids: dict[str, int] = {}
    ranked = []
    with _sound(run):
        for line in run.folder.predictions():
            passage = hash(line["text"].replace("[MASK]", line["target"]))
            passages.append(passage_ids.setdefault(passage, len(passage_ids)))
            targets.append(line["target"])
            subsets.append(line["subsets"])
            for system in systems:
                best = [numeral_ids.setdefault(numeral, len(numeral_ids)) for numeral in line[system][:TOP]]
                ranked += best + [-1] * (TOP - len(best))
        candidates = Values(numeral_ids)
        # The last entry serves the padding, and lies below every accepted range.
        by_value = np.append(candidates.ids(numeral_ids), -1)[ranked].reshape(len(targets), len(systems), 1, TOP)
        accepted = candidates.accepted(targets)[:, None]
        inside = (by_value >= accepted[..., :1]) & (by_value < accepted[..., 1:])
        hits = np.logical_or.accumulate(inside, axis=-1)[..., [top - 1 for top in TOPS]]
        by_system = {system: hits[:, index] for index, system in enumerate(systems)}
        saved = Hits(targets, np.array(passages), by_system, _masks(subsets))
    for system, error in scored.items():
        _check(run, f"{system}/top1_err{error}", saved.of(system, 1, error))
    return saved


@cache
def hits_if_sound(run: Run) -> Hits | None:
    try:
        return read_hits(run)
    except UserError:
        return None


def _masks(subsets: list[list[str]]) -> dict[str, np.ndarray]:
    names = {name for line in subsets for name in line}
    masks = {name: np.array([name in line for line in subsets]) for name in names}
    return masks | {"": np.ones(len(subsets), bool)}


@contextmanager
def _sound(run: Run) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
        raise UserError(f"{run.folder.predictions_file} is damaged ({error!r}).") from error


def _check(run: Run, score: str, right: np.ndarray) -> None:
    if len(right) != run.count() or not math.isclose(right.mean(), run.score(score), abs_tol=1e-6):
        raise UserError(f"{run.folder.predictions_file} does not give the scores in metrics.json.")
