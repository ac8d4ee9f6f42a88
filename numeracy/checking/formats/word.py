"""Word files, through python-docx, read as if every tracked change were accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docx.opc.package import OpcPackage
from docx.oxml import parse_xml
from docx.oxml.ns import nsmap

from numeracy.checking.document import Comment, Place
from numeracy.checking.formats import limits
from numeracy.checking.formats.builder import GAP, Builder, Mode, Role
from numeracy.errors import UserError

Element = Any
W = f"{{{nsmap['w']}}}"

_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "sectPr", "rt"}  # `Fallback` repeats a text box
_CHARACTERS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-", "sym": GAP, "object": GAP}
_NAMING_FIELD = re.compile(r"\s*(?:REF|PAGEREF|NOTEREF|SEQ|STYLEREF|PAGE|NUMPAGES|TOC|CITATION|BIBLIOGRAPHY|ADDIN)\b")
_CODE_STYLE = re.compile(r"\bcode\b|verbatim|preformatted|source text|macro text|tok$", re.IGNORECASE)
_LIST_STYLE = re.compile(r"bibliography|\Atoc \d|table of figures|\Aindex \d", re.IGNORECASE)
_CODE_FONT = re.compile(r"Courier|Consolas|Menlo|Monaco|Lucida Console|\bMono\b|\bCode\b")
_SHIFTS: dict[str, Mode] = {"superscript": "raised", "subscript": "lowered"}


def read(path: Path, out: Builder) -> None:
    try:
        main = OpcPackage.open(_without_media(path)).main_document_part
        related = {
            link.reltype.rpartition("/")[2]: link.target_part for link in main.rels.values() if not link.is_external
        }
        parts = {
            name: parse_xml(related[name].blob)
            for name in ("styles", "footnotes", "endnotes", "comments")
            if name in related
        }
        body = (main.element if hasattr(main, "element") else parse_xml(main.blob)).find(f"{W}body")
    except UserError:
        raise
    except Exception as error:  # zipfile, zlib, lxml and python-docx each have their own
        raise UserError(
            "is damaged, or is no Word document. Open it in Word (File > Open and Repair), and save it as "
            "'Word Document (.docx)'"
        ) from error
    if body is None:
        raise UserError("is a spreadsheet or a presentation, not a Word document. Save it as PDF, and check that")
    if body.find(f".//{W}altChunk") is not None:
        raise UserError("has text that Word has not yet converted. Open it in Word, and save it again")
    _Reader(body, parts, out).children(body)


def _without_media(path: Path) -> io.BytesIO:
    """python-docx unpacks every part whole, whatever size the archive claims for it."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as smaller:
        markup = {part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))}
        if sum(part.file_size for part in markup) > limits.WORD_XML_BYTES:
            raise limits.too_large(f"{limits.WORD_XML_BYTES // 10**6} MB of unpacked text and markup")
        if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in markup):
            raise zipfile.BadZipFile("Word uses no other compression, and zipfile bounds no other")
        for part in archive.infolist():
            with archive.open(part) as file:
                smaller.writestr(part.filename, file.read(part.file_size) if part in markup else b"")
    return copy


class _Reader:
    """A footnote or a text box counts as the end of the paragraph that it hangs from."""

    def __init__(self, body: Element, parts: dict[str, Element], out: Builder) -> None:
        self.out, self.number, self.column, self.is_aside = out, 0, 1, False
        self.items = {
            (_tag(item), item.get(f"{W}id") or item.get(f"{W}styleId")): item
            for part in parts.values()
            for item in part.iterchildren(f"{W}*")
        }
        self.fields: list[bool] = []  # for each open field, whether it gives a number of a figure, a page or a source
        self.asides: list[Element] = []
        self.ranges: dict[str, Place] = {}
        typed = sum(bool(_CODE_FONT.search(fonts.get(f"{W}ascii", ""))) for fonts in body.iter(f"{W}rFonts"))
        self.is_typescript = 2 * typed > sum(1 for _ in body.iter(f"{W}r"))  # then the font does not mark code

    @property
    def place(self) -> Place:
        return Place(self.number, self.column, paragraph=self.number)

    def children(self, parent: Element, mode: Mode = "text") -> None:
        for element in parent:
            tag, key = _tag(element), element.get(f"{W}id")
            if tag == "p":
                self._paragraph(element)
            elif tag == "tbl":
                self._table(element)
            elif tag == "r":
                self._run(element, mode)
            elif tag == "t" or tag in _CHARACTERS:
                self._add(_CHARACTERS.get(tag) or (element.text or "").replace("\n", " "), mode)
            elif tag in ("fldChar", "instrText"):
                self._field(element)
            elif tag == "fldSimple":
                self.children(element, "skipped" if _NAMING_FIELD.match(element.get(f"{W}instr", "")) else mode)
            elif tag == "oMathPara" or (tag == "oMath" and any(_tag(child) != "r" for child in element)):
                self._add(GAP, mode)
            elif tag == "txbxContent":
                self.asides.append(element)
            elif tag in ("footnoteReference", "endnoteReference"):
                self.asides.append(self.items.pop((tag.removesuffix("Reference"), key), ()))
            elif tag == "commentRangeStart":
                self.ranges[key] = self.place
            elif tag == "commentReference" and (comment := self.items.pop(("comment", key), None)) is not None:
                text = "".join(piece.text or "" for piece in comment.iter(f"{W}t"))
                self.out.comments.append(Comment(text, self.ranges.get(key, self.place), self.place))
            elif tag not in _UNSEEN:
                self.children(element, mode)

    def _paragraph(self, paragraph: Element) -> None:
        if not self.is_aside:
            self.number, self.column = self.number + 1, 1
        style = self._style(_value(paragraph, "pPr/pStyle"))
        role: Role = "heading" if re.match(r"heading|title|subtitle", style, re.IGNORECASE) else "prose"
        self.out.paragraph("code" if _CODE_STYLE.search(style) else role)
        self.children(paragraph, "skipped" if _LIST_STYLE.search(style) else "text")
        asides, self.asides, was_aside, self.is_aside = self.asides, [], self.is_aside, True
        for aside in asides:
            with self.out.aside():
                self.children(aside)
        self.is_aside = was_aside
        self.out.paragraph()

    def _run(self, run: Element, mode: Mode) -> None:
        if (properties := run.find(f"{W}rPr")) is not None:
            if any(_is_on(properties, name) for name in ("vanish", "strike", "dstrike")):
                for marker in run.iter(f"{W}fldChar", f"{W}instrText"):
                    self._field(marker)
                return
            key, font = _value(properties, "rStyle"), _value(properties, "rFonts", "ascii")
            shift = _value(properties, "vertAlign") or _value(self.items.get(("style", key)), "rPr/vertAlign")
            is_code = _CODE_STYLE.search(self._style(key)) or (_CODE_FONT.search(font) and not self.is_typescript)
            mode = "skipped" if is_code else _SHIFTS.get(shift, mode)
        self.children(run, mode)

    def _field(self, marker: Element) -> None:
        kind = marker.get(f"{W}fldCharType")
        if kind == "begin":
            self.fields.append(bool(self.fields) and self.fields[-1])
        elif self.fields and kind == "end":
            self.fields.pop()
        elif self.fields and _NAMING_FIELD.match(marker.text or ""):
            self.fields[-1] = True

    def _table(self, table: Element) -> None:
        self.out.start_table()
        rows = [row for row in _within(table, "tr") if row.find(f"{W}trPr/{W}del") is None]
        spans = _row_spans(rows)
        for row in rows:
            self.out.row()
            is_header = _is_on(row, "trPr/tblHeader")
            if before := _count(row, "trPr/gridBefore", 0):
                self.out.cell(before, is_header=is_header)
            for cell in _within(row, "tc"):
                if cell in spans:  # otherwise it is the lower part of a merged cell
                    self.out.cell(_count(cell, "tcPr/gridSpan", 1), spans[cell], is_header)
                self.children(cell)
        self.out.end_table()

    def _style(self, key: str) -> str:
        return _value(self.items.get(("style", key)), "name") or key

    def _add(self, text: str, mode: Mode) -> None:
        self.out.add(text, self.place, "skipped" if self.fields and self.fields[-1] and mode == "text" else mode)
        self.column += len(text)


def _row_spans(rows: list[Element]) -> dict[Element, int]:
    spans, above = dict[Element, int](), dict[int, Element]()
    for row in rows:
        column = _count(row, "trPr/gridBefore", 0)
        for cell in _within(row, "tc"):
            if _is_on(cell, "tcPr/vMerge") and _value(cell, "tcPr/vMerge") != "restart" and column in above:
                spans[above[column]] += 1
            else:
                spans[cell], above[column] = 1, cell
            column += _count(cell, "tcPr/gridSpan", 1)
    return spans


def _within(parent: Element, tag: str) -> Iterator[Element]:
    """Rows and cells may be wrapped in content controls."""
    for child in parent:
        if _tag(child) == tag:
            yield child
        elif _tag(child) in ("sdt", "sdtContent", "customXml"):
            yield from _within(child, tag)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _find(parent: Element, path: str) -> Element:
    return None if parent is None else parent.find(W + path.replace("/", f"/{W}"))


def _value(parent: Element, path: str, attribute: str = "val") -> str:
    return "" if (found := _find(parent, path)) is None else found.get(W + attribute, "")


def _is_on(parent: Element, path: str) -> bool:
    return _find(parent, path) is not None and _value(parent, path) not in ("0", "false", "off")


def _count(parent: Element, path: str, default: int) -> int:
    return int(value) if re.fullmatch(r"[0-9]{1,4}", value := _value(parent, path)) else default
