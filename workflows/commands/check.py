import os
import sys
from pathlib import Path

from numeracy.checking.baseline import Baseline
from numeracy.checking.checker import Checker, kinds_in
from numeracy.checking.document import Document
from numeracy.checking.formats.files import FORMATS as READERS
from numeracy.checking.formats.files import documents_in
from numeracy.errors import UserError
from numeracy.system.terminal import note, one_line, progress
from numeracy.workflows.commands.arguments import SHARED_USAGE, STDIN, Arguments
from numeracy.workflows.output.findings import Report, as_json, as_json_lines, as_text
from numeracy.workflows.output.findings_page import as_page
from numeracy.workflows.output.sarif import as_sarif

USAGE = f"""Usage: numeracy check [FILE... | FOLDER... | -] [key=value ...]

Lists the numerals that look wrong in Word, PDF, HTML, Markdown, LaTeX and text files, each with a reason. It exits
with 1 if it finds any, and with 2 if a file cannot be read. Without a file, it reads standard input.

  kinds=all           any of impossible,arithmetic,restated,implausible; rules is the first three, which need no model
  false_alarms=0.01   the share of correct numerals to call implausible
  format=NAME         text, json, jsonl, sarif, or html, which shows the whole document
  baseline=FILE       leave out the findings that it lists; accept=true writes today's there
  read_as=NAME        {", ".join(READERS)}; by default as the suffix says
  run=RUN             judge what is plausible by your own corpus: a run of task=mnp, or its export
  unit=line           with a run, a numeral's context in plain text; paragraph joins lines up to a blank one
{SHARED_USAGE}

A comment `numeracy: ignore` silences its line, or the next paragraph, or in Word the text that it is attached to.
"""
FORMATS = {"text": as_text, "json": as_json, "jsonl": as_json_lines, "html": as_page, "sarif": as_sarif}
SETTINGS = {"kinds": "all", "false_alarms": 0.01, "unit": "line", "baseline": "", "accept": "", "read_as": ""}


def main(arguments: list[str]) -> int:
    given = Arguments.parse(arguments, SETTINGS, list(FORMATS))
    settings, baseline = given.settings, _baseline(given)
    if settings["read_as"] not in ("", *READERS):
        raise UserError(f"read_as={settings['read_as']} must be one of {', '.join(READERS)}.")
    checker = _checker(given)
    documents, unread = _read(given, checker)
    if not documents:
        return 2
    if "implausible" in checker.kinds and any(document.numerals for document in documents):
        given.quieten()
    results = []
    with progress("Documents", len(documents), shown=len(documents) > 1) as advance:
        for document in documents:
            results.append(result := checker.examine(document))
            if baseline and given.flag("accept"):
                baseline.accept(result.findings, document.name, checker.kinds)
            if baseline:
                new = baseline.new_among(result.findings, document.name)
                result.findings, result.ignored = new, result.ignored + len(result.findings) - len(new)
            advance()
    if baseline and given.flag("accept"):
        baseline.save()
    report = Report(results, unread, has_run=bool(settings["run"]))
    given.write(FORMATS[settings["format"]](report))
    if settings["format"] != "text" or settings["out"]:
        note(report.summary())
    return 2 if unread else int(any(result.findings for result in results))


def _checker(given: Arguments) -> Checker:
    kinds = kinds_in(given.settings["kinds"])
    if given.settings["run"] and "implausible" in kinds:
        given.quieten()
    return Checker(
        given.settings["run"],
        kinds=kinds,
        false_alarms=given.share("false_alarms"),
        numerals=given.numerals(),
        unit=given.settings["unit"],
        device=given.settings["device"] or "auto",
        trust_remote_code=given.flag("model.trust_remote_code"),
    )


def _baseline(given: Arguments) -> Baseline | None:
    if not given.settings["baseline"]:
        if given.flag("accept"):
            raise UserError("accept=true needs baseline=FILE, to write the findings to.")
        return None
    path = Path(given.settings["baseline"]).expanduser()
    given.protect(path)
    return Baseline(path, may_be_new=given.flag("accept"))


def _read(given: Arguments, checker: Checker) -> tuple[list[Document], dict[str, str]]:
    """All are read before a model is loaded. One that cannot be read is reported at once, and stops no other."""
    documents, unread, names = [], dict[str, str](), dict[Path, str]()

    def refuse(name: str, error: UserError) -> None:
        unread[name] = str(error)
        print(f"Error: {one_line(str(error))}", file=sys.stderr)

    for argument in given.rest or [STDIN]:
        try:
            for name in _files(argument, given):
                names.setdefault(Path(name).expanduser().absolute(), name)
        except UserError as error:
            refuse(argument, error)
    for path in names:
        given.protect(path)
    with progress("Reading", len(names), shown=len(names) > 1) as advance:
        for name in names.values():
            try:
                with given.reading(name) as path:
                    documents.append(checker.read(path, given.settings["read_as"]))
                documents[-1].name = name
            except UserError as error:
                refuse(name, error)
            advance()
    return documents, unread


def _files(argument: str, given: Arguments) -> list[str]:
    path = Path(argument).expanduser()
    if len(os.fsencode(path.name)) > 255:
        raise UserError(f"'{argument[:40]}...' is too long for a file's name. Give a text on standard input.")
    if argument == STDIN or not path.is_dir():
        return [argument]
    return [str(found) for found in documents_in(path) if not given.is_output(found)]  # such as the last report
