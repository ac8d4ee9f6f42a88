"""LaTeX, through pylatexenc. No macro is expanded, and no other file is opened."""

import re
from collections.abc import Iterable
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

from numeracy.checking.document import Comment
from numeracy.checking.formats.builder import GAP, Builder, Mode, Source

Node = Any  # pylatexenc has no annotations


def _each(names: str, value: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


_HEADINGS = _each("part chapter section subsection subsubsection paragraph subparagraph title", "*[{")
# Macros whose last argument is text, with their arguments. Others that take text need no entry.
_WRAPPERS = _HEADINGS | {
    **_each("caption footnote footnotetext thanks", "*[{"),
    **_each("href textcolor colorbox scalebox rotatebox raisebox parbox", "[{{"),
    **_each("textsuperscript textsubscript makecell shortstack num numprint hyperref", "[{"),
    "multicolumn": "{{{",
    "multirow": "[{[{[{",
    "resizebox": "*{{{",
    "captionof": "*{[{",
    "makebox": "[[{",
}
_QUANTITIES = _each("SI qty", "[{[{") | _each("SIrange qtyrange", "[{{{") | {"numrange": "[{{", "si": "[{"}
_REFERENCES = _each(
    "cite citep citet citealp citealt citeauthor citeyear citeyearpar Citet Citep parencite textcite autocite footcite",
    "*[[{",
) | _each("ref eqref pageref autoref cref Cref vref nameref includegraphics", "*[{")
_SILENT = {
    **_each("label index input include bibliography bibliographystyle vspace hspace usepackage documentclass", "*[{"),
    **_each("author date affiliation address email color rowcolor cellcolor phantom sout cline pagestyle", "[{"),
    **_each("setlength addtolength setcounter addtocounter fontsize rule", "[{{"),
    **_each("newcommand renewcommand providecommand", "*{[[{"),
    **_each("toprule midrule bottomrule addlinespace footnotemark", "["),
    "newenvironment": "*{[[{{",
    "definecolor": "[{{{",
}
_TABLES = _each("tabular longtable tblr", "[{") | _each("tabular* tabularx tabulary", "{[{")
_BOXES = _each("minipage subfigure subtable", "[{") | _each("multicols adjustbox", "{") | {"wrapfigure": "[{[{"}
_UNREAD = re.compile(r"(?:equation|align(?:at)?|gather|multline|eqnarray|flalign|displaymath|thebibliography)\*?")
_CODE = ("texttt", "path", "code")
_SIGNS = {"~": " ", "--": "–", "---": "—", "``": "“", "''": "”", "&": " "}
_UNITS = {"percent": "%", "kilo": "k", "centi": "c", "milli": "m", "meter": "m", "metre": "m", "gram": "g", "per": "/"}
_SYMBOLS = _UNITS | {"%": "%", "sim": "~", "euro": "€", "pounds": "£", "-": "", "/": "", "!": "", "@": ""}

# What TeX itself reads by other rules, so that a % or $ there would lead the parser astray.
_RAW = re.compile(
    r"\\[\\%]|%[^\n]*"
    r"|(?P<listing>\\begin\{(?P<name>[vV]erbatim\*?|lstlisting|minted|alltt|Highlighting)\}.*?(?:\\end\{(?P=name)\}|\Z))"
    r"|(?P<blank>\\begin\{(?P<other>comment|tikzpicture|algorithmic|filecontents\*?)\}.*?(?:\\end\{(?P=other)\}|\Z)"
    r"|\\endfirsthead(?:(?!\\endfirsthead).)*?\\end(?:head(?:[^&]{0,300}?\\endlastfoot)?)"
    r"|\\iffalse\b.*?(?:\\fi\b|\\else\b|\Z)|\\(?:url|doi|lstinline)\{[^{}\n]*\}|(?<=\\href\{)[^{}\n]+"
    r"|\\(?:verb\*?|lstinline)(?P<mark>[^\w\s{\[])[^\n]{0,500}?(?P=mark)|\\cmidrule(?:\(\w{0,2}\))?\{[\d -]*\}"
    r"|\\[gex]?def\\[A-Za-z@]+[^\n]*|\\(?:[vh]skip|kern|tabcolsep|looseness|itemsep)[ =]{0,3}-?[\d.]+[a-z]{0,2})",
    re.DOTALL,
)
_BEGIN = re.compile(r"^(?:[ \t]*|[^%\n]*?\})\\begin\{document\}", re.MULTILINE)
_FORMULA = re.compile(r"\\(?:[dt]?frac|sum|prod|int|sqrt|in|begin)(?![a-z])|(?<![a-z\\])[A-Za-z]\s*[-+*/]|\d[A-Za-z]\b")
_MARK = re.compile(r"\n[ \t]*\n\s*|[\^_]\w?")


def read(text: str, out: Builder) -> None:
    context = latexwalker.get_default_latex_context_db()
    macros = _WRAPPERS | _QUANTITIES | _REFERENCES | _SILENT
    context.add_context_category(
        "documents",
        macros=[macrospec.MacroSpec(*spec) for spec in macros.items()],
        environments=[macrospec.EnvironmentSpec(*spec) for spec in (_TABLES | _BOXES).items()],
        prepend=True,
    )
    reader = _Reader(Source(text), out)
    parsed = _RAW.sub(reader.set_aside, text)
    begin = _BEGIN.search(parsed)
    start = begin.end() if begin else 0
    end = parsed.rfind(r"\end{document}") if begin and r"\end{document}" in parsed[start:] else len(parsed)
    walker = latexwalker.LatexWalker(parsed[:end], context, tolerant_parsing=True)
    while start < end:  # a stray closing brace stops the parser
        nodes, position, length = walker.get_latex_nodes(start)
        reader.nodes(nodes)
        start = max(position + length, start + 1)


class _Reader:
    def __init__(self, source: Source, out: Builder) -> None:
        self.source, self.out, self.symbols = source, out, latex2text.get_default_latex_context_db()
        self.listings: dict[int, str] = {}

    def set_aside(self, match: re.Match[str]) -> str:
        """Blank a match of `_RAW`, keeping every offset."""
        if match["listing"]:
            self.listings[match.start()] = match[0]
            return r"\par".ljust(len(match[0]))
        if match[0].startswith("%"):
            self.out.comments.append(Comment(match[0], self.source.place(match.start())))
        return " " * len(match[0]) if match["blank"] else match[0]

    def nodes(self, nodes: Iterable[Node], mode: Mode = "text") -> None:
        shift: Mode | None = None  # left by a ^ or _ for the group that follows
        for node in filter(None, nodes):
            if isinstance(node, latexwalker.LatexCharsNode):
                shift = self._characters(node, mode)
                continue
            if isinstance(node, latexwalker.LatexGroupNode):
                if self.source.text[node.pos - 1 : node.pos] == "}":  # a macro's next argument
                    self.out.space()
                self.nodes(node.nodelist, shift or mode)
            elif isinstance(node, latexwalker.LatexMacroNode):
                self._macro(node, mode)
            elif isinstance(node, latexwalker.LatexEnvironmentNode):
                self._environment(node, mode)
            elif isinstance(node, latexwalker.LatexMathNode):
                self._mathematics(node, mode)
            elif isinstance(node, latexwalker.LatexSpecialsNode):
                self._add(_SIGNS.get(node.specials_chars, ""), node.pos, mode)
            elif isinstance(node, latexwalker.LatexCommentNode):
                self._white_space(node.comment_post_space)
            shift = None

    def _characters(self, node: Node, mode: Mode) -> Mode | None:
        done, shift = 0, None
        for mark in _MARK.finditer(node.chars):
            self._add(node.chars[done : mark.start()], node.pos + done, mode)
            done, shift = mark.end(), {"^": "raised", "_": "lowered"}.get(mark[0][0])
            if shift:
                self._add(mark[0][1:], node.pos + mark.start() + 1, shift)  # type: ignore[arg-type]
            else:
                self.out.paragraph()
        self._add(node.chars[done:], node.pos + done, mode)
        return shift if node.chars.endswith(("^", "_")) and mode != "skipped" else None  # type: ignore[return-value]

    def _macro(self, node: Node, mode: Mode) -> None:
        name, arguments = node.macroname, _arguments(node)
        if node.pos in self.listings:
            self.out.paragraph("code")
            self._add(self.listings[node.pos], node.pos, "skipped")
            self.out.paragraph()
        elif name in _HEADINGS or name in ("caption", "captionof", "item", "par"):
            self.out.paragraph("heading" if name in _HEADINGS else "prose")
            self.nodes(arguments[-1:], "skipped" if name == "item" else mode)
            self.out.space() if name == "item" else self.out.paragraph()
        elif name in ("footnote", "footnotetext", "thanks"):
            with self.out.aside():
                self.nodes(arguments[-1:])
        elif name in _REFERENCES:
            self._add(GAP, node.pos, mode)
        elif name in _QUANTITIES:
            for index, argument in enumerate(group for group in arguments if not _is_optional(group)):
                self._add(" to " if index == 1 and name.endswith("range") else " " * bool(index), argument.pos, mode)
                self.nodes([argument], mode)
        elif name == "," and re.match(r"\d\\,\d{3}(?!\d)", self.source.text[node.pos - 1 : node.pos + 6]):
            self._add(",", node.pos, mode)  # the thin space of 12\,000
        elif name not in _SILENT:
            modes: dict[str, Mode] = {"textsuperscript": "raised", "textsubscript": "lowered"}
            if not arguments or name == "\\":
                self._add(self._symbol(name), node.pos, mode)
                self._white_space(node.macro_post_space if name not in _UNITS else "")
            else:
                shown = arguments[-1:] if name in _WRAPPERS else [a for a in arguments if not _is_optional(a)]
                self.nodes(shown, "skipped" if name in (*_CODE, "frac", "nicefrac") else modes.get(name, mode))

    def _symbol(self, name: str) -> str:
        symbol = getattr(self.symbols.get_macro_spec(name), "simplify_repl", None)
        return _SYMBOLS.get(name, symbol if isinstance(symbol, str) and len(symbol) == 1 else " ")

    def _mathematics(self, node: Node, mode: Mode) -> None:
        """`$p = 0.03$` is read, and a formula is not. A blank line shows a dollar sign that was never closed."""
        written = node.latex_verbatim()
        if re.search(r"\n[ \t]*\n", written) or (node.displaytype == "inline" and not _FORMULA.search(written)):
            self.nodes(node.nodelist, mode)
        else:
            self._add(" ".join(written.split()), node.pos, "skipped")

    def _environment(self, node: Node, mode: Mode) -> None:
        self.out.paragraph()
        if node.environmentname in _TABLES:
            self._table(node.nodelist)
        elif _UNREAD.fullmatch(node.environmentname):
            self.out.paragraph("code")
            self._add(node.latex_verbatim(), node.pos, "skipped")
        else:  # a caption goes first, where its table looks for it
            self.nodes(sorted(node.nodelist, key=lambda child: _name(child) != "caption"), mode)
        self.out.paragraph()

    def _table(self, nodes: list[Node]) -> None:
        rows: list[list[list[Node]]] = [[[]]]
        for node in nodes:
            if _name(node) in ("\\", "tabularnewline"):
                rows.append([[]])
            elif getattr(node, "specials_chars", "") == "&":
                rows[-1].append([])
            elif _name(node) == "caption":
                self.nodes([node])
            else:
                rows[-1][-1].append(node)
        self.out.start_table()
        for row in rows:
            self.out.row()
            for cell in row:
                merged = (_arguments(node) for node in cell if _name(node) == "multicolumn")
                width = next((re.search(r"\d{1,3}", given[0].latex_verbatim()) for given in merged if given), None)
                self.out.cell(int(width[0]) if width else 1)
                self.nodes(cell)
        self.out.end_table()

    def _white_space(self, text: str) -> None:
        if text.count("\n") > 1:
            self.out.paragraph()
        elif text:
            self.out.space()

    def _add(self, text: str, offset: int, mode: Mode) -> None:
        self.out.add(text, self.source.place(offset), mode)


def _name(node: Node) -> str:
    return getattr(node, "macroname", "")


def _arguments(node: Node) -> list[Node]:
    return [argument for argument in getattr(node.nodeargd, "argnlist", None) or [] if argument]


def _is_optional(argument: Node) -> bool:
    return getattr(argument, "delimiters", ("{",))[0] == "["
