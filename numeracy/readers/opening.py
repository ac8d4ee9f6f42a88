"""A file's bytes, unzipped, once it is known to be data and not something left in its place."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from numeracy.errors import UserError
from numeracy.readers import limits

HEAD = 4096
_BLOCK = 1 << 20
_START = rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*+"
_IMPOSTORS = [
    (
        re.compile(rb"version https://(?:git-lfs|hawser)\.github\.com/spec/"),
        "a Git LFS pointer, not the data. Run `git lfs pull` in its repository, or download the raw file",
    ),
    (
        re.compile(rb"(?:\.\./)*(?:\.git)?/annex/objects/"),
        "a git-annex pointer, not the data. Run `git annex get` on it",
    ),
    (
        re.compile(_START + rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL),
        "an HTML page, not the data: probably an error or login page. Download the raw file",
    ),
    (
        re.compile(_START + rb"<Error>\s*<Code>", re.DOTALL),
        "a server's error message, not the data. Download the file again",
    ),
]


def impostor(head: bytes) -> str:
    """What a file that starts so is and what to do about it, or nothing if it may be data."""
    return next((advice for pattern, advice in _IMPOSTORS if pattern.match(head)), "")


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedIOBase]:
    """Gzip is told by content, since browsers unzip a download and keep its name."""
    try:
        _require_file(path)
        with gzip.open(path) if _is_gzip(path) else path.open("rb") as file:
            head = file.read(HEAD)
            if not head:
                raise UserError(f"{path} is empty. Save or download it again.")
            if advice := impostor(head):
                raise UserError(f"{path} is {advice}.")
            file.seek(0)
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is a truncated or damaged gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from error


def blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        left = limits.unpacked_limit(path)
        while block := file.read(_BLOCK):
            left -= len(block)
            if left < 0:
                raise limits.too_compressed(path)
            yield block


@contextmanager
def open_seekable(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    """For formats read from their end: each step back in a gzip stream would unzip it again."""
    with open_bytes(path) as file:
        if not isinstance(file, gzip.GzipFile):
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(blocks(path))
            copy.seek(0)
            yield copy


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _require_file(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file in it.")
    if path.is_symlink() and not path.exists():
        target = path.readlink()
        fix = "Run `git annex get` on it" if "annex/objects" in target.as_posix() else "Mend the link"
        raise UserError(f"{path} is a link to {target}, which does not exist. {fix}.")
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_file():
        raise UserError(f"{path} is a pipe or a device. Save its content to a file and name that.")
