"""Fit the weights of `restated`, on the development groups and on other prose. It rewrites weights.json.

python -m benchmarks.restatements DATA

A numeral that repeats an earlier one, or a cell, is made wrong: that pair is one quantity. Every pair that the
detector considers in untouched text is taken for two.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from benchmarks.detectors import document_of, numeral_at
from benchmarks.other_prose import read_other_prose
from benchmarks.planting import RESTATEMENTS, Candidate, Figure, Sample, join_groups, plant, restatements
from benchmarks.prose import read_prose
from numeracy.checking.document import Document, Located
from numeracy.checking.restated.mentions import mentions_in
from numeracy.checking.restated.prose import rivals_in
from numeracy.checking.restated.tables import Tables
from numeracy.checking.restated.weights import FORMAT, SHIPPED, Signs
from numeracy.system.storage import write_json

PLACES = dict(zip(RESTATEMENTS, ("prose", "table"), strict=True))
FALSE = {"prose": 20, "table": 3}  # findings allowed on the untouched text, of 49,000 numerals and of 139 reports
CORRECT_WEIGHT, STRENGTH = 8, 0.1  # of an untouched pair against a planted one; scikit-learn's C


class Pair(NamedTuple):
    place: str
    group: str
    case: str  # the numeral that would be reported
    is_planted: bool
    signs: Signs


def pairs_in(document: Document, place: str, only: Located | None = None) -> Iterator[tuple[Located, Located, Signs]]:
    mentions = mentions_in(document)
    if place == "prose":
        for odd, rivals in rivals_in(mentions):
            yield from ((odd.quantity.numeral, each.quantity.numeral, signs) for each, signs in rivals.items())
    else:
        tables = Tables(document, mentions)
        for mention in (each for each in tables.mentions if only in (None, each.quantity.numeral)):
            yield from ((mention.quantity.numeral, r.cell.numeral, s) for r, s in tables.rivals(mention).items())


def untouched(sample: Sample) -> Iterator[Pair]:
    document = document_of(sample)
    for place in PLACES.values():
        for odd, _, signs in pairs_in(document, place):
            yield Pair(place, sample.group, f"{sample.group}:{odd.place}", False, signs)


def planted(sample: Sample) -> Iterator[Pair]:
    for candidate in restatements(sample):
        for variant in range(3 if sample.table else 1):
            if not (made := _with_slip(candidate, variant)):
                continue
            document, place = document_of(made[0]), PLACES[candidate.kind]
            wrong = numeral_at(document, made[0].text, made[1])
            rights = [numeral_at(document, made[0].text, other) for other in candidate.others]
            case = f"{candidate.name}:{variant}"
            for odd, other, signs in pairs_in(document, place, wrong):
                if odd is wrong and other in rights and _is_related(signs):
                    yield Pair(place, sample.group, case, True, signs)


def _with_slip(candidate: Candidate, variant: int) -> tuple[Sample, Figure] | None:
    """One in ten is a slip of size, which the planted test has none of."""
    sample, target = candidate.sample, candidate.target
    if random.Random(f"{candidate.name}:{variant}").random() > 0.1:
        made = plant(candidate._replace(sample=sample._replace(group=f"{sample.group}:{variant}")))
        return made[:2] if made else None
    written = sample.text[target.start : target.end]
    wrong = f"{float(written.replace(',', '')) * 10:,.{max(len(written.partition('.')[2]) - 1, 0)}f}"
    return sample._replace(text=sample.text[: target.start] + wrong + sample.text[target.end :]), target


def _is_related(signs: Signs) -> bool:
    """Equal values with no word in common are mostly coincidences."""
    return bool(signs.get("near words", True) or signs["given"] or signs["share of words"] > 0.3)


def fit(pairs: list[Pair], false: int) -> dict[str, float]:
    """A logistic regression, whose zero is set on the documents that each of four fits left out."""
    names = sorted(pairs[0].signs)
    signs = np.array([[float(pair.signs[name]) for name in names] for pair in pairs])
    is_planted = np.array([pair.is_planted for pair in pairs])
    model = LogisticRegression(C=STRENGTH, class_weight={False: CORRECT_WEIGHT, True: 1}, solver="newton-cholesky")
    scores = np.zeros(len(pairs))
    for seen, unseen in GroupKFold(4).split(signs, groups=[pair.group for pair in pairs]):
        scores[unseen] = model.fit(signs[seen], is_planted[seen]).decision_function(signs[unseen])
    best = {(pairs[n].case, pairs[n].is_planted): scores[n] for n in scores.argsort()}
    zero = sorted((score for (_, planted), score in best.items() if not planted), reverse=True)[false]
    caught = [score > zero for (_, planted), score in best.items() if planted]
    print(f"{pairs[0].place}: {sum(caught)} of {len(caught)} planted pairs caught, with {false} false findings")
    model.fit(signs, is_planted)
    weights = {"start": model.intercept_[0] - zero, **dict(zip(names, model.coef_[0], strict=True))}
    return {name: round(float(weight), 2) for name, weight in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    samples = [*join_groups(read_prose(data / "prose", "development")), *read_other_prose(data)]
    pairs = [pair for sample in samples for pair in (*untouched(sample), *planted(sample))]
    weights = {place: fit([pair for pair in pairs if pair.place == place], false) for place, false in FALSE.items()}
    write_json(SHIPPED, {"format": FORMAT, **weights})


if __name__ == "__main__":
    main()
