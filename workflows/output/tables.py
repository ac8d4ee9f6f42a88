"""A run's results as plain tables, for the terminal and for W&B."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from numeracy.knnlm.ranking import TOLERANCES, TOPS

SYSTEMS = {
    "knn": "kNN",
    "lm": "LM",
    "mixture": "kNN+LM, not fused",
    "knnlm": "kNN+LM",
    "tolerant": "ranked for the error",
    "frequent": "most frequent",
}
FORECASTS = {
    "interval/coverage80": "the 80% interval holds the numeral",
    "slips/auroc": "AUROC for numerals made 10 times too large or small",
    "slips/false_alarms": "correct numerals flagged, aiming at 1%",
    "slips/caught": "  those slips flagged",
}
SEARCHES = {"window": "context range", "corpus": "datastore"}
SUBSETS = {
    "known": "known",
    "oov": "OOV",
    "oov/decimal": "  decimals",
    "oov/comma": "  with commas",
    "oov/large": "  above 6,000",
    "novel": "no twin",
    "unrepeated": "not repeated",
    "cardinal": "no ordinals",
}


@dataclass
class Table:
    """Floats are fractions of 1, shown as percentages; integers are counts."""

    name: str
    title: str
    header: list[str]
    rows: list[list[Any]]


def tables_of(task: str, split: str, metrics: Mapping[str, float], details: Mapping[str, Any]) -> list[Table]:
    scores = {key.removeprefix(f"{split}/"): value for key, value in metrics.items() if key.startswith(f"{split}/")}
    if task == "mnp":
        tables = [
            _numerals(split, scores),
            _numeral_subsets(scores),
            _forecasts(scores),
            *(_searches(scores, kind) for kind in SEARCHES),
        ]
    else:
        classes = _comparisons(scores) if "drop" in scores else _classes(split, scores)
        tables = [classes, _hard(scores), _folds(scores), _confusion(details["labels"], details["confusion"][split])]
    return [table for table in (*tables, audit_table(metrics)) if table.rows]


def main_score(task: str, split: str, metrics: Mapping[str, float]) -> tuple[str, float]:
    """The name and value of the one score that the papers lead with."""
    names = {
        "mnp": ("knnlm/top1_err0", "knn/top1_err0"),
        "qp": ("f1_macro",),
        "cnd": ("t2/f1_micro", "f1_micro"),
    }
    key = next(f"{split}/{name}" for name in names.get(task, ("f1_micro",)) if f"{split}/{name}" in metrics)
    return key, metrics[key]


def _numerals(split: str, scores: Mapping[str, float]) -> Table:
    rows = [
        [
            name,
            f"≤ {error}%" if error else "exact",
            *(scores[f"{system}/top{top}_err{error}"] for top in TOPS),
        ]
        for system, name in SYSTEMS.items()
        for error in TOLERANCES
        if f"{system}/top1_err{error}" in scores
    ]
    title = f"Top-k accuracy on {scores['count']:,} {split} numerals"
    return Table("accuracy", title, ["method", "error", *(f"top-{top}" for top in TOPS)], rows)


def _numeral_subsets(scores: Mapping[str, float]) -> Table:
    systems = [system for system in ("knn", "lm", "knnlm") if f"{system}/top1_err0" in scores]
    rows = [
        [
            name,
            scores[f"{subset}/count"],
            *(scores[f"{subset}/{s}/top1_err{error}"] for error in (0, 10) for s in systems),
        ]
        for subset, name in SUBSETS.items()
        if scores.get(f"{subset}/count")
    ]
    header = [
        "numerals",
        "count",
        *(SYSTEMS[system] + error for error in ("", " ≤10%") for system in systems),
    ]
    return Table("subsets", "Top-1 accuracy by kind of numeral", header, rows)


def _forecasts(scores: Mapping[str, float]) -> Table:
    patterns = ("{}", "{}_low", "{}_high", "unrepeated/{}")
    rows = [
        [name, *(scores.get(pattern.format(key), "") for pattern in patterns)]
        for key, name in FORECASTS.items()
        if key in scores
    ]
    header = ["", "score", "95% interval, from", "to", "not repeated"]
    return Table("forecasts", "Intervals and slips, calibrated on validation data", header, rows)


def _searches(scores: Mapping[str, float], kind: str) -> Table:
    names = dict.fromkeys(key.split("/")[1] for key in scores if key.startswith(f"{kind}/"))
    columns = [(top, error) for error in (0, 10) for top in (1, 3, 10)]
    rows = [[name, *(scores[f"{kind}/{name}/knn/top{t}_err{e}"] for t, e in columns)] for name in names]
    header = [SEARCHES[kind], *(f"top-{top}{' ≤10%' if error else ''}" for top, error in columns)]
    return Table(kind, f"kNN accuracy by {SEARCHES[kind]}", header, rows)


def _comparisons(scores: Mapping[str, float]) -> Table:
    rows = [
        [
            name or "all",
            *(scores[f"{test}/{prefix}f1_micro"] for test in ("t1", "t2")),
            scores[f"{prefix}drop"],
        ]
        for name in ("", "equal", "smaller", "larger")
        if f"{(prefix := f'{name}/'.lstrip('/'))}drop" in scores
    ]
    title = f"Micro-F1 on {scores['t1/count']:,} T1 and {scores['t2/count']:,} T2 statements"
    return Table("scores", title, ["template", "T1", "T2", "drop"], rows)


def _hard(scores: Mapping[str, float]) -> Table:
    names = [key.split("/")[1] for key in scores if key.startswith("hard/") and key.endswith("/f1_micro")]
    rows = [[name, scores[f"hard/{name}/count"], scores[f"hard/{name}/f1_micro"]] for name in names]
    return Table("hard", "The hard sets", ["set", "count", "micro-F1"], rows)


def _classes(split: str, scores: Mapping[str, float]) -> Table:
    f1s = ("f1_micro", "f1_macro")
    rows = [
        ["model", scores["count"], *(scores[f1] for f1 in f1s)],
        ["  95% interval, from", "", *(scores[f"{f1}_low"] for f1 in f1s)],
        ["  95% interval, to", "", *(scores[f"{f1}_high"] for f1 in f1s)],
        ["majority class", scores["count"], *(scores[f"majority/{f1}"] for f1 in f1s)],
    ]
    rows += [
        [f"model, {name}", scores[f"{subset}/count"], *(scores[f"{subset}/{f1}"] for f1 in f1s)]
        for subset, name in SUBSETS.items()
        if scores.get(f"{subset}/count")
    ]
    return Table("scores", f"Scores on the {split} data", ["", "count", "micro-F1", "macro-F1"], rows)


def _folds(scores: Mapping[str, float]) -> Table:
    count = sum(key.startswith("fold") and key.endswith("/f1_micro") for key in scores)
    patterns = {str(index): f"fold{index}/{{}}" for index in range(count)}
    patterns |= {"mean": "{}_mean", "standard deviation": "{}_std"} if count else {}
    rows = [[name, *(scores[key.format(f1)] for f1 in ("f1_micro", "f1_macro"))] for name, key in patterns.items()]
    return Table("folds", "Folds", ["fold", "micro-F1", "macro-F1"], rows)


def _confusion(labels: list[str], matrix: list[list[int]]) -> Table:
    rows = [[label, *counts, sum(counts)] for label, counts in zip(labels, matrix, strict=True)]
    return Table("confusion", "Confusion matrix", ["label \\ prediction", *(f"→ {x}" for x in labels), "support"], rows)


def audit_table(metrics: Mapping[str, float]) -> Table:
    rows = [
        [name, *(metrics.get(f"audit/{kind}/{key}", "") for key in ("in_evaluation", "in_test", "agreement"))]
        for kind, name in (("exact", "exactly"), ("twins", "but for numerals"))
        if metrics.get("audit/twins/in_evaluation")
    ]
    header = ["repeated", "in validation or test", "in test", "labels agree"]
    return Table("audit", "Training instances that recur in evaluation", header, rows)


def predictions_table(lines: Iterable[Mapping[str, Any]], limit: int) -> Table:
    """The first `limit` lines of `predictions.jsonl`, with lists and neighbours as text."""

    def cell(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "\n".join(f"{near['distance']:.1f}  {near['text']}" for near in value)
        return "  ".join(map(str, value)) if isinstance(value, list) else str(value)

    kept = list(islice(lines, limit))
    return Table(
        "predictions",
        "Predictions",
        list(kept[0]),
        [[cell(value) for value in line.values()] for line in kept],
    )
