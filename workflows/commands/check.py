from numeracy.system.terminal import note
from numeracy.workflows.commands.arguments import SHARED_USAGE, STDIN, Arguments
from numeracy.workflows.output.findings import FORMATS, summary

USAGE = f"""Usage: numeracy check run=RUN [FILE... | -] [key=value ...]

Masks each numeral of a text file in turn, and lists those that look wrong to a run of task=mnp, most suspicious
first. It exits with 1 if it flags any. Without a file, it reads standard input.

  format=NAME         text, json, jsonl or html
  false_alarms=0.01   the share of correct numerals to flag, as calibrated on the run's validation data
  unit=line           what a numeral's context is; paragraph joins lines up to a blank one
{SHARED_USAGE}
"""


def main(arguments: list[str]) -> int:
    given = Arguments.parse(arguments, {"false_alarms": 0.01, "unit": "line"}, list(FORMATS))
    from numeracy.readers.decoding import read_text

    documents, false_alarms = {}, given.share("false_alarms")
    for name in given.rest or [STDIN]:
        with given.reading(name) as path:
            documents[name] = read_text(path)
    predictor = given.predictor()
    checked = {
        name: predictor.check(text, false_alarms=false_alarms, unit=given.settings["unit"])
        for name, text in documents.items()
    }
    findings = [{"file": name, **finding} for name, result in checked.items() for finding in result.findings]
    report = {
        "numerals": sum(result.numerals for result in checked.values()),
        "false_alarms": next(iter(checked.values())).false_alarms,
        "findings": sorted(findings, key=lambda finding: -finding["suspicion"]),
    }
    given.write(FORMATS[given.settings["format"]](report))
    if given.settings["format"] != "text" or given.settings["out"]:
        note(summary(report))
    return int(bool(findings))
