"""A program that prints a PDF's text with its geometry, one line of JSON a page.

It is a process of its own because nothing else bounds the memory and time that PDFium spends on a crafted file.
"""

import json
import math
import re
import resource
import signal
import sys
import unicodedata
from collections.abc import Iterator
from ctypes import c_double, create_string_buffer
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

MEMORY, SECONDS_A_PAGE = 1 << 30, 20
_LINE_END_HYPHENS = "\x02\ufffe\u00ad"
_MONOSPACED = re.compile(rb"Courier|Consolas|Menlo|Monaco|Mono(?!type)|CMTT|SFTT|Code|NimbusMon|Inconsolata")


class Glyph(NamedTuple):
    """Turned so that the text runs to the right, and `base` grows down the page."""

    text: str
    left: float
    right: float
    base: float
    size: float
    mode: str


def glyphs_of(page: Any) -> Iterator[Glyph | None]:
    """In the order in which the file draws them. None is a space."""
    text = page.get_textpage()
    handle, box, matrix, font = text.raw, raw.FS_RECTF(), raw.FS_MATRIX(), create_string_buffer(128)
    x, y, bottom, unused = c_double(), c_double(), c_double(), c_double()
    for index in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        character = chr(code) if 0 < code < 0x110000 else "\ufffd"
        if character.isspace():
            yield from [None] * (character not in "\r\n")
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        raw.FPDFText_GetMatrix(handle, index, matrix)
        raw.FPDFText_GetFontInfo(handle, index, font, len(font), None)
        size = abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.a, matrix.b) or 1.0
        turn = 1j ** -round(math.atan2(matrix.b, matrix.a) / (math.pi / 2))
        left, right = sorted(((complex(box.left, box.top) * turn).real, (complex(box.right, box.bottom) * turn).real))
        mode = "code" if _MONOSPACED.search(font.value) else "text"
        if character.isdigit() and turn == 1:  # a font's own superscripts have the size and base of the text
            raw.FPDFText_GetCharBox(handle, index, unused, unused, bottom, unused)
            mode = "raised" if bottom.value - y.value > 0.2 * size else mode
        character = "-" if character in _LINE_END_HYPHENS else character
        yield Glyph(character, left, right, -(complex(x.value, y.value) * turn).imag, size, mode)


def runs_of(page: Any) -> list[dict[str, Any]]:
    """Stretches of text on one line with no wide gap, as `layout.Run` has them."""
    runs, spaced, word_gap = list[dict[str, Any]](), False, 0.0
    for glyph in glyphs_of(page):
        if glyph is None:
            spaced = True
            continue
        text, left, right, base, size, mode = glyph
        run: dict[str, Any] = runs[-1] if runs else {"right": left, "base": math.inf, "size": size}
        gap = (left - run["right"]) / max(run["size"], size)
        if abs(base - run["base"]) > 0.6 * run["size"] or gap < -1.5 or _parts_cells(run, glyph, gap, word_gap):
            runs.append({"left": left, "right": right, "base": base, "size": size, "pieces": [[text, mode]]})
            spaced, word_gap = False, 0.0
            continue
        shift = (run["base"] - base) / run["size"] if size < 0.9 * run["size"] else 0
        mode = "raised" if shift > 0.15 else "lowered" if shift < -0.08 else mode
        if size > 1.1 * run["size"] and len(run["pieces"]) == 1:
            if base - run["base"] > 0.15 * size:  # so far it was a footnote's number
                run["pieces"][0][1] = "raised"
            run |= {"size": size, "base": base}
        if run["pieces"][-1][1] != mode:
            run["pieces"].append(["", mode])
        if spaced or gap > 0.25:
            text, word_gap = f" {text}", gap
        run["pieces"][-1][0] += text
        run["right"], spaced = max(right, run["right"]), False
    for piece in (piece for run in runs for piece in run["pieces"]):  # the letters of formulas come as UTF-16 pairs
        whole = piece[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        piece[0] = re.sub("[\U0001d400-\U0001d7ff]", lambda match: unicodedata.normalize("NFKC", match[0]), whole)
    return runs


def _parts_cells(run: dict[str, Any], glyph: Glyph, gap: float, word_gap: float) -> bool:
    """Gaps are in ems. Those of a justified line may be wide, but they are all alike."""
    if gap < 0.45:
        return False
    before, mode = run["pieces"][-1][0][-1], run["pieces"][-1][1]
    if before in ".,:;!?" or "code" in (mode, glyph.mode):
        return gap > 1.1 + word_gap
    if word_gap:
        return gap > 1.7 * word_gap
    return gap > 0.9 or (before in "0123456789%)" and glyph.text in "0123456789($-−")


def main(path: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.setitimer(signal.ITIMER_PROF, SECONDS_A_PAGE)
    try:
        document = pypdfium2.PdfDocument(path)
        print(json.dumps({"pages": len(document)}), flush=True)
        for page in document:
            signal.setitimer(signal.ITIMER_PROF, SECONDS_A_PAGE)
            has_picture = any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
            print(json.dumps({"runs": runs_of(page), "has_picture": has_picture}), flush=True)
            page.close()
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        print(json.dumps({"error": "locked" if is_locked else "damaged"}))


if __name__ == "__main__":
    main(sys.argv[1])
