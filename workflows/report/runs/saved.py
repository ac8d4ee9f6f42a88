"""A run's saved predictions as arrays, checked against its scores."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from numeracy.errors import UserError
from numeracy.metrics.estimates import Estimate, estimate_of
from numeracy.metrics.significance import design_effect
from numeracy.metrics.values import TOLERANCES, TOP, TOPS, Values
from numeracy.tasks import NUMERALS
from numeracy.workflows.output.run_tables import SYSTEMS
from numeracy.workflows.report.runs.loading import Run


@dataclass
class Saved:
    """[N] each."""

    answers: np.ndarray
    guesses: np.ndarray  # a classifier's
    passages: np.ndarray  # equal for the numerals of one passage
    right: dict[str, np.ndarray]  # by the name of the score that is their mean
    subsets: dict[str, np.ndarray]

    def place(self, name: str) -> tuple[np.ndarray, str]:
        """The examples that a score is of, and its name without their subset."""
        subset = max((subset for subset in self.subsets if name.startswith(f"{subset}/")), key=len, default="")
        return self.subsets.get(subset, np.ones(len(self.answers), bool)), name.removeprefix(f"{subset}/")


def estimate(run: Run, name: str) -> Estimate:
    """The numerals of a passage fare alike, which widens the interval. A system that is not saved borrows kNN's."""
    effect = 1.0
    if run.task.kind == NUMERALS and not fault_of(run):
        saved = read_saved(run)
        inside, score = saved.place(name)
        if (right := saved.right.get(score, saved.right.get(f"knn/{score.rpartition('/')[2]}"))) is not None:
            effect = design_effect(right[inside], saved.passages[inside])
    return estimate_of(run.metrics, f"{run.split}/{name}", effect)


@cache
def fault_of(run: Run) -> str | None:
    try:
        read_saved(run)
    except UserError as error:
        return str(error)
    return None


@cache
def read_saved(run: Run) -> Saved:
    file = run.folder.predictions_file
    if not run.labelled:
        raise UserError(f"{file} has no labels, and the run's scores are of its validation data.")
    try:
        saved = _numerals(run) if run.task.kind == NUMERALS else _classes(run)
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
        raise UserError(f"{file} is damaged ({error!r}).") from error
    means = {name: right.mean() for name, right in saved.right.items() if run.has(name)}
    if len(saved.answers) != run.count() or not all(math.isclose(means[n], run.score(n), abs_tol=1e-6) for n in means):
        raise UserError(f"{file} does not give the scores in metrics.json.")
    return saved


def _classes(run: Run) -> Saved:
    rows = [(line["label"], line["prediction"], line["subsets"]) for line in run.folder.predictions()]
    labels, predictions, subsets = zip(*rows, strict=True)
    answers, guesses = np.array(labels, object), np.array(predictions, object)
    return Saved(answers, guesses, np.arange(len(rows)), {"f1_micro": answers == guesses}, _masks(subsets))


def _numerals(run: Run) -> Saved:
    systems = [s for s in SYSTEMS if s != "frequent" and any(run.has(f"{s}/top1_err{e}") for e in TOLERANCES)]
    numeral_ids: dict[str, int] = {}
    rows, ranked = [], []
    for line in run.folder.predictions():
        rows.append((line["target"], hash(line["text"].replace("[MASK]", line["target"])), line["subsets"]))
        for system in systems:
            best = [numeral_ids.setdefault(numeral, len(numeral_ids)) for numeral in line[system][:TOP]]
            ranked += best + [-1] * (TOP - len(best))
    targets, passages, subsets = zip(*rows, strict=True)
    values = Values(numeral_ids)
    # The last entry serves the padding, and lies below every accepted range.
    by_value = np.append(values.ids(numeral_ids), -1)[ranked].reshape(len(rows), len(systems), 1, TOP)
    accepted = values.accepted(targets)[:, None]
    hits = np.logical_or.accumulate((by_value >= accepted[..., :1]) & (by_value < accepted[..., 1:]), axis=-1)
    right = {
        f"{system}/top{top}_err{error}": hits[:, s, e, top - 1]
        for s, system in enumerate(systems)
        for e, error in enumerate(TOLERANCES)
        for top in TOPS
    }
    ids = {passage: index for index, passage in enumerate(dict.fromkeys(passages))}
    return Saved(np.array(targets, object), np.empty(0), np.array([ids[p] for p in passages]), right, _masks(subsets))


def _masks(subsets: tuple[list[str], ...]) -> dict[str, np.ndarray]:
    return {name: np.array([name in line for line in subsets]) for name in set().union(*subsets)}
