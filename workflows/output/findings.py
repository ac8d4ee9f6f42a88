"""What `check` found, in each output format."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from numeracy.system.terminal import one_line
from numeracy.workflows.output.templates import environment

Report = dict[str, Any]


def summary(report: Report) -> str:
    count, rate = report["numerals"], report["false_alarms"]
    if not count:
        return "There are no numerals to check."
    return (
        f"{len(report['findings']):,} of {count:,} numerals look wrong. "
        f"At {100 * rate:.3g}% false alarms, a correct text like the run's own would have about {rate * count:,.1f}."
    )


def verdict(finding: dict[str, Any]) -> str:
    expected = "Expected {} to {}.".format(*finding["expected"])
    return f"{expected} Perhaps {finding['suggestion']} ({finding['slip']})." if finding["slip"] else expected


def _text(report: Report) -> Iterator[str]:
    for finding in report["findings"]:
        heading = "{file}:{line}:{column}: {numeral} looks wrong (suspicion {suspicion:.1f}). ".format(**finding)
        similar = [f"    similar: {near['text']}" for near in finding["neighbours"]]
        yield from map(one_line, [heading + verdict(finding), f"    {finding['text']}", *similar, ""])
    yield summary(report)


def _html(report: Report) -> list[str]:
    template = environment(Path(__file__).parent).get_template("findings.html")
    return [template.render(summary=summary(report), findings=report["findings"], verdict=verdict)]


FORMATS: dict[str, Callable[[Report], Iterable[str]]] = {
    "text": _text,
    "json": lambda report: [json.dumps(report, indent=2)],
    "jsonl": lambda report: map(json.dumps, report["findings"]),
    "html": _html,
}
