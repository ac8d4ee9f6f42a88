"""A file's text."""

import json
import re
from pathlib import Path

from bs4.dammit import UnicodeDammit

from numeracy.errors import UserError
from numeracy.readers.opening import open_bytes
from numeracy.system.terminal import warn

_BINARY = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or give it the suffix .xlsx",
    rb"PAR1[\x00-\x1f]": "a Parquet file. Give it the suffix .parquet",
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook. Save it as .xlsx or CSV",
    rb"%PDF-\d": "a PDF document. Extract its text first",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b": "compressed other than by one gzip. Unpack it first",
}
# Nearly any bytes decode as Windows-1252. Against it speak a real UTF-8 character, and five accented letters in a row.
_NOT_WESTERN = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\xc0-\xff]{5}")


def read_text(path: Path, html: bool = False) -> str:
    """The whole text, with LF for every line break. Without `html`, a web page is taken for a failed download."""
    with open_bytes(path, html) as file:
        data = file.read()
    for signature, advice in _BINARY.items():
        if re.match(signature, data):
            raise UserError(f"{path} is not text but {advice}.")
    unicode = json.detect_encoding(data)
    # As known encodings these would come before the byte-order mark, and big-endian UTF-16 would be misread.
    decoded = UnicodeDammit(data, user_encodings=[unicode, "windows-1252"])
    text, failures = decoded.unicode_markup or "", len(decoded.tried_encodings) - 1
    if "\0" in text and (unicode == "utf-8" or not failures):
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"{path}, line {line}: a NUL byte shows that the file is binary or damaged. Save it as UTF-8.")
    if failures:
        line = _first_bad_line(data, unicode)
        if unicode != "utf-8" or failures > 1 or _NOT_WESTERN.search(data):
            raise UserError(
                f"{path}, line {line}: a byte is not valid {unicode.removesuffix('-sig').upper()}. The file is "
                "damaged there, mixes encodings or has an unusual one. Mend the line, or save the file as UTF-8."
            )
        warn(f"{path} is not UTF-8 (line {line}), so it is read as Windows-1252.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves byte-order marks inside, and DOS's mark at the end.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff").removesuffix("\x1a")


def _first_bad_line(data: bytes, encoding: str) -> int:
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        data = error.object[: error.start]
    return data.decode(encoding, "replace").count("\n") + 1
