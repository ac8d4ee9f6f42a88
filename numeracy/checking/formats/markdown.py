"""Markdown, through markdown-it-py. It gives the lines of each block, and each piece of text is looked up there."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

from numeracy.checking.formats.builder import GAP, Builder, Mode, Source
from numeracy.checking.formats.html import Markup

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(?=[\w#\[\"'-]+[^\n]*[:=]).*?\n(?:\1|\.\.\.)[ \t]*$", re.S | re.M)
_FOOTNOTE_LABEL = re.compile(r"^(\[\^[^\]\n]{1,40}\]):", re.MULTILINE)
_TARGET = r"(?:\((?:\\.|[^()\\]|\([^()]*\))*+\)|\[[^\]]*\])?"
_LINK_END = re.compile(rf"\]{_TARGET}")
_IMAGE = re.compile(rf"!\[(?:\\.|[^\[\]\\]|\[[^\[\]]*\])*+\]{_TARGET}")
# Formulas, and the attributes and tags of site generators. Between two prices there is none of \ ^ _ {.
_NOT_PROSE = re.compile(
    r"\$\$(?:[^$\n]|\n(?!\n)){1,2000}\$\$|\$(?=[^$\n]{0,200}[\\^_{])[^$\s][^$\n]{0,200}(?<!\s)\$(?!\d)"
    r"|\{[{%][^{}\n]{1,200}[%}]\}|\{(?:[#.:]|\w+=)[^{}\n]{1,200}\}"
)


def read(text: str, out: Builder) -> None:
    # Both keep every offset. CommonMark would take a short footnote for a link's definition.
    text = _FRONT_MATTER.sub(lambda match: re.sub(".", " ", match[0]), text)
    text = _FOOTNOTE_LABEL.sub(r"\1 ", text)
    _Reader(Source(text), out).read()


class _Reader:
    def __init__(self, source: Source, out: Builder) -> None:
        self.source, self.out, self.markup = source, out, Markup(source, out)
        self.at = self.end = 0
        self.hidden = bytearray(len(source.text) + 1)

    def read(self) -> None:
        parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).disable("text_join")
        starts = [*self.source.line_starts, len(self.source.text)]
        for token in parser.parse(self.source.text):
            if token.map:
                self.at, self.end = max(self.at, starts[token.map[0]]), starts[token.map[1]]
            if token.type == "inline":
                self._inline(token)
            elif token.type == "html_block":
                self.markup.read(self._find(token.content.partition("\n")[0]), self.end)
                self.at = self.end
            elif token.type in ("fence", "code_block"):
                self.out.paragraph("code")
                self.out.add(token.content, self.source.place(self.at))
                self.out.paragraph()
            else:
                self._tag(token)

    def _inline(self, inline: Token) -> None:
        self.at = self._find(inline.content.partition("\n")[0])
        for match in _NOT_PROSE.finditer(self.source.text, self.at, min(self.end, self.at + 2 * len(inline.content))):
            self.hidden[match.start() : match.end()] = b"\1" * len(match[0])
        for token in inline.children or []:
            if token.type == "text":
                for piece in re.split(r"(\|)", token.content):  # a cell's bars have lost their backslashes
                    self._text(self._find(piece), piece)
            elif token.type == "text_special":
                self.markup.text(token.content, self.source.place(self._find(token.markup)))
            elif token.type == "code_inline":
                start = self._find(token.markup) + len(token.markup)
                self.markup.text(token.content, self.source.place(start), "skipped")
                self._find(token.markup)
            elif token.type == "html_inline":
                first, *others = token.content.split("\n")
                start = self._find(first)
                for line in others:
                    self._find(line)
                self.markup.read(start, self.at)
            elif token.type in ("softbreak", "hardbreak"):
                self._find("\n")
                self.out.space()
            elif token.type == "image":
                self.markup.text(GAP, self.source.place(self.at))
                self._pass(_IMAGE)
            elif token.type == "link_close" and token.markup != "autolink":
                self._pass(_LINK_END)
            elif token.tag == "s":
                self._tag(token)

    def _text(self, start: int, text: str) -> None:
        for run in re.finditer(rb"\x00+|\x01+", bytes(self.hidden[start : start + len(text)])):
            mode: Mode | None = "skipped" if run[0][0] else None
            self.markup.text(text[run.start() : run.end()], self.source.place(start + run.start()), mode)

    def _tag(self, token: Token) -> None:
        if token.nesting > 0:
            self.markup.handle_starttag(token.tag, [])
        elif token.nesting < 0:
            self.markup.handle_endtag(token.tag)

    def _find(self, text: str) -> int:
        """Where `text` next stands in the block. What follows is looked for after it."""
        if (start := self.source.text.find(text, self.at, self.end)) < 0:
            return self.at
        self.at = start + len(text)
        return start

    def _pass(self, pattern: re.Pattern[str]) -> None:
        if match := pattern.search(self.source.text, self.at, self.end):
            self.at = match.end()
