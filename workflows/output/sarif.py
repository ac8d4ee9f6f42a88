"""Findings in SARIF 2.1.0, which editors and code review tools show in place."""

import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numeracy
from numeracy.checking.baseline import fingerprint_of
from numeracy.checking.document import Located
from numeracy.checking.findings import KINDS, Finding
from numeracy.workflows.output.findings import Report, explanation

DESCRIPTIONS = {
    "impossible": "A value that cannot be, such as 31 April or 130% of those asked",
    "arithmetic": "A percentage, total or conversion that its own numbers contradict",
    "restated": "One quantity with two values in one document",
    "implausible": "A numeral of a size that is unlikely in its context",
}


def as_sarif(report: Report) -> list[str]:
    rules = [{"id": kind, "shortDescription": {"text": DESCRIPTIONS[kind]}} for kind in KINDS]
    failures = [
        {"level": "error", "message": _message(error), "locations": [{"physicalLocation": _artifact(file)}]}
        for file, error in report.unread.items()
    ]
    run = {
        "tool": {"driver": {"name": "numeracy", "version": numeracy.__version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not failures, "toolExecutionNotifications": failures}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(file, finding) for file, finding in report.findings()],
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return [json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)]


def _result(file: str, finding: Finding) -> dict[str, Any]:
    return {
        "ruleId": finding.kind,
        "ruleIndex": KINDS.index(finding.kind),
        "level": "warning" if finding.kind == "implausible" else "error",
        "message": _message(f"{finding.numeral.text} looks wrong. {explanation(finding)}"),
        "locations": [_location(file, finding.numeral)],
        "relatedLocations": [{"id": n, **_location(file, other)} for n, other in enumerate(finding.others, 1)],
        "partialFingerprints": {"sentence/v1": fingerprint_of(finding)},
    }


def _location(file: str, numeral: Located) -> dict[str, Any]:
    """A Word or PDF file has no lines of its own, so its place is given in words."""
    first, last = numeral.place, numeral.block.place(numeral.end - 1)
    if first.page or first.paragraph:
        return {"physicalLocation": _artifact(file), "logicalLocations": [{"name": str(first)}]}
    region = {"startLine": first.line, "startColumn": first.column, "endLine": last.line, "endColumn": last.column + 1}
    return {"physicalLocation": {**_artifact(file), "region": region}}


def _artifact(file: str) -> dict[str, Any]:
    path = Path(file).expanduser()
    return {"artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}}


def _message(text: str) -> dict[str, str]:
    """Unescaped, brackets would make a link, and braces a placeholder."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}
