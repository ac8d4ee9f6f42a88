"""The report's tables as a LaTeX fragment."""

from pathlib import Path

from numeracy.system.storage import write_text
from numeracy.system.terminal import printable
from numeracy.workflows.output.tables import Score, Table, lines_of
from numeracy.workflows.report.sections.document import LEGEND, Report

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}."
# Brackets and stars are braced because a row that starts with one would become an argument of the row break.
_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
        ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "≤": r"$\le$", "±": r"$\pm$",
        "−": "$-$", "–": "--", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}", "\ufffd": "?",
    }
)  # fmt: skip


def write(report: Report, path: Path) -> None:
    blocks = [PREAMBLE, escape(LEGEND), *(rf"\textbf{{Warning:}} {escape(line)}" for line in report.warnings)]
    blocks += [_table(table) for table in report.tables]
    write_text(path, "\n\n".join(blocks) + "\n")


def escape(text: str) -> str:
    return "-{}-".join(part.translate(_ESCAPES) for part in printable(" ".join(text.split())).split("--"))


def _table(table: Table) -> str:
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [
        r"\begin{table*}[htbp]",
        r"\centering\small",
        rf"\caption{{{escape(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{('l' * table.labels).ljust(len(table.header), 'r')}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        *(rf"\par{{\raggedright\footnotesize {escape(note)}\par}}" for note in table.footnotes),
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _cell(cell: object) -> str:
    first, *rest = map(escape, lines_of(cell))
    if not isinstance(cell, Score):
        return first
    # One line, so that a table of sixteen rows fits a page.
    return (rf"\textbf{{{first}}}" if cell.best else first) + rf" {{\scriptsize {', '.join(rest)}}}"
