"""A file's text. The whole file is checked first, so a fault near its end stops it before any row is used."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from numeracy.errors import UserError
from numeracy.readers import limits
from numeracy.readers.opening import HEAD, blocks, open_bytes
from numeracy.system.terminal import warn

_MARKS = [  # UTF-32's little-endian mark starts with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
_BINARY = [
    (rb"PK\x03\x04", "a zip archive or an Excel workbook. Unpack it, or give it the suffix .xlsx"),
    (rb"PAR1[\x00-\x1f]", "a Parquet file. Give it the suffix .parquet"),
    (rb"\xd0\xcf\x11\xe0", "an old Excel workbook. Save it as .xlsx or CSV"),
    (rb"%PDF-\d", "a PDF document. Extract its text first"),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b", "compressed other than by one gzip. Unpack it first"),
]
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_OTHER_ALPHABET = re.compile(rb"[\xc0-\xff]{5}")  # no Western word has five accented letters in a row


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """CRLF and CR arrive as LF."""
        with open_bytes(self.path) as file, io.TextIOWrapper(file, self.encoding) as text:  # type: ignore[type-var]
            yield text

    def lines(self) -> Iterator[str]:
        """Lines with their line breaks, less the byte-order marks that joining files leaves inside."""
        with self.open() as text:
            for number, line in enumerate(iter(lambda: text.readline(limits.MAX_ROW + 2), ""), 1):
                if len(line) - line.endswith("\n") > limits.MAX_ROW:
                    raise limits.too_long(self.path, f"line {number}")
                if line != "\x1a":  # DOS's end-of-file mark
                    yield line.lstrip("\ufeff")


def text_file(path: Path) -> TextFile:
    with open_bytes(path) as file:
        head = file.read(HEAD)
    for signature, advice in _BINARY:
        if re.match(signature, head):
            raise UserError(f"{path} is not text but {advice}.")
    encoding = _encoding_of(head)
    line = _first_bad_line(path, encoding)
    if line is None:
        return TextFile(path, encoding)
    if encoding == "utf-8" and _is_windows_1252(path):
        warn(f"{path} is not UTF-8 (line {line}), so it is read as Windows-1252.")
        return TextFile(path, "cp1252")
    raise UserError(
        f"{path}, line {line}: a byte is not valid {encoding.removesuffix('-sig').upper()}. The file is "
        "damaged there, mixes encodings or has an unusual one. Mend the line, or save the file as UTF-8."
    )


def _encoding_of(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in blocks(path):
            text = decoder.decode(block)
            if "\0" in text:
                raise _binary(path, line + text.count("\n", 0, text.index("\0")))
            line += text.count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and 0 in error.object:
            raise _binary(path, line + error.object.count(b"\n", 0, error.object.index(0))) from error
        return line + error.object[: error.start].decode(error.encoding, "replace").count("\n")
    return None


def _is_windows_1252(path: Path) -> bool:
    """Nearly any bytes decode as Windows-1252, so one real UTF-8 character is taken as proof against it."""
    before = b""
    for block in blocks(path):
        joined, before = before + block, block[-4:]
        if 0 in block or _UTF8_CHARACTER.search(joined) or _OTHER_ALPHABET.search(joined):
            return False
        if "\ufffd" in block.decode("cp1252", "replace"):
            return False
    return True


def _binary(path: Path, line: int) -> UserError:
    return UserError(
        f"{path}, line {line}: a NUL byte shows that the file is binary or damaged. Save it as UTF-8 text."
    )
