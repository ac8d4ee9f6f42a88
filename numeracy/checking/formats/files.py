"""From a file's name to its document, or to the reason why it cannot be read."""

import importlib
import re
from pathlib import Path

from numeracy.checking.document import EVERYDAY, Document
from numeracy.checking.formats import limits
from numeracy.checking.formats.builder import Builder
from numeracy.errors import UserError
from numeracy.readers.decoding import read_text
from numeracy.readers.finding import find_files
from numeracy.text.styles import Style

FORMATS = {
    "word": ("docx", "docm", "dotx"),
    "pdf": ("pdf",),
    "html": ("html", "htm", "xhtml"),
    "markdown": ("md", "markdown", "mdx", "qmd", "rmd"),
    "latex": ("tex", "ltx"),
    "plain": ("txt", "text"),
}
_UNREADABLE = ("doc", "rtf", "odt")  # found in folders too, so that they are not passed over in silence
_SAVE_AS = "Open it in Word or LibreOffice, and save it as .docx"
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": f"is an old .doc file, or is locked with a password. {_SAVE_AS} without one",
    rb"\{\\rtf": f"is in Rich Text Format. {_SAVE_AS}",
    rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": f"is an OpenDocument file. {_SAVE_AS}",
    rb"\x89PNG|\xff\xd8\xff|II\*\x00|MM\x00\*": "is a picture. Turn it into text first, as `tesseract FILE out` does",
    rb"version https://git-lfs": "is a Git LFS pointer, not the document. Run `git lfs pull`",
}
_BY_CONTENT = {rb"PK\x03\x04": "word", rb"\s*%PDF-\d": "pdf"}
_BY_TEXT = {r"\s*<(?:!doctype\s+html|html[\s>])": "html", r"(?:\s*%.*\n)*+\s*\\documentclass": "latex"}


def documents_in(folder: Path) -> list[Path]:
    """At any depth, without hidden folders and installed packages."""
    suffixes = [*(suffix for suffixes in FORMATS.values() for suffix in suffixes), *_UNREADABLE]
    found = find_files(folder, rf"(?s:.*)\.(?:{'|'.join(suffixes)})")
    found = [path for path in found if {"node_modules", "site-packages"}.isdisjoint(path.relative_to(folder).parts)]
    if not found:
        raise UserError(f"{folder} holds no document. Name a file, or a folder with .{', .'.join(suffixes[:-3])}.")
    return found


def read_document(path: Path, style: Style = EVERYDAY, read_as: str = "") -> Document:
    """The format is `read_as`, or what the suffix says, unless the content is plainly Word's or a PDF's."""
    head, suffix = _head(path), path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if refusal := next((advice for start, advice in _REFUSED.items() if re.match(start, head, re.DOTALL)), ""):
        raise UserError(f"{path} {refusal}.")
    named = read_as or next((name for name, suffixes in FORMATS.items() if suffix in suffixes), "")
    name = next((name for start, name in _BY_CONTENT.items() if re.match(start, head)), named)
    is_binary = name in _BY_CONTENT.values()
    if path.stat().st_size > (limit := limits.FILE_BYTES if is_binary else limits.MARKUP_BYTES):
        raise UserError(f"{path} {limits.too_large(f'{limit // 10**6} MB')}.")
    if is_binary:
        return _built(name, path, style, str(path))
    return document_of(read_text(path, html=True), style, name, str(path))


def document_of(text: str, style: Style = EVERYDAY, read_as: str = "", name: str = "The text") -> Document:
    text = re.sub(r"\r\n?", "\n", text)
    sniffed = (found for start, found in _BY_TEXT.items() if re.match(start, text[:4096], re.IGNORECASE))
    format_name = read_as or next(sniffed, "plain")
    if len(text) > (limit := limits.MARKUP_BYTES if format_name == "html" else limits.CHARACTERS):
        raise UserError(f"{name} {limits.too_large(f'{limit:,} characters')}.")
    return _built(format_name, text, style, name)


def _built(format_name: str, content: Path | str, style: Style, name: str) -> Document:
    out = Builder()
    try:
        importlib.import_module(f"numeracy.checking.formats.{format_name}").read(content, out)
        out.close()
    except UserError as error:
        raise UserError(f"{name} {error}.") from error
    except RecursionError:
        raise UserError(f"{name} nests its markup too deeply. Look for brackets that are never closed.") from None
    if format_name == "word" and not out.blocks:
        raise UserError(f"{name} has no text: it is empty, or holds only pictures. Check a copy that has the text.")
    return Document(out.blocks, out.tables, style, name, out.comments, str(content) if format_name == "plain" else "")


def _head(path: Path) -> bytes:
    if not path.is_file():
        problem = "is not a file. Save its content to one" if path.exists() else "does not exist. Check the path"
        raise UserError(f"{path} {problem}.")
    try:
        with path.open("rb") as file:
            if not (head := file.read(1024)):
                raise UserError(f"{path} is empty. Save it again, or leave it out.")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    return head
