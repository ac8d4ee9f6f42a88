"""The report's tables as a LaTeX fragment."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from numeracy.system.storage import write_text
from numeracy.system.terminal import printable
from numeracy.workflows.output.tables import Score, Table, lines_of
from numeracy.workflows.report.sections.document import LEGEND, Report

PREAMBLE = r"""% Needs \usepackage{booktabs,graphicx}.
% A character that pdfLaTeX lacks is shown by its code. XeLaTeX and LuaLaTeX take it from your font.
\providecommand{\numeracychar}[2]{\ifdefined\Umathcode#1\else(U+#2)\fi}"""
ROWS = 36  # of a float, which cannot break across pages
FLOATS = 16  # that may wait for a place; LaTeX stops at too many
# Brackets and stars are braced because a row that starts with one would become an argument of the row break.
_ESCAPES = (
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
        ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "≤": r"$\le$", "≥": r"$\ge$",
        "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "–": "--", "—": "---", "’": "'", "†": r"\dag{}",
        "‡": r"\ddag{}", "§": r"\S{}", "ß": r"\ss{}", "ø": r"\o{}", "ł": r"\l{}", "α": r"$\alpha$", "β": r"$\beta$",
        "λ": r"$\lambda$", "τ": r"$\tau$", "Δ": r"$\Delta$", "\ufffd": "?",
    }
)  # fmt: skip
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def write(report: Report, path: Path) -> None:
    warnings = [rf"\textbf{{Warning:}} {escape(line)}" for line in report.warnings]
    write_text(path, "\n\n".join([PREAMBLE, *warnings, *_floats(report)]) + "\n")


def escape(text: str) -> str:
    plain = unicodedata.normalize("NFC", printable(" ".join(text.split())))
    return "".join(
        "".join(map(_character, part)) + "{}" * part.endswith("-") for part in re.split("(?<=-)(?=-)", plain)
    )


def _character(character: str) -> str:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    letter, *accents = unicodedata.normalize("NFD", character)
    if letter.isascii() and letter.isalpha() and (accent := _ACCENTS.get("".join(accents))):
        return rf"\{accent}{{{letter}}}"
    return rf"\numeracychar{{{character}}}{{{ord(character):04X}}}"


def _floats(report: Report) -> Iterator[str]:
    """A table's label is its name, with a number from the second of that name on."""
    counts: Counter[str] = Counter()
    pieces = [(table, start) for table in report.tables for start in range(0, len(table.rows), ROWS)]
    for index, (table, start) in enumerate(pieces):
        if index and index % FLOATS == 0:
            yield r"\clearpage"
        if start:
            caption = rf"\caption{{{escape(table.title)}, continued.}}"
        else:
            counts[table.name] += 1
            label = table.name.replace("_", "-") + (f"-{counts[table.name]}" if counts[table.name] > 1 else "")
            caption = rf"\caption{{{escape(table.title)}.}}\label{{tab:{label}}}"
        yield _float(table, start, caption)


def _float(table: Table, start: int, caption: str) -> str:
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.header, *table.rows[start : start + ROWS]))
    legend = [LEGEND + " Bold is the best." * any(score.best for score in table.scores)] if table.scores else []
    notes = [*legend, *table.footnotes] if start + ROWS >= len(table.rows) else []
    lines = [
        r"\begin{table*}[htbp]",
        r"\centering\small",
        caption,
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{('l' * table.labels).ljust(len(table.header), 'r')}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        *(
            [rf"\par\smallskip{{\raggedright\footnotesize {escape(' '.join(map(_sentence, notes)))}\par}}"]
            if notes
            else []
        ),
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _sentence(note: str) -> str:
    return note if note.endswith(".") else f"{note}."


def _cell(cell: object) -> str:
    first, *rest = (escape(line if isinstance(cell, str) else re.sub(r"-(?=\d)", "−", line)) for line in lines_of(cell))
    if isinstance(cell, Score) and cell.best:
        first = rf"\textbf{{{first}}}"
    # One line, so that a table of sixteen rows fits a page.
    return first + (rf" {{\scriptsize {', '.join(rest)}}}" if rest else "")
