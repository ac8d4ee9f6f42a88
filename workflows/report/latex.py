"""The report's tables as a LaTeX fragment."""

from pathlib import Path

from numeracy.system.storage import write_text
from numeracy.system.terminal import printable
from numeracy.workflows.report.document import LEGEND, Cell, Report, Score, Table, lines_of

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
    header = [escape(name) for name in (*table.labels, *table.columns)]
    rows = [[*map(escape, row.labels), *map(_cell, row.cells)] for row in table.rows]
    lines = [
        r"\begin{table*}[htbp]",
        r"\centering\small",
        rf"\caption{{{escape(table.title)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(table.labels)}{'r' * len(table.columns)}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        *(rf"\par{{\raggedright\footnotesize {escape(note)}\par}}" for note in table.footnotes),
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _cell(cell: Cell) -> str:
    first, *rest = map(escape, lines_of(cell))
    if not isinstance(cell, Score):
        return first
    # One line, so that a table of sixteen rows fits a page.
    return (rf"\textbf{{{first}}}" if cell.best else first) + rf" {{\scriptsize {', '.join(rest)}}}"
