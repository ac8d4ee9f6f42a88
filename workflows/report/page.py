"""The report as one HTML page that fetches nothing."""

import base64
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from numeracy.errors import UserError
from numeracy.system.storage import write_text
from numeracy.system.terminal import printable
from numeracy.text.numerals import value_of
from numeracy.workflows.output import templates
from numeracy.workflows.output.run_tables import SYSTEMS
from numeracy.workflows.report import plots
from numeracy.workflows.report.document import LEGEND, Curves, Report, Score, Table, lines_of
from numeracy.workflows.report.loading import Run
from numeracy.workflows.report.saved import SAVED_SYSTEMS

# Predictions on the page. They make up most of its size.
MOST_OF_A_RUN, FEWEST_OF_A_RUN, MOST_IN_ALL = 2000, 100, 12_000
GUESSES = 5


def write(report: Report, path: Path) -> None:
    environment = templates.environment(Path(__file__).parent)
    environment.filters |= {"lines": lines_of, "picture": _picture}
    environment.tests |= {
        "table": lambda part: isinstance(part, Table),
        "score": lambda cell: isinstance(cell, Score),
    }
    limit = max(min(MOST_OF_A_RUN, MOST_IN_ALL // len(report.runs)), FEWEST_OF_A_RUN)
    predictions = [_predictions(run, limit) for run in report.runs]
    write_text(
        path,
        environment.get_template("page.html").render(report=report, legend=LEGEND, predictions=predictions),
    )


def _picture(part: Table | Curves) -> str:
    """As an image an SVG can run nothing, whatever its labels say."""
    return "data:image/svg+xml;base64," + base64.b64encode(plots.draw(part)).decode()


def _predictions(run: Run, limit: int) -> dict[str, Any]:
    """Evenly spaced, since the first lines may all be of one fold, or of T1."""
    found: dict[str, Any] = {"name": printable(run.name), "count": run.count(), "lines": [], "problem": ""}
    try:
        lines = islice(run.folder.predictions(), 0, None, -(-run.count() // limit))
        found["lines"] = [_numeral(line) if run.task == "mnp" else _class(line) for line in lines]
    except (UserError, KeyError, TypeError, AttributeError, ArithmeticError):
        found["problem"] = "This run's predictions.jsonl is missing or damaged."
    return found


def _class(line: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "text": printable(line["text"]),
        "answer": printable(line["label"]),
        "right": line["label"] == line["prediction"],
        "guesses": [["predicted", [[printable(line["prediction"]), line["label"] == line["prediction"]]]]],
        "neighbours": [],
    }


def _numeral(line: Mapping[str, Any]) -> dict[str, Any]:
    truth = value_of(line["target"])
    guesses = [
        (SYSTEMS[system], [(numeral, value_of(numeral) == truth) for numeral in line[system][:GUESSES]])
        for system in SAVED_SYSTEMS
        if system in line
    ]
    return {
        "text": printable(line["text"]),
        "answer": line["target"],
        "right": any(right for _, right in guesses[-1][1][:1]),
        "guesses": guesses,
        "neighbours": [(near["distance"], printable(near["text"])) for near in line["neighbours"]],
    }
