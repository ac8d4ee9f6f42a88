"""The report in the terminal."""

from numeracy.workflows.output.screen import print_table, say
from numeracy.workflows.report.sections.document import LEGEND, Report


def show(report: Report) -> None:
    for table in report.tables:
        print_table(table)
    say(LEGEND, "dim")
    for warning in report.warnings:
        say(f"Warning: {warning}", "yellow")
